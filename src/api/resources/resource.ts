import * as v from "valibot";
import type { Kind } from "../kind.ts";
import { type KubeObject, MetadataSchema } from "../object.ts";
import { described, message, openApi, optional, reason, time, whole } from "./fields.ts";

export const GROUP = "keywake.dev";
export const VERSION = "v1alpha1";

const ConditionSchema = v.object({
  type: described("What the condition is about.", v.string()),
  status: described("Whether it holds.", v.picklist(["True", "False", "Unknown"])),
  reason,
  message,
  observedGeneration: optional("The generation that it describes.", whole),
  lastTransitionTime: described("When the status last changed.", time),
});

export type StatusCondition = v.InferOutput<typeof ConditionSchema>;

/** The status fields that every kind has. */
export interface CommonStatus {
  phase?: string;
  observedGeneration?: number;
  conditions?: StatusCondition[];
}

export interface Resource<Spec = unknown, Status = unknown> extends KubeObject {
  /** Absent if the spec is invalid; `problem` then says why. */
  spec?: Spec;
  problem?: string;
  status: Partial<Status> & CommonStatus;
}

export interface Column {
  name: string;
  type: "string" | "integer" | "boolean" | "date";
  jsonPath: string;
  /** 1 shows the column only with `-o wide`. */
  priority?: number;
}

interface Definition<Spec, Status extends v.ObjectEntries>
  extends Pick<ResourceKind, "kind" | "plural" | "shortNames" | "namespaced" | "description" | "columns"> {
  spec: v.GenericSchema<unknown, Spec>;
  phases: readonly string[];
  /** The fields beside `phase`, `observedGeneration` and `conditions`. */
  status: Status;
}

export interface ResourceKind<T extends Resource = Resource> extends Kind<T> {
  description: string;
  specSchema: v.GenericSchema;
  statusSchema: v.GenericSchema;
  /** The columns between Phase and Age. */
  columns: Column[];
}

/** The type of the objects of a kind. */
export type ObjectOf<K> = K extends ResourceKind<infer T> ? T : never;

/** Defines one of keywake's own kinds. Its schemas give the type, the runtime check and the CRD. */
export function resourceKind<Spec, Status extends v.ObjectEntries>(
  { spec: specSchema, status, phases, ...names }: Definition<Spec, Status>,
): ResourceKind<Resource<Spec, v.InferOutput<v.ObjectSchema<Status, undefined>>>> {
  type Parsed = Resource<Spec, v.InferOutput<v.ObjectSchema<Status, undefined>>>;
  const statusSchema = v.partial(v.object({
    phase: described(`One of ${phases.join(", ")}.`, v.string()),
    observedGeneration: described("The generation that this status describes.", whole),
    conditions: v.pipe(
      v.array(ConditionSchema),
      v.description("Ready says whether all is as the spec asks."),
      openApi({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"] }),
    ),
    ...status as v.ObjectEntries,
  }));
  const schema = v.pipe(
    v.object({ metadata: MetadataSchema, spec: v.optional(v.unknown()), status: v.optional(v.unknown()) }),
    v.transform((raw): Parsed => {
      const [spec, stored] = [v.safeParse(specSchema, raw.spec), v.safeParse(statusSchema, raw.status)];
      return {
        metadata: raw.metadata,
        spec: spec.success ? spec.output : undefined,
        problem: spec.success ? undefined : explain(spec.issues[0]),
        status: (stored.success ? stored.output : {}) as Parsed["status"],
      };
    }),
  );
  return { ...names, group: GROUP, schema, specSchema, statusSchema };
}

/** Valibot's own wording quotes the input, and a URI in a spec can hold a password. */
function explain(issue: v.BaseIssue<unknown>): string {
  const path = ["spec", v.getDotPath(issue) ?? []].flat().join(".");
  const fault = issue.message.startsWith("Invalid ") ? `expected ${issue.expected ?? "another value"}` : issue.message;
  return `${path}: ${fault}`;
}
