// What the targets of a SecretTemplate and of a RotatingSecret have in common.
import * as v from "valibot";
import type { KubeObject } from "../api/object.ts";
import { namespacedName, type Ref } from "../api/ref.ts";
import type { TargetSpec } from "../api/resources/target.ts";
import type { TextSchema } from "../api/values.ts";
import { type ManagedMetadata, removing, sortedKeys } from "./owned_data.ts";

interface TargetRecord {
  at: string;
  labels?: string[];
  annotations?: string[];
}

/**
 * Returns a reader of keywake's record in an annotation. A user's clone has no record, since `at` names the original.
 */
export function recordReader<T extends TargetRecord>(
  key: string,
  schema: TextSchema<T>,
): (object: KubeObject) => T | undefined {
  const records = new WeakMap<object, T | undefined>();
  return ({ metadata, metadata: { annotations } }) => {
    if (!(key in annotations)) return undefined;
    if (!records.has(annotations)) {
      const result = v.safeParse(schema, annotations[key]);
      records.set(annotations, result.success ? result.output : undefined);
    }
    return records.get(annotations)?.at === namespacedName(metadata) ? records.get(annotations) : undefined;
  };
}

/**
 * The target's metadata: the spec's labels and annotations, removals for those dropped since `before`, and the record.
 */
export function targetMetadata(
  target: Ref,
  { labels = {}, annotations = {} }: TargetSpec,
  before: TargetRecord | undefined,
  key: string,
  fields: { name: string } & Record<string, unknown>,
): ManagedMetadata {
  const record = {
    v: 1,
    at: namespacedName(target),
    ...fields,
    labels: sortedKeys(labels),
    annotations: sortedKeys(annotations),
  };
  return {
    labels: { ...removing(before?.labels), ...labels },
    annotations: { ...removing(before?.annotations), ...annotations, [key]: JSON.stringify(record) },
  };
}
