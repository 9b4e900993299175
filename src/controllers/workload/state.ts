import type { BaselineEntry } from "../../api/annotations/restart.ts";
import type { Rotation } from "../../api/annotations/rotation.ts";
import type { Pod } from "../../api/kinds/pods.ts";
import { describe } from "../../api/ref.ts";
import { checkWindows } from "../../model/staging/conditions.ts";
import type { Consumer, Id } from "../../model/workload/consumer.ts";
import type { Followed } from "../../model/workload/follow.ts";
import { isOnHold, type RolloutPolicy } from "../../model/workload/rollout_policy.ts";
import type { PlannedWrite } from "../../runtime/result.ts";
import type { Drift } from "./baseline.ts";
import type { Health } from "./inspect.ts";
import type { Unvouched } from "./mounts.ts";
import type { Shield } from "./shield.ts";

/** A rollout policy as it applies to one consumer. */
export interface PolicyBinding extends RolloutPolicy {
  /** The followed objects that come from the policy's source. Empty while a slot holder's copy is gone. */
  via: Id[];
  /** A keyed digest of the source's content, which tells one rotation from the next. */
  rotation: string;
  /** How many more milliseconds to wait for a copy between the source and this consumer. */
  copyLag: number;
  /** The policy's restart window is closed. */
  isClosed?: boolean;
}

/** One first source of a followed object, with what its records say. */
export interface Origin {
  /** As `keyOf` gives it. Absent while the object does not exist. */
  root?: string;
  /** Set if a template lies between. `keys` are the source's that the followed keys come from; absent for all. */
  through?: { keys?: string[] };
  /** The source's recorded rotations, newest first, and the one that brought its present content. */
  rotations: Rotation[];
  rotation?: Rotation;
  /** The object has yet to get the content of that rotation. */
  lags: boolean;
  /** The object will not get that content until a person acts, as when its pull is refused. */
  isCutOff?: boolean;
  shield?: Shield;
}

/** One followed object and one of its first sources, with what the pods say. Only templates give an object several. */
export interface Dependency extends Followed, Origin {
  /** The object's content is someone's edit of a copy, which keywake is about to write over. */
  awaitsRepair?: boolean;
  /** The pods that run or are terminating, and are not proven to have started on its present values. */
  unproven: Pod[];
  /** The pods that run, and are from a template that named other keys of the object, or did not name the object. */
  unaware: Pod[];
  /** Pods that started later, but whose kubelets may have given them an earlier, immutable object. */
  stale?: { pods: Pod[]; condition: Health };
  /** For a SecretProviderClass: what its statuses hold against the pods. */
  unvouched?: Unvouched;
  /** For how many milliseconds a container's restart leaves doubt that the values work. */
  soak: number;
}

/** All that a decision knows of one consumer that has opted in. */
export interface WorkloadState {
  consumer: Consumer;
  dependencies: Dependency[];
  drift: Drift;
  policies: PolicyBinding[];
  condition: Health;
  /** The consumer's pods that are not being deleted. Absent if keywake may not read them. */
  pods?: Pod[];
  /** Milliseconds until the debounce and the pause period allow a restart. */
  wait: number;
  /** Other times at which to requeue the consumer, in milliseconds from now. */
  delays: number[];
  timers: string[];
  /** How long the workload may take to become healthy, in milliseconds. */
  timeout: number;
  /** For how many milliseconds the workload has soaked; absent while it is not soaking. */
  soaked?: number;
  /** Incomplete but not unhealthy: no pod has failed, and the workload is being deployed or has just lost a replica. */
  isSettling: boolean;
  /** The workload is known to have been healthy since its last restart. */
  hasRecovered: boolean;
  /** The first sources whose present rotations list the consumer as failed. */
  failedIn: string[];
  /** An unproven pod that is left when the rollout is over. `isRetry`: the last restart should have replaced it. */
  undone?: { pod: Pod; isRetry: boolean };
  /** The pod to evict now, and the objects whose values it lacks. */
  eviction?: { pod: Pod; ids: Id[] };
  /** The policy that keeps the remaining old pods from being evicted. */
  heldBy?: PolicyBinding;
  /** The objects that the consumer would follow, but for a flag. */
  leftOut?: Followed[];
  /** The restart is to send Reloader's alert. */
  alerts?: boolean;
  /** With `--webhook-url`: what must be in the outbox before its baseline moves. */
  announcements?: PlannedWrite[] | "full";
}

/** A baseline's entry with the keys that the origin's records speak of. */
export function inTermsOf({ through }: Origin, entry: BaselineEntry): BaselineEntry {
  return through ? { ...entry, keys: through.keys } : entry;
}

/** The policies that govern a restart for these objects. */
export function policiesFor({ policies }: WorkloadState, ids: Id[]): PolicyBinding[] {
  return policies.filter(({ via }) => via.some((id) => ids.includes(id)));
}

/** A restart brings every new value at once, so one source on hold holds the whole restart. */
export function policyOnHold(state: WorkloadState): PolicyBinding | undefined {
  return policiesFor(state, state.drift.changed).find(isOnHold);
}

/** The policies in which the consumer needs a slot for the restart that it owes. */
export function batchesAhead(state: WorkloadState): PolicyBinding[] {
  if (state.consumer.workload === undefined || failsElsewhere(state)) return [];
  return policiesFor(state, state.drift.changed).filter(({ batch }) => batch !== undefined);
}

/**
 * The objects whose staged copies get a new value when the consumer has its turn. One whose source is on hold or outside
 * its window is left for a later turn, and so are all while an urgent restart is under way, which must bring no more.
 */
export function awaitedCopies(state: WorkloadState): Dependency[] {
  const awaited = state.dependencies.filter(({ id, shield }) =>
    shield?.release && !policiesFor(state, [id]).some((policy) => isOnHold(policy) || policy.isClosed)
  );
  const isUnderWay = ({ id, shield }: Dependency) =>
    shield?.awaitsRollback || state.drift.changed.includes(id) || slotsHeld(state).some(({ via }) => via.includes(id));
  return awaited.length > 0 && state.dependencies.filter(isUrgent).some(isUnderWay) ? [] : awaited;
}

/** Whether the source's value is promoted, or a rollback or a revert is bringing the last good one back. */
function isUrgent({ rotation, shield }: Dependency): boolean {
  if (shield?.phase === "rejected") return !shield.keepsRejected;
  return isPromoted(rotation) ||
    (shield?.phase === "open" && rotation !== undefined && !rotation.approved && !rotation.ended);
}

/** The objects for which it owes a restart, or will once their copies have the new value. */
export function dueFor(state: WorkloadState): Id[] {
  return [...new Set([...state.drift.changed, ...awaitedCopies(state).map(({ id }) => id)])];
}

/** Whether the restart windows allow a restart for these objects. An urgent one does not wait. */
export function windowsFor(state: WorkloadState, ids: Id[], now: number): ReturnType<typeof checkWindows> {
  const { consumer: { ref, rules }, dependencies } = state;
  const mayWait = ids.length > 0 && !dependencies.some((each) => ids.includes(each.id) && isUrgent(each));
  const owners = [...policiesFor(state, ids), { ref, window: rules.window }]
    .filter(({ window }) => window && mayWait);
  const whose = owners.map((each) => describe(each.ref)).join(" and ");
  return checkWindows(owners.flatMap(({ window }) => window ?? []), whose, now);
}

export function isPromoted(rotation: Rotation | undefined): boolean {
  return rotation?.promoted !== undefined && rotation.landed === undefined;
}

/** The policies under which the consumer has yet to soak. Where they have a batch, it holds one of their slots. */
export function slotsHeld(state: WorkloadState): PolicyBinding[] {
  const { consumer: { workload, rules }, drift: { kept: { restart } }, policies, failedIn, condition } = state;
  if (rules.skip || workload === undefined) return [];
  const beginsLate = restart?.soaksLater && condition.state === "Current" &&
    state.dependencies.some(({ id, rotation }) => restart.objects?.includes(id) && !rotation?.ended);
  const sources = (restart?.holding || beginsLate) && workload.pods.desired > 0 && restart.sources || {};
  return policies.filter(({ key, root, soaks }) => soaks && (key in sources || failedIn.includes(root)));
}

/** Whether it has failed on a staged value that the restart which it owes would not change. */
export function failsElsewhere(state: WorkloadState): boolean {
  const held = state.condition.state === "Blocked" && state.condition.suspectsValue ? slotsHeld(state) : [];
  return held.length > 0 && policiesFor(state, dueFor(state)).every((policy) => !held.includes(policy));
}

export function soakOf(state: WorkloadState): number {
  return Math.max(0, ...slotsHeld(state).map(({ soak }) => soak));
}

export function hasSoaked(state: WorkloadState): boolean {
  return state.condition.state === "Current" && (state.soaked ?? -1) >= soakOf(state);
}

/** However short the soak time, a rollout gets this long before it is called slow. */
export const SHORTEST_PATIENCE = 10_000;

/** Milliseconds until a holder counts as stalled. */
export function untilStalled(holder: WorkloadState, now: number): number {
  if (holder.condition.state === "Blocked") return 0;
  if (holder.soaked !== undefined) return Infinity;
  const restartedAt = Date.parse(holder.drift.kept.restart?.at ?? "") || 0;
  return restartedAt + Math.max(soakOf(holder), SHORTEST_PATIENCE) - now;
}
