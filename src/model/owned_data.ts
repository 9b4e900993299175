import type { V1OwnerReference } from "@kubernetes/client-node";
import { dataKindNamed } from "../api/kinds/core.ts";
import { type KubeObject, NO_STRINGS, type StringMap, WHOLE_OBJECT_ANNOTATIONS } from "../api/object.ts";
import type { Ref } from "../api/ref.ts";
import { listSome } from "../api/text.ts";
import { createWrite, patchWrite } from "../kube/api.ts";
import { merged } from "../kube/merge_patch.ts";
import { type DataField, type Fingerprint, sameEntry, type Values } from "../runtime/cache/fingerprint.ts";
import type { PlannedWrite } from "../runtime/result.ts";

/** A merge patch of a string map: `null` removes a key. */
export type MapPatch = Record<string, string | null>;

/** The metadata that keywake manages on an object. Other labels and annotations stay as they are. */
export interface ManagedMetadata {
  labels: MapPatch;
  annotations: MapPatch;
  ownerReferences?: V1OwnerReference[];
}

/** A Secret or ConfigMap that exists, with the fingerprint of its content. */
export interface Existing {
  object: KubeObject;
  content: Fingerprint;
}

/** A change to a Secret or ConfigMap, by the names of its data keys. It holds no value. */
export interface Edit {
  action: "create" | "update" | "replace";
  existing: Existing | undefined;
  set: string[];
  unset: string[];
  metadata: ManagedMetadata;
  /** What the object holds afterwards. */
  content: Fingerprint;
}

/**
 * Creates, repairs or replaces a Secret or ConfigMap that keywake owns; `undefined` if it is as desired already.
 * The API server changes neither a type nor an immutable object's data, so those need a replacement.
 */
export function planEdit(
  existing: Existing | undefined,
  content: Fingerprint,
  desired: ManagedMetadata,
): Edit | undefined {
  const keys = [...content.entries.keys()];
  if (existing === undefined) return { action: "create", existing, set: keys, unset: [], metadata: desired, content };
  const { content: { entries, type, immutable }, object: { metadata: current } } = existing;
  const set = keys.filter((key) => !sameEntry(content.entries.get(key), entries.get(key)));
  const unset = [...entries.keys()].filter((key) => !content.entries.has(key));
  const dataDiffers = set.length + unset.length > 0;
  if (type !== content.type || (immutable && dataDiffers)) {
    return { action: "replace", existing, set: keys, unset: [], metadata: desired, content };
  }
  const owned = desired.ownerReferences?.every(({ uid }) => current.ownerReferences?.some((each) => each.uid === uid));
  const metadata = {
    labels: differences(desired.labels, current.labels),
    annotations: differences(desired.annotations, current.annotations),
    ownerReferences: owned ? undefined : desired.ownerReferences,
  };
  const metadataDiffers = metadata.labels !== NO_STRINGS || metadata.annotations !== NO_STRINGS || owned === false;
  if (!dataDiffers && !metadataDiffers && (immutable || !content.immutable)) return undefined;
  return { action: "update", existing, set, unset, metadata, content: immutable ? { ...content, immutable } : content };
}

export function changesData(edit: Edit | undefined): boolean {
  return edit !== undefined && (edit.action !== "update" || edit.set.length + edit.unset.length > 0);
}

/** `sets a, b` and `removes c`, for the detail of a change. */
export function keysChangedBy({ set, unset }: Edit): string[] {
  return [
    ...set.length > 0 ? [`sets ${listSome(set)}`] : [],
    ...unset.length > 0 ? [`removes ${listSome(unset)}`] : [],
  ];
}

export function removing(keys: readonly string[] = []): MapPatch {
  return keys.length === 0 ? NO_STRINGS : Object.fromEntries(keys.map((key) => [key, null]));
}

export function sortedKeys(map: StringMap): string[] | undefined {
  const keys = Object.keys(map).sort();
  return keys.length > 0 ? keys : undefined;
}

/** The requests that make an edit. `values` must have the keys that it sets. */
export function writesFor(ref: Ref, edit: Edit, values?: Partial<Values>): PlannedWrite[] {
  const { existing, content, metadata: { labels, annotations, ownerReferences } } = edit;
  const kind = dataKindNamed(ref.kind);
  const immutable = content.immutable || undefined;
  const current = existing?.object.metadata;
  if (current && edit.action === "update") {
    // Even an empty map makes the API server parse that part of the object.
    const unlessEmpty = (patch: MapPatch) => patch === NO_STRINGS ? undefined : patch;
    const metadata = { labels: unlessEmpty(labels), annotations: unlessEmpty(annotations), ownerReferences };
    const patch = { metadata, immutable, ...dataPatch(edit, values, existing?.content) };
    return [{ ...patchWrite(kind, current, patch), content }];
  }
  const metadata = {
    labels: merged(current?.labels, labels),
    annotations: merged(current?.annotations, annotations),
    ownerReferences,
  };
  const body = { metadata, type: content.type, immutable, ...dataPatch(edit, values) };
  const create = { ...createWrite(kind, ref, body), content };
  // The dry run makes sure that the new object would be admitted before the old one is deleted.
  return current ? [{ ...create, dryRun: true }, { verb: "delete", kind, preconditions: current }, create] : [create];
}

function dataPatch({ set, unset, content }: Edit, values?: Partial<Values>, before?: Fingerprint) {
  const patch: Partial<Record<DataField, MapPatch>> = {};
  for (const key of [...set, ...unset]) {
    const [from, to] = [before?.entries.get(key)?.field, content.entries.get(key)?.field];
    if (from !== undefined) (patch[from] ??= {})[key] = null;
    if (to === undefined) continue;
    const value = values?.[to]?.[key];
    if (value === undefined) throw new Error(`The value of key ${key} was not read`);
    (patch[to] ??= {})[key] = value;
  }
  return patch;
}

/** The part of a patch that would change something, or `NO_STRINGS`. */
export function differences(patch: MapPatch, current: StringMap): MapPatch {
  let changed: MapPatch | undefined;
  for (const key in patch) {
    const value = patch[key] ?? null;
    // The cache drops annotations that repeat a whole object, so assume that the object has them.
    const isDifferent = WHOLE_OBJECT_ANNOTATIONS.includes(key) ||
      value !== (Object.hasOwn(current, key) ? current[key] : null);
    if (isDifferent) (changed ??= {})[key] = value;
  }
  return changed ?? NO_STRINGS;
}
