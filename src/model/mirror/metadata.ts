import { MIRROR_LABEL, type Mirrored, MIRRORED_ANNOTATION } from "../../api/annotations/mirror.ts";
import { REFLECTOR, REPLICATOR } from "../../api/dialects/keys.ts";
import { NO_STRINGS, type StringMap, WHOLE_OBJECT_ANNOTATIONS } from "../../api/object.ts";
import { namespacedName, type Ref } from "../../api/ref.ts";
import { type ManagedMetadata, type MapPatch, removing, sortedKeys } from "../owned_data.ts";
import type { Sync } from "./assign.ts";
import { originLabels } from "./kubed.ts";
import type { MirrorObject } from "./policy.ts";
import { replicatedKeys } from "./replicator.ts";

/** On a copy, mirroring annotations would make it a source, and a tracking label would make a GitOps tool prune it. */
const NEVER_CARRIED = new RegExp(
  [
    String.raw`^(keywake\.dev|reflector\.v1\.k8s\.emberstack\.com|replicator\.v1\.mittwald\.de|kubed\.appscode\.com)/`,
    String.raw`^app\.kubernetes\.io/(instance|managed-by)$`,
    String.raw`^argocd\.argoproj\.io/(?!(secret-type|auto-label-cluster-info)$)`,
    String.raw`^([^/]+\.toolkit\.)?fluxcd\.io/`,
    String.raw`^(meta\.)?helm\.sh/`,
    String.raw`^(applyset\.kubernetes\.io|kapp\.k14s\.io|objectset\.rio\.cattle\.io)/`,
  ].join("|"),
  "i",
);

type Field = "labels" | "annotations";

/** The labels and annotations that a synced object should have, and should no longer have. */
export function desiredMetadata(
  target: Ref,
  sync: Sync,
  existing: MirrorObject | undefined,
  ownedKeys: string[] | undefined,
  hasData: boolean,
): ManagedMetadata {
  const { source, role, dialect, carries } = sync;
  const { copies } = source.policy;
  const previous = existing?.policy.record;
  const carry = (field: Field): StringMap => {
    const byDefault = carries?.includes(field) ?? false;
    if (copies[field] === undefined && !byDefault) return NO_STRINGS;
    const theirs = existing?.object.metadata[field] ?? NO_STRINGS;
    const usersOwn = (key: string) =>
      role === "pull" && Object.hasOwn(theirs, key) && !previous?.[field]?.includes(key);
    return Object.fromEntries(
      Object.entries(source.object.metadata[field]).filter(([key]) =>
        (copies[field]?.matches(key) ?? byDefault) && !NEVER_CARRIED.test(key) && !usersOwn(key)
      ),
    );
  };
  const [labels, annotations] = [carry("labels"), carry("annotations")];
  // An earlier release's record gets `pulledUid` with the next change of data, so that an upgrade writes nothing.
  const provesPull = role === "pull" && !(hasData && previous && previous.pulledUid === undefined);
  const record: Mirrored = {
    v: 1,
    role,
    source: namespacedName(source.ref),
    sourceUid: role === "copy" ? source.object.metadata.uid : undefined,
    pulledUid: provesPull ? source.object.metadata.uid : undefined,
    at: namespacedName(target),
    dialect,
    onDelete: role === "pull" ? "keep" : copies.onDelete,
    keys: ownedKeys,
    labels: sortedKeys(labels),
    annotations: sortedKeys(annotations),
  };
  return {
    labels: {
      ...removing(previous?.labels ?? inherited("labels", source, existing)),
      ...labels,
      ...kubedLabels(target, sync, existing),
      [MIRROR_LABEL]: role,
    },
    annotations: {
      ...removing(previous?.annotations ?? inherited("annotations", source, existing)),
      ...annotations,
      ...foreignAnnotations(target, sync, existing, ownedKeys),
      [MIRRORED_ANNOTATION]: JSON.stringify(record),
    },
  };
}

/** The annotations that let the other tool take its copies back, should a team return to it. */
function foreignAnnotations(target: Ref, sync: Sync, existing?: MirrorObject, ownedKeys?: string[]): MapPatch {
  const annotations: MapPatch = {};
  if (ownedKeys && (sync.dialect === "replicator" || (existing && replicatedKeys(existing.object.metadata)))) {
    annotations[`${REPLICATOR}replicated-keys`] = ownedKeys.join(",");
  }
  if (sync.role === "pull") return annotations;
  const reflected = sync.dialect === "reflector" && sync.source.ref.name === target.name;
  annotations[`${REFLECTOR}reflects`] = reflected ? namespacedName(sync.source.ref) : null;
  annotations[`${REFLECTOR}auto-reflects`] = reflected ? "True" : null;
  return annotations;
}

function kubedLabels(target: Ref, { dialect, source: { ref } }: Sync, existing?: MirrorObject): MapPatch {
  if (dialect !== "kubed" && existing?.policy.origin?.dialect !== "kubed") return NO_STRINGS;
  const named = dialect === "kubed" && ref.name === target.name ? ref : undefined;
  return originLabels(named, existing?.object.metadata.labels ?? NO_STRINGS);
}

/** What replicator or kubed copied to a copy that is being adopted, even tracking labels, and kept no record of. */
function inherited(field: Field, source: MirrorObject, existing: MirrorObject | undefined): string[] {
  if (existing === undefined || existing.policy.record) return [];
  const { policy: { origin, unnamedCopy }, object: { metadata: { [field]: theirs } } } = existing;
  if (origin?.dialect !== "kubed" && !(unnamedCopy && field === "labels")) return [];
  const copied = Object.keys(theirs).filter((key) => theirs[key] === source.object.metadata[field][key]);
  // kubed copied those too, and they would keep the source's old values for good.
  return field === "annotations" ? [...copied, ...WHOLE_OBJECT_ANNOTATIONS] : copied;
}

/** Removes what makes an object count as synced. `carried` also removes the metadata that came from the source. */
export function releasedMetadata({ policy: { record } }: MirrorObject, carried: boolean): ManagedMetadata {
  const foreign = ["replicated-keys", "replicated-from-version", "replicated-at"].map((key) => REPLICATOR + key);
  return {
    labels: removing([MIRROR_LABEL, ...carried && record?.labels || []]),
    annotations: removing([MIRRORED_ANNOTATION, ...foreign, ...carried && record?.annotations || []]),
  };
}
