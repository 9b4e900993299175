// Promotes, aborts or retries a rotation. Any replica or the command line writes the request into the rotation's
// record, and the leader acts on it.
import { createHash } from "node:crypto";
import { PREFIX } from "../api/annotations/field.ts";
import type { Rotation } from "../api/annotations/rotation.ts";
import { CONFIG_MAP } from "../api/kinds/core.ts";
import { isClass } from "../api/kinds/csi.ts";
import { describe, type Ref } from "../api/ref.ts";
import { hasCode } from "../kube/errors.ts";
import { recordRef, recordsOf, recordWrite } from "../model/rotation/records.ts";
import { stageAt, stagingOf } from "../model/staging/staging.ts";
import { CLASS_HAS_NO_COPIES } from "../model/workload/rollout_policy.ts";
import type { Description } from "../query/description_schema.ts";
import { type Recorded, recordedFor, Refusal, type Situation, situationOf } from "../query/history.ts";
import { trace } from "../query/trace.ts";
import type { Manager } from "../runtime/manager.ts";
import { Stale } from "../runtime/result.ts";

export const VERBS = ["promote", "abort", "retry"] as const;
export type Verb = typeof VERBS[number];

/**
 * How long to wait for a new value's record, and how often to look, in milliseconds. The leader usually takes moments.
 */
const RECORD = { patience: 10_000, poll: 100 };
/** The leader writes a record at each step of a rotation, so a write can conflict several times in a row. */
const MOST_CONFLICTS = 20;

export interface Steered {
  /** False if the rotation was in that state already. */
  changed: boolean;
  message: string;
}

/**
 * Resolves to `undefined` if there is no such source. `by` names who asks, and `signal` ends the wait for the caches.
 * With a `version` from `steeringOf`, only that rotation is steered.
 */
export type Steerer = (
  ref: Ref,
  verb: Verb,
  by: string,
  signal?: AbortSignal,
  version?: string,
) => Promise<Steered | undefined>;

export function steererOf(manager: Manager): Steerer {
  return async (ref, verb, by, signal = new AbortController().signal, version) => {
    await manager.synced(signal);
    return await steer(manager, ref, verb, by, version);
  };
}

/** The verbs that would change something. None is offered for an unrecorded value, which has no version to check. */
export function steeringOf(situation: Situation): Description["steering"] {
  const applies = (verb: Verb) => {
    try {
      return RULES[verb](situation, "", "").next !== undefined;
    } catch (error) {
      if (error instanceof Refusal) return false;
      throw error;
    }
  };
  return situation.rotation && { verbs: VERBS.filter(applies), version: versionOf(situation.rotation) };
}

/** Changes with the value, and at a rollback. So a promotion that was decided before the value failed is refused. */
function versionOf({ number, digest, rollback }: Rotation): string {
  return createHash("sha256").update(`${number} ${digest} ${rollback !== undefined}`).digest("hex").slice(0, 16);
}

/** Refuses a SecretProviderClass, for the verbs that need a last good value. */
export function refuseForClass(ref: Ref): void {
  if (!isClass(ref)) return;
  const fix = `put the old value back in the vault, or stop its restarts with ${PREFIX}hold: "true"`;
  throw new Refusal("NotStaged", `${describe(ref)} cannot be rolled back, since ${CLASS_HAS_NO_COPIES}; ${fix}`);
}

async function steer(
  manager: Manager,
  ref: Ref,
  verb: Verb,
  by: string,
  version?: string,
): Promise<Steered | undefined> {
  const { api, clock, settings } = manager;
  if (verb !== "promote") refuseForClass(ref);
  const stager = stagingOf(manager)?.above(ref);
  if (stager) {
    throw new Refusal("NotASource", `${describe(ref)} is made from a staged source; name that, ${describe(stager)}`);
  }
  for (let conflicts = 0;; conflicts++) {
    const { source, key, rotation } = await onceRecorded(manager, ref, verb);
    if (source === undefined) return undefined;
    if (version !== undefined && version !== (rotation && versionOf(rotation))) {
      const cause = `${describe(ref)} has had another value, a rollback or a retry since that version`;
      throw new Refusal("RotationChanged", `${cause}, so nothing was done; look at it again`);
    }
    const situation = situationOf(ref, source, rotation, await stageAt(manager, ref));
    const { next, message } = RULES[verb](situation, by, new Date(clock.now()).toISOString());
    if (next === undefined || key === undefined) return { changed: false, message };

    const { informer } = recordsOf(manager);
    const object = recordRef(next, settings.systemNamespace);
    const occupant = informer.get(object.namespace, object.name);
    const claim = occupant && recordsOf(manager).claimOf(occupant);
    try {
      // The leader has updated the record since this decision was made. Decide again, so that its write is not undone.
      if (claim && claim !== rotation && recordsOf(manager).of(next.source, key).includes(claim)) throw new Stale();
      informer.assume(await api.write(recordWrite(next, object, occupant, key)));
      return { changed: true, message };
    } catch (error) {
      if (!(error instanceof Stale || hasCode(error, 404, 409)) || conflicts >= MOST_CONFLICTS) throw error;
      await informer.refresh(object.namespace, object.name);
    }
  }
}

/** Reads the source and its newest record afresh, and waits a while for the record of a value that has just come. */
async function onceRecorded(manager: Manager, ref: Ref, verb: Verb): Promise<Recorded> {
  const { clock, informers, settings: { systemNamespace } } = manager;
  const deadline = clock.monotonic() + RECORD.patience;
  for (;;) {
    await manager.refresh(ref);
    const [latest] = (await recordedFor(manager, ref)).rotations;
    for (const number of latest ? [latest.number, latest.number + 1] : []) {
      const { name } = recordRef({ ...latest as Rotation, number }, systemNamespace);
      await informers.reachingOwn(CONFIG_MAP).refresh(systemNamespace, name);
    }
    const recorded = await recordedFor(manager, ref);
    // Abort and retry do nothing once the value is open to every copy, so they need not wait for a record.
    const { phase = "open" } = await stageAt(manager, ref) ?? {};
    const isMoot = !recorded.source || (verb !== "promote" && phase === "open");
    if (recorded.rotation || isMoot || (await trace(manager, ref, {})).state === "Current") return recorded;
    if (clock.monotonic() > deadline) {
      const causes = "check that keywake runs, with --restarts enforce, and that a consumer has opted in";
      throw new Refusal("NotRecorded", `No rotation is recorded for the present value of ${describe(ref)}; ${causes}`);
    }
    await clock.sleep(RECORD.poll);
  }
}

type Rule = (situation: Situation, by: string, at: string) => { next?: Rotation; message: string };

export const RULES: Record<Verb, Rule> = {
  promote({ ref, rotation, isHeld }, by, at) {
    const name = describe(ref);
    if (!rotation || rotation.landed) return { message: `No rotation of ${name} is under way` };
    const message = `${name} goes to every copy now, and its consumers restart without a slot or a window`;
    if (rotation.promoted && (rotation.promoted.pastHold || !isHeld)) return { message };
    const base = rotation.rollback ? again(rotation, at) : rotation;
    return { next: { ...base, approved: true, promoted: { at, by, pastHold: isHeld || undefined } }, message };
  },

  abort({ ref, rotation, stage }, by, at) {
    const name = describe(ref);
    const orElse = `put the old value back in the source, or stop its restarts with ${PREFIX}hold: "true"`;
    if (!stage) throw new Refusal("NotStaged", `${name} has no ${PREFIX}rollout-copies: staged, so ${orElse}`);
    if (!rotation || stage.phase === "open") {
      throw new Refusal("NothingToAbort", `Every copy is to have the present value of ${name} by now; ${orElse}`);
    }
    if (!stage.lastGood) throw new Refusal("LastGoodLost", `${name} has no last good value to go back to; ${orElse}`);
    const message = `The copies of ${name} go back to the last good value; the source keeps the rejected one`;
    if (rotation.rollback) return { message };
    const fault = rotation.stall?.over ? undefined : rotation.stall;
    return { next: { ...rotation, rollback: { at, by, fault }, failed: [], stall: undefined }, message };
  },

  retry({ ref, rotation }, by, at) {
    if (rotation?.rollback) {
      return {
        next: { ...again(rotation, at), retriedBy: by },
        message: `The value of ${describe(ref)} is tried again, from its canary`,
      };
    }
    const hint = "a rotation that has stalled goes on by itself once its workload is healthy";
    throw new Refusal("NotRolledBack", `The value of ${describe(ref)} was not rolled back; ${hint}`);
  },
};

/** A new rotation of the same value, so that history keeps the one that was rolled back. */
function again(rejected: Rotation, at: string): Rotation {
  const { v, source, number, writtenAt, manager, keys, moreKeys, watched, digest, digests, tried } = rejected;
  const value = { v, source, writtenAt, manager, keys, moreKeys, watched, digest, digests };
  const progress = { consumers: { total: 0, done: 0, failed: 0 }, failed: [], proved: [], tried };
  return { ...value, number: number + 1, began: at, ...progress };
}
