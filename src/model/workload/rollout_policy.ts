import { MIRROR_FIELDS } from "../../api/annotations/mirror.ts";
import { type Annotated, readAnnotations } from "../../api/annotations/read.ts";
import { STAGE_FIELDS } from "../../api/annotations/restart.ts";
import type { KubeObject } from "../../api/object.ts";
import { keyOf, type Ref } from "../../api/ref.ts";
import { type Fingerprint, sameEntry } from "../../runtime/cache/fingerprint.ts";
import { type Link, upstreamOf } from "../lineage.ts";

const DEFAULT_SOAK = 30_000;

export interface ChainLink extends Link {
  /** The copy's source, if that has been deleted. Its `hold` and `rollout-batch` are then unknown. */
  lostSource?: Ref;
}

/** A source that limits or holds the restarts of its consumers, through all its copies. */
export interface RolloutPolicy extends ChainLink {
  /** The source, as `keyOf` gives it. */
  key: string;
  batch?: number;
  soak: number;
  hold: boolean;
  /** Invalid annotations. They put restarts on hold, since the mistake may be in `hold` or `rollout-batch`. */
  problems: string[];
  /** The copy that a consumer reads, if keywake has given up waiting for it to get the source's value. */
  staleCopy?: Ref;
}

export function readStaging({ metadata }: KubeObject): Annotated<typeof STAGE_FIELDS> {
  return readAnnotations("Secret or ConfigMap", STAGE_FIELDS, metadata.annotations);
}

/** Whether the mirror controller has yet to set, add or remove a key of a copy. */
export function isBehind(copy: KubeObject, held: Fingerprint, source: KubeObject, offered: Fingerprint): boolean {
  const fields = { "mirror-keys": MIRROR_FIELDS["mirror-keys"] };
  const filter = readAnnotations("Secret or ConfigMap", fields, source.metadata.annotations).values["mirror-keys"];
  const due = new Map([...offered.entries].filter(([key]) => filter?.matches(key) ?? true));
  const owned = upstreamOf(copy)?.keys ?? held.entries.keys();
  return [...due.keys(), ...owned].some((key) => !sameEntry(held.entries.get(key), due.get(key)));
}

/** The policies on a chain, which runs from the object that pods read up to its first source. */
export function policiesOn(chain: ChainLink[], defaultBatch: number | undefined): RolloutPolicy[] {
  const policies = chain.map((link): RolloutPolicy => {
    const { values, problems } = readStaging(link.object);
    const { "rollout-batch": batch, "rollout-soak": soak = DEFAULT_SOAK, hold = false } = values;
    return { ...link, key: keyOf(link.ref), batch, soak, hold, problems };
  });
  const top = policies.at(-1);
  if (top && policies.every(({ batch }) => batch === undefined)) top.batch = defaultBatch;
  return policies.filter((policy) => policy.batch !== undefined || isOnHold(policy));
}

export function isOnHold({ hold, problems, lostSource, staleCopy }: RolloutPolicy): boolean {
  return hold || problems.length > 0 || lostSource !== undefined || staleCopy !== undefined;
}
