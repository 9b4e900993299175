import { PREFIX } from "../../api/annotations/field.ts";
import type { Baseline } from "../../api/annotations/restart.ts";
import { describe } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import { KEY_SECRET } from "../../model/keyring.ts";
import { type Consumer, type Id, refIn } from "../../model/workload/consumer.ts";
import { PAUSED_AT } from "../../model/workload/reloader.ts";
import type { RolloutPolicy } from "../../model/workload/rollout_policy.ts";
import { blocked, type Change, CURRENT, type ObjectCondition, pending, type Result } from "../../runtime/result.ts";
import { named, recordChange, restartChange, restartRecord, restartSummary, resumeChange } from "./changes.ts";
import { startingJob } from "./cron_job.ts";
import { isComplete } from "./health.ts";
import { batchesAhead, policyOnHold, slotsHeld, type WorkloadState } from "./state.ts";

export const KEY_LOST = "DigestKeyLost";

/** What to do for one consumer that has opted in. Restarts that need a slot are left to `decideStages`. */
export function decideManaged(state: WorkloadState, mode: Settings["restarts"], now: number): Result {
  const { consumer, drift, condition, wait } = state;
  const owed = drift.changed.length > 0 && mode === "enforce";
  const unstaged = owed && policyOnHold(state) === undefined && batchesAhead(state).length === 0;
  const pauseLeft = mode === "enforce" ? reloaderPauseLeft(consumer, now) : Infinity;
  const change = unstaged && wait <= 0
    ? consumer.workload ? restartChange(state, now) : startingJob(restartChange(state, now), state)
    : pauseLeft <= 0
    ? resumeChange(consumer)
    : bookkeeping(state, mode, now);

  const own: ObjectCondition = {
    object: consumer.ref,
    ...condition,
    announce: true,
    warn: condition.state === "Blocked" ? consumer.ref : undefined,
  };
  const links = state.followed.filter(({ muted }) => !muted).map(({ id }): ObjectCondition => ({
    object: consumer.ref,
    source: refIn(consumer.ref.namespace, id),
    ...linkCondition(state, id, mode),
  }));
  const delays = [unstaged ? wait : 0, pauseLeft, ...state.policies.map(({ copyLag }) => copyLag)];
  return {
    changes: change ? [change] : [],
    conditions: [own, ...links],
    timers: state.timers,
    postponed: unstaged && wait > 0 ? [restartSummary(state, "after a wait")] : undefined,
    requeueAfter: Math.min(...delays.filter((left) => left > 0)),
  };
}

function bookkeeping(state: WorkloadState, mode: Settings["restarts"], now: number): Change | undefined {
  const { consumer, drift: { kept, current, changed, alreadyRolledOut, keyLost } } = state;
  if (keyLost) {
    const message = `The key behind its baseline is gone (Secret ${KEY_SECRET} was replaced), so the baseline starts ` +
      "afresh; if a value changed meanwhile, restart it by hand";
    return {
      ...recordChange(consumer, kept, "a new baseline, since the key was lost"),
      event: { type: "Warning", reason: KEY_LOST, message },
    };
  }
  if (mode === "observe" && changed.length > 0) {
    const message = `${named(changed)} changed; keywake would restart it, but runs with --restarts observe`;
    return { ...recordChange(consumer, current, message), event: { type: "Normal", reason: "WouldRestart", message } };
  }
  if (alreadyRolledOut.length > 0) {
    const restart = restartRecord(state, alreadyRolledOut, now, true);
    return recordChange(consumer, { ...kept, restart }, `its new pods already have the new ${named(alreadyRolledOut)}`);
  }
  const recovered = consumer.workload === undefined || isComplete(consumer.workload);
  const wanted = { ...kept, restart: tidied(state), excused: recovered ? undefined : kept.excused };
  if (JSON.stringify(wanted) === JSON.stringify(consumer.rules.baseline)) return undefined;
  return recordChange(consumer, wanted, "the baseline of the values that its pods read");
}

/** The record of a staged restart, without the fields that stop being true once the workload has been healthy. */
function tidied(state: WorkloadState): Baseline["restart"] {
  const { restart } = state.drift.kept;
  const sourceMayReturn = state.policies.some(({ lostSource }) => lostSource !== undefined);
  if (restart?.sources === undefined || state.recoveringFrom !== undefined || sourceMayReturn) return restart;
  return { ...restart, holding: slotsHeld(state).length > 0 || undefined, wasUnhealthy: undefined };
}

function linkCondition(state: WorkloadState, id: Id, mode: Settings["restarts"]): Omit<ObjectCondition, "object"> {
  const { drift, condition, recoveringFrom } = state;
  if (mode === "observe") {
    return {
      ...pending("Observing", "keywake runs with --restarts observe, so something else has to restart it"),
      advisory: "unmanaged",
    };
  }
  if (drift.changed.includes(id)) {
    const policy = policyOnHold(state);
    if (policy === undefined) {
      return { ...pending("RestartDue", `${named([id])} changed, and its restart is due`), awaitsChange: true };
    }
    return {
      ...blocked("Held", `Restarts for ${describe(policy.ref)} are held; ${whyOnHold(policy)}`),
      warn: policy.ref,
    };
  }
  if (condition.state === "Current") return CURRENT;
  const itsRestart = drift.alreadyRolledOut.length > 0 ||
    (recoveringFrom !== undefined && !recoveringFrom.wasUnhealthy);
  return { ...condition, advisory: itsRestart && !state.consumer.rules.skip ? undefined : "unhealthy" };
}

function whyOnHold({ hold, problems, lostSource, staleCopy }: RolloutPolicy): string {
  if (hold) return `remove ${PREFIX}hold from it to release them`;
  if (staleCopy) return `${describe(staleCopy)} does not have its value, and the Events of the two say why`;
  if (lostSource === undefined) return problems.join("; ");
  return `its value came from ${describe(lostSource)}, which was deleted and may have staged it; ` +
    "create that again with its annotations, or restart the workloads by hand";
}

/** Milliseconds until a pause that Reloader began should end. */
function reloaderPauseLeft({ workload, rules }: Consumer, now: number): number {
  const since = Date.parse(workload?.metadata.annotations[PAUSED_AT] ?? "");
  const theirs = workload?.paused && Object.keys(rules.reloader.kinds).length > 0 && !Number.isNaN(since);
  return theirs ? Math.min(rules.reloader.pausePeriod, since + rules.reloader.pausePeriod - now) : Infinity;
}
