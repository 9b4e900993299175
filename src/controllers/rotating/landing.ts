// Polls whether the present value has landed, and reports what is in the way.
import type { Run } from "../../api/annotations/rotating.ts";
import { describe, keyOf, refOf } from "../../api/ref.ts";
import { secretOf } from "../../api/resources/rotating_secret.ts";
import { rotateCommand } from "../../model/rotating/store.ts";
import { commandFor, VALUE_UNPROVEN } from "../../model/staging/conditions.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";
import type { Move, Store, Valid } from "./observed.ts";
import type { Question } from "./proof.ts";
import { publishedEntries } from "./publish.ts";
import { entriesIn } from "./slots.ts";

/** A proof stays valid for this many milliseconds. */
const FRESH = 5000;
/**
 * The pause between two probes, in milliseconds. It grows with their cost, so that probing takes a twentieth of the
 * time.
 */
const POLL = { forProof: 500, inOverlap: 2000, timesCost: 20, longest: 30_000 };

/** A transient obstacle, such as a Job's pod or a slow rollout, is reported as `HeldUp` after this long. */
const LONG = 10 * 60_000;

const HELD_UP = "HeldUp";
const FAILURES = ["RolloutStalled", "RolloutTimedOut", "RolloutAborted", "Crashing", "CannotStart", VALUE_UNPROVEN];

const WAITS_FOR: Partial<Record<Run["step"], [reason: string, what: string]>> = {
  announce: ["Announcing", "every pod has the next value beside the present one"],
  revoke: ["Revoking", "it is proven once more that no pod holds the previous value"],
  retire: ["Retiring", "every pod has dropped the previous value"],
};

/** Requests the landing probe if it is due, or else a requeue. */
export function watching(
  { resource, proof: { last, triggered, inputVersion } }: Valid,
  store: Store,
  wantsProof: boolean,
): Omit<Move, "condition"> {
  const pause = Math.max(
    wantsProof ? POLL.forProof : POLL.inOverlap,
    Math.min((last?.output.took ?? 0) * POLL.timesCost, POLL.longest),
  );
  const left = !last || triggered || (wantsProof && last.output.hasLanded) ? 0 : pause - last.age;
  if (left > 0) return { requeueAfter: left };
  const keys = [...publishedEntries(store).keys(), ...entriesIn(store, "previous").keys()];
  const input: Question = { target: secretOf(resource), keys, consumed: store.consumed, wantsProof };
  return { probe: { name: resource.metadata.uid, inputVersion, input } };
}

/** `undefined` if it has just been proven that the target's present content has landed. */
export function awaitingProof(observed: Valid, store: Store, run: Run): Move | undefined {
  const { resource, resource: { status }, proof: { last }, inTheWay, patience } = observed;
  if (last?.output.hasLanded && last.output.isProven && last.age < FRESH) return undefined;
  const looking = watching(observed, store, true);
  const obstacle = last && !last.output.hasLanded ? last.output.obstacle : undefined;
  // Only the leader probes. Standbys, and a new leader until its first probe, use the stall in the status.
  const known =
    status.stall?.reason === HELD_UP && status.rotation === store.record.number && status.stall.since >= run.since
      ? status.stall
      : undefined;
  if (known && !last) return { ...looking, condition: blocked(HELD_UP, known.message), fault: refOf(known.object) };

  const named = obstacle &&
    `${describe(obstacle.object)} (${obstacle.reason}): ${obstacle.message?.replace(/\.$/, "")}`;
  const lasting = obstacle && !obstacle.isRoutine ? inTheWay.get(keyOf(obstacle.object)) : undefined;
  if (!obstacle || !lasting) return { ...looking, condition: waiting(observed, run) };
  const timers = [lasting.timer];
  const isKnown = known !== undefined && (obstacle.state === "Blocked" || known.object === keyOf(obstacle.object));
  if (!isKnown && lasting.elapsed < (obstacle.state === "Blocked" ? patience : LONG)) {
    return { ...looking, timers, condition: waiting(observed, run, obstacle.isUnlisted ? named : undefined) };
  }
  // Suggest an abort only if the new value is the cause, since an abort has to land in the same way.
  const mayHelp = !run.rolledBack && !run.lost && ["announce", "land"].includes(run.step) &&
    FAILURES.includes(obstacle.reason ?? "");
  const abort = mayHelp ? `. To go back to the old value, run ${rotateCommand(resource)} --abort` : "";
  const what = run.step === "retire"
    ? "The rotation waits for"
    : `${run.rolledBack ? "The rejected value is not" : "Nothing is"} revoked, because of`;
  return { ...looking, timers, condition: blocked(HELD_UP, `${what} ${named}${abort}`), fault: obstacle.object };
}

function waiting({ resource }: Valid, { step }: Run, named?: string): Condition {
  const [reason, what] = WAITS_FOR[step] ?? ["Landing", "no pod holds the previous value"];
  const more = named ? `. ${named}` : `; see ${commandFor("trace", secretOf(resource))}`;
  return pending(reason, `It waits until ${what}${more}`);
}
