import { MIRROR_LABEL, type Mirrored, MIRRORED_ANNOTATION } from "../../api/annotations/mirror.ts";
import { REFLECTOR, REPLICATOR } from "../../api/dialects/keys.ts";
import { NO_STRINGS, type StringMap } from "../../api/object.ts";
import { namespacedName, type Ref } from "../../api/ref.ts";
import type { Fill } from "./assign.ts";
import type { Known } from "./view.ts";

/** On a copy, mirroring keys would make it a source, and a tracking mark would make a GitOps tool prune it. */
const NEVER_CARRIED = new RegExp(
  [
    String.raw`^(keywake\.dev|reflector\.v1\.k8s\.emberstack\.com|replicator\.v1\.mittwald\.de)/`,
    String.raw`^app\.kubernetes\.io/(instance|managed-by)$`,
    String.raw`^argocd\.argoproj\.io/(?!secret-type$)`,
    String.raw`^([^/]+\.toolkit\.)?fluxcd\.io/`,
    String.raw`^(meta\.)?helm\.sh/`,
    String.raw`^(applyset\.kubernetes\.io|kapp\.k14s\.io|objectset\.rio\.cattle\.io)/`,
  ].join("|"),
  "i",
);

/** A merge patch of labels or annotations: `null` removes a key. */
export type MapPatch = Record<string, string | null>;

export interface Marks {
  labels: MapPatch;
  annotations: MapPatch;
}

/** The labels and annotations that a filled object should have, and should no longer have. */
export function wantedMarks(
  fill: Fill,
  target: Ref,
  existing: Known | undefined,
  ownedKeys: string[] | undefined,
): Marks {
  const { source, role, dialect, allLabels } = fill;
  const { shape } = source.policy;
  const previous = existing?.policy.record;
  const carry = (field: keyof Marks, byDefault = false): StringMap => {
    if (shape[field] === undefined && !byDefault) return NO_STRINGS;
    const theirs = existing?.object.metadata[field] ?? NO_STRINGS;
    const usersOwn = (key: string) =>
      role === "pull" && Object.hasOwn(theirs, key) && !previous?.[field]?.includes(key);
    return Object.fromEntries(
      Object.entries(source.object.metadata[field]).filter(([key]) =>
        (shape[field]?.matches(key) ?? byDefault) && !NEVER_CARRIED.test(key) && !usersOwn(key)
      ),
    );
  };
  const [labels, annotations] = [carry("labels", allLabels), carry("annotations")];
  const record: Mirrored = {
    v: 1,
    role,
    source: namespacedName(source.ref),
    sourceUid: role === "copy" ? source.object.metadata.uid : undefined,
    at: namespacedName(target),
    dialect,
    onDelete: role === "pull" ? "keep" : shape.onDelete,
    keys: ownedKeys,
    labels: sortedKeys(labels),
    annotations: sortedKeys(annotations),
  };
  return {
    labels: {
      ...removing(previous?.labels ?? labelsFromReplicator(source, existing)),
      ...labels,
      [MIRROR_LABEL]: role,
    },
    annotations: {
      ...removing(previous?.annotations),
      ...annotations,
      ...foreignMarks(fill, target, existing, ownedKeys),
      [MIRRORED_ANNOTATION]: JSON.stringify(record),
    },
  };
}

/** What lets the other tool take its copies back, should a team return to it. */
function foreignMarks(fill: Fill, target: Ref, existing: Known | undefined, ownedKeys: string[] | undefined): MapPatch {
  const marks: MapPatch = {};
  const keysMark = `${REPLICATOR}replicated-keys`;
  if (ownedKeys && (fill.dialect === "replicator" || existing?.object.metadata.annotations[keysMark] !== undefined)) {
    marks[keysMark] = ownedKeys.join(",");
  }
  if (fill.role === "pull") return marks;
  const reflected = fill.dialect === "reflector" && fill.source.ref.name === target.name;
  marks[`${REFLECTOR}reflects`] = reflected ? namespacedName(fill.source.ref) : null;
  marks[`${REFLECTOR}auto-reflects`] = reflected ? "True" : null;
  return marks;
}

/** replicator copied every label, tracking labels too. */
function labelsFromReplicator(source: Known, existing: Known | undefined): string[] {
  if (!existing?.policy.unnamedCopy) return [];
  const { labels } = existing.object.metadata;
  return Object.keys(labels).filter((key) => labels[key] === source.object.metadata.labels[key]);
}

/** Takes off what makes an object count as filled. `carried` also removes what came from the source. */
export function withoutMarks({ policy: { record } }: Known, carried: boolean): Marks {
  const foreign = ["replicated-keys", "replicated-from-version", "replicated-at"].map((key) => REPLICATOR + key);
  return {
    labels: removing([MIRROR_LABEL, ...carried && record?.labels || []]),
    annotations: removing([MIRRORED_ANNOTATION, ...foreign, ...carried && record?.annotations || []]),
  };
}

/** The part of a patch that would change something. */
export function effective(patch: MapPatch, present: StringMap): MapPatch {
  const changes: MapPatch = {};
  for (const key in patch) {
    const value = patch[key] ?? null;
    if (value !== (Object.hasOwn(present, key) ? present[key] : null)) changes[key] = value;
  }
  return changes;
}

export function patched(present: StringMap, patch: MapPatch): StringMap {
  const entries = Object.entries({ ...present, ...patch });
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== null));
}

function removing(keys: readonly string[] = []): MapPatch {
  return keys.length === 0 ? NO_STRINGS : Object.fromEntries(keys.map((key) => [key, null]));
}

function sortedKeys(map: StringMap): string[] | undefined {
  const keys = Object.keys(map).sort();
  return keys.length > 0 ? keys : undefined;
}
