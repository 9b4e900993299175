// The conditions of a staged source and its copies, while the new value has not reached all copies.
import { PREFIX } from "../../api/annotations/field.ts";
import type { Fault, Rotation } from "../../api/annotations/rotation.ts";
import { describe, type Ref, refOf } from "../../api/ref.ts";
import { commonSpan, formatMinute, type Window } from "../../api/window.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";
import { readStaging } from "../workload/rollout_policy.ts";
import { lastGoodRef } from "./last_good.ts";
import type { StagedCopy } from "./staged_copy.ts";
import type { Stage } from "./staging.ts";

export const ROLLING_BACK = "RollingBack";
export const ROLLED_BACK = "RolledBack";
export const ROLLBACK_FAILED = "RollbackFailed";
export const ROLLBACK_STALLED = "RollbackStalled";
export const OUTSIDE_WINDOW = "OutsideWindow";
export const VALUE_UNPROVEN = "ValueUnproven";

/** The longest requeue for a restart window, which may not open for months. */
const LONGEST_SLEEP = 3600_000;

/** Whether a copy is kept behind its source on purpose, so that no write is pending for it. */
export function isHeldBack({ reason }: Pick<Condition, "reason">): boolean {
  return reason === "Staged" || reason === ROLLED_BACK;
}

/** Whether a source with this condition only waits for the rest of its copies and consumers. */
export function isOnTrial({ state, reason = "" }: Condition): boolean {
  return state === "Pending" && ["OnTrial", "LastGoodLost", OUTSIDE_WINDOW].includes(reason);
}

/** `keywake rollout retry secret/db -n platform`. */
export function commandFor(verb: string, { kind, namespace, name }: Ref): string {
  return `keywake ${verb} ${kind.toLowerCase()}/${name} -n ${namespace}`;
}

export function describeFault({ object, message }: Fault): string {
  return `${describe(refOf(object))}: ${message.replace(/\.$/, "")}`;
}

export function causeOfRollback({ by, fault }: NonNullable<Rotation["rollback"]>): string {
  return fault && !by ? `It failed at ${describeFault(fault)}` : `It was aborted by ${by}`;
}

export function afterRollback(source: Ref): string {
  return `Correct the source, or put the last good value back in it with ${commandFor("rollout undo", source)}, or ` +
    `try this value again with ${commandFor("rollout retry", source)}`;
}

/** Whether all these windows are open, and in how many milliseconds to ask again. `whose` names their owners. */
export function checkWindows(windows: Window[], whose: string, now: number): { closed?: Condition; dueIn: number } {
  if (windows.length === 0) return { dueIn: Infinity };
  const { opens, closes } = commonSpan(windows, now);
  const dueIn = Math.min((opens > now ? opens : closes) - now, LONGEST_SLEEP);
  if (opens <= now) return { dueIn };
  const closed = opens < Infinity
    ? pending(OUTSIDE_WINDOW, `It waits for the restart window of ${whose}, which opens at ${formatMinute(opens)}`)
    : blocked(OUTSIDE_WINDOW, `The restart windows of ${whose} are never open together; change one`);
  return { closed, dueIn };
}

/** The condition of a copy from which staging withholds the source's value. */
export function heldCopy(copy: StagedCopy | "cutOff"): Condition | undefined {
  if (copy === "cutOff") return pending("Staged", "It stays as it is until the links above it sync again");
  const held = copy.shares.filter(({ side }) => side !== "new");
  const share = held.find(({ stage }) => stage.phase === "rejected") ?? held[0];
  if (share === undefined) return undefined;
  const { side, stage: { phase, source } } = share;
  const holds = side === "lastGood" ? "It holds the last good value" : "It stays as it is";
  return phase === "rejected"
    ? blocked(ROLLED_BACK, `${holds}, since the value of ${describe(source.ref)} was rolled back`)
    : pending("Staged", `${holds} until one of its consumers has its turn, or all consumers have the new value`);
}

/** The condition of a source whose value is on trial or rejected. */
export function heldSource(stage: Stage, now: number): { condition: Condition; warns?: boolean; dueIn?: number } {
  const { source: { ref, object }, lastGood, rotation } = stage;
  const { rollback, stall } = rotation ?? {};
  if (lastGood === undefined) {
    const message =
      `Its last good value is lost or was never kept (${describe(lastGoodRef(ref))}), so no copy can be ` +
      "repaired, created or rolled back before its turn. That ends once a value has reached every consumer";
    return { condition: (rollback ? blocked : pending)("LastGoodLost", message), warns: true };
  }
  if (rollback === undefined) {
    const { hold, "restart-window": window } = readStaging(object).values;
    if (hold) return { condition: blocked("Held", `Its staged copies are held; remove ${PREFIX}hold to release them`) };
    // The source reports this stall itself, since no consumer is left to report it.
    if (stall?.reason === VALUE_UNPROVEN && !stall.over) {
      return { condition: blocked(stall.reason, `Its value stopped at ${describeFault(stall)}`), warns: true };
    }
    const { closed, dueIn } = checkWindows(window ? [window] : [], describe(ref), now);
    const onTrial = pending("OnTrial", "Its value goes to each copy in turn, and is the last good one once all passed");
    return { condition: closed ?? onTrial, dueIn };
  }
  const cause = causeOfRollback(rollback);
  if (stall && !stall.over && !stall.failed) {
    return { condition: blocked(ROLLBACK_STALLED, `Its rollback waits for ${describeFault(stall)}`), warns: true };
  }
  if (stall && !stall.over) {
    const message = `Its value was rolled back, but the last good value has not helped ${describeFault(stall)}. ` +
      "keywake does nothing more; write a value that works into the source";
    return { condition: blocked(ROLLBACK_FAILED, message), warns: true };
  }
  return rollback.done
    ? { condition: blocked(ROLLED_BACK, `Its value was rolled back. ${cause}. ${afterRollback(ref)}`), warns: true }
    : { condition: pending(ROLLING_BACK, `Its value is being rolled back. ${cause}`), warns: true };
}
