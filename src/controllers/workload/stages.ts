import { PREFIX } from "../../api/annotations/field.ts";
import type { KubeObject } from "../../api/object.ts";
import { describe } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import { refIn } from "../../model/workload/consumer.ts";
import {
  blocked,
  type Change,
  type ChangeSummary,
  type Condition,
  type ObjectCondition,
  pending,
  type Result,
} from "../../runtime/result.ts";
import { recordChange, restartChange, restartSummary } from "./changes.ts";
import { isComplete, isInert } from "./health.ts";
import { batchesAhead, isSettling, type PolicyBinding, policyOnHold, slotsHeld, type WorkloadState } from "./state.ts";

/** The one queue key under which all restarts that need a slot are decided. */
export const STAGES_KEY = "stages";

/** One source's slots. */
interface SlotPool {
  /** Restarted, and not yet healthy for the soak time. */
  holders: WorkloadState[];
  /** How many holders have stalled, and wait for a person. */
  stuck: number;
  /** The consumers whose turn comes next. */
  next: WorkloadState[];
  /** Some consumer has moved to the present value. */
  started: boolean;
  /** The canary cannot be picked yet: a copy is behind, or unhealthy workloads are still being recorded. */
  preparing: boolean;
  /** The source as the first consumer saw it. It can change while the others are observed. */
  source: KubeObject;
}

/**
 * Decides all restarts that need a slot, in one pass, so that no two can take the same one. Everything comes from
 * the baselines, so another replica carries on where this one stopped.
 */
export function decideStages(states: WorkloadState[], now: number): Result {
  const pass = new Pass(now);
  for (const state of states) pass.count(state);
  const owing = states.filter((each) => batchesAhead(each).length > 0 && !each.consumer.rules.invalid);
  const waiting = owing.filter((each) => policyOnHold(each) === undefined).sort(inTurn);
  pass.recordUnhealthy(owing.filter(isUnhealthyBefore), waiting);
  for (const state of waiting) pass.admit(state);
  for (const state of states) pass.review(state);
  return { ...pass.result, timers: states.flatMap(({ timers }) => timers) };
}

class Pass {
  readonly #pools = new Map<string, SlotPool>();
  readonly #changes = new Map<WorkloadState, Change>();
  readonly #conditions: ObjectCondition[] = [];
  readonly #postponed: ChangeSummary[] = [];
  readonly #delays: number[] = [];
  readonly #stalls: number[] = [];

  constructor(private readonly now: number) {}

  get result(): Result {
    return {
      changes: [...this.#changes.values()],
      conditions: this.#conditions,
      postponed: this.#postponed,
      requeueAfter: least(this.#delays.filter((left) => left > 0)),
      stalledSince: least(this.#stalls),
    };
  }

  /** Enters a consumer in the pools of its sources. */
  count(state: WorkloadState): void {
    for (const policy of state.policies) {
      const pool = this.#poolOf(policy);
      pool.started ||= state.drift.kept.restart?.sources?.[policy.key] === policy.rotation;
      pool.preparing ||= policy.copyLag > 0 || policy.object !== pool.source;
      this.#delays.push(policy.copyLag);
    }
    const mayRestart = state.drift.changed.length > 0 && policyOnHold(state) === undefined;
    for (const policy of slotsHeld(state)) {
      const pool = this.#poolOf(policy);
      pool.holders.push(state);
      pool.started = true;
      if (!mayRestart && untilStalled(state, this.now) <= 0) pool.stuck++;
    }
  }

  /**
   * Records which workloads are unhealthy before a rotation's first restart. Once the old value is revoked, nothing
   * could tell them from workloads that the revocation broke.
   */
  recordUnhealthy(unhealthy: WorkloadState[], waiting: WorkloadState[]): void {
    // Each consumer has its own debounce, so the first whose wait is over decides for all.
    const due = new Set(waiting.filter(({ wait }) => wait <= 0).flatMap((each) => this.#poolsAhead(each)));
    for (const state of unhealthy) {
      const pools = this.#poolsAhead(state);
      if (pools.some((pool) => pool.started) || !pools.some((pool) => due.has(pool))) continue;
      const baseline = { ...state.drift.kept, excused: true };
      this.#make(state, recordChange(state.consumer, baseline, "it was unhealthy before the rotation"));
      for (const pool of pools) pool.preparing = true;
    }
  }

  /** Restarts a consumer if it gets all its slots, or says what it waits for. */
  admit(state: WorkloadState): void {
    const held = slotsHeld(state);
    const needed = batchesAhead(state).filter((policy) => !held.includes(policy))
      .map((policy) => ({ policy, pool: this.#poolOf(policy), batch: policy.batch ?? Infinity }));
    const full = needed.find(({ pool, batch }) => pool.holders.length + pool.next.length >= batch);
    this.#delays.push(state.wait);
    if (full) {
      const condition = waitingFor(full.policy, full.pool);
      this.#conditions.push(...linksThrough(state, full.policy, condition));
      if (condition.state === "Pending") this.#postponed.push(restartSummary(state, "in a later stage"));
    } else if (state.wait <= 0 && needed.every(({ pool }) => pool.started || !pool.preparing)) {
      const hasBegun = this.#poolsAhead(state).some((pool) => pool.started);
      this.#make(state, restartChange(state, this.now, hasBegun));
    } else this.#postponed.push(restartSummary(state, "after a wait"));
    // Reserve its slots, or a later consumer would become the canary. Not while one of its rotations has stalled,
    // since that would stall the others too.
    if (state.consumer.rules.skip || needed.some(({ pool, batch }) => pool.stuck >= batch)) return;
    for (const { pool } of needed) pool.next.push(state);
  }

  /** Frees the slots of a holder that has soaked, and warns of one that does not get healthy. */
  review(state: WorkloadState): void {
    const { consumer, drift: { kept }, healthyFor } = state;
    const held = slotsHeld(state);
    if (held.length === 0 || kept.restart === undefined || this.#changes.has(state)) return;
    const left = healthyFor === undefined ? untilStalled(state, this.now) : soakOf(state) - healthyFor;
    if (left > 0) this.#delays.push(left);
    else if (healthyFor === undefined) {
      this.#stalls.push(Date.parse(kept.restart.at));
      this.#conditions.push(...held.flatMap((policy) => linksThrough(state, policy, stall(state), policy.ref)));
    } else {
      // Start from the stored baseline: an invalid annotation on the holder leaves objects out of `kept`.
      const freed = { ...consumer.rules.baseline ?? kept, restart: { ...kept.restart, holding: undefined } };
      this.#make(state, recordChange(consumer, freed, "it has soaked, and frees its slot"));
    }
  }

  /** A write that is refused holds up the rotation, so the source gets the Warning. */
  #make(state: WorkloadState, change: Change): void {
    const [policy] = [...batchesAhead(state), ...slotsHeld(state)];
    this.#changes.set(state, { ...change, warn: policy?.ref });
  }

  #poolsAhead(state: WorkloadState): SlotPool[] {
    return batchesAhead(state).map((policy) => this.#poolOf(policy));
  }

  #poolOf({ key, object: source }: PolicyBinding): SlotPool {
    const pool = this.#pools.get(key) ?? { holders: [], stuck: 0, next: [], started: false, preparing: false, source };
    this.#pools.set(key, pool);
    return pool;
  }
}

/** However short the soak time, a rollout gets this long before it is called slow. */
const SHORTEST_PATIENCE = 10_000;

function soakOf(holder: WorkloadState): number {
  return Math.max(...slotsHeld(holder).map(({ soak }) => soak));
}

/** Milliseconds until a holder counts as stalled. */
function untilStalled(holder: WorkloadState, now: number): number {
  if (holder.healthyFor !== undefined) return Infinity;
  if (holder.condition.state === "Blocked") return 0;
  const restartedAt = Date.parse(holder.drift.kept.restart?.at ?? "");
  return restartedAt + Math.max(soakOf(holder), SHORTEST_PATIENCE) - now;
}

function least(numbers: number[]): number | undefined {
  return numbers.length === 0 ? undefined : numbers.reduce((a, b) => Math.min(a, b));
}

/** A corrected value goes to the failed workload first. */
function inTurn(a: WorkloadState, b: WorkloadState): number {
  const name = ({ consumer: { ref } }: WorkloadState) => `${ref.namespace} ${ref.name} ${ref.kind}`;
  const failed = (each: WorkloadState) => Number(slotsHeld(each).length > 0 && each.healthyFor === undefined);
  return failed(b) - failed(a) || slotsHeld(b).length - slotsHeld(a).length ||
    a.consumer.rules.order - b.consumer.rules.order || (name(a) < name(b) ? -1 : 1);
}

function isUnhealthyBefore(state: WorkloadState): boolean {
  const { consumer: { workload, rules }, drift, policies } = state;
  if (rules.skip || isSettling(state) || policies.some(({ staleCopy }) => staleCopy)) return false;
  return workload !== undefined && !isComplete(workload) && !isInert(workload) && !drift.kept.excused;
}

function linksThrough(
  { consumer: { ref } }: WorkloadState,
  policy: PolicyBinding,
  condition: Condition,
  warn?: ObjectCondition["warn"],
): ObjectCondition[] {
  return policy.via.map((id) => ({ object: ref, source: refIn(ref.namespace, id), ...condition, warn }));
}

function waitingFor(policy: PolicyBinding, { holders, next }: SlotPool): Omit<ObjectCondition, "object"> {
  const failed = holders.filter(({ condition, drift }) => condition.state === "Blocked" && drift.changed.length === 0);
  const names = (states: WorkloadState[]) => listSome(states.map(({ consumer }) => describe(consumer.ref)), 3);
  if (failed.length >= (policy.batch ?? Infinity)) {
    return blocked(
      "RolloutStopped",
      `It keeps the old value, since the rotation of ${describe(policy.ref)} stopped at ${names(failed)}`,
    );
  }
  const ahead = names(holders.length > 0 ? holders : next.slice(0, policy.batch));
  const message = `${describe(policy.ref)} restarts ${policy.batch} at a time; it waits its turn, behind ${ahead}`;
  return { ...pending("WaitingForSlot", message), awaitsChange: true };
}

function stall({ consumer: { ref }, condition }: WorkloadState): Condition {
  const fix = `correct the value, put the old one back, or annotate that workload with ${PREFIX}rollout-skip: "true"`;
  return condition.state === "Blocked"
    ? blocked("RolloutStalled", `The rotation stopped at ${describe(ref)}. ${condition.message}. To go on, ${fix}`)
    : pending(
      "RolloutSlow",
      `The rotation waits for ${describe(ref)}, which is not healthy yet. If it stays so, ${fix}`,
    );
}
