import * as v from "valibot";

/** An object under review. On a create, the API server has not yet set all of its metadata. */
const SubmittedSchema = v.looseObject({
  metadata: v.looseObject({
    name: v.optional(v.string(), ""),
    uid: v.optional(v.string(), ""),
    resourceVersion: v.optional(v.string(), ""),
    ownerReferences: v.optional(v.array(v.looseObject({ controller: v.nullish(v.boolean()) }))),
  }),
});

const RequestSchema = v.object({
  uid: v.string(),
  kind: v.object({ group: v.string(), kind: v.string() }),
  namespace: v.optional(v.string(), ""),
  object: v.nullish(SubmittedSchema),
  oldObject: v.nullish(SubmittedSchema),
});

export const ReviewSchema = v.object({ request: RequestSchema });

export type Submitted = v.InferOutput<typeof SubmittedSchema>;
export type AdmissionRequest = v.InferOutput<typeof RequestSchema>;

/** A webhook's answer. With nothing in it, the object is admitted as it is. */
export interface AdmissionResult {
  refusal?: string;
  warnings?: string[];
  /** A JSON Patch. */
  patch?: { op: "add"; path: string; value: unknown }[];
}
