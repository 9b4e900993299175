// What staged copies mean for one consumer of one object.
import { sameRef } from "../../api/ref.ts";
import type { Link } from "../../model/lineage.ts";
import { awaitsTurn, type Share, type StagedCopy } from "../../model/staging/staged_copy.ts";
import { type Stage, stagingOf } from "../../model/staging/staging.ts";
import { stagedCopyAt } from "../../model/staging/supply.ts";
import { isOffer } from "../../model/step.ts";
import { type Consumer, idOf, refIn } from "../../model/workload/consumer.ts";
import type { Followed } from "../../model/workload/follow.ts";
import { type Fingerprint, sameEntry } from "../../runtime/cache/fingerprint.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import type { Change, Condition } from "../../runtime/result.ts";

export interface Shield {
  phase: Stage["phase"];
  /** The keys that it follows do not have their last good values, so a failure counts against the new ones. */
  isExposed: boolean;
  /** The value is rejected, and no copy stands between it and the source that could be given the last good one. */
  keepsRejected: boolean;
  /** The value is rejected, and its copy has yet to be given the last good one. */
  awaitsRollback: boolean;
  /** The consumer in whose turn its copy got the present value. */
  releasedFor?: string;
  /** Gives its copy the new value. Only while that copy is held back, and a key that it follows would change. */
  release?: Change;
  /** The keys that its pods need, and that the new value lacks. */
  missing: string[];
  /** Why a template on the way makes nothing of the new value. */
  unrenderable?: Condition;
}

/** `undefined` unless `root` is a staged source, and the followed object is that or follows it. */
export async function shieldOf(
  caches: Caches,
  consumer: Consumer,
  { id, keys, required, muted }: Followed,
  root: Link,
  content: Fingerprint,
): Promise<Shield | undefined> {
  const [ref, staging] = [refIn(consumer.ref.namespace, id), stagingOf(caches)];
  if (!staging?.find(root.ref)) return undefined;
  const copy = await stagedCopyAt(caches, ref);
  const share = copy?.shareIn(root.ref);
  if (!share && !sameRef(ref, root.ref)) return undefined;
  const { phase, lastGood } = share?.stage ?? await staging.stageOf(root);
  const differs = (other: Fingerprint | undefined) =>
    other === undefined || (keys ?? [...content.entries.keys(), ...other.entries.keys()])
      .some((key) => !sameEntry(content.entries.get(key), other.entries.get(key)));
  const [fresh, good] = share
    ? [copy?.contentOn(share, "new"), copy?.contentOn(share, "lastGood")]
    : [content, lastGood?.content];
  const isBroken = share !== undefined && !isOffer(share.offers.lastGood ?? share.offers.new);
  const isExposed = phase !== "open" && !isBroken && differs(good);
  const isRejected = phase === "rejected" && isExposed;
  const isAwaited = share && awaitsTurn(share) && consumer.workload && !muted && !isBroken && differs(fresh);
  return {
    phase,
    isExposed,
    keepsRejected: isRejected && share?.side !== "lastGood",
    awaitsRollback: isRejected && share?.side === "lastGood",
    releasedFor: share?.releasedFor,
    release: copy && isAwaited ? releaseOf(copy, share, consumer) : undefined,
    missing: required.filter((key) => isAwaited && fresh && content.entries.has(key) && !fresh.entries.has(key)),
    unrenderable: isAwaited && !isOffer(share.offers.new) ? share.offers.new : undefined,
  };
}

/** Whether the new value cannot work for the consumer, so that its turn must not come. */
export function isBarred(shield: Shield | undefined): boolean {
  return Boolean(shield?.missing.length || shield?.unrenderable);
}

function releaseOf(copy: StagedCopy, share: Share, { ref }: Consumer): Change | undefined {
  const offer = copy.release(share, idOf(ref));
  const edit = offer && copy.step.plan(offer).edit;
  const change = edit && copy.step.change(offer, edit);
  return change && { ...change, detail: `${change.detail}; it is the turn of ${ref.kind} ${ref.name}` };
}
