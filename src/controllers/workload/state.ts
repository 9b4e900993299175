import type { Baseline } from "../../api/annotations/restart.ts";
import type { Consumer, Id } from "../../model/workload/consumer.ts";
import type { Followed } from "../../model/workload/follow.ts";
import { isOnHold, type RolloutPolicy } from "../../model/workload/rollout_policy.ts";
import type { Condition } from "../../runtime/result.ts";
import type { Drift } from "./baseline.ts";
import { isInert } from "./health.ts";

/** A rollout policy as it applies to one consumer. */
export interface PolicyBinding extends RolloutPolicy {
  /** The followed objects that come from the policy's source. Empty while a slot holder's copy is gone. */
  via: Id[];
  /** A keyed digest of the source's content, which tells one rotation from the next. */
  rotation: string;
  /** How many more milliseconds to wait for a copy between the source and this consumer. */
  copyLag: number;
}

/** All that a decision knows of one consumer that has opted in. */
export interface WorkloadState {
  consumer: Consumer;
  followed: Followed[];
  drift: Drift;
  policies: PolicyBinding[];
  /** The workload's health. */
  condition: Condition;
  /** Milliseconds until the debounce and the pause period let it restart. */
  wait: number;
  /** The timers behind `wait` and `copyLag`. */
  timers: string[];
  /** For how many milliseconds it has been healthy; absent while it is not. */
  healthyFor?: number;
  /** How many milliseconds ago it last stopped being healthy, if it was seen to. */
  sinceHealthLost?: number;
  /** Its last restart, unless it has been seen healthy since. */
  recoveringFrom?: Baseline["restart"];
}

/** The policies that govern a restart for these objects. */
export function policiesFor({ policies }: WorkloadState, ids: Id[]): PolicyBinding[] {
  return policies.filter(({ via }) => via.some((id) => ids.includes(id)));
}

/** A restart brings every new value at once, so one source on hold holds the whole restart. */
export function policyOnHold(state: WorkloadState): PolicyBinding | undefined {
  return policiesFor(state, state.drift.changed).find(isOnHold);
}

/** The policies in which the consumer needs a slot for the restart that it owes. */
export function batchesAhead(state: WorkloadState): PolicyBinding[] {
  return state.consumer.workload
    ? policiesFor(state, state.drift.changed).filter(({ batch }) => batch !== undefined)
    : [];
}

/** The policies in which the consumer holds a slot now. */
export function slotsHeld(
  { consumer: { workload, rules }, drift: { kept: { restart } }, policies }: WorkloadState,
): PolicyBinding[] {
  if (!restart?.holding || rules.skip || workload === undefined || isInert(workload)) return [];
  return policies.filter(({ key, batch }) => batch !== undefined && restart.sources?.[key] !== undefined);
}

export function needsStages(state: WorkloadState): boolean {
  return (batchesAhead(state).length > 0 && policyOnHold(state) === undefined) || slotsHeld(state).length > 0;
}

/** A replica that was evicted or added gets this long to come up before its workload counts as unhealthy. */
const START_UP_PATIENCE = 5 * 60_000;

/** Incomplete but not unhealthy: no pod has failed, and the workload is being deployed or has just lost a replica. */
export function isSettling({ consumer: { workload }, condition, sinceHealthLost = Infinity }: WorkloadState): boolean {
  const pods = workload?.pods;
  if (pods === undefined || condition.state !== "Pending") return false;
  return (pods.updated < pods.total && pods.available > 0) || sinceHealthLost < START_UP_PATIENCE;
}
