// Whether a pod is older than a value that it read. All times are whole seconds of the API server's clock.
import type { BaselineEntry } from "../../api/annotations/restart.ts";
import { idOf } from "../../model/workload/consumer.ts";
import { isProven } from "../../model/workload/proven.ts";
import { type Content, lastWrite } from "./content.ts";
import type { RunningPod } from "./readers.ts";
import { isFixed, keysRead, type Use } from "./uses.ts";

/** How long a kubelet may take to refresh a volume. A container that restarts sooner may find the old file. */
const REFRESH = 120;
/** A pod's `firstStart` can be off by this many seconds, since it comes from two truncated timestamps. */
const ROUNDING = 2;
const READS: Use["via"][] = ["env", "subPath", "volume"];

export interface Staleness {
  /**
   * - `created`: each container had started before the object existed, and cannot get its values without a restart.
   *   This alone is a proof, since a creationTimestamp never moves and the times in managedFields do.
   * - `written`: a write that may have changed the value came later, or within the same second.
   * - `refreshed`: the same for files that the kubelet keeps up to date, which the program may have read again.
   * - `removed`: a later write may have taken away a key that the pod read.
   */
  evidence: "created" | "written" | "refreshed" | "removed";
  keys: string[];
  /** Absent if the write left no time. */
  at?: number;
  manager?: string;
}

/** `proof` is the object's entry in the baseline of the pod's workload, if keywake keeps one. */
export function stalenessOf(pod: RunningPod, content: Content, proof?: BaselineEntry): Staleness | undefined {
  const uses = pod.uses.filter(({ id }) => id === idOf(content.ref));
  const { createdAt } = content;
  const fixed = keysRead(uses.filter(isFixed), content.keys);
  if (fixed.length > 0 && pod.startedBy !== undefined && pod.startedBy < createdAt) {
    return { evidence: "created", keys: fixed, at: createdAt };
  }
  // A pod that cannot start without the object has waited for it, as when both come from one manifest.
  const hasWaited = uses.some(({ required }) => required) &&
    Math.min(pod.firstStart + ROUNDING, pod.startedBy ?? Infinity) >= createdAt;

  const readingBy = (via: Use["via"]) => {
    const byEnvironment = via === "env";
    return {
      readAt: byEnvironment ? pod.startedFrom : Math.max(pod.createdAt, pod.startedFrom - REFRESH),
      isProven: proof?.since !== undefined && isProven({ ...pod, metadata: pod }, proof, { byEnvironment }),
    };
  };
  const checkedAt = Math.max(proof?.since ?? 0, proof?.checked ?? 0);
  const follows = (key: string) => proof?.keys?.includes(key) ?? true;

  for (const via of READS) {
    const { readAt, isProven } = readingBy(via);
    const keys = keysRead(uses.filter((use) => use.via === via), content.keys).filter((key) => {
      const at = lastWrite(content, [key])?.at ?? createdAt;
      const isVouchedFor = isProven && follows(key) && checkedAt >= at;
      return readAt <= at && !(hasWaited && at === createdAt) && !isVouchedFor;
    });
    if (keys.length === 0) continue;
    return { evidence: via === "volume" ? "refreshed" : "written", keys, at: createdAt, ...lastWrite(content, keys) };
  }

  const at = Math.max(createdAt, lastWrite(content, content.keys)?.at ?? 0);
  for (const { via, keys } of uses.filter(({ via }) => READS.includes(via))) {
    const absent = keys?.filter((key) => !content.keys.includes(key));
    if (absent?.length === 0) continue;
    const { readAt, isProven } = readingBy(via);
    const isFollowed = isProven && (absent?.every(follows) ?? !proof?.keys);
    const removal = { evidence: "removed", keys: absent ?? [] } as const;
    // An object that was created together with the pod, as by one manifest, cannot have lost a key yet.
    const isLater = at === createdAt ? readAt < at && !hasWaited : readAt <= at;
    if (isLater && !(isFollowed && checkedAt >= at)) return { ...removal, at };
    if (!isFollowed && hasUndatedWrite(content, pod)) return removal;
  }
}

/**
 * A write that only removes something moves no time in managedFields, but it does move the resourceVersion. Versions of
 * two kinds are in order only while one etcd holds both, which is usual and not promised, so this is never a proof.
 */
function hasUndatedWrite({ object, datedAt }: Content, pod: RunningPod): boolean {
  return datedAt !== undefined && datedAt < (pod.startedBy ?? pod.startedFrom) &&
    Number(object.metadata.resourceVersion) > pod.version;
}
