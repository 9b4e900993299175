import { invalid } from "../../api/issue.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { JOB } from "../../api/kinds/jobs.ts";
import { describe, keyOf, type Ref, refTo } from "../../api/ref.ts";
import { ROTATING_SECRET, type RotatingSecret, secretOf } from "../../api/resources/rotating_secret.ts";
import { requestsOn, storeRef } from "../../model/rotating/store.ts";
import { asReported, invalidSpec } from "../../model/status.ts";
import {
  blocked,
  changing,
  CURRENT,
  issueConditions,
  type LiveRead,
  NOTHING,
  pending,
  type Result,
} from "../../runtime/result.ts";
import { atRest, withoutStore } from "./between.ts";
import { clashOf } from "./clash.ts";
import { tidying } from "./hooks.ts";
import type { Move, Observed, Valid } from "./observed.ts";
import { keepingOthers, publication } from "./publish.ts";
import { statusOf, statusWhileInvalid } from "./status.ts";
import { phaseOf, Steps } from "./steps.ts";

export function decide(observed: Observed, now: number): Result {
  if (observed.is === "gone") return decideGone(observed);
  if (observed.is === "deleting") {
    return { changes: [], conditions: [{ object: observed.ref, ...pending("Terminating", "It is being deleted") }] };
  }
  if (observed.is === "invalid") return decideInvalid(observed.resource, now);
  const { resource, store, target } = observed;
  const [ref, secret] = [refTo(ROTATING_SECRET.kind, resource), secretOf(resource)];
  const clash = clashOf(observed);
  const move: Move = clash ? { condition: clash } : withFailure(observed, moveOf(observed, now));
  const { change, fault = ref, probe, requeueAfter, timers } = move;
  const tidied = clash ? [] : tidying(observed);
  const issues = issueConditions(ref, invalid(requestsOn(resource).problems));
  // The resource is not Current while a hook's Secret still holds the old value.
  const { state, reason, message } =
    [move.condition, ...tidied.map(changing), ...issues].find((each) => each.state !== "Current") ?? move.condition;
  const condition = { state, reason, message };
  // Leave the status alone until a lost store is created again: only the status shows that a rotation was under way.
  const status = store || !change || state === "Blocked" ? statusOf(observed, condition, fault, now) : [];

  // The target's condition must not depend on the rotation's, since the rotation waits for the target to land.
  const link = change && keyOf(change.object) === keyOf(secret)
    ? changing(change)
    : target && !clash
    ? CURRENT
    : asReported(condition);
  const warn = condition.state === "Blocked" ? ref : undefined;
  return {
    changes: [...change ? [change] : [], ...tidied, ...status],
    conditions: [
      { object: ref, ...asReported(condition), warn, announce: true },
      ...issues,
      { object: secret, source: ref, ...link, disconnected: clash !== undefined, unsolicited: clash !== undefined },
    ],
    confirm: change || tidied[0] ? readsBefore(observed, change?.object) : undefined,
    ...{ probe, requeueAfter, timers },
  };
}

/**
 * Live reads before any write. A stale cache could republish an old value, generate a needless one, or run a hook
 * twice.
 */
function readsBefore({ resource }: Valid, object: Ref | undefined): LiveRead[] {
  return [
    { kind: ROTATING_SECRET, object: resource.metadata },
    { kind: SECRET, object: storeRef(resource.metadata) },
    { kind: SECRET, object: secretOf(resource) },
    ...object?.kind === JOB.kind ? [{ kind: JOB, object }] : [],
  ];
}

function moveOf(observed: Valid, now: number): Move {
  const { store, target } = observed;
  if (store === undefined) return withoutStore(observed, now);
  const { run } = store.record;
  const steps = run && new Steps(observed, store, run, now);
  const rollback = steps?.rollback();
  if (rollback) return rollback;
  if (target?.object.metadata.deletionTimestamp) {
    return { condition: pending("Terminating", `${describe(target.ref)} waits for its finalizers`) };
  }
  const change = publication(observed, store) ?? keepingOthers(observed, store);
  if (change) return { change, condition: run ? { ...changing(change), reason: phaseOf(run) } : changing(change) };
  return steps?.next() ?? atRest(observed, store, now);
}

/** A write that keeps failing, such as a Job that a quota refuses, holds the rotation up like anything else. */
function withFailure({ failedWrites, inTheWay, patience }: Valid, move: Move): Move {
  const fault = move.change?.object;
  const [cause, lasting] = fault ? [failedWrites.get(keyOf(fault)), inTheWay.get(keyOf(fault))] : [];
  if (!cause || !lasting) return move;
  const condition = (lasting.elapsed < patience ? pending : blocked)("WriteFailed", cause);
  return { ...move, condition, fault, timers: [lasting.timer] };
}

/** Nothing is published, generated or revoked while the spec is not valid. */
function decideInvalid(resource: RotatingSecret, now: number): Result {
  const [ref, condition] = [refTo(ROTATING_SECRET.kind, resource), invalidSpec(resource)];
  return {
    changes: statusWhileInvalid(resource, condition, now),
    conditions: [{ object: ref, ...condition, warn: ref }],
  };
}

/** Deletes a deleted resource's store. The target stays, and so does a store with a value that the target lacks. */
function decideGone({ ref, store, isSpare }: Observed & { is: "gone" }): Result {
  if (!store || !isSpare) return NOTHING;
  const writes = [{ verb: "delete", kind: SECRET, preconditions: store.metadata } as const];
  const change = { object: storeRef(ref), detail: `${describe(ref)} was deleted`, desiredHash: "gone", writes };
  return {
    changes: [{ action: "delete", ...change }],
    conditions: [],
    confirm: [{ kind: ROTATING_SECRET, object: ref }],
  };
}
