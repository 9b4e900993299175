// What staged copies mean for one consumer of one object.
import type { Link } from "../../model/lineage.ts";
import { planSync } from "../../model/mirror/sync.ts";
import { syncChange } from "../../model/mirror/sync_change.ts";
import { stagedCopyAt } from "../../model/staging/copies.ts";
import type { StagedCopy } from "../../model/staging/offer.ts";
import { type Stage, stagingOf } from "../../model/staging/staging.ts";
import { type Consumer, idOf } from "../../model/workload/consumer.ts";
import type { Followed } from "../../model/workload/follow.ts";
import { type Fingerprint, sameEntry } from "../../runtime/cache/fingerprint.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import type { Change } from "../../runtime/result.ts";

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
}

/** `undefined` unless the object is a staged source, or a copy that follows one. */
export async function shieldOf(
  caches: Caches,
  consumer: Consumer,
  { keys, required, muted }: Followed,
  chain: Link[],
  content: Fingerprint | undefined,
): Promise<Shield | undefined> {
  const [root, staging] = [chain.at(-1), stagingOf(caches)];
  if (!root || !content || !staging?.find(root.ref)) return undefined;
  const copy = await stagedCopyAt(caches, chain);
  if (chain.length > 1 && copy === undefined) return undefined;
  const { phase, lastGood } = copy?.stage ?? await staging.stageOf(root);
  const differs = (other: Fingerprint | undefined) =>
    other === undefined || (keys ?? [...content.entries.keys(), ...other.entries.keys()])
      .some((key) => !sameEntry(content.entries.get(key), other.entries.get(key)));
  const isExposed = phase !== "open" && differs(copy ? copy.contentOn("lastGood") : lastGood?.content);
  const isRejected = phase === "rejected" && isExposed;
  const next = copy?.awaitsTurn && consumer.workload && !muted ? copy.contentOn("new") : undefined;
  const awaited = next && differs(next) ? next : undefined;
  return {
    phase,
    isExposed,
    keepsRejected: isRejected && copy?.side !== "lastGood",
    awaitsRollback: isRejected && copy?.side === "lastGood",
    releasedFor: copy?.releasedFor,
    release: copy && awaited && releaseOf(copy, consumer),
    missing: required.filter((key) => awaited && content.entries.has(key) && !awaited.entries.has(key)),
  };
}

function releaseOf(copy: StagedCopy, consumer: Consumer): Change | undefined {
  const { ref, task, existing } = copy.step;
  const sync = { ...task, ...copy.release(idOf(consumer.ref)), existing };
  const { edit } = planSync(ref, sync);
  const change = edit && syncChange(ref, sync, edit);
  return change &&
    { ...change, detail: `${change.detail}; it is the turn of ${consumer.ref.kind} ${consumer.ref.name}` };
}
