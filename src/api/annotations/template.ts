import * as v from "valibot";
import type { TopicDocs } from "./docs.ts";
import { PREFIX, stored } from "./field.ts";

/** On the Secret or ConfigMap that a SecretTemplate keeps. */
export const TEMPLATED = `${PREFIX}templated`;

/** What the mark on each resource's target holds. */
export const TARGET_MARK = {
  v: v.literal(1),
  /** The resource's name. Unlike an owner's UID, it outlasts a restore. */
  name: v.string(),
  /** The target's own `namespace/name`, so that a user's clone is not taken for it. */
  at: v.string(),
  /** The label and annotation keys that come from the resource, and so go when it drops them. */
  labels: v.optional(v.array(v.string())),
  annotations: v.optional(v.array(v.string())),
};

const InputSchema = v.object({
  kind: v.picklist(["Secret", "ConfigMap"]),
  name: v.string(),
  /** Each of its keys is also a key of the target. */
  copied: v.optional(v.boolean()),
  /** A key of the target, and a key of this input that it is made from, or `*`. Absent if there are too many. */
  reads: v.optional(v.array(v.tuple([v.string(), v.string()]))),
});

export type RecordedInput = v.InferOutput<typeof InputSchema>;

const TemplatedSchema = v.object({ ...TARGET_MARK, inputs: v.array(InputSchema) });

export type Templated = v.InferOutput<typeof TemplatedSchema>;

export const TEMPLATE_FIELDS = { templated: stored(TemplatedSchema) };

export const TEMPLATE_DOCS: TopicDocs = {
  records: {
    "templated": {
      meaning: "Names the SecretTemplate and its inputs.",
      on: "A SecretTemplate's target",
      guide: "templates.md",
    },
  },
};
