// Which values a pod started with, from when it started and when those values came and went.
import type { BaselineEntry } from "../../api/annotations/restart.ts";
import { readingsOf } from "../../api/kinds/pod_template.ts";
import { mayHoldValues, type Pod } from "../../api/kinds/pods.ts";
import type { Workload } from "../../api/kinds/workloads.ts";
import { isNewer } from "../../api/object.ts";
import type { Consumer, Id } from "../../model/workload/consumer.ts";
import { isProven, isStray, type Proof, readFrom, type Reading, tagOf } from "../../model/workload/proven.ts";
import { isObserved } from "./health.ts";
import { cameBy, type Version } from "./timeline.ts";

/** A list of pods in a baseline has at most this many. */
export const MOST_NAMED = 50;

/** A pod that has not ended. The times are on the monotonic clock, and only the leader has them. */
export interface SeenPod {
  pod: Pod;
  /** When the watch showed that it, or its workload, had just been created. */
  createdSeenAt?: number;
  /** The `resourceVersion` of its creation, if the watch showed that. */
  firstVersion?: string;
  /** When keywake made the restart that it comes from. */
  stampedAt?: number;
  /** When its containers were first seen to have started. */
  startSeenAt?: number;
}

/** The API server's timestamps count whole seconds. Within one, a restart's stamp or the version's mark decides. */
export function startedAfter(seen: SeenPod, version: Version, reading: Reading): boolean {
  const { pod, createdSeenAt = -Infinity, firstVersion, stampedAt = -Infinity } = seen;
  const { writtenAt = 0, seenAt, mark } = version;
  const from = readFrom(pod, reading);
  const isYounger = mark
    ? Boolean(firstVersion && mark.version && isNewer(firstVersion, mark.version))
    : createdSeenAt > seenAt;
  return from > cameBy(version) || (from >= writtenAt && (isYounger || stampedAt > seenAt));
}

export function startedBefore({ pod: { startedBy }, startSeenAt = Infinity }: SeenPod, version: Version): boolean {
  const { writtenAt = 0, seenAt, timely } = version;
  return startedBy !== undefined && (startedBy < writtenAt || (timely === true && startSeenAt < seenAt));
}

/** The pods that may have started while the version at this index stood. `versions` has the newest first. */
export function startedDuring(pods: SeenPod[], versions: Version[], index: number, reading: Reading): SeenPod[] {
  const [version, next] = [versions[index], versions[index - 1]];
  return pods.filter((each) =>
    version && !startedBefore(each, version) && !(next && startedAfter(each, next, reading))
  );
}

/** The line in time that leaves these pods unproven, and all that are older than `earliest`, but no later one. */
export function cutAfter(
  suspects: SeenPod[],
  earliest: number,
  reading: Reading,
): Pick<BaselineEntry, "since" | "doubted"> {
  const since = suspects.reduce((latest, { pod }) => Math.max(latest, readFrom(pod, reading)), earliest);
  const doubted = suspects.filter(({ pod }) => readFrom(pod, reading) === since).map(({ pod }) => tagOf(pod)).sort();
  if (doubted.length > MOST_NAMED) return { since: since + 1, doubted: undefined };
  return { since, doubted: doubted.length > 0 ? doubted : undefined };
}

/** Whether the pod is not proven, and keywake saw the change that it may have missed. */
export function holdsOther(pod: Pod, entry: Proof, reading: Reading): boolean {
  return isStray(pod, entry) || (Boolean(entry.changed || entry.owed) && !isProven(pod, entry, reading));
}

/** The running pods that are from an earlier template, which named other keys of the object, or not the object at all. */
export function readingOtherwise({ object, template }: Consumer, id: Id, pods: Pod[]): Pod[] {
  const wanted = String(readingsOf(template.references)[id]?.keys ?? "*");
  const others = pods.filter(({ reads }) => !(id in reads) || String(reads[id]?.keys ?? "*") !== wanted);
  const workload = object as Workload;
  // If every pod differs though the rollout is over, a webhook has changed them.
  const isOver = isObserved(workload) && workload.pods.updated >= workload.pods.total;
  return isOver && others.length === pods.length ? [] : others.filter(mayHoldValues);
}
