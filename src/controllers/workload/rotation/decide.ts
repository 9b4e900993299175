import type { Result } from "../../../runtime/result.ts";
import type { ObservedRotation } from "./observed.ts";
import { refusalsIn } from "./outcome.ts";
import { decideRecords } from "./record.ts";
import { decideStages } from "./stages.ts";
import { rotationKey } from "./summary.ts";

/** Keeps a first source's record, and restarts the consumers whose turn it is. */
export function decideRotation({ root, records, stages, timers, delays }: ObservedRotation, now: number): Result {
  const known = stages === "later" ? undefined : stages;
  const staged = known && decideStages(root, known, now);
  const isStopped = stages === "later" || Boolean(staged?.isStopped);
  const obstacles = [...staged?.obstacles ?? [], ...known ? refusalsIn(known.unwritable) : []];
  const recorded = records && decideRecords(root, records, { isStopped, obstacles }, now);
  const [was, next] = [records?.rotation, recorded?.next];
  const decides = known?.decider === rotationKey(root);
  // Nobody gets a turn on a value that is being rejected.
  const restarts = next?.rollback && !was?.rollback ? [] : staged?.changes ?? [];
  return {
    // The record comes first, so that a failure is stored before anything else is done about it.
    changes: [...recorded?.changes ?? [], ...decides && !known.mustWait ? restarts : []],
    conditions: staged?.conditions ?? [],
    moreConditions: staged?.moreConditions,
    undecided: stages === "later",
    postponed: decides ? staged?.postponed : undefined,
    order: decides ? staged?.order : undefined,
    stalledSince: staged?.stalledSince,
    enqueue: known && !decides && restarts.length > 0 ? [known.decider] : undefined,
    confirm: next?.landed && !was?.landed ? records?.beforeLanding : undefined,
    timers: records && recorded?.isTroubled ? [...timers, records.troubleTimer] : timers,
    requeueAfter: Math.min(recorded?.requeueAfter ?? Infinity, ...delays.filter((left) => left > 0)),
  };
}
