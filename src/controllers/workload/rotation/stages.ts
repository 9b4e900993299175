import { PREFIX } from "../../../api/annotations/field.ts";
import { formatDuration } from "../../../api/duration.ts";
import type { KubeObject } from "../../../api/object.ts";
import { describe, keyOf, type Ref, refOf } from "../../../api/ref.ts";
import { listSome } from "../../../api/text.ts";
import { formatMinute } from "../../../api/window.ts";
import { refIn } from "../../../model/workload/consumer.ts";
import { perObject } from "../../../per_object.ts";
import {
  blocked,
  type Change,
  type ChangeSummary,
  type ObjectCondition,
  pending,
  type Place,
  type Result,
} from "../../../runtime/result.ts";
import { recordChange, restartChange, restartSummary } from "../changes.ts";
import { isInert } from "../health.ts";
import { type PolicyBinding, SHORTEST_PATIENCE } from "../state.ts";
import type { Absentee, ObservedStages, Trouble } from "./observed.ts";
import type { Claim, ConsumerSummary, Turn } from "./summary.ts";

type Verdict = Pick<ObjectCondition, "state" | "reason" | "message" | "warn" | "awaitsChange">;

/** One source's slots. */
interface SlotPool {
  /** Restarted, and not yet healthy for the soak time. */
  holders: Claim[];
  /** How many of those are on the present value, or about to be. Deploys can make more holders than the batch allows. */
  moved: number;
  /** The consumers whose turn comes next. */
  next: Claim[];
  /** Some consumer has moved to the present value. */
  started: boolean;
  /** The canary cannot be picked yet: a copy is behind, or unhealthy workloads are still being recorded. */
  preparing: boolean;
  /** The source as the first consumer saw it. It can change while the others are observed. */
  source?: KubeObject;
  /** What those are told who find it full. Thousands may be, so it is worded once. */
  whenFull?: Verdict;
  /** How many of the holders, and of those who come next, have stalled. */
  stuck: number;
}

export interface Stages
  extends Pick<Result, "changes" | "conditions" | "moreConditions" | "postponed" | "order" | "stalledSince"> {
  /** A workload that cannot soak keeps others from their turn. */
  isStopped: boolean;
  /** Those workloads, with what to do about each. */
  obstacles: Trouble[];
}

/**
 * Decides all restarts that need a slot of these sources, in one pass, so that no two can take the same one. Everything
 * comes from baselines and records, so another replica carries on where this one stopped. The conditions are those in
 * the chain of `root`.
 */
export function decideStages(
  root: string,
  observed: Pick<ObservedStages, "summaries" | "absentees" | "unwritable" | "holdsCopies">,
  now: number,
): Stages {
  const pass = new Pass(root, observed.absentees, now);
  const owing: Claim[] = [];
  for (const { turn, alike } of observed.summaries) {
    if (turn) pass.count(turn, alike);
    if (turn?.claim?.ahead.length) owing.push(turn.claim);
  }
  const waiting = owing.filter(({ onHold }) => !onHold).sort(inTurn);
  pass.recordUnhealthy(owing.filter(({ wasUnhealthy }) => wasUnhealthy), waiting);
  // A hold does not take the value out of a copy. Others may be free to go, if they were observed before or after it.
  for (const claim of owing) if (claim.onHold && claim.isPromised && !claim.skip) pass.reserve(claim);
  for (const claim of waiting) pass.admit(claim, observed.unwritable);
  return { ...pass.finish(observed.holdsCopies), order: () => placesOf(waiting) };
}

/** Each consumer follows the one whose slot it gets. One that is skipped, inert or unhealthy has its turn and takes none. */
function placesOf(waiting: Claim[]): Place[] {
  const stagesIn = new Map<string, number[]>();
  return waiting.map(({ state: { consumer: { ref, workload }, drift }, ahead, skip, held }) => {
    const stage = 1 + Math.max(...ahead.map(({ key, batch = Infinity }) => stagesIn.get(key)?.at(-batch) ?? 0));
    const takesSlot = !skip && workload && !isInert(workload) && (held.length > 0 || !drift.kept.excused);
    for (const { key } of takesSlot ? ahead : []) {
      if (!stagesIn.get(key)?.push(stage)) stagesIn.set(key, [stage]);
    }
    return { object: ref, stage, slots: ahead.map(({ ref: source, batch, soak }) => ({ source, batch, soak })) };
  });
}

/** What each pass says of a consumer that waits. It is the same through all the stages before its own. */
const whileWaiting = perObject(({ state, state: { consumer: { ref } }, ahead }: Claim) => ({
  change: restartSummary(state, "in a later stage"),
  object: ref,
  sources: ahead.map(({ via }) => via.map((id) => refIn(ref.namespace, id))),
}));

function slotsNeeded({ ahead, held }: Claim): PolicyBinding[] {
  return held.length === 0 ? ahead : ahead.filter((policy) => !held.includes(policy));
}

/** `slot` is an index into the claim's `ahead`. */
function conditionsOf(claim: Claim, slot: number, verdict: Verdict): ObjectCondition[] {
  const { object, sources } = whileWaiting(claim);
  return (sources[slot] ?? []).map((source) => ({ object, source, ...verdict }));
}

function conditionsOfAlike(groups: { alike: ConsumerSummary[]; verdict?: Verdict }[]): () => ObjectCondition[] {
  return () =>
    groups.flatMap(({ alike, verdict }) =>
      alike.flatMap(({ turn }) => verdict && turn?.claim ? conditionsOf(turn.claim, 0, verdict) : [])
    );
}

class Pass {
  readonly #pools = new Map<string, SlotPool>();
  /** By the consumer that they are for, or else by the copy that several consumers share. */
  readonly #changes = new Map<Claim | string, Change>();
  readonly #conditions: ObjectCondition[] = [];
  /** The consumers that a stand-in stands for, and what they are told. */
  readonly #alike = new Map<Claim, { alike: ConsumerSummary[]; verdict?: Verdict }>();
  readonly #postponed: ChangeSummary[] = [];
  readonly #stalls: number[] = [];
  /** The absentees that keep someone waiting. */
  readonly #inTheWay = new Set<Absentee>();

  constructor(private readonly root: string, private readonly absentees: Absentee[], private readonly now: number) {}

  /** Enters a consumer in the pools of its sources. */
  count({ pools, claim }: Turn, alike?: ConsumerSummary[]): void {
    for (const { key, source, hasMoved, lags } of pools) {
      const pool = this.#poolOf(key);
      pool.source ??= source;
      pool.started ||= hasMoved;
      pool.preparing ||= lags || source !== pool.source;
    }
    if (claim === undefined) return;
    if (alike) this.#alike.set(claim, { alike });
    for (const policy of claim.held) {
      const pool = this.#poolOf(policy.key);
      pool.holders.push(claim);
      if (!claim.ahead.includes(policy)) pool.moved++;
      pool.started = true;
      if (claim.isStuck) pool.stuck++;
    }
  }

  /**
   * Records which workloads are unhealthy before a rotation's first restart. Once the old value is revoked, nothing
   * could tell them from workloads that the revocation broke.
   */
  recordUnhealthy(unhealthy: Claim[], waiting: Claim[]): void {
    if (unhealthy.length === 0) return;
    // Each consumer has its own debounce, so the first whose wait is over decides for all.
    const due = new Set(waiting.filter(({ dueAt }) => dueAt === 0).flatMap((each) => this.#poolsAhead(each)));
    for (const claim of unhealthy) {
      const pools = this.#poolsAhead(claim);
      if (pools.some((pool) => pool.started) || !pools.some((pool) => due.has(pool))) continue;
      const { consumer, drift: { kept } } = claim.state;
      this.#make(claim, recordChange(consumer, { ...kept, excused: true }, "it was unhealthy before the rotation"));
      for (const pool of pools) pool.preparing = true;
    }
  }

  /** If a consumer gets all its slots, gives its copies the value or else restarts it. If not, says what it waits for. */
  admit(claim: Claim, unwritable: ObservedStages["unwritable"]): void {
    const { state, ahead, held, dueAt, skip, isClosed, isBarred, releases } = claim;
    const needed = slotsNeeded(claim);
    const full = ahead.find((policy) => {
      const { holders, next, moved } = this.#poolOf(policy.key);
      const taken = held.includes(policy) ? moved : holders.length + next.length + this.#absentFrom(policy).length;
      const isEarly = held.includes(policy)
        ? claim.finishesFirst && next.length > 0
        : claim.goesLast && (holders.length > 0 || next[0]?.goesLast === false);
      return isEarly || taken >= (policy.batch ?? Infinity);
    });
    for (const policy of full ? [] : held) if (ahead.includes(policy)) this.#poolOf(policy.key).moved++;
    const isPaused = !full && (isBarred || dueAt - this.now > SHORTEST_PATIENCE);
    const isDue = dueAt === 0 && !isBarred && this.now < claim.closesAt;
    if (full) {
      const verdict = this.#poolOf(full.key).whenFull ??= this.#waitingFor(full);
      if (verdict.state !== "Pending" || !isClosed) this.#tell(claim, full, verdict);
      if (verdict.state === "Pending") this.#postponed.push(whileWaiting(claim).change);
    } else if (
      isDue && needed.map(({ key }) => this.#poolOf(key)).every((pool) => pool.started || !pool.preparing)
    ) {
      const hasBegun = this.#poolsAhead(claim).some((pool) => pool.started);
      if (releases.length === 0) this.#make(claim, restartChange(state, this.now, hasBegun));
      for (const release of releases) {
        if (!this.#changes.has(keyOf(release.object))) this.#make(claim, release, keyOf(release.object));
      }
    } else {
      this.#postponed.push(restartSummary(state, isClosed ? "in its window" : "after a wait"));
      if (isPaused && !skip && !isClosed && !isBarred) this.#warnOfPause(claim);
    }
    // Reserve its slots, or a later consumer would become the canary. Not while one of its rotations has stalled,
    // since that would stall the others too.
    const hasStalled = (policy: PolicyBinding) =>
      this.#poolOf(policy.key).stuck + this.#absentFrom(policy).length >= (policy.batch ?? Infinity);
    if (skip || needed.some(hasStalled)) return;
    const written = [state.consumer.ref, ...releases.map(({ object }) => object)];
    const stalls = isPaused || (!full && written.some((ref) => unwritable.has(keyOf(ref))));
    this.reserve(claim, stalls);
  }

  /** Keeps the slots that a consumer needs and does not hold yet from those who come after it. */
  reserve(claim: Claim, stalls = false): void {
    for (const { key } of slotsNeeded(claim)) {
      const pool = this.#poolOf(key);
      pool.next.push(claim);
      if (stalls) pool.stuck++;
    }
  }

  /** `holdsCopies`: the copies without a consumer wait for all, so every absentee is in their way. */
  finish(holdsCopies = false): Stages {
    const inTheWay = (holdsCopies ? this.absentees : [...this.#inTheWay]).filter(({ root }) => root === this.root);
    for (const { ref, why } of inTheWay) {
      const source = refOf(this.root);
      this.#conditions.push({ object: ref, source, ...blocked("RolloutStalled", ABSENT[why](ref)), warn: source });
      this.#stalls.push((this.#pools.get(this.root)?.source?.writtenAt ?? Infinity) * 1000);
    }
    return {
      changes: [...this.#changes.values()],
      conditions: this.#conditions,
      moreConditions: this.#alike.size > 0 ? conditionsOfAlike([...this.#alike.values()]) : undefined,
      postponed: this.#postponed,
      stalledSince: this.#stalls.length > 0 ? Math.min(this.now, ...this.#stalls) : undefined,
      isStopped: inTheWay.length > 0,
      obstacles: inTheWay.map(({ ref, why }) => ({
        object: keyOf(ref),
        reason: "RolloutStalled",
        message: ABSENT[why](ref),
      })),
    };
  }

  #waitingFor(policy: PolicyBinding): Verdict {
    const { holders, next } = this.#poolOf(policy.key);
    const absent = this.#absentFrom(policy);
    for (const each of absent) this.#inTheWay.add(each);
    const refsOf = (claims: Claim[]) => claims.map(({ state }) => state.consumer.ref);
    const failed = [...refsOf(holders.filter(({ hasFailed }) => hasFailed)), ...absent.map(({ ref }) => ref)];
    const names = (refs: Ref[]) => listSome(refs.map(describe), 3);
    if (failed.length >= (policy.batch ?? Infinity)) {
      return blocked(
        "RolloutStopped",
        `It keeps the old value, since the rotation of ${describe(policy.ref)} stopped at ${names(failed)}`,
      );
    }
    const ahead = names(refsOf(holders.length > 0 ? holders : next.slice(0, policy.batch)));
    const message = `${describe(policy.ref)} restarts ${policy.batch} at a time; it waits its turn, behind ${ahead}`;
    return { ...pending("WaitingForSlot", message), awaitsChange: true };
  }

  /** It is the consumer's turn, and it makes the rotation wait. */
  #warnOfPause(claim: Claim): void {
    const { state: { consumer: { ref, rules: { reloader: { pausePeriod } } } }, dueAt, ahead } = claim;
    if (pausePeriod === 0) return;
    // Cut to the minute, or each pass would word a new Event.
    const until = formatMinute(Math.ceil(dueAt / 60_000) * 60_000);
    const message = `The rotation waits until ${until} for ${describe(ref)}, whose pause-period is ${
      formatDuration(pausePeriod)
    }. To go on, shorten that, or annotate that workload with ${PREFIX}rollout-skip: "true"`;
    for (const policy of ahead.filter(({ root }) => root === this.root)) {
      this.#tell(claim, policy, { ...pending("RolloutSlow", message), warn: policy.ref });
      this.#stalls.push(dueAt - pausePeriod);
    }
  }

  #tell(claim: Claim, policy: PolicyBinding, verdict: Verdict): void {
    if (policy.root !== this.root) return;
    this.#conditions.push(...conditionsOf(claim, claim.ahead.indexOf(policy), verdict));
    const group = this.#alike.get(claim);
    if (group) group.verdict = verdict;
  }

  /** A write that is refused holds up the rotation, so the source gets the Warning. */
  #make(claim: Claim, change: Change, key: Claim | string = claim): void {
    this.#changes.set(key, { ...change, warn: claim.ahead[0]?.ref });
  }

  #absentFrom({ root }: PolicyBinding): Absentee[] {
    return this.absentees.length === 0 ? this.absentees : this.absentees.filter((each) => each.root === root);
  }

  #poolsAhead({ ahead }: Claim): SlotPool[] {
    return ahead.map(({ key }) => this.#poolOf(key));
  }

  #poolOf(key: string): SlotPool {
    let pool = this.#pools.get(key);
    if (pool) return pool;
    this.#pools.set(key, pool = { holders: [], moved: 0, stuck: 0, next: [], started: false, preparing: false });
    return pool;
  }
}

const OTHERWISE = `correct the value, put the old one back, or raise ${PREFIX}rollout-batch`;
const ABSENT: Record<Absentee["why"], (ref: Ref) => string> = {
  "deleted": (ref) =>
    `The rotation stopped at ${describe(ref)}, which failed on the value and was then deleted. To go on, ${OTHERWISE}`,
  "opted out": (ref) =>
    `The rotation stopped at ${
      describe(ref)
    }, which failed on the value and no longer follows it. To go on, ${OTHERWISE}`,
  "invalid": (ref) =>
    `The rotation stopped at ${
      describe(ref)
    }, which holds a slot and has an annotation that is not valid. To go on, correct that`,
  "over limit": (ref) =>
    `The rotation stopped at ${describe(ref)}, which holds a slot in a namespace that is over keywake's memory ` +
    "limit. To go on, shrink the objects there; their Events name the large ones",
};

/** A corrected value goes to the failed workload first. A closed window keeps its place only in a `rollout-order`. */
export function inTurn(a: Claim, b: Claim): number {
  const unwell = ({ isUnwell, finishesFirst }: Claim) => Number(isUnwell && !finishesFirst);
  const slots = ({ held, finishesFirst }: Claim) => finishesFirst ? 0 : held.length;
  return Number(a.goesLast) - Number(b.goesLast) || unwell(b) - unwell(a) || slots(b) - slots(a) ||
    Number(b.isPromised) - Number(a.isPromised) ||
    Number(b.isBarred) - Number(a.isBarred) || a.order - b.order || Number(a.isClosed) - Number(b.isClosed) ||
    (a.name < b.name ? -1 : 1);
}
