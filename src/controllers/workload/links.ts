// A consumer's condition with respect to one object that it follows. This is what a trace shows and a wait waits for.
import { PREFIX } from "../../api/annotations/field.ts";
import type { BaselineEntry } from "../../api/annotations/restart.ts";
import { formatDuration } from "../../api/duration.ts";
import type { Pod } from "../../api/kinds/pods.ts";
import { describe } from "../../api/ref.ts";
import { sharedText } from "../../api/shared.ts";
import { listSome } from "../../api/text.ts";
import { VALUE_UNPROVEN } from "../../model/staging/conditions.ts";
import { type Id, restartAdvice } from "../../model/workload/consumer.ts";
import { isStray } from "../../model/workload/proven.ts";
import { isOnHold, type RolloutPolicy } from "../../model/workload/rollout_policy.ts";
import { blocked, CURRENT, type ObjectCondition, pending, type UnprovenPod } from "../../runtime/result.ts";
import { named } from "./baseline.ts";
import { holdsOther } from "./proof.ts";
import { changesAny, hasProved } from "../../model/rotation/records.ts";
import { isBarred } from "./shield.ts";
import {
  type Dependency,
  dueFor,
  inTermsOf,
  policiesFor,
  policyOnHold,
  SHORTEST_PATIENCE,
  slotsHeld,
  soakOf,
  untilStalled,
  windowsFor,
  type WorkloadState,
} from "./state.ts";

export type Link = Omit<ObjectCondition, "object" | "source"> & {
  /** In how many milliseconds the condition may change with no event. */
  dueIn?: number;
  /** Since when the rotation has been waiting for this, in epoch milliseconds. */
  stalledSince?: number;
  /** The workload has failed in a way that the value may have caused. */
  hasFailed?: boolean;
  /** The workload is healthy only between crashes. */
  hasRelapsed?: boolean;
};

export function linkTo(dependency: Dependency, state: WorkloadState, now: number): Link {
  const entry = state.drift.present[dependency.id] ?? { digest: null };
  const { unproven, unaware, stale, unvouched } = dependency;
  const hasOther = (pod: Pod) =>
    unaware.includes(pod) || (unproven.includes(pod) && (entry.changed || isStray(pod, entry)));
  const pods = [...new Set([...unproven, ...unaware, ...stale?.pods ?? [], ...unvouched?.pods ?? []])].map((
    pod,
  ): UnprovenPod => ({
    name: pod.metadata.name,
    reason: hasOther(pod) ? "OtherValue" : "Unproven",
    terminating: pod.leaving,
    since: sharedText(new Date(Math.max(entry.since ?? 0, pod.createdAt) * 1000).toISOString()),
  }));
  const link = awaitingCopy(dependency, state, now) ?? owing(dependency, state, now) ??
    onStaleNode(dependency, entry, state) ??
    moving(dependency, entry, state, now) ?? unvouched?.condition ?? settled(dependency, entry, state);
  return pods.length > 0 ? { ...link, pods } : link;
}

/** The condition of a consumer whose staged copy has yet to get the new value, in the consumer's turn. */
function awaitingCopy({ id, root, shield }: Dependency, state: WorkloadState, now: number): Link | undefined {
  if (shield?.release === undefined) return undefined;
  const policies = policiesFor(state, [id]);
  const [policy, source] = [policies.find(isOnHold), policies.findLast((each) => each.root === root)];
  const since = source?.object.writtenAt;
  if (policy) return held(policy, since);
  if (isBarred(shield) && !state.consumer.rules.skip) {
    const { reason, message: why } = shield.unrenderable ?? {};
    const message = reason
      ? `${describe(state.consumer.ref)} needs ${
        named(id)
      }, whose template fails on the new value, so the rotation stops. ${why}`
      : `${describe(state.consumer.ref)} needs the key ${listSome(shield.missing)}, which the new ` +
        `${named(id)} lacks, so the rotation stops; put the key back, or stop reading it`;
    return { ...blocked("MissingKey", message), warn: source?.ref, stalledSince: (since ?? 0) * 1000 };
  }
  const due = dueFor(state);
  return outsideWindow(state, due.includes(id) ? due : [id], now) ?? {
    ...pending("RestartDue", `${named(id)} gets the new value in its turn, and then it restarts`),
    awaitsChange: true,
    // A consumer that has stalled on the previous value gets its turn sooner.
    dueIn: slotsHeld(state).length > 0 ? untilStalled(state, now) : undefined,
  };
}

function outsideWindow(state: WorkloadState, ids: Id[], now: number): Link | undefined {
  const { closed, dueIn } = windowsFor(state, ids, now);
  if (closed?.state !== "Blocked") return closed && { ...closed, dueIn, awaitsChange: true };
  const since = Math.max(0, ...policiesFor(state, ids).map(({ object }) => object.writtenAt ?? 0));
  return { ...closed, warn: state.consumer.ref, stalledSince: since * 1000 || now };
}

/** `since` is in epoch seconds. */
function held(policy: RolloutPolicy, since = policy.object.writtenAt ?? 0): Link {
  const link = blocked("Held", `Restarts for ${describe(policy.ref)} are held; ${whyOnHold(policy)}`);
  if (policy.keepsRejected) return link;
  // A hold that someone asked for is no stall.
  return { ...link, warn: policy.ref, stalledSince: policy.hold ? undefined : since * 1000 };
}

/** The condition of a consumer whose restart is still to come. */
function owing({ id, unproven }: Dependency, state: WorkloadState, now: number): Link | undefined {
  const { changed, cause = `${named(id)} changed`, present } = state.drift;
  const isHeldHalfWay = state.heldBy && present[id]?.changed && unproven.some(({ leaving }) => !leaving);
  if (!changed.includes(id) && !isHeldHalfWay) return undefined;
  const policy = state.heldBy ?? policyOnHold(state);
  if (policy) return held(policy, present[id]?.since);
  const message = `${cause.charAt(0).toUpperCase()}${cause.slice(1)}, and its restart is due`;
  return outsideWindow(state, changed, now) ?? { ...pending("RestartDue", message), awaitsChange: true };
}

/** No restart can help it, since a kubelet gives its new pods the earlier values. */
function onStaleNode({ id, stale }: Dependency, { since = 0 }: BaselineEntry, state: WorkloadState): Link | undefined {
  if (stale?.condition.state !== "Blocked") return stale?.condition;
  const policy = slotsHeld(state).find(({ via }) => via.includes(id));
  return { ...stale.condition, warn: policy?.ref, stalledSince: since * 1000 };
}

/** The condition of a consumer that is on the present values, but has yet to lose its old pods, be healthy, or soak. */
function moving(dependency: Dependency, entry: BaselineEntry, state: WorkloadState, now: number): Link | undefined {
  const { id, root = "", rotation, rotations, unproven, unaware } = dependency;
  const { condition, consumer: { ref, rules, workload }, drift: { kept: { restart }, alreadyRolledOut } } = state;
  // Once a source has rotated, a pod that is about to end is waited for rather than called old history.
  const counts = (pod: Pod) => holdsOther(pod, entry, dependency) || (pod.leaving && rotations.length > 0);
  const other = [...new Set([...unproven.filter(counts), ...unaware])];
  const staying = other.filter(({ leaving }) => !leaving);
  const policy = slotsHeld(state).find(({ via }) => via.includes(id));
  const stalledSince = Date.parse(restart?.at ?? rotation?.began ?? "") || now;
  // Once its own rotation is complete and another has begun that does not concern it, its health is its own affair.
  const isLongAgo = state.hasRecovered && (rotation?.writtenAt ?? 0) > (entry.since ?? Infinity);
  const isItsRestart = restart && !restart.wasUnhealthy && (restart.objects?.includes(id) ?? true) && !isLongAgo;
  const blamed = !rules.skip && (isItsRestart || alreadyRolledOut.includes(id) || state.failedIn.includes(root));

  if (
    staying.length > 0 && !entry.changed && entry.owed && (workload?.pods.updated ?? 0) >= (workload?.pods.total ?? 0)
  ) {
    const message =
      `Nothing shows whether pod ${namesOf(staying)} started on the new ${named(id)}, since its baseline ` +
      `was lost in mid-rotation; ${restartAdvice(ref)}`;
    return { ...blocked("Unproven", message), warn: ref, stalledSince };
  }
  if (condition.state !== "Current" && (blamed || policy || staying.length > 0 || (entry.untried && !rules.skip))) {
    const left = policy?.batch === undefined ? Infinity : untilStalled(state, now);
    // Long after a rotation, a crash still fails a wait, but does not reopen the rotation.
    const endedAt = rotation?.ended?.at ?? rotation?.rollback?.done;
    const overAt = Date.parse((rotation ? endedAt : restart?.at) ?? "");
    const isOnTrial = policy !== undefined || state.failedIn.includes(root) ||
      (blamed && !(now - overAt > state.timeout));
    const hasFailed = isOnTrial && condition.state === "Blocked" && condition.suspectsValue;
    if (policy && left <= 0) return { ...stall(state), warn: policy.ref, stalledSince, hasFailed };
    const isStalled = condition.state === "Blocked" && rotation !== undefined && endedAt === undefined;
    return { ...plain(state), dueIn: left, stalledSince: isStalled ? stalledSince : undefined, hasFailed };
  }
  const relapse = blamed ? relapsed(dependency, entry, state, now) : undefined;
  if (relapse?.state === "Blocked" && policy?.batch !== undefined) {
    return {
      ...relapse,
      ...stall({ ...state, condition: { ...relapse, suspectsValue: true } }),
      warn: policy.ref,
      stalledSince,
    };
  }
  if (relapse) return relapse;
  if (policy) {
    const soakEnds = state.soaked === undefined ? undefined : soakEnd(state, now);
    return { ...pending("Soaking", `It is healthy, and has to stay so for ${formatDuration(policy.soak)}`), soakEnds };
  }
  if (staying.length > 0) {
    return pending("RollingOut", `Pod ${namesOf(other)} may still use an earlier value than ${named(id)} has`);
  }
  if (other.length > 0) return terminating(other, id, state, now);
  if (state.pods === undefined && entry.changed && workload?.pods.desired) {
    const fix = `grant keywake get, list and watch on pods in ${ref.namespace}`;
    return blocked("Unproven", `keywake may not read its pods, so it cannot tell what they started on; ${fix}`);
  }
}

/** Old pods that are being deleted. One that outlasts its grace period by the timeout has usually lost its node. */
function terminating(pods: Pod[], id: Id, { consumer: { ref }, timeout }: WorkloadState, now: number): Link {
  const message = `Terminating pod ${namesOf(pods)} may still use the earlier ${named(id)}`;
  const dueToEnd = Math.min(...pods.map(({ dueToEnd = Infinity }) => dueToEnd * 1000));
  const dueIn = dueToEnd + Math.max(timeout, SHORTEST_PATIENCE) - now;
  if (dueIn > 0) return { ...pending("OldPodTerminating", message), dueIn };
  const fix = "it should have ended long ago, so check its node and its finalizers";
  return { ...blocked("OldPodTerminating", `${message}; ${fix}`), warn: ref, stalledSince: dueToEnd };
}

/** A pod that was made for the values, and is healthy only between crashes. */
function relapsed({ soak }: Dependency, entry: BaselineEntry, state: WorkloadState, now: number): Link | undefined {
  const left = (pod: Pod) => ((pod.startedBy ?? 0) + 1) * 1000 + soak - now;
  const pod = state.pods?.find((each) => each.restarts > 0 && each.createdAt >= (entry.since ?? 0) && left(each) > 0);
  if (pod === undefined || !entry.changed || soak === 0) return undefined;
  const overdue = (pod.createdAt + 1) * 1000 + state.timeout - now;
  const what = `Pod ${pod.metadata.name} is ready, but its containers have been restarted`;
  return overdue <= 0 && pod.restarts > 1
    ? {
      ...blocked("Crashing", `${what} again and again; see its logs`),
      dueIn: left(pod),
      hasRelapsed: true,
      hasFailed: true,
    }
    : {
      ...pending("Soaking", `${what}, so it has to stay up for ${formatDuration(soak)}`),
      dueIn: overdue > 0 ? Math.min(overdue, left(pod)) : left(pod),
      soakEnds: soakEnd(state, now, left(pod)),
      hasRelapsed: true,
    };
}

function soakEnd(state: WorkloadState, now: number, atLeast = 0): string {
  return new Date(now + Math.max(atLeast, soakOf(state) - (state.soaked ?? 0))).toISOString();
}

/** No pod is known to hold other values, and its health is not put down to these. */
function settled(dependency: Dependency, entry: BaselineEntry, state: WorkloadState): Link {
  const { id, rotation, unproven, shield, through } = dependency;
  const { condition, consumer: { workload } } = state;
  const read = inTermsOf(dependency, entry);
  const hasMoved = rotation && (entry.since ?? 0) >= rotation.writtenAt && changesAny(rotation, read.keys);
  const isNew = rotation?.cause !== "input" && (hasMoved || (entry.changed && !through));
  if (condition.state !== "Current" && isNew && shield?.phase !== "rejected" && !hasProved(dependency, read)) {
    const message = `No consumer has been healthy on the new ${named(id)}, so it may be wrong. ${condition.message}`;
    if (!rotation?.unproven || condition.state !== "Blocked") return pending(VALUE_UNPROVEN, message);
    const stalledSince = rotation.ended ? undefined : Date.parse(rotation.began);
    return { ...blocked(VALUE_UNPROVEN, message), warn: state.consumer.ref, stalledSince };
  }
  if (state.drift.unchecked.includes(id)) {
    return pending("Unproven", `The leader has yet to record what ${named(id)} held before its last write`);
  }
  if (unproven.length > 0 || (state.pods === undefined && workload?.pods.total)) {
    const pods = state.pods
      ? `pod ${namesOf(unproven)} started before or after`
      : "its pods, which it may not read, have";
    const message = `keywake cannot tell whether ${pods} the last write of ${named(id)}; restart it to be sure`;
    return { ...pending("Unproven", message), advisory: "unproven" };
  }
  return condition.state === "Current" ? CURRENT : { ...plain(state), advisory: "unhealthy" };
}

function plain({ condition: { state, reason, message } }: WorkloadState): Link {
  return { state, reason, message };
}

function namesOf(pods: Pod[]): string {
  return listSome(pods.map(({ metadata }) => metadata.name));
}

function whyOnHold({ hold, problems, lostSource, staleCopy, keepsRejected }: RolloutPolicy): string {
  if (keepsRejected) return "its value was rolled back, and this workload would get that value all the same";
  if (hold) return `remove ${PREFIX}hold from it to release them`;
  if (staleCopy) return `${describe(staleCopy)} does not have its value; keywake trace on that copy gives the cause`;
  if (lostSource === undefined) return problems.join("; ");
  return `its value came from ${describe(lostSource)}, which was deleted or has lost its annotations, or whose ` +
    "namespace is over keywake's memory limit, and may have staged it; bring that back with its annotations, or " +
    "restart the workloads by hand";
}

function stall({ consumer: { ref }, condition }: WorkloadState): Link {
  const skip = `annotate that workload with ${PREFIX}rollout-skip: "true"`;
  const fix = condition.suspectsValue ? `correct the value, put the old one back, or ${skip}` : `mend that, or ${skip}`;
  if (condition.state === "Blocked") {
    return blocked(
      "RolloutStalled",
      `The rotation stopped at ${describe(ref)}. ${condition.message}. To go on, ${fix}`,
    );
  }
  // The counts of a rollout change too often for an Event.
  const cause = condition.reason === "RollingOut" ? "" : ` ${condition.message}.`;
  return pending(
    "RolloutSlow",
    `The rotation waits for ${describe(ref)}, which is not healthy yet.${cause} To go on without it, ${skip}`,
  );
}
