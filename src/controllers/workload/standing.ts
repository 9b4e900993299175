import type { Baseline } from "../../api/annotations/restart.ts";
import type { Condition } from "../../runtime/result.ts";
import type { Drift } from "./baseline.ts";
import type { Consumer, Id } from "./consumer.ts";
import type { Followed } from "./follow.ts";
import { type Gate, isShut } from "./gates.ts";
import { isInert } from "./health.ts";

/** A gate as one consumer meets it. */
export interface Passage extends Gate {
  /** The followed objects that lie behind it; none while a holder is cut off from it. */
  via: Id[];
  /** A keyed digest of the source's content, which tells one rotation from the next. */
  rotation: string;
  /** For how much longer a copy between the source and this consumer is waited for. */
  copyLag: number;
}

/** All that the pure functions know of one consumer that has opted in. */
export interface Standing {
  consumer: Consumer;
  followed: Followed[];
  drift: Drift;
  gates: Passage[];
  condition: Condition;
  /** Milliseconds until the debounce and the pause period let it restart. */
  wait: number;
  /** For how many milliseconds it has been healthy; absent while it is not. */
  healthyFor?: number | undefined;
  /** How many milliseconds ago it last stopped being healthy, if it was seen to. */
  sinceHealthLost?: number | undefined;
  /** Its last restart, unless it has been seen healthy since. */
  unproven?: Baseline["restart"];
}

/** The gates that stand between the consumer and these changes. */
export function gatesFor({ gates }: Standing, ids: Id[]): Passage[] {
  return gates.filter(({ via }) => via.some((id) => ids.includes(id)));
}

/** A restart brings every new value at once, so one held source holds it whole. */
export function shutGate(standing: Standing): Passage | undefined {
  return gatesFor(standing, standing.drift.changed).find(isShut);
}

/** The gates whose slots it needs for the restart that it owes. */
export function limitsAhead(standing: Standing): Passage[] {
  return standing.consumer.workload
    ? gatesFor(standing, standing.drift.changed).filter(({ batch }) => batch !== undefined)
    : [];
}

/** The gates in which it holds a slot now. */
export function slotsHeld({ consumer: { workload, rules }, drift: { kept: { restart } }, gates }: Standing): Passage[] {
  if (!restart?.holding || rules.skip || workload === undefined || isInert(workload)) return [];
  return gates.filter(({ key, batch }) => batch !== undefined && restart.sources?.[key] !== undefined);
}

export function needsStages(standing: Standing): boolean {
  return limitsAhead(standing).length > 0 || slotsHeld(standing).length > 0;
}

/** A replica that was evicted or added gets this long to come up before its workload counts as unhealthy. */
const START_UP_PATIENCE = 5 * 60_000;

/** It is incomplete but not unhealthy: no pod has failed, and it is being deployed or has only just lost a replica. */
export function isSettling({ consumer: { workload }, condition, sinceHealthLost = Infinity }: Standing): boolean {
  const pods = workload?.pods;
  if (pods === undefined || condition.state !== "Pending") return false;
  return (pods.updated < pods.total && pods.available > 0) || sinceHealthLost < START_UP_PATIENCE;
}
