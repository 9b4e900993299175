// `restart-strategy: evict`. The restart only moves the baseline, and the pods that it leaves behind are evicted here.
// Nothing records the progress: each step follows from the pods, so a new leader takes the same one.
import { POD, type Pod } from "../../api/kinds/pods.ts";
import { kindOf, type Workload } from "../../api/kinds/workloads.ts";
import { describe } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import { messageOf } from "../../errors.ts";
import { hasCode, violatesBudget } from "../../kube/errors.ts";
import { isProven } from "../../model/workload/proven.ts";
import { isOnHold } from "../../model/workload/rollout_policy.ts";
import { blocked, type Change, type Condition, pending, type Result } from "../../runtime/result.ts";
import { namedAll } from "./changes.ts";
import { isComplete, isObserved } from "./health.ts";
import { type Health, isTimeout } from "./inspect.ts";
import { policiesFor, type WorkloadState } from "./state.ts";

/** In milliseconds: how long a refused eviction waits before it is tried again. */
const RETRY_AFTER = 5000;

function byName(a: Pod, b: Pod): number {
  return a.metadata.name.localeCompare(b.metadata.name, "en", { numeric: true });
}

/**
 * The first pod that is not ready, since it serves nobody and an ordered StatefulSet creates none after it. Otherwise
 * the last, as a StatefulSet goes.
 */
function firstToGo(old: Pod[]): Pod | undefined {
  const sorted = old.toSorted(byName);
  return sorted.find(({ ready }) => !ready) ?? sorted.at(-1);
}

/** The pod to evict now, if any. `pods` are all that have not ended, and `old` those among them that have to go. */
function nextToEvict(workload: Workload, pods: Pod[], old: Pod[]): Pod | undefined {
  const next = firstToGo(old);
  const toGo = new Set(old);
  if (next === undefined || pods.some((pod) => pod.leaving || !(pod.ready || toGo.has(pod)))) return undefined;
  const isWhole = pods.length >= workload.pods.desired;
  if (next.ready) return isWhole && isObserved(workload) && isComplete(workload) ? next : undefined;
  return isWhole || (workload.ordered && lacksNoneBefore(workload, pods, next)) ? next : undefined;
}

function lacksNoneBefore({ claimTemplates }: Workload, pods: Pod[], pod: Pod): boolean {
  const ordinal = Number(pod.metadata.name.split("-").at(-1)) - (claimTemplates?.first ?? 0);
  return pods.filter((other) => byName(other, pod) < 0).length >= ordinal;
}

/** Adds the next eviction, or the reason why there is none, to the state of a workload that owes no restart. */
export function withEviction(
  state: WorkloadState,
  all: Pod[],
  settings: Pick<Settings, "restarts" | "evictPods">,
  now: number,
): WorkloadState {
  const { consumer: { workload }, drift, dependencies, condition, pods = [] } = state;
  // A replacement would start on an edit that keywake is about to write over.
  if (!workload || settings.restarts !== "enforce" || dependencies.some((each) => each.awaitsRepair)) return state;
  const missedBy = (pod: Pod) =>
    dependencies.filter((each) => {
      const entry = drift.present[each.id];
      return entry?.changed && !isProven(pod, entry, each);
    }).map(({ id }) => id);
  const old = pods.filter((pod) => missedBy(pod).length > 0);
  const first = firstToGo(old);
  const hasFailed = condition.state === "Blocked" && (condition.suspectsValue || !isTimeout(condition));
  if (first === undefined || hasFailed || dependencies.some(({ stale }) => stale)) return state;

  const hold = policiesFor(state, [...new Set(old.flatMap(missedBy))]).find(isOnHold);
  if (hold) {
    return { ...state, heldBy: hold, condition: pending("Held", `Restarts for ${describe(hold.ref)} are held`) };
  }
  if (!settings.evictPods) return { ...state, condition: notAllowed(first, "it runs without --evict-pods") };

  // A replacement that is ready between crashes would otherwise let one pod after another go.
  const soak = Math.max(...dependencies.map(({ soak }) => soak));
  const doubts = pods.filter((pod) => pod.restarts > 0 && missedBy(pod).length === 0)
    .map(({ startedBy = 0 }) => (startedBy + 1) * 1000 + soak - now).filter((left) => left > 0);
  // A replacement that starts within the second of the change could not be told from an old pod.
  const restOfSecond = missedBy(first).map((id) => ((drift.present[id]?.since ?? 0) + 1) * 1000 - now);
  doubts.push(...restOfSecond.filter((left) => left > 0 && left <= 1000));
  const pod = doubts.length > 0 ? undefined : nextToEvict(workload, all.filter(({ ended }) => !ended), old);
  const message = "Its pods are evicted one at a time, as its PodDisruptionBudget allows, and " +
    `${old.length} of ${workload.pods.desired} are still old`;
  return {
    ...state,
    eviction: pod && { pod, ids: missedBy(pod) },
    delays: [...state.delays, ...doubts],
    condition: condition.state === "Current" || condition.reason === "RollingOut"
      ? { ...condition, ...pending("RollingOut", message) }
      : condition,
  };
}

function notAllowed({ metadata: { namespace, name } }: Pod, cause: string): Condition {
  return blocked(
    "EvictionNotAllowed",
    `keywake may not evict its old pods, since ${cause}. Upgrade the chart with --set settings.evictPods=true, or ` +
      `replace them one by one, and for the next run: kubectl -n ${namespace} delete pod ${name}`,
  );
}

/** The workload's condition after a refusal that is to be expected. */
function afterRefusal(pod: Pod, health: Health, error: unknown): Health | undefined {
  if (hasCode(error, 403) && error.message.includes('"pods/eviction"')) {
    return notAllowed(pod, "it lacks the right to create pods/eviction");
  }
  if (!violatesBudget(error)) return undefined;
  const fix = pod.ready
    ? "add a replica, or relax that PodDisruptionBudget"
    : "the pod is not ready, so set that PodDisruptionBudget's unhealthyPodEvictionPolicy to AlwaysAllow";
  const cause = `Pod ${pod.metadata.name} cannot be evicted. ${messageOf(error).replace(/\.$/, "")}; ${fix}`;
  return isTimeout(health)
    ? { ...health, message: `${health.message}. ${cause}` }
    : { ...health, ...pending("DisruptionBudget", cause) };
}

/** Adds an eviction to what `decide` makes of the rest of the state. */
export function evicting(
  state: WorkloadState,
  { pod, ids }: NonNullable<WorkloadState["eviction"]>,
  decide: (state: WorkloadState) => Result,
): Result {
  const { ref } = state.consumer;
  const resultWith = (condition: Health) => decide({ ...state, condition, eviction: undefined });
  const result = resultWith(state.condition);
  const detail = `pod ${pod.metadata.name} is older than the new ${namedAll(ids)}`;
  const change: Change = {
    action: "evict",
    object: ref,
    detail,
    desiredHash: `evict ${pod.metadata.uid}`,
    writes: [{ verb: "evict", kind: POD, preconditions: pod.metadata }],
    event: { type: "Normal", reason: "Evicted", message: `Evicted a pod because ${detail}` },
    whenRefused(error) {
      const refused = afterRefusal(pod, state.condition, error);
      return refused && { conditions: resultWith(refused).conditions, requeueAfter: RETRY_AFTER };
    },
  };
  const kinds = [kindOf(ref.kind, state.consumer.workload) ?? []].flat();
  return {
    ...result,
    // First, so that an owner's fight over the baseline does not hold it up.
    changes: [change, ...result.changes],
    // A cache that lags may show a workload as whole that has just lost a pod.
    confirm: [...result.confirm ?? [], ...kinds.map((kind) => ({ kind, object: ref })), {
      kind: POD,
      object: pod.metadata,
    }],
  };
}
