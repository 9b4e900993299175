// Whether a pod is older than a value that it read. All times are whole seconds of the API server's clock.
import type { BaselineEntry } from "../../api/annotations/restart.ts";
import { idOf } from "../../model/workload/consumer.ts";
import { isProven } from "../../model/workload/proven.ts";
import { type Content, lastWrite } from "./content.ts";
import type { RunningPod } from "./readers.ts";
import { isFixed, keysRead } from "./uses.ts";

/** How long a kubelet may take to refresh a volume. A container that restarts sooner may find the old file. */
const REFRESH = 120;
/** Two timestamps that are cut to the second go into a pod's `firstStart`. */
const ROUNDING = 2;

export interface Staleness {
  /**
   * - `created`: each container had started before the object existed, and cannot get its values without a restart.
   *   This alone is a proof, since a creationTimestamp never moves and the times in managedFields do.
   * - `written`: a write that may have changed the value came later, or within the same second.
   * - `refreshed`: the same for files that the kubelet keeps up to date, which the program may have read again.
   */
  evidence: "created" | "written" | "refreshed";
  keys: string[];
  at: number;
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

  for (const via of ["env", "subPath", "volume"] as const) {
    const byEnvironment = via === "env";
    const readAt = byEnvironment ? pod.startedFrom : Math.max(pod.createdAt, pod.startedFrom - REFRESH);
    const keys = keysRead(uses.filter((use) => use.via === via), content.keys).filter((key) => {
      const at = lastWrite(content, [key])?.at ?? createdAt;
      const isVouchedFor = proof?.since !== undefined && (proof.keys?.includes(key) ?? true) &&
        Math.max(proof.since, proof.checked ?? 0) >= at && isProven(pod, proof, { byEnvironment });
      return readAt <= at && !(hasWaited && at === createdAt) && !isVouchedFor;
    });
    if (keys.length === 0) continue;
    return { evidence: via === "volume" ? "refreshed" : "written", keys, at: createdAt, ...lastWrite(content, keys) };
  }
}
