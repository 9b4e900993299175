import * as v from "valibot";
import { sharedText } from "./shared.ts";

export type StringMap = Readonly<Record<string, string>>;

export const NO_STRINGS: StringMap = Object.freeze({});

export function sameStrings(a: StringMap, b: StringMap): boolean {
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => a[key] === b[key]);
}

/** Not `v.record`, which drops keys such as "constructor" that are legal in a Secret. */
export const StringMapSchema = v.nullish(
  v.custom<StringMap>(
    (input) => typeof input === "object" && input !== null && Object.values(input).every((x) => typeof x === "string"),
    "a map of strings",
  ),
  () => NO_STRINGS,
);

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** Annotations in which deployment tools repeat the whole object, a Secret's values included. */
export const WHOLE_OBJECT_ANNOTATIONS = [
  LAST_APPLIED,
  "kapp.k14s.io/original",
  "kapp.k14s.io/original-diff",
  "objectset.rio.cattle.io/applied",
  "banzaicloud.com/last-applied",
];

function withoutWholeObjects(annotations: StringMap): StringMap {
  if (!WHOLE_OBJECT_ANNOTATIONS.some((key) => key in annotations)) return annotations;
  const kept = Object.entries(annotations).filter(([key]) => !WHOLE_OBJECT_ANNOTATIONS.includes(key));
  return kept.length === 0 ? NO_STRINGS : Object.fromEntries(kept);
}

/** The schema is also the cache's transform: a field that it does not name, such as `managedFields`, is dropped on arrival. */
export const MetadataSchema = v.object({
  name: v.string(),
  namespace: v.optional(v.string(), ""),
  uid: v.string(),
  resourceVersion: v.string(),
  generation: v.optional(v.number()),
  creationTimestamp: v.nullish(v.string(), ""),
  deletionTimestamp: v.optional(v.string()),
  labels: StringMapSchema,
  annotations: v.pipe(StringMapSchema, v.transform(withoutWholeObjects)),
  ownerReferences: v.optional(
    v.array(v.object({ apiVersion: v.optional(v.string()), kind: v.string(), name: v.string(), uid: v.string() })),
  ),
  finalizers: v.optional(v.array(v.string())),
});

export const ObjectSchema = v.object({ metadata: MetadataSchema });

export type Metadata = v.InferOutput<typeof MetadataSchema>;

/** The same metadata in the least memory, for a cache. Most objects have none of the optional fields. */
export function compacted(metadata: Metadata): Metadata {
  const { name, uid, resourceVersion, labels, annotations } = metadata;
  const [namespace, creationTimestamp] = [sharedText(metadata.namespace), sharedText(metadata.creationTimestamp)];
  const compact = { name, namespace, uid, resourceVersion, creationTimestamp, labels, annotations };
  for (const field of ["generation", "deletionTimestamp", "ownerReferences", "finalizers"] as const) {
    if (metadata[field] !== undefined) Object.assign(compact, { [field]: metadata[field] });
  }
  return compact;
}

export interface KubeObject {
  metadata: Metadata;
  /** The field that did not fit the kind's schema. The object then holds its metadata and defaults only. */
  malformed?: string;
  /** For a Secret or ConfigMap: when its data was last set, in epoch seconds. Removing a key does not move it. */
  writtenAt?: number;
  /** For a Secret or ConfigMap: how many data keys its managedFields list. */
  dataKeys?: number;
  /** The bytes that it counts against its namespace's memory limit, unless it is of ordinary size. */
  excess?: number;
  /** Its namespace had no room for it, so little more than its name is known. */
  isStub?: boolean;
}

/** A timestamp of the API's in epoch seconds, which is as fine as those get. */
export function secondOf(timestamp: string | null | undefined): number | undefined {
  return timestamp ? Math.floor(Date.parse(timestamp) / 1000) : undefined;
}

/** Versions of one kind are decimal numbers that only grow; they may not fit in a double. */
export function isNewer(version: string, than: string): boolean {
  return version.length === than.length ? version > than : version.length > than.length;
}
