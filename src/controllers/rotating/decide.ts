import { invalid } from "../../api/issue.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { JOB } from "../../api/kinds/jobs.ts";
import { describe, keyOf, type Ref, refTo } from "../../api/ref.ts";
import { ROTATING_SECRET, type RotatingSecret, secretOf } from "../../api/resources/rotating_secret.ts";
import { RESERVED_TYPES } from "../../api/resources/target.ts";
import { isReservedName } from "../../model/reserved.ts";
import { requestsOn, storeRef } from "../../model/rotating/store.ts";
import { ROLLED_BACK } from "../../model/staging/conditions.ts";
import { asReported, invalidSpec, PHASES, statusChange } from "../../model/status.ts";
import { sameEntries } from "../../runtime/cache/fingerprint.ts";
import {
  blocked,
  changing,
  type Condition,
  CURRENT,
  issueConditions,
  type LiveRead,
  NOTHING,
  pending,
  type Result,
} from "../../runtime/result.ts";
import { atRest, nextDue, UNDER_WAY, withoutStore } from "./between.ts";
import { turnsOf } from "./generate.ts";
import { tidying } from "./hooks.ts";
import type { Move, Observed, Store, Valid } from "./observed.ts";
import { holds, otherEntries, publication, publishedEntries } from "./publish.ts";
import { entriesIn, fitsStore, storeChange } from "./slots.ts";
import { phaseOf, Steps } from "./steps.ts";

export function decide(observed: Observed, now: number): Result {
  if (observed.is === "gone") return decideGone(observed);
  if (observed.is === "deleting") {
    return { changes: [], conditions: [{ object: observed.ref, ...pending("Terminating", "It is being deleted") }] };
  }
  if (observed.is === "invalid") return decideInvalid(observed.resource, now);
  const { resource, spec, store, target } = observed;
  const [ref, secret] = [refTo(ROTATING_SECRET.kind, resource), secretOf(resource)];
  const clash = clashOf(observed);
  const { change, fault = ref, probe, requeueAfter, timers, ...move } = clash
    ? { condition: clash } as Move
    : withFailure(observed, moveOf(observed, now));
  const tidied = clash ? [] : tidying(observed);
  const { problems } = requestsOn(resource);
  const condition = move.condition.state !== "Current"
    ? move.condition
    : tidied[0]
    ? changing(tidied[0])
    : problems[0]
    ? blocked("InvalidAnnotation", problems[0])
    : move.condition;

  const { run, last, number } = store?.record ?? {};
  const present = entriesIn(store, "present");
  const due = store && !run ? nextDue(spec, store.record) : Infinity;
  const fields = {
    secretName: store && target?.mark ? secret.name : resource.status.secretName,
    rotation: number ?? resource.status.rotation,
    lastRotation: last
      ? { number: last.number, ended: last.ended, outcome: last.outcome }
      : resource.status.lastRotation,
    turns: spec.alternate && present.size > 0 ? turnsOf(spec, present) : resource.status.turns,
    nextRotation: due < Infinity ? new Date(due).toISOString().replace(/\.\d+/, "") : undefined,
    stall: stallOf(resource, condition, fault, now),
  };
  const phase = run ? phaseOf(run) : condition.reason === ROLLED_BACK ? ROLLED_BACK : PHASES[condition.state];
  // While there is no store, the status is all that tells of a rotation that was under way.
  const status = store || !change || condition.state === "Blocked"
    ? statusChange(ROTATING_SECRET, resource, { phase, condition, fields }, now)
    : undefined;

  // The target's own link must not wait for the rotation, which waits for the target to land.
  const link = change && keyOf(change.object) === keyOf(secret)
    ? changing(change)
    : target && !clash
    ? CURRENT
    : asReported(condition);
  const warn = condition.state === "Blocked" ? ref : undefined;
  return {
    changes: [...change ? [change] : [], ...tidied, ...status ? [status] : []],
    conditions: [
      { object: ref, ...asReported(condition), warn, announce: true },
      ...issueConditions(ref, invalid(problems)),
      { object: secret, source: ref, ...link, disconnected: clash !== undefined, unsolicited: clash !== undefined },
    ],
    confirm: change || tidied[0] ? readsBefore(observed, change?.object) : undefined,
    ...{ probe, requeueAfter, timers },
  };
}

/** A cache that lags could have an old value published again, a new one made for nothing, or a hook run twice. */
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
  const change = publication(observed, store) ?? keepingOthers(observed, store);
  if (change && !target?.object.metadata.deletionTimestamp) {
    return { change, condition: run ? { ...changing(change), reason: phaseOf(run) } : changing(change) };
  }
  if (target?.object.metadata.deletionTimestamp) {
    return { condition: pending("Terminating", `${describe(target.ref)} waits for its finalizers`) };
  }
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

/** The store has the target's other keys too, so that a target which is lost comes back whole. */
function keepingOthers(observed: Valid, store: Store): Move["change"] {
  const entries = new Map([...otherEntries(store, observed.target)].filter(([key]) => fitsStore(key)));
  if (sameEntries({ immutable: false, entries }, { immutable: false, entries: entriesIn(store, "other") })) {
    return undefined;
  }
  return storeChange(observed, {
    detail: "the target's other keys have changed",
    record: store.record,
    slots: (_, published) => ({
      other: Object.fromEntries(Object.entries(published).filter(([key]) => entries.has(key))),
    }),
  });
}

/** Why the target or the store is not to be touched. */
function clashOf({ resource, spec, occupant, store, target }: Valid): Condition | undefined {
  const [secret, kept] = [secretOf(resource), describe(storeRef(resource.metadata))];
  const clash = (why: string) => blocked("NameClash", `${describe(secret)} ${why}`);
  if (occupant && !store) {
    return blocked("NameClash", `${kept} is not keywake's, or was edited; restore it, or delete it`);
  }
  if (isReservedName(secret.name)) return clash("has a name that keywake keeps for itself; set target.name");
  if (store && store.record.target !== secret.name) {
    const message =
      `Pods read its values from the Secret ${store.record.target}; name that in target.name again, and ` +
      "give it another name with a SecretTemplate";
    return blocked("TargetChanged", message);
  }
  if (target === undefined) return undefined;
  if (target.takenBy) return clash(`is ${target.takenBy}, so it is left alone; set target.name`);
  if (store && (target.mark?.number ?? 0) > store.record.number) {
    return blocked(
      "StoreOutdated",
      `${kept} is older than ${describe(secret)}, as after a restore; delete it to go on with the newer values`,
    );
  }
  if (target.mark || (store && holds(target, publishedEntries(store)))) return undefined;
  if (RESERVED_TYPES.test(target.content.type ?? "")) {
    return clash(`has the type ${target.content.type}, which is never adopted`);
  }
  if (!spec.adopt) {
    return clash("exists and is not this RotatingSecret's, so it is left alone; set adopt: true to take it over");
  }
  return target.content.immutable ? clash("is immutable; create it again, mutable") : undefined;
}

/** That a rotation was rolled back is told by the target's own record, and holds nothing up. */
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

/** Nothing is published, generated or revoked while the spec is not valid. */
function decideInvalid(resource: RotatingSecret, now: number): Result {
  const [ref, condition] = [refTo(ROTATING_SECRET.kind, resource), invalidSpec(resource)];
  const { phase: before = "", secretName, rotation, lastRotation, turns } = resource.status;
  const fields = { secretName, rotation, lastRotation, turns, stall: stallOf(resource, condition, ref, now) };
  const status = statusChange(ROTATING_SECRET, resource, {
    phase: UNDER_WAY.includes(before) ? before : "Blocked",
    condition,
    fields,
  }, now);
  return { changes: status ? [status] : [], conditions: [{ object: ref, ...condition, warn: ref }] };
}

/** The target stays. So does a store that has a value which the target lacks, and a new resource goes on with it. */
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
