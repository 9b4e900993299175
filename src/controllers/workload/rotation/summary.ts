// What a consumer tells the keys of its rotations, so that they need not observe it again.
import type { Fault, Rotation } from "../../../api/annotations/rotation.ts";
import type { KubeObject } from "../../../api/object.ts";
import { keyOf, type Ref } from "../../../api/ref.ts";
import { VALUE_UNPROVEN } from "../../../model/staging/conditions.ts";
import { idOf } from "../../../model/workload/consumer.ts";
import type { Change, Summary } from "../../../runtime/result.ts";
import { isComplete, isInert } from "../health.ts";
import type { Link } from "../links.ts";
import { isBarred } from "../shield.ts";
import {
  awaitedCopies,
  batchesAhead,
  type Dependency,
  dueFor,
  failsElsewhere,
  hasSoaked,
  inTermsOf,
  policiesFor,
  type PolicyBinding,
  policyOnHold,
  slotsHeld,
  untilStalled,
  windowsFor,
  type WorkloadState,
} from "../state.ts";
import { hasProved, unfinished } from "../../../model/rotation/records.ts";

const PREFIX = "rotation ";

/** The queue key that records a first source's rotations, and gives out the slots in its chain. */
export function rotationKey(root: string): string {
  return PREFIX + root;
}

export function rootOfKey(key: string): string | undefined {
  return key.startsWith(PREFIX) ? key.slice(PREFIX.length) : undefined;
}

/** How far a consumer has come in one first source's rotation. */
export interface ConsumerStatus {
  root: string;
  /** The rotation by whose record it was judged; absent if there was none. */
  number?: number;
  /** `unproven`: it is unhealthy, as it was before, and nobody else has proved the value. */
  step: "moving" | "failed" | "unproven" | "done";
  /** It is not to be listed as failed any longer. */
  cleared: boolean;
  /** It is healthy on these of the changed keys. */
  proves: string[];
  /** It has its turn on a staged value, and reads these keys; `*` stands for all. */
  tries?: string[];
  /** Why the rotation cannot go on without a person. */
  trouble?: Omit<Fault, "at" | "object">;
  /** It has failed, and not on the last good value. */
  isSuspect?: boolean;
  /** Its copy will not get the value until a person acts. */
  isCutOff?: boolean;
  /** It is done, but has pods whose value nobody can tell. */
  isUnvouched?: boolean;
  keepsRejected?: boolean;
}

/** What the stages need of a consumer that has a staged source. */
export interface Turn {
  /** For each such source: whether it has moved to the present value, and whether its copy is still on its way. */
  pools: { key: string; source: KubeObject; hasMoved: boolean; lags: boolean }[];
  /** Only while it owes a restart that needs a slot, or holds one. */
  claim?: Claim;
}

export interface Claim {
  state: WorkloadState;
  ahead: PolicyBinding[];
  held: PolicyBinding[];
  /** The first sources of those policies. */
  roots: string[];
  onHold: boolean;
  /** It holds a slot, and is not soaking. */
  isUnwell: boolean;
  /** It waits for a person, and no new value is on its way to it. */
  isStuck: boolean;
  hasFailed: boolean;
  wasUnhealthy: boolean;
  /** When its debounce and pause period end, in epoch milliseconds; 0 if they have. */
  dueAt: number;
  /** Its restart window is closed until `dueAt`. If it is open, it closes at `closesAt` or later. */
  isClosed: boolean;
  closesAt: number;
  /** The writes that give its staged copies the new value. They come first, and its restart after them. */
  releases: Change[];
  /** A copy got the new value for it, so the slot is its own. */
  isPromised: boolean;
  /** It holds a slot for an earlier value and is doing well, so it has no claim to be the next value's canary. */
  finishesFirst: boolean;
  /** Its turn would expose a copy and test nothing, since it takes no slot. */
  goesLast: boolean;
  /** The new value lacks a key that its pods or a template need, so its turn cannot come. */
  isBarred: boolean;
  order: number;
  skip: boolean;
  /** Orders workloads of one `rollout-order`. */
  name: string;
}

export interface ConsumerSummary {
  ref: Ref;
  /** One for each first source. */
  statuses: ConsumerStatus[];
  turn?: Turn;
  /** Nothing can be done for it until a person acts. It keeps its slots in these sources meanwhile. */
  frozen?: string[];
  /** Nothing is known of it yet, so no slots can be counted. */
  unknown?: boolean;
  /** Further consumers that this one stands in for; see `Folded`. */
  alike?: ConsumerSummary[];
}

/** `links` are those of the state's dependencies. */
export function summaryOf(state: WorkloadState, links: Link[], now: number): Summary<ConsumerSummary> | undefined {
  const each = state.dependencies.flatMap((one, at) => statusIn(one, links[at] as Link, state) ?? []);
  const statuses = [...Map.groupBy(each, ({ root }) => root).values()].map((group) => group.reduce(together));
  const staged = state.consumer.workload ? state.policies.filter(({ batch }) => batch !== undefined) : [];
  if (statuses.length + staged.length === 0) return undefined;
  const pools = staged.map(({ key, object: source, rotation, copyLag, via }) => {
    // A pod that reads its file again can fail on a released copy before its restart.
    const isReleased = state.dependencies.some(({ id, shield }) => via.includes(id) && shield?.releasedFor);
    const hasMoved = isReleased || state.drift.kept.restart?.sources?.[key] === rotation;
    return { key, source, hasMoved, lags: copyLag > 0 };
  });
  const claim = claimOf(state, links, now);
  const keysOf = (policies: PolicyBinding[]) => policies.map(({ key }) => key);
  return {
    data: { ref: state.consumer.ref, statuses, turn: staged.length > 0 ? { pools, claim } : undefined },
    readers: [...statuses, ...staged].map(({ root }) => rotationKey(root)),
    urgent: staged.length > 0,
    version: JSON.stringify([
      statuses.map((each) => ({ ...each, trouble: each.trouble?.reason })),
      pools.map(({ source, ...pool }) => [pool, source.metadata.resourceVersion]),
      claim && {
        ...claim,
        state: 0,
        ahead: keysOf(claim.ahead),
        held: keysOf(claim.held),
        dueAt: claim.dueAt > 0,
        closesAt: 0,
        releases: claim.releases.map(({ desiredHash }) => desiredHash),
      },
    ]),
  };
}

/** For a consumer that cannot be judged. `roots` are the first sources of what it follows. */
export function bareSummary(data: Omit<ConsumerSummary, "statuses">, roots: string[]): Summary<ConsumerSummary> {
  const version = JSON.stringify([data, roots]);
  return { data: { ...data, statuses: [] }, readers: roots.map(rotationKey), urgent: true, version };
}

function statusIn(dependency: Dependency, link: Link, state: WorkloadState): ConsumerStatus | undefined {
  const { id, root, through, rotation, rotations, unproven, shield } = dependency;
  const { condition, consumer: { ref, workload, rules }, drift } = state;
  const present = drift.present[id];
  if (root === undefined || present === undefined) return undefined;
  const entry = inTermsOf(dependency, present);
  // A rollback cannot help it, and so does not wait for it.
  if (shield?.keepsRejected) {
    return { root, number: rotation?.number, step: "done", cleared: true, proves: [], keepsRejected: true };
  }
  const lags = dependency.lags || shield?.release !== undefined;
  const owes = drift.changed.includes(id);
  // With no record, a consumer that has moved is all that shows a rotation which began while nobody watched.
  // Behind a template, it may have moved for any other input.
  const isNews = rotation === undefined
    ? !through && rotations.length === 0 && ((entry.changed && !owes) || link.hasFailed)
    : !rotation.landed || rotation.failed.includes(keyOf(ref)) || link.hasFailed || rotation.proved.length === 0;
  if (!isNews) return undefined;

  const slots = slotsHeld(state).filter(({ via }) => via.includes(id));
  const works = condition.state === "Current" && Boolean(workload?.pods.desired) && !owes && !link.hasRelapsed &&
    unproven.every(({ leaving }) => leaving) && (slots.length === 0 || hasSoaked(state));
  const isSpare = workload?.pods.desired === 0 && slots.length === 0 && hasProved(dependency, entry);
  const isDone = !lags && (link.state === "Current" || link.advisory !== undefined);
  const isUnproven = link.reason === VALUE_UNPROVEN && condition.state === "Blocked";
  const moved = (rotation ? [rotation, ...unfinished(rotations.slice(1))] : [])
    .filter(({ writtenAt, keys }) => (entry.since ?? 0) >= writtenAt && (keys ?? entry.changed));
  const isInnocent = through !== undefined && (rotation?.landed !== undefined || through.keys?.length === 0);
  const hasFailed = link.hasFailed && !lags && !isSpare && !isInnocent;
  const isTroubled = link.state === "Blocked" && !link.advisory &&
    (hasFailed || (link.stalledSince !== undefined && (!lags || link.reason !== "RolloutStalled")));
  // A stall's own message wraps the cause in advice that a rollback would make wrong.
  const { reason = "", message = "" } = link.reason === "RolloutStalled" && condition.state === "Blocked"
    ? condition
    : link;
  return {
    root,
    number: rotation?.number,
    step: hasFailed ? "failed" : isUnproven ? "unproven" : isDone ? "done" : "moving",
    cleared: rules.skip || works || isSpare,
    proves: works && !lags && shield?.phase !== "rejected" ? moved.flatMap((each) => keysProved(each, entry.keys)) : [],
    tries: shield?.isExposed && (slots.length > 0 || shield.releasedFor === idOf(ref)) && workload?.pods.desired &&
        !rules.skip && shield.phase === "staged"
      ? entry.keys ?? ["*"]
      : undefined,
    trouble: isTroubled ? { reason, message, failed: hasFailed || undefined } : undefined,
    isSuspect: (hasFailed && shield?.isExposed) || undefined,
    isCutOff: dependency.isCutOff || undefined,
    isUnvouched: link.advisory === "unproven" || undefined,
  };
}

const WORST_FIRST = ["failed", "moving", "unproven", "done"];

/** For two objects that come from one first source. */
function together(a: ConsumerStatus, b: ConsumerStatus): ConsumerStatus {
  return {
    root: a.root,
    number: a.number === b.number ? a.number : undefined,
    step: WORST_FIRST.indexOf(a.step) < WORST_FIRST.indexOf(b.step) ? a.step : b.step,
    cleared: a.cleared && b.cleared,
    proves: [...a.proves, ...b.proves],
    tries: a.tries && b.tries ? [...a.tries, ...b.tries] : a.tries ?? b.tries,
    trouble: a.trouble ?? b.trouble,
    isSuspect: a.isSuspect ?? b.isSuspect,
    isCutOff: (a.isCutOff || b.isCutOff) && [a, b].every(({ isCutOff, step }) => isCutOff || step === "done"),
    isUnvouched: a.isUnvouched ?? b.isUnvouched,
    keepsRejected: a.keepsRejected ?? b.keepsRejected,
  };
}

function keysProved({ keys: changed, moreKeys }: Rotation, read: string[] | undefined): string[] {
  if (changed === undefined || moreKeys) return read ?? ["*"];
  return changed.filter((name) => read?.includes(name) ?? true);
}

function claimOf(state: WorkloadState, links: Link[], now: number): Claim | undefined {
  const { consumer: { ref, workload, rules }, drift, policies, condition, wait } = state;
  const awaited = awaitedCopies(state);
  const isBatched = ({ batch }: PolicyBinding) => batch !== undefined;
  const forCopies = policiesFor(state, awaited.map(({ id }) => id)).filter(isBatched);
  const [ahead, held] = [[...new Set([...batchesAhead(state), ...forCopies])], slotsHeld(state).filter(isBatched)];
  if (workload === undefined || ahead.length + held.length === 0) return undefined;
  const windows = windowsFor(state, dueFor(state), now);
  const delay = Math.max(awaited.length > 0 ? 0 : wait, windows.closed ? windows.dueIn : 0);
  const takesNoSlot = rules.skip || isInert(workload) || drift.kept.excused || failsElsewhere(state);
  const onHold = policyOnHold(state) !== undefined;
  const awaitsValue = ahead.length > 0 && !onHold;
  const keepsCrashing = links.some(({ hasRelapsed, hasFailed }) => hasRelapsed && hasFailed);
  const mayBeExcused = !rules.skip && !state.isSettling && !policies.some(({ staleCopy }) => staleCopy);
  return {
    state,
    ahead,
    held,
    roots: [...new Set([...ahead, ...held].map(({ root }) => root))],
    onHold,
    isUnwell: held.length > 0 && state.soaked === undefined,
    isStuck: held.length > 0 && !awaitsValue && (keepsCrashing || untilStalled(state, now) <= 0),
    hasFailed: held.length > 0 && (condition.state === "Blocked" || keepsCrashing) && ahead.length === 0,
    wasUnhealthy: mayBeExcused && !isComplete(workload) && !isInert(workload) && !drift.kept.excused,
    dueAt: delay > 0 ? now + delay : 0,
    isClosed: windows.closed !== undefined,
    closesAt: windows.closed ? Infinity : now + windows.dueIn,
    releases: awaited.flatMap(({ shield }) => shield?.release ?? []),
    isPromised: state.dependencies.some(({ id, shield }) =>
      shield?.releasedFor === idOf(ref) && drift.changed.includes(id)
    ),
    finishesFirst: forCopies.some((policy) => held.includes(policy)) && batchesAhead(state).length === 0 &&
      !keepsCrashing && untilStalled(state, now) > 0,
    goesLast: Boolean(takesNoSlot) && forCopies.some((policy) => !held.includes(policy)),
    isBarred: !rules.skip && awaited.some(({ shield }) => isBarred(shield)),
    order: rules.order,
    skip: rules.skip,
    name: `${ref.namespace} ${ref.name} ${ref.kind}`,
  };
}
