import { keyOf, type Ref, refTo } from "../../api/ref.ts";
import { ROTATING_SECRET, type RotatingSecret } from "../../api/resources/rotating_secret.ts";
import { ROLLED_BACK } from "../../model/staging/conditions.ts";
import { PHASES, statusChange, timestampOf } from "../../model/status.ts";
import type { Change, Condition } from "../../runtime/result.ts";
import { nextDue } from "./between.ts";
import { turnsOf } from "./generate.ts";
import type { Valid } from "./observed.ts";
import { entriesIn } from "./slots.ts";
import { phaseOf, UNDER_WAY } from "./steps.ts";

export function statusOf(
  { resource, spec, store, target }: Valid,
  condition: Condition,
  fault: Ref,
  now: number,
): Change[] {
  const { run, last, number } = store?.record ?? {};
  const present = entriesIn(store, "present");
  const due = store && !run ? nextDue(spec, store.record) : Infinity;
  const known = lasting(resource);
  const fields = {
    secretName: store && target?.rotated ? target.ref.name : known.secretName,
    rotation: number ?? known.rotation,
    lastRotation: last
      ? { number: last.number, ended: last.ended, outcome: last.outcome, revoked: last.revoked }
      : known.lastRotation,
    turns: spec.alternate && present.size > 0 ? turnsOf(spec, present) : known.turns,
    nextRotation: due < Infinity ? timestampOf(due) : undefined,
    stall: stallOf(resource, condition, fault, now),
  };
  const phase = run ? phaseOf(run) : condition.reason === ROLLED_BACK ? ROLLED_BACK : PHASES[condition.state];
  return [statusChange(ROTATING_SECRET, resource, { phase, condition, fields }, now) ?? []].flat();
}

/** A rotation that is under way keeps its phase. */
export function statusWhileInvalid(resource: RotatingSecret, condition: Condition, now: number): Change[] {
  const { phase: before = "" } = resource.status;
  const phase = UNDER_WAY.includes(before) ? before : PHASES.Blocked;
  const fields = {
    ...lasting(resource),
    stall: stallOf(resource, condition, refTo(ROTATING_SECRET.kind, resource), now),
  };
  return [statusChange(ROTATING_SECRET, resource, { phase, condition, fields }, now) ?? []].flat();
}

/** The status fields that survive the loss of the store, and then show what was lost. */
function lasting({ status: { secretName, rotation, lastRotation, turns } }: RotatingSecret) {
  return { secretName, rotation, lastRotation, turns };
}

/** A rollback is no stall: it blocks nothing, and the target's own rotation record reports it. */
function stallOf(
  { status: { stall } }: RotatingSecret,
  { state, reason = "", message = "" }: Condition,
  fault: Ref,
  now: number,
) {
  if (state !== "Blocked" || reason === ROLLED_BACK) return undefined;
  const object = keyOf(fault);
  const since = stall?.object === object && stall.reason === reason ? stall.since : new Date(now).toISOString();
  return { since, object, reason, message };
}
