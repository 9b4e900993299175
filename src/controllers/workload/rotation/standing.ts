// What a consumer tells the keys of its rotations, so that they need not observe it again.
import type { Rotation } from "../../../api/annotations/rotation.ts";
import type { KubeObject } from "../../../api/object.ts";
import { keyOf, type Ref } from "../../../api/ref.ts";
import type { Summary } from "../../../runtime/result.ts";
import { isComplete, isInert } from "../health.ts";
import { type Link, VALUE_UNPROVEN } from "../links.ts";
import {
  batchesAhead,
  type Dependency,
  hasSoaked,
  type PolicyBinding,
  policyOnHold,
  slotsHeld,
  untilStalled,
  type WorkloadState,
} from "../state.ts";
import { hasProved, unfinished } from "./records.ts";

const PREFIX = "rotation ";

/** The queue key that records a first source's rotations, and gives out the slots in its chain. */
export function rotationKey(root: string): string {
  return PREFIX + root;
}

export function rootOfKey(key: string): string | undefined {
  return key.startsWith(PREFIX) ? key.slice(PREFIX.length) : undefined;
}

/** How far a consumer has come in one first source's rotation. */
export interface Standing {
  root: string;
  /** The rotation by whose record it was judged; absent if there was none. */
  number?: number;
  /** `unproven`: it is unhealthy, as it was before, and nobody else has proved the value. */
  step: "moving" | "failed" | "unproven" | "done";
  /** It is not to be listed as failed any longer. */
  cleared: boolean;
  /** It is healthy on these of the changed keys. */
  proves: string[];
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
  order: number;
  skip: boolean;
  /** Orders workloads of one `rollout-order`. */
  name: string;
}

export interface ConsumerSummary {
  ref: Ref;
  /** One for each first source. */
  standings: Standing[];
  turn?: Turn;
  /** Nothing can be done for it until a person acts. It keeps its slots in these sources meanwhile. */
  frozen?: string[];
  /** Nothing is known of it yet, so no slots can be counted. */
  unknown?: boolean;
}

/** `links` are those of the state's dependencies. */
export function summaryOf(state: WorkloadState, links: Link[], now: number): Summary<ConsumerSummary> | undefined {
  const each = state.dependencies.flatMap((one, at) => standingIn(one, links[at] as Link, state) ?? []);
  const standings = [...Map.groupBy(each, ({ root }) => root).values()].map((group) => group.reduce(together));
  const staged = state.consumer.workload ? state.policies.filter(({ batch }) => batch !== undefined) : [];
  if (standings.length + staged.length === 0) return undefined;
  const pools = staged.map(({ key, object: source, rotation, copyLag }) => (
    { key, source, hasMoved: state.drift.kept.restart?.sources?.[key] === rotation, lags: copyLag > 0 }
  ));
  const claim = claimOf(state, links, now);
  const keysOf = (policies: PolicyBinding[]) => policies.map(({ key }) => key);
  return {
    data: { ref: state.consumer.ref, standings, turn: staged.length > 0 ? { pools, claim } : undefined },
    readers: [...standings, ...staged].map(({ root }) => rotationKey(root)),
    urgent: staged.length > 0,
    version: JSON.stringify([
      standings,
      pools.map(({ source, ...pool }) => [pool, source.metadata.resourceVersion]),
      claim &&
      { ...claim, state: 0, ahead: keysOf(claim.ahead), held: keysOf(claim.held), dueAt: claim.dueAt > 0 },
    ]),
  };
}

/** For a consumer that cannot be judged. `roots` are the first sources of what it follows. */
export function bareSummary(data: Omit<ConsumerSummary, "standings">, roots: string[]): Summary<ConsumerSummary> {
  const version = JSON.stringify([data, roots]);
  return { data: { ...data, standings: [] }, readers: roots.map(rotationKey), urgent: true, version };
}

function standingIn(dependency: Dependency, link: Link, state: WorkloadState): Standing | undefined {
  const { id, root, rotation, rotations, lags, unproven } = dependency;
  const { condition, consumer: { ref, workload, rules }, drift } = state;
  const entry = drift.present[id];
  if (root === undefined || entry === undefined) return undefined;
  const owes = drift.changed.includes(id);
  // With no record, a consumer that has moved is all that shows a rotation which began while nobody watched.
  const isNews = rotation === undefined
    ? rotations.length === 0 && ((entry.changed && !owes) || link.hasFailed)
    : !rotation.ended || rotation.failed.includes(keyOf(ref)) || link.hasFailed || rotation.proved.length === 0;
  if (!isNews) return undefined;

  const slots = slotsHeld(state).filter(({ via }) => via.includes(id));
  const works = condition.state === "Current" && Boolean(workload?.pods.desired) && !owes && !link.hasRelapsed &&
    unproven.every(({ leaving }) => leaving) && (slots.length === 0 || hasSoaked(state));
  const isSpare = workload?.pods.desired === 0 && slots.length === 0 && hasProved(dependency, entry);
  const isDone = !lags && (link.state === "Current" || link.advisory !== undefined);
  const isUnproven = link.reason === VALUE_UNPROVEN && condition.state === "Blocked";
  const moved = (rotation ? [rotation, ...unfinished(rotations.slice(1))] : [])
    .filter(({ writtenAt, keys }) => (entry.since ?? 0) >= writtenAt && (keys ?? entry.changed));
  return {
    root,
    number: rotation?.number,
    step: link.hasFailed && !lags && !isSpare ? "failed" : isUnproven ? "unproven" : isDone ? "done" : "moving",
    cleared: rules.skip || works || isSpare,
    proves: works && !lags ? moved.flatMap((each) => keysProved(each, entry.keys)) : [],
  };
}

const WORST_FIRST = ["failed", "moving", "unproven", "done"];

/** For two objects that come from one first source. */
function together(a: Standing, b: Standing): Standing {
  return {
    root: a.root,
    number: a.number === b.number ? a.number : undefined,
    step: WORST_FIRST.indexOf(a.step) < WORST_FIRST.indexOf(b.step) ? a.step : b.step,
    cleared: a.cleared && b.cleared,
    proves: [...a.proves, ...b.proves],
  };
}

function keysProved({ keys: changed, moreKeys }: Rotation, read: string[] | undefined): string[] {
  if (changed === undefined || moreKeys) return read ?? ["*"];
  return changed.filter((name) => read?.includes(name) ?? true);
}

function claimOf(state: WorkloadState, links: Link[], now: number): Claim | undefined {
  const { consumer: { ref, workload, rules }, drift, policies, condition, wait } = state;
  const [ahead, held] = [batchesAhead(state), slotsHeld(state).filter(({ batch }) => batch !== undefined)];
  if (workload === undefined || ahead.length + held.length === 0) return undefined;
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
    dueAt: wait > 0 ? now + wait : 0,
    order: rules.order,
    skip: rules.skip,
    name: `${ref.namespace} ${ref.name} ${ref.kind}`,
  };
}
