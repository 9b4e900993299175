import { PREFIX } from "../../api/annotations/field.ts";
import type { KubeObject } from "../../api/object.ts";
import { describe } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import {
  blocked,
  type Change,
  type Condition,
  type ObjectCondition,
  pending,
  type Result,
} from "../../runtime/result.ts";
import { recordChange, restartChange } from "./changes.ts";
import { refIn } from "./consumer.ts";
import { isComplete, isInert } from "./health.ts";
import { isSettling, limitsAhead, type Passage, shutGate, slotsHeld, type Standing } from "./standing.ts";

export interface StagePlan extends Result {
  /** When the oldest holder of a slot that is not getting healthy was restarted, in epoch milliseconds. */
  stalledSince?: number | undefined;
}

/** One source's slots. */
interface Lane {
  /** Restarted, and not yet healthy for the soak time. */
  holders: Standing[];
  /** How many of them only a person can get going again. */
  stuck: number;
  /** Those whose turn comes next. */
  next: Standing[];
  /** Some consumer has moved to the present value. */
  started: boolean;
  /** Until the copies are there and the unhealthy are noted, the canary cannot be picked. */
  preparing: boolean;
  /** The source as the first consumer saw it. It can change while the others are observed. */
  source: KubeObject;
}

/**
 * Decides all restarts that need a slot, in one pass, so that no two can take the same one. Everything comes from
 * the baselines, so another replica carries on where this one stopped.
 */
export function planStages(standings: Standing[], now: Date): StagePlan {
  const pass = new Pass(now);
  for (const standing of standings) pass.count(standing);
  const owing = standings.filter((each) => limitsAhead(each).length > 0 && !each.consumer.rules.invalid);
  const waiting = owing.filter((each) => shutGate(each) === undefined).sort(inTurn);
  pass.excuse(owing.filter(needsExcuse), waiting);
  for (const standing of waiting) pass.admit(standing);
  for (const standing of standings) pass.review(standing);
  return pass.plan;
}

class Pass {
  readonly #lanes = new Map<string, Lane>();
  readonly #changes = new Map<Standing, Change>();
  readonly #conditions: ObjectCondition[] = [];
  readonly #timers: number[] = [];
  readonly #stalls: number[] = [];

  constructor(private readonly now: Date) {}

  get plan(): StagePlan {
    const [requeueAfter, stalledSince] = [least(this.#timers.filter((left) => left > 0)), least(this.#stalls)];
    return { changes: [...this.#changes.values()], conditions: this.#conditions, requeueAfter, stalledSince };
  }

  /** Enters a consumer in the lanes of its sources. */
  count(standing: Standing): void {
    for (const gate of standing.gates) {
      const lane = this.#laneOf(gate);
      lane.started ||= standing.drift.kept.restart?.sources?.[gate.key] === gate.rotation;
      lane.preparing ||= gate.copyLag > 0 || gate.object !== lane.source;
      this.#timers.push(gate.copyLag);
    }
    const mayRestart = standing.drift.changed.length > 0 && shutGate(standing) === undefined;
    for (const gate of slotsHeld(standing)) {
      const lane = this.#laneOf(gate);
      lane.holders.push(standing);
      lane.started = true;
      if (!mayRestart && patienceWith(standing, this.now) <= 0) lane.stuck++;
    }
  }

  /** Notes who is unhealthy just before a rotation's first restart. */
  excuse(unhealthy: Standing[], waiting: Standing[]): void {
    // Each consumer has its own debounce, so the first whose wait is over decides for all.
    const due = new Set(waiting.filter(({ wait }) => wait <= 0).flatMap((each) => this.#lanesAhead(each)));
    for (const standing of unhealthy) {
      const lanes = this.#lanesAhead(standing);
      if (lanes.some((lane) => lane.started) || !lanes.some((lane) => due.has(lane))) continue;
      const excused = { ...standing.drift.kept, excused: true };
      this.#make(standing, recordChange(standing.consumer, excused, "it was unhealthy before the rotation"));
      for (const lane of lanes) lane.preparing = true;
    }
  }

  /** Restarts the next in turn if it gets its slots, or says what it waits for. */
  admit(standing: Standing): void {
    const held = slotsHeld(standing);
    const needed = limitsAhead(standing).filter((gate) => !held.includes(gate))
      .map((gate) => ({ gate, lane: this.#laneOf(gate), batch: gate.batch ?? Infinity }));
    const full = needed.find(({ lane, batch }) => lane.holders.length + lane.next.length >= batch);
    this.#timers.push(standing.wait);
    if (full) this.#conditions.push(...through(standing, full.gate, waitingFor(full.gate, full.lane)));
    else if (standing.wait <= 0 && needed.every(({ lane }) => lane.started || !lane.preparing)) {
      const hasBegun = this.#lanesAhead(standing).some((lane) => lane.started);
      this.#make(standing, restartChange(standing, this.now, hasBegun));
    }
    // Its place is kept for it, or a later one would become the canary; but one rotation's stall must not spread.
    if (standing.consumer.rules.skip || needed.some(({ lane, batch }) => lane.stuck >= batch)) return;
    for (const { lane } of needed) lane.next.push(standing);
  }

  /** Frees the slots of a holder that has soaked, and warns of one that does not get healthy. */
  review(standing: Standing): void {
    const { consumer, drift: { kept }, healthyFor } = standing;
    const held = slotsHeld(standing);
    if (held.length === 0 || kept.restart === undefined || this.#changes.has(standing)) return;
    const left = healthyFor === undefined ? patienceWith(standing, this.now) : soakOf(standing) - healthyFor;
    if (left > 0) this.#timers.push(left);
    else if (healthyFor === undefined) {
      this.#stalls.push(Date.parse(kept.restart.at));
      this.#conditions.push(...held.flatMap((gate) => through(standing, gate, stall(standing), gate.ref)));
    } else {
      // The rest stays as it is written: a mistake in the holder's lists leaves objects out of `kept`.
      const freed = { ...consumer.rules.baseline ?? kept, restart: { ...kept.restart, holding: undefined } };
      this.#make(standing, recordChange(consumer, freed, "it has soaked, and frees its slot"));
    }
  }

  /** A write that is refused holds up the rotation, so the source gets the Warning. */
  #make(standing: Standing, change: Change): void {
    const [gate] = [...limitsAhead(standing), ...slotsHeld(standing)];
    this.#changes.set(standing, { ...change, warn: gate?.ref });
  }

  #lanesAhead(standing: Standing): Lane[] {
    return limitsAhead(standing).map((gate) => this.#laneOf(gate));
  }

  #laneOf({ key, object: source }: Passage): Lane {
    const lane = this.#lanes.get(key) ?? { holders: [], stuck: 0, next: [], started: false, preparing: false, source };
    this.#lanes.set(key, lane);
    return lane;
  }
}

/** However short the soak time, a rollout gets this long before it is called slow. */
const SHORTEST_PATIENCE = 10_000;

function soakOf(holder: Standing): number {
  return Math.max(...slotsHeld(holder).map(({ soak }) => soak));
}

/** Milliseconds until a holder counts as stalled. */
function patienceWith(holder: Standing, now: Date): number {
  if (holder.healthyFor !== undefined) return Infinity;
  if (holder.condition.state === "Blocked") return 0;
  const restartedAt = Date.parse(holder.drift.kept.restart?.at ?? "");
  return restartedAt + Math.max(soakOf(holder), SHORTEST_PATIENCE) - now.getTime();
}

function least(numbers: number[]): number | undefined {
  return numbers.length === 0 ? undefined : numbers.reduce((a, b) => Math.min(a, b));
}

/** A corrected value goes to the failed workload first. */
function inTurn(a: Standing, b: Standing): number {
  const place = ({ consumer: { ref } }: Standing) => `${ref.namespace} ${ref.name} ${ref.kind}`;
  const failed = (each: Standing) => Number(slotsHeld(each).length > 0 && each.healthyFor === undefined);
  return failed(b) - failed(a) || slotsHeld(b).length - slotsHeld(a).length ||
    a.consumer.rules.order - b.consumer.rules.order || (place(a) < place(b) ? -1 : 1);
}

/** Later on, nothing could tell it from a workload that the revoked old value has broken. */
function needsExcuse(standing: Standing): boolean {
  const { consumer: { workload, rules }, drift, gates } = standing;
  if (rules.skip || isSettling(standing) || gates.some(({ staleCopy }) => staleCopy)) return false;
  return workload !== undefined && !isComplete(workload) && !isInert(workload) && !drift.kept.excused;
}

function through(
  { consumer: { ref } }: Standing,
  gate: Passage,
  condition: Condition,
  warn?: ObjectCondition["warn"],
): ObjectCondition[] {
  return gate.via.map((id) => ({ object: ref, source: refIn(ref.namespace, id), ...condition, warn }));
}

function waitingFor(gate: Passage, { holders, next }: Lane): Condition {
  const failed = holders.filter(({ condition, drift }) => condition.state === "Blocked" && drift.changed.length === 0);
  const names = (standings: Standing[]) => listSome(standings.map(({ consumer }) => describe(consumer.ref)), 3);
  if (failed.length >= (gate.batch ?? Infinity)) {
    return blocked(
      "RolloutStopped",
      `It keeps the old value, since the rotation of ${describe(gate.ref)} stopped at ${names(failed)}`,
    );
  }
  const ahead = holders.length > 0 ? holders : next.slice(0, gate.batch);
  return pending(
    "WaitingForSlot",
    `${describe(gate.ref)} restarts ${gate.batch} at a time; it waits its turn, behind ${names(ahead)}`,
  );
}

function stall({ consumer: { ref }, condition }: Standing): Condition {
  const fix = `correct the value, put the old one back, or annotate that workload with ${PREFIX}rollout-skip: "true"`;
  return condition.state === "Blocked"
    ? blocked("RolloutStalled", `The rotation stopped at ${describe(ref)}. ${condition.message}. To go on, ${fix}`)
    : pending(
      "RolloutSlow",
      `The rotation waits for ${describe(ref)}, which is not healthy yet. If it stays so, ${fix}`,
    );
}
