import { MIRRORED_ANNOTATION } from "../../api/annotations/mirror.ts";
import { dataKindNamed } from "../../api/kinds/core.ts";
import { NO_STRINGS } from "../../api/object.ts";
import { describe, keyOf, type Ref } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import type { DataField, Fingerprint, Values } from "../../runtime/cache/fingerprint.ts";
import type { Change, PlannedWrite } from "../../runtime/result.ts";
import type { Fill } from "../../model/mirror/assign.ts";
import { type Edit, ownedKeys, type Present } from "../../model/mirror/sync.ts";
import { type MapPatch, patched, withoutMarks } from "../../model/mirror/metadata.ts";
import type { Known } from "../../model/mirror/view.ts";

type DataPatch = Partial<Record<DataField, MapPatch>>;

/** `values` are the source's; they are needed only if the edit sets keys. */
export function fillChange(fill: Fill, target: Ref, present: Present | undefined, edit: Edit, values?: Values): Change {
  const { source, role, namespace } = fill;
  const { uid, resourceVersion } = source.object.metadata;
  const adopts = role === "copy" && present?.policy.record === undefined;
  const action = edit.how !== "patch" ? edit.how : adopts ? "adopt" : "update";
  const parts = [`from ${describe(source.ref)}`];
  if (edit.set.length > 0) parts.push(`sets ${listSome(edit.set)}`);
  if (edit.unset.length > 0) parts.push(`removes ${listSome(edit.unset)}`);
  const dropped = Object.keys(edit.marks.labels).filter((key) => edit.marks.labels[key] === null);
  if (dropped.length > 0) parts.push(`removes the label${dropped.length > 1 ? "s" : ""} ${listSome(dropped)}`);
  if (parts.length === 1 && edit.how === "patch") parts.push("metadata only");
  return {
    action,
    object: target,
    source: source.ref,
    detail: parts.join("; "),
    writes: writesFor(target, present, edit, values),
    // A namespace or a pull target that is created anew is not a revert.
    desiredHash: `${uid} ${resourceVersion} ${role === "pull" ? present?.object.metadata.uid : namespace.uid}`,
    conflictingManager: present?.content.editor,
    warn: role === "copy" ? source.ref : target,
  };
}

function writesFor(target: Ref, present: Present | undefined, edit: Edit, values?: Values): PlannedWrite[] {
  const kind = dataKindNamed(target.kind);
  const { result: content, marks } = edit;
  const immutable = content.immutable || undefined;
  if (present !== undefined && edit.how === "patch") {
    // Even an empty map makes the API server take that part of the object apart.
    const metadata = Object.fromEntries(Object.entries(marks).filter(([, map]) => Object.keys(map).length > 0));
    const patch = { metadata, immutable, ...dataPatch(edit, present.content, values) };
    return [{ verb: "patch", kind, preconditions: present.object.metadata, patch, content }];
  }
  const { labels = NO_STRINGS, annotations = NO_STRINGS } = present?.object.metadata ?? {};
  const metadata = { labels: patched(labels, marks.labels), annotations: patched(annotations, marks.annotations) };
  const body = { metadata, type: content.type, immutable, ...dataPatch(edit, undefined, values) };
  const create = { verb: "create", kind, namespace: target.namespace, name: target.name, body } as const;
  if (present === undefined) return [{ ...create, content }];
  const removal = { verb: "delete", kind, preconditions: present.object.metadata } as const;
  // The old copy goes only if the new one would be admitted.
  return [{ ...create, dryRun: true }, removal, { ...create, content }];
}

function dataPatch(edit: Pick<Edit, "set" | "unset" | "result">, before?: Fingerprint, values?: Values): DataPatch {
  const patch: DataPatch = {};
  for (const key of [...edit.set, ...edit.unset]) {
    const [from, to] = [before?.entries.get(key)?.field, edit.result.entries.get(key)?.field];
    if (from !== undefined) (patch[from] ??= {})[key] = null;
    if (to === undefined) continue;
    const value = values?.[to][key];
    if (value === undefined) throw new Error(`The value of key ${key} was not read`);
    (patch[to] ??= {})[key] = value;
  }
  return patch;
}

/** Deletes a copy, or only keywake's keys if `content` shows that someone else has keys there too. */
export function removalChange(copy: Known, source: Ref, why: string, content?: Fingerprint): Change {
  const { ref: object, object: { metadata: preconditions } } = copy;
  const kind = dataKindNamed(object.kind);
  const change = { object, source, desiredHash: `remove ${keyOf(source)}`, conflictingManager: content?.editor };
  const owned = ownedKeys(copy);
  const foreign = [...content?.entries ?? []].filter(([key]) => owned?.has(key) === false);
  if (content === undefined || foreign.length === 0) {
    return { ...change, action: "delete", detail: why, writes: [{ verb: "delete", kind, preconditions }] };
  }
  const result = { type: content.type, immutable: content.immutable, entries: new Map(foreign) };
  const data = dataPatch({ set: [], unset: [...owned ?? []], result }, content);
  const patch = { metadata: { ...withoutMarks(copy, true) }, ...data };
  const detail = `${why}; keeps ${listSome([...result.entries.keys()])}, which someone else wrote`;
  return {
    ...change,
    action: "release",
    detail,
    writes: [{ verb: "patch", kind, preconditions, patch, content: result }],
  };
}

export function keepChange(
  { ref, object: { metadata: preconditions }, policy: { record } }: Known,
  source: Ref,
): Change {
  const patch = {
    metadata: { annotations: { [MIRRORED_ANNOTATION]: JSON.stringify({ ...record, onDelete: "keep" }) } },
  };
  return {
    action: "update",
    object: ref,
    source,
    detail: `records that it outlives ${describe(source)}`,
    desiredHash: "keep",
    writes: [{ verb: "patch", kind: dataKindNamed(ref.kind), preconditions, patch }],
  };
}

export function releaseChange(target: Known): Change {
  const { ref, object: { metadata: preconditions } } = target;
  const patch = { metadata: { ...withoutMarks(target, false) } };
  return {
    action: "release",
    object: ref,
    detail: "it no longer pulls; its data stays",
    desiredHash: "release",
    writes: [{ verb: "patch", kind: dataKindNamed(ref.kind), preconditions, patch }],
  };
}
