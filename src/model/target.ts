// What the targets of a SecretTemplate and of a RotatingSecret have in common.
import * as v from "valibot";
import type { KubeObject } from "../api/object.ts";
import { namespacedName, type Ref } from "../api/ref.ts";
import type { TargetSpec } from "../api/resources/target.ts";
import type { TextSchema } from "../api/values.ts";
import { type ManagedMetadata, removing, sortedKeys } from "./owned_data.ts";

interface Mark {
  at: string;
  labels?: string[];
  annotations?: string[];
}

/** Reads keywake's mark in an annotation. A user's clone of the object has the annotation, and yet no mark. */
export function markReader<T extends Mark>(key: string, schema: TextSchema<T>): (object: KubeObject) => T | undefined {
  const marks = new WeakMap<object, T | undefined>();
  return ({ metadata, metadata: { annotations } }) => {
    if (!(key in annotations)) return undefined;
    if (!marks.has(annotations)) {
      const result = v.safeParse(schema, annotations[key]);
      marks.set(annotations, result.success ? result.output : undefined);
    }
    return marks.get(annotations)?.at === namespacedName(metadata) ? marks.get(annotations) : undefined;
  };
}

/** The spec's labels and annotations, less those that it has dropped since `before`, and the mark under `key`. */
export function targetMetadata(
  target: Ref,
  { labels = {}, annotations = {} }: TargetSpec,
  before: Mark | undefined,
  key: string,
  fields: { name: string } & Record<string, unknown>,
): ManagedMetadata {
  const mark = {
    v: 1,
    at: namespacedName(target),
    ...fields,
    labels: sortedKeys(labels),
    annotations: sortedKeys(annotations),
  };
  return {
    labels: { ...removing(before?.labels), ...labels },
    annotations: { ...removing(before?.annotations), ...annotations, [key]: JSON.stringify(mark) },
  };
}
