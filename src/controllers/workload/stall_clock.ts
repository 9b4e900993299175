import { gauge } from "../../metrics.ts";
import type { ObjectCondition } from "../../runtime/result.ts";

/** The reasons that the loop gives for a change that it could not make. */
const UNMADE = ["WriteRefused", "WriteFailed", "Reverted"];

/** Both in epoch milliseconds. */
let unhealthySince: number | undefined;
let unmadeSince: number | undefined;

gauge(
  "oldest_stalled_rotation_seconds",
  "Age of the oldest rotation that waits for an unhealthy workload, or for a write that fails.",
  [],
  (age) => {
    const now = Date.now();
    age.set((now - Math.min(unhealthySince ?? now, unmadeSince ?? now)) / 1000);
  },
);

/** Takes the result of the leader's pass over the stages. A standby's would never be followed by another. */
export function noteStalls(stalledSince: number | undefined, conditions: readonly ObjectCondition[]): void {
  unhealthySince = stalledSince;
  unmadeSince = conditions.some(({ reason = "" }) => UNMADE.includes(reason)) ? unmadeSince ?? Date.now() : undefined;
}
