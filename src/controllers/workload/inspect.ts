import { PREFIX } from "../../api/annotations/field.ts";
import { RESTARTED_AT } from "../../api/annotations/restart.ts";
import { formatDuration } from "../../api/duration.ts";
import type { Service } from "../../api/kinds/core.ts";
import { isRequired, type PodTemplate } from "../../api/kinds/pod_template.ts";
import type { Pod } from "../../api/kinds/pods.ts";
import type { Workload } from "../../api/kinds/workloads.ts";
import type { StringMap } from "../../api/object.ts";
import { listSome } from "../../api/text.ts";
import { type Id, idOf } from "../../model/workload/consumer.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import { blocked, type Condition, noted, pending } from "../../runtime/result.ts";
import { isComplete, isObserved } from "./health.ts";

/** The objects that can explain a workload's health. They are looked up lazily, since a healthy one needs few. */
export interface Environment {
  /** `null` if the object does not exist; `undefined` if its keys are not known. */
  contentOf(id: Id): Fingerprint | null | undefined;
  pods(): Pod[];
  /** The phase of a PersistentVolumeClaim; `null` if it does not exist, `undefined` if that is not known. */
  claimPhase(name: string): string | null | undefined;
  /** The Services of its namespace. */
  services(): Service[];
  hasReadyPod(service: Service): boolean;
}

/** What the last restart, and the proof from the pods, add to a workload's own status. Times are in milliseconds. */
export interface Rollout {
  now: number;
  restartedAt?: number;
  /** The `rollout-timeout` of the sources that it was restarted for. */
  timeout?: number;
  /** Whether a pod is older than values that keywake saw come. */
  isOld(pod: Pod): boolean;
  /** The workload has pods, and each is proven to have started on every value that the workload reads. */
  allProven: boolean;
  /** keywake evicts its old pods, so neither their stamp nor their being stuck matters. */
  evicts?: boolean;
}

export interface Health extends Condition {
  /** A wrong value can cause this. */
  suspectsValue?: boolean;
  /** In how many milliseconds it may turn `Blocked` with no event. */
  dueIn?: number;
}

export const DEFAULT_TIMEOUT = 10 * 60_000;
/** A StatefulSet's old pod that has run this long without getting ready is not just starting. */
const STUCK_AFTER = 10_000;

const USE_EVICTION = `annotate the workload with ${PREFIX}restart-strategy: evict`;

const ADVICE = {
  Crashing: "see its logs",
  CannotPull: "check the image name and the pull Secret",
  CannotStart: "check its command, and the keys and volumes that it needs",
  Unschedulable: "check its resources and constraints",
};

export function inspect(workload: Workload, template: PodTemplate, environment: Environment, rollout: Rollout): Health {
  const { desired, total, updated, available } = workload.pods;
  const missing = missingInput(template, environment);
  if (missing !== undefined) return { ...missing, suspectsValue: true };

  const staying = environment.pods().filter(({ leaving }) => !leaving)
    .sort((a, b) => a.metadata.name.localeCompare(b.metadata.name));
  // Pods that were replaced by hand, or whose containers restarted, need no new template to have the new value.
  const needsNoRollout = rollout.allProven && (workload.paused || workload.manual !== undefined);
  const goesByStamp = !needsNoRollout && !rollout.evicts;
  const isOutdated = (pod: Pod) => rollout.isOld(pod) || (goesByStamp && predatesStamp(pod, template));
  const [outdated, pods] = [staying.filter(isOutdated), staying.filter((pod) => !isOutdated(pod))];
  const troubles = pods.flatMap((pod) => troubleOf(pod, environment) ?? []);
  // Writing an annotation raises a Deployment's generation too, and that alone is not a rollout. But counts from before
  // the restart stand only while the pods bear them out.
  const isBorneOut = outdated.length === 0 && pods.length > 0 && pods.every(({ ready }) => ready);
  const restarting = rollout.restartedAt !== undefined && !isBorneOut;
  const unobserved = restarting && !isObserved(workload) && (desired > 0 || total > 0);
  const old = staying.filter((pod) => rollout.isOld(pod) && pod.holdsValues);
  const complete = needsNoRollout ? available >= desired : !unobserved && isComplete(workload) && old.length === 0;
  const { declared } = workload;
  const doubt = declared && (declared.doubt ?? doubtFromPods(declared.leastPods, pods, old));
  if (complete && !doubt && troubles.length === 0 && !workload.aborted) {
    return noted("Healthy", desired === 0 ? "It has no replicas" : "Every replica is updated and available");
  }

  const services = idleServices(template, pods, environment);
  const also = services === undefined ? "" : `; ${services}`;
  const saying = (health: Health): Health => ({ ...health, message: health.message + also });
  const failure = troubles.find(({ state }) => state === "Blocked");
  if (failure !== undefined) return saying(failure);
  if (workload.aborted) {
    const message =
      "Its rollout was aborted; see its analysis and newest pods, then retry it with kubectl argo rollouts";
    return { ...blocked("RolloutAborted", message), suspectsValue: true };
  }
  if (total > 0 && !needsNoRollout && (unobserved || updated < total || old.length > 0)) {
    if (workload.paused) {
      return blocked("Paused", "It is paused, so its pods are still old; resume or promote its rollout");
    }
    if (workload.manual) {
      const fix = `replace them by hand, or ${USE_EVICTION}`;
      return blocked("ManualUpdate", `It has ${workload.manual}, so some pods are still old; ${fix}`);
    }
  }

  const stuck = workload.ordered && !unobserved && !rollout.evicts ? stuckPod(outdated, rollout.now) : undefined;
  if (stuck && stuck.left <= 0) return stuck.condition;
  const counts = doubt ??
    `${updated} of ${desired} replicas are updated, ${available} available and ${
      Math.max(old.length, total - updated)
    } old`;
  const { left, limit, reason } = timeLeft(workload, pods, old, rollout);
  const [trouble] = troubles;
  if (left <= 0 && trouble !== undefined) return saying({ ...trouble, state: "Blocked" });
  if (left <= 0) {
    const unready = pods.find(({ ready }) => !ready);
    const advice = unready?.holdsValues ? "see its logs and its readiness probe" : "it has not started; describe it";
    const cause = unready ? `Pod ${unready.metadata.name} is not ready; ${advice}` : counts;
    return saying({
      ...blocked(reason, `Its rollout has passed ${limit}. ${cause}`),
      suspectsValue: unready?.holdsValues,
    });
  }
  const dueIn = Math.min(left, stuck?.left ?? Infinity);
  if (trouble !== undefined) return saying({ ...trouble, dueIn });
  if (services !== undefined) return { ...pending("ServiceWithoutPods", services), dueIn };
  return { ...pending("RollingOut", unobserved ? "Its controller has not seen the restart yet" : counts), dueIn };
}

/** A declared kind's condition can stay true all through a rollout, so its pods must bear it out. */
function doubtFromPods(least: number, pods: Pod[], old: Pod[]): string | undefined {
  if (old.length > 0) return `Pod ${listSome(old.map(({ metadata }) => metadata.name))} is still old`;
  const [ready, wanted] = [pods.filter(({ ready }) => ready).length, Math.max(least, pods.length)];
  return ready < wanted ? `${ready} of ${wanted} new pods are ready` : undefined;
}

export function isTimeout({ reason }: Condition): boolean {
  return reason === "RolloutTimedOut" || reason === "ProgressDeadlineExceeded";
}

/** A `rollout-timeout` counts from the restart. A progress deadline counts from the last new pod, as Kubernetes' does. */
function timeLeft(workload: Workload, pods: Pod[], old: Pod[], { now, restartedAt, timeout }: Rollout) {
  // A timestamp of the API's is cut to the second.
  const unready = pods.flatMap(({ unreadySince }) => unreadySince === undefined ? [] : (unreadySince + 1) * 1000);
  const progress = timeout === undefined ? pods.map(({ createdAt }) => (createdAt + 1) * 1000) : [];
  const rolling = restartedAt !== undefined && old.length > 0 ? [Math.max(restartedAt, ...progress)] : [];
  // A declared workload can fail though no pod does, and has no deadline of its own to say so.
  const failing = restartedAt !== undefined && workload.declared?.doubt ? [restartedAt] : [];
  const since = Math.max(Math.min(...unready, ...rolling, ...failing), restartedAt ?? 0);
  const allowed = timeout ?? workload.deadline ?? DEFAULT_TIMEOUT;
  const left = since + allowed - now;
  const pastDeadline = workload.pastDeadline && isObserved(workload);
  return timeout === undefined && (pastDeadline || workload.deadline !== undefined)
    ? { left: pastDeadline ? 0 : left, limit: "its progress deadline", reason: "ProgressDeadlineExceeded" }
    : {
      left: pastDeadline && since === Infinity ? (restartedAt ?? 0) + allowed - now : left,
      limit: `its ${PREFIX}rollout-timeout of ${formatDuration(allowed)}`,
      reason: "RolloutTimedOut",
    };
}

/** An ordered StatefulSet waits for a pod that is not ready, though only replacing that pod would make it so. */
function stuckPod(outdated: Pod[], now: number): { condition: Condition; left: number } | undefined {
  const pod = outdated.find(({ ready, startedBy }) => !ready && startedBy !== undefined);
  if (pod === undefined) return undefined;
  const { name, namespace } = pod.metadata;
  const message = `Pod ${name} is not ready on an earlier value, and a StatefulSet never replaces such a pod; ` +
    `${USE_EVICTION}, or run: kubectl -n ${namespace} delete pod ${name}`;
  const since = Math.max(pod.startedBy ?? 0, pod.unreadySince ?? 0) * 1000;
  return { condition: blocked("StuckPod", message), left: since + STUCK_AFTER - now };
}

/** A pod from before the last restart says nothing about the value that the restart brought. */
function predatesStamp({ stamp, metadata }: Pod, { annotations }: PodTemplate): boolean {
  const wanted = annotations[RESTARTED_AT];
  return stamp !== wanted &&
    (stamp !== undefined || Date.parse(metadata.creationTimestamp) <= Date.parse(wanted ?? ""));
}

function missingInput({ references }: PodTemplate, environment: Environment): Condition | undefined {
  for (const { kind, name, keys } of references.filter(isRequired)) {
    const content = environment.contentOf(idOf({ kind, name }));
    if (content === null) {
      return blocked(`Missing${kind}`, `${kind} ${name} does not exist, so no new pod can start; create it`);
    }
    const absent = content && keys?.filter((key) => !content.entries.has(key));
    if (absent?.length) {
      return blocked("MissingKey", `${kind} ${name} has no key ${listSome(absent)}, so no new pod can start; add it`);
    }
  }
}

/** `Pending` for a pod that waits for a node, a volume or an image, which may yet come. */
function troubleOf({ metadata: { name }, ready, claims, trouble }: Pod, environment: Environment): Health | undefined {
  for (const claim of ready ? [] : claims) {
    const phase = environment.claimPhase(claim);
    if (phase === undefined || phase === "Bound") continue;
    const state = phase === null ? "does not exist; create it" : "is not bound; check its storage class";
    return pending("UnboundClaim", `Pod ${name} waits for PersistentVolumeClaim ${claim}, which ${state}`);
  }
  if (ready || trouble === undefined) return undefined;
  const { reason, detail, mayPass } = trouble;
  const suspectsValue = reason === "Crashing" || reason === "CannotStart";
  return { ...(mayPass ? pending : blocked)(reason, `Pod ${name}: ${detail}; ${ADVICE[reason]}`), suspectsValue };
}

export function selects({ spec: { selector } }: Service, labels: StringMap): boolean {
  const terms = Object.entries(selector);
  return terms.length > 0 && terms.every(([key, value]) => labels[key] === value);
}

function idleServices(template: PodTemplate, pods: Pod[], environment: Environment): string | undefined {
  const labelSets = [...new Set([template.labels, ...pods.map(({ metadata }) => metadata.labels)])];
  const names = environment.services()
    .filter((service) => labelSets.some((labels) => selects(service, labels)) && !environment.hasReadyPod(service))
    .map(({ metadata }) => metadata.name).sort();
  return names.length === 0 ? undefined : `Service ${listSome(names)} has no ready pod`;
}
