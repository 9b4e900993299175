import type { Baseline } from "../../api/annotations/restart.ts";
import { POD } from "../../api/kinds/pods.ts";
import type { Settings } from "../../api/settings.ts";
import { byName } from "../../api/shared.ts";
import { KEY_SECRET } from "../../model/keyring.ts";
import { type Consumer, refIn } from "../../model/workload/consumer.ts";
import { type Change, noted, type ObjectCondition, pending, type Result } from "../../runtime/result.ts";
import { isSameBaseline, named } from "./baseline.ts";
import { namedAll, recordChange, restartChange, restartRecord, restartSummary, resumeChange } from "./changes.ts";
import { startingJob } from "./cron_job.ts";
import { isComplete, isObserved } from "./health.ts";
import { type Link, linkTo } from "./links.ts";
import { summaryOf } from "./rotation/summary.ts";
import {
  batchesAhead,
  type Dependency,
  dueFor,
  hasSoaked,
  policyOnHold,
  slotsHeld,
  soakOf,
  windowsFor,
  type WorkloadState,
} from "./state.ts";

export const KEY_LOST = "DigestKeyLost";

const OBSERVING: Link = {
  ...pending("Observing", "keywake runs with --restarts observe, so something else has to restart it"),
  advisory: "unmanaged",
};

const RESTARTED_ELSEWHERE = pending(
  "Observing",
  "Its pods are not proven to have the value, and with --webhook-url or --restarts external keywake restarts nothing",
);
const RECHECK_FULL_OUTBOX = 60_000;

/** What to do for one consumer that has opted in. Restarts that need a slot are left to `decideStages`. */
export function decideManaged(state: WorkloadState, mode: Settings["restarts"], now: number): Result {
  const { consumer, drift, condition, wait, dependencies, undone } = state;
  const { ref } = consumer;
  const enforces = mode === "enforce";
  const owed = drift.changed.length > 0 && enforces;
  const unstaged = owed && policyOnHold(state) === undefined && batchesAhead(state).length === 0;
  const pauseLeft = enforces ? reloaderPauseLeft(consumer, now) : Infinity;
  const windows = windowsFor(state, drift.changed, now);
  const isDue = wait <= 0 && windows.closed === undefined;
  const change = unstaged && isDue
    ? consumer.workload ? restartChange(state, now) : startingJob(restartChange(state, now), state)
    : pauseLeft <= 0
    ? resumeChange(consumer)
    : bookkeeping(state, mode, now);

  const { suspectsValue: _, dueIn, ...health } = condition;
  const own = { object: ref, ...health, announce: true, warn: health.state === "Blocked" ? ref : undefined };
  const links = dependencies.map((dependency) =>
    enforces ? linkTo(dependency, state, now) : mode === "external" ? provenLink(dependency, state, now) : OBSERVING
  );
  const conditions = dependencies.map(({ id }, at): ObjectCondition => {
    const { state, reason, message, advisory, warn, awaitsChange, pods, soakEnds } = links[at] ?? OBSERVING;
    return {
      object: ref,
      source: refIn(ref.namespace, id),
      state,
      reason,
      message,
      advisory,
      warn,
      awaitsChange,
      pods,
      soakEnds,
    };
  });
  const soakLeft = state.soaked === undefined ? 0 : soakOf(state) - state.soaked;
  const delays = [owed ? wait : 0, pauseLeft, soakLeft, dueIn, ...state.delays, ...links.map((link) => link.dueIn)];
  delays.push(windowsFor(state, dueFor(state), now).dueIn);
  if (state.announcements === "full") delays.push(RECHECK_FULL_OUTBOX);
  const stalls = links.flatMap(({ stalledSince }) => stalledSince ?? []);
  return {
    changes: change ? [change] : [],
    conditions: [own, ...conditions, ...withheldRestarts(state)],
    // A Pod cache that lags shows a pod that has long been replaced, or lacks one that started on a passing value.
    confirm: drift.needsEveryPod
      ? [{ kind: POD, namespace: ref.namespace }]
      : undone && [{ kind: POD, object: undone.pod.metadata, oncePer: undone.pod }],
    timers: state.timers,
    summary: enforces ? summaryOf(state, links, now) : undefined,
    postponed: unstaged && !isDue
      ? [restartSummary(state, windows.closed ? "in its window" : "after a wait")]
      : undefined,
    requeueAfter: Math.min(...[...delays, ...state.policies.map(({ copyLag }) => copyLag)].map(orNever)),
    stalledSince: stalls.length > 0 ? Math.min(...stalls) : undefined,
  };
}

/** Where something else restarts it, nothing is an advisory: only healthy pods that are proven end a wait. */
function provenLink(dependency: Dependency, state: WorkloadState, now: number): Link {
  const link = linkTo(dependency, state, now);
  const isBehind = state.drift.changed.includes(dependency.id) || link.pods?.some(({ terminating }) => !terminating);
  return isBehind ? { ...RESTARTED_ELSEWHERE, pods: link.pods } : { ...link, advisory: undefined };
}

/** Reloader would restart it, and its new pods could not start. */
function withheldRestarts({ consumer: { ref }, dependencies, drift }: WorkloadState): ObjectCondition[] {
  const gone = dependencies.filter(({ id, root, deletion }) =>
    !root && deletion === "withheld" && drift.present[id]?.onDelete
  );
  return gone.map(({ id }) => {
    const message = `${named(id)} was deleted. --reload-on-delete restarts nothing while an object is missing that ` +
      "new pods cannot start without; bring that back, or make it optional";
    return { object: ref, ...noted("RestartWithheld", message), warn: ref };
  });
}

function orNever(delay = 0): number {
  return delay > 0 ? delay : Infinity;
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
    const message = `${namedAll(changed)} changed; keywake would restart it, but runs with --restarts observe`;
    return { ...recordChange(consumer, current, message), event: { type: "Normal", reason: "WouldRestart", message } };
  }
  if (mode === "external" && changed.length > 0) {
    const { announcements = [] } = state;
    if (announcements === "full") return undefined;
    const message = `${namedAll(changed)} changed; with --webhook-url or --restarts external, keywake restarts nothing`;
    const change = recordChange(consumer, current, message);
    const event = { type: "Normal", reason: "WouldRestart", message } as const;
    return { ...change, writes: [...announcements, ...change.writes], event };
  }
  if (alreadyRolledOut.length > 0) {
    const restart = { ...restartRecord(state, alreadyRolledOut, now, true), tries: 0 };
    return recordChange(consumer, { ...kept, restart }, `its own rollout brings the new ${namedAll(alreadyRolledOut)}`);
  }
  const recovered = consumer.workload === undefined || isComplete(consumer.workload);
  const excused = recovered ? undefined : kept.excused;
  const wanted = { ...kept, objects: tried(state), restart: tidied(state), excused };
  if (isSameBaseline(wanted, consumer.rules.baseline)) return undefined;
  const [policy] = slotsHeld(state);
  return policy && hasSoaked(state)
    // A write that is refused holds up the rotation, so the source gets the Warning.
    ? { ...recordChange(consumer, wanted, "it has soaked, and frees its slot"), warn: policy.ref }
    : recordChange(consumer, wanted, "the baseline of the values that its pods read");
}

/** The record of a restart, without the fields that stop being true once the workload is healthy, or has soaked. */
function tidied(state: WorkloadState): Baseline["restart"] {
  const { restart } = state.drift.kept;
  const sourceMayReturn = state.policies.some(({ lostSource }) => lostSource !== undefined);
  if (restart === undefined || state.condition.state !== "Current" || sourceMayReturn) return restart;
  // The first release left this mark on an unstaged restart for good, and an upgrade writes nothing.
  if (restart.sources === undefined && restart.objects === undefined) return restart;
  const soaks = slotsHeld(state).length > 0 && !hasSoaked(state);
  const holding = (soaks && (restart.holding || restart.soaksLater)) || undefined;
  return { ...restart, holding, soaksLater: undefined, wasUnhealthy: undefined };
}

/** The entries, without the mark of a first value once every pod reads it and is healthy. */
function tried(state: WorkloadState): Baseline["objects"] {
  const { consumer: { workload }, drift: { kept: { objects } }, condition, dependencies } = state;
  const isRolledOut = workload && isObserved(workload) && dependencies.every(({ unaware }) => unaware.length === 0);
  if (condition.state !== "Current" || !isRolledOut) return objects;
  return byName(Object.entries(objects).map(([id, entry]) => [id, { ...entry, untried: undefined }]));
}

/** Milliseconds until a pause that Reloader began should end. */
function reloaderPauseLeft({ object, rules }: Consumer, now: number): number {
  const since = Date.parse(object.metadata.annotations[rules.keys.pauseDeploymentTimeAnnotation] ?? "");
  const theirs = "paused" in object && object.paused && Object.keys(rules.reloader.kinds).length > 0 &&
    !Number.isNaN(since);
  return theirs ? Math.min(rules.reloader.pausePeriod, since + rules.reloader.pausePeriod - now) : Infinity;
}
