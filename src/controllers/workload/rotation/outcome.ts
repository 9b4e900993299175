// What a rotation's record says of how it went: landed, stalled, approved for every copy, or rolled back.
import { PREFIX } from "../../../api/annotations/field.ts";
import type { Fault, Rotation } from "../../../api/annotations/rotation.ts";
import { keyOf, refOf } from "../../../api/ref.ts";
import { checkWindows, commandFor, VALUE_UNPROVEN } from "../../../model/staging/conditions.ts";
import { readStaging } from "../../../model/workload/rollout_policy.ts";
import { COPY_PATIENCE } from "../waits.ts";
import type { ObservedRecords, Trouble } from "./observed.ts";
import type { ConsumerStatus } from "./summary.ts";

/** Caches of different kinds are not in step, so a fault is a stall only once it has lasted this long. */
export const STALL_PATIENCE = 2000;
const MOST_NAMED = 5;
const LONGEST_MESSAGE = 600;

/** How the consumers stand. */
export interface Tally {
  statuses: (ConsumerStatus & { object: string })[];
  /** No consumer is missing from `statuses`. */
  isWhole: boolean;
  /** What stops the rotation without being a consumer's own condition. */
  obstacles: Trouble[];
  /** A workload that cannot be judged, or is gone, has yet to pass. */
  isStopped: boolean;
}

export interface Outcome {
  facts: Pick<Rotation, "landed" | "stall" | "approved" | "rollback">;
  /** Something is at fault now, though it may not count as a stall yet. */
  isTroubled: boolean;
  dueIn: number;
}

/** `rotation` is the record as it is about to be. */
export function outcomeOf(rotation: Rotation, tally: Tally, observed: ObservedRecords, now: number): Outcome {
  const { landed, stall, approved, rollback } = rotation;
  const { stage, copies, remains, troubledFor } = observed;
  const { statuses, isWhole, isStopped } = tally;
  const at = new Date(now).toISOString();
  const facts = { landed, stall, approved, rollback };
  const outcome = (changed: Outcome["facts"], dueIn = Infinity) => (
    { facts: { ...facts, ...changed }, isTroubled: false, dueIn }
  );
  if (landed) return outcome({});

  const staging = stage && readStaging(stage.source.object);
  const suspect = statuses.find(({ isSuspect }) => isSuspect);
  if (suspect?.trouble && stage?.phase === "staged" && stage.lastGood && staging?.values["on-failure"] === "rollback") {
    return outcome({ rollback: { at, fault: faultOf({ ...suspect, ...suspect.trouble }, at) }, stall: undefined });
  }

  const troubles = [
    ...statuses.flatMap(({ object, trouble }) => trouble ? [{ object, ...trouble }] : []),
    ...tally.obstacles,
    ...laggingCopy(rotation, observed),
  ];
  const trouble = troubles.find(({ object }) => object === stall?.object) ?? troubles[0];
  let dueIn = Infinity;
  // The source's own condition gives this reason, so it replaces the workload's earlier one.
  const isNowUnproven = trouble?.reason === VALUE_UNPROVEN && stall?.reason !== VALUE_UNPROVEN;
  if (trouble && (stall?.over || stall?.object !== trouble.object || isNowUnproven)) {
    if (troubledFor >= STALL_PATIENCE) facts.stall = faultOf(trouble, at);
    else dueIn = STALL_PATIENCE - troubledFor;
  } else if (!trouble && isWhole && stall) facts.stall = { ...stall, over: true };

  // A copy that cannot be reached holds up the landing, but must not keep the value from the others.
  const awaitsCopy = copies?.missing?.isDue && copies.lagsFor < COPY_PATIENCE && stage?.lastGood !== undefined;
  const havePassed = isWhole && !isStopped && !awaitsCopy &&
    statuses.every(({ step, isCutOff }) => step === "done" || isCutOff);
  if (havePassed && copies && rollback && stage?.phase === "rejected") {
    const exposed = statuses.filter(({ keepsRejected }) => keepsRejected).map(({ object }) => object);
    if (!copies.lagging && !rollback.done) {
      facts.rollback = { ...rollback, done: at, exposed: exposed.slice(0, MOST_NAMED) };
    }
  } else if (havePassed && copies && staging && stage?.phase === "staged") {
    const { values: { hold, "restart-window": window }, problems } = staging;
    const windows = checkWindows(window ? [window] : [], "", now);
    const isHeld = copies.awaitValue && (hold || windows.closed !== undefined);
    // Consumers that are out of reach have tested nothing, so the value needs another's proof.
    const isUntested = rotation.proved.length === 0 &&
      (copies.hideConsumers || statuses.some(({ step }) => step !== "done"));
    // A mistake on the source cuts off all consumers at once, and they must still get their turns afterwards.
    if (!isHeld && !isUntested && !observed.isSuspended && problems.length === 0) facts.approved = true;
    dueIn = Math.min(dueIn, windows.dueIn);
  } else if (rotation.ended?.outcome === "Completed" && havePassed && remains) {
    const unproven = statuses.filter(({ isUnvouched }) => isUnvouched).map(({ object }) => object);
    const names = [...remains.leftBehind, ...unproven];
    const leftBehind = names.slice(0, MOST_NAMED);
    if (!remains.hasStragglers) facts.landed = { at, leftBehind, moreLeftBehind: names.length - leftBehind.length };
  }
  return { facts, isTroubled: trouble !== undefined, dueIn };
}

function laggingCopy({ source, rollback }: Rotation, { copies }: ObservedRecords): Trouble[] {
  // A copy that is missing does not hold the rejected value.
  const copy = copies?.lagging ?? (rollback ? undefined : copies?.missing?.ref);
  if (!copy || !copies || copies.lagsFor < COPY_PATIENCE) return [];
  const message = `It has yet to get the value; ${commandFor("trace", refOf(source))} gives the cause`;
  return [{ object: keyOf(copy), reason: "CopyBehind", message }];
}

export const INVALID_CONSUMER = {
  reason: "InvalidAnnotation",
  message: `keywake cannot judge or restart it; see its Events, and check its ${PREFIX} annotations`,
};

/** `failed` has the causes of writes that failed, by object. */
export function refusalsIn(failed: ReadonlyMap<string, unknown>): Trouble[] {
  return [...failed].map(([object, cause]) => ({ object, reason: "WriteFailed", message: String(cause) }));
}

function faultOf({ object, reason, message, failed }: Trouble, at: string): Fault {
  return { at, object, reason, message: message.slice(0, LONGEST_MESSAGE), failed };
}
