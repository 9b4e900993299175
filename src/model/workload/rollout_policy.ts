import { PREFIX } from "../../api/annotations/field.ts";
import { MIRROR_FIELDS } from "../../api/annotations/mirror.ts";
import { type Annotated, CARRIERS, readAnnotations } from "../../api/annotations/read.ts";
import { STAGE_FIELDS } from "../../api/annotations/restart.ts";
import { isClassObject } from "../../api/kinds/csi.ts";
import type { KubeObject, StringMap } from "../../api/object.ts";
import { keyOf, type Ref } from "../../api/ref.ts";
import type { Window } from "../../api/window.ts";
import { perObject } from "../../per_object.ts";
import { type Fingerprint, sameEntry } from "../../runtime/cache/fingerprint.ts";
import { type Link, upstreamOf } from "../lineage.ts";

export const DEFAULT_SOAK = 30_000;

export interface ChainLink extends Link {
  /** The copy's source, if that has been deleted. Its `hold` and `rollout-batch` are then unknown. */
  lostSource?: Ref;
}

/** A source that limits or holds the restarts of its consumers, through all its copies. */
export interface RolloutPolicy extends ChainLink {
  /** The source, as `keyOf` gives it. */
  key: string;
  /** The first source of its chain, whose rotations these are. */
  root: string;
  batch?: number;
  soak: number;
  /** The source's consumers must soak: it has a batch size, or a soak time. */
  soaks: boolean;
  hold: boolean;
  window?: Window;
  /** Invalid annotations. They put restarts on hold, since the mistake may be in `hold` or `rollout-batch`. */
  problems: string[];
  /** The copy that a consumer reads, if keywake has given up waiting for it to get the source's value. */
  staleCopy?: Ref;
  /** The object that a consumer reads holds a rolled-back value, and cannot be given the last good one. */
  keepsRejected?: boolean;
}

const ROLLBACK_NEEDS_STAGING = `${PREFIX}on-failure: a rollback needs the last good value; ` +
  `add ${PREFIX}rollout-copies: staged, or remove it`;

const UNSTAGED: Annotated<typeof STAGE_FIELDS> = { values: {}, problems: [] };

/** Read once for each set of annotations, which keeps its identity when only the data changes. */
export const readStaging = perObject(
  (object: KubeObject): Annotated<typeof STAGE_FIELDS> => {
    const { metadata } = object;
    if (isClassObject(object)) return readClassStaging(metadata.annotations);
    const read = readAnnotations("Secret or ConfigMap", STAGE_FIELDS, metadata.annotations);
    const { "on-failure": onFailure, "rollout-copies": copies } = read.values;
    if (onFailure === "rollback" && copies !== "staged") read.problems.push(ROLLBACK_NEEDS_STAGING);
    return read.problems.length + Object.keys(read.values).length === 0 ? UNSTAGED : read;
  },
  ({ metadata }) => metadata.annotations,
);

export const CLASS_HAS_NO_COPIES = "each pod fetches a SecretProviderClass's values from the provider itself, so " +
  "keywake has no copy to stage and no earlier value to go back to";

/** A class takes the annotations that pace restarts, and none that need a copy of its values. */
function readClassStaging(annotations: StringMap): Annotated<typeof STAGE_FIELDS> {
  const { values: { "rollout-copies": copies, "on-failure": onFailure, ...values }, problems } = readAnnotations(
    "Secret or ConfigMap",
    STAGE_FIELDS,
    annotations,
  );
  if (copies === "staged") problems.push(`${PREFIX}rollout-copies: ${CLASS_HAS_NO_COPIES}; use ${PREFIX}rollout-batch`);
  if (onFailure === "rollback") problems.push(`${PREFIX}on-failure: ${CLASS_HAS_NO_COPIES}; remove it`);
  for (const key of Object.keys(annotations).filter((each) => each.toLowerCase().startsWith(PREFIX))) {
    const name = key.slice(PREFIX.length).toLowerCase();
    if (Object.hasOwn(STAGE_FIELDS, name) || !Object.hasOwn(CARRIERS["Secret or ConfigMap"], name)) continue;
    problems.push(`${key} belongs on a Secret; move it to the annotations of an entry in spec.secretObjects`);
  }
  return { values, problems };
}

/** Whether the mirror controller has yet to set, add or remove a key of a copy. */
export function isBehind(copy: KubeObject, held: Fingerprint, source: KubeObject, offered: Fingerprint): boolean {
  const fields = { "mirror-keys": MIRROR_FIELDS["mirror-keys"] };
  const filter = readAnnotations("Secret or ConfigMap", fields, source.metadata.annotations).values["mirror-keys"];
  const due = new Map([...offered.entries].filter(([key]) => filter?.matches(key) ?? true));
  const owned = upstreamOf(copy)?.keys ?? held.entries.keys();
  return [...due.keys(), ...owned].some((key) => !sameEntry(held.entries.get(key), due.get(key)));
}

/** The batch that a source asks for. Staged copies need turns, so with them it is 1 unless it is given. */
export function batchOf(source: KubeObject): number | undefined {
  const { values } = readStaging(source);
  return values["rollout-batch"] ?? (values["rollout-copies"] === "staged" ? 1 : undefined);
}

/** The policies on a chain, which runs from the object that pods read up to its first source. */
export function policiesOn(chain: ChainLink[], defaultBatch: number | undefined): RolloutPolicy[] {
  const top = chain.at(-1);
  if (top === undefined) return [];
  const unstaged = chain.every(({ object }) => batchOf(object) === undefined);
  return chain.map((link): RolloutPolicy => {
    const { values, problems } = readStaging(link.object);
    const { hold = false, "restart-window": window } = values;
    const batch = batchOf(link.object) ?? (link === top && unstaged ? defaultBatch : undefined);
    const [soak, soaks] = [values["rollout-soak"] ?? DEFAULT_SOAK, Boolean(batch ?? values["rollout-soak"])];
    return { ...link, key: keyOf(link.ref), root: keyOf(top.ref), batch, soak, soaks, hold, window, problems };
  }).filter((policy) => policy.soaks || policy.window || isOnHold(policy));
}

/** A duration that the nearest link of a chain sets. */
export function nearestSetting(chain: Link[], name: "rollout-timeout" | "rollout-soak"): number | undefined {
  return chain.map(({ object }) => readStaging(object).values[name]).find((each) => each !== undefined);
}

export function isOnHold({ hold, problems, lostSource, staleCopy, keepsRejected }: RolloutPolicy): boolean {
  return hold || problems.length > 0 || Boolean(lostSource ?? staleCopy ?? keepsRejected);
}
