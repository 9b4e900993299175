import type { Rotation } from "../../../api/annotations/rotation.ts";
import type { KubeObject } from "../../../api/object.ts";
import { keyOf, type Ref, refOf, sameRef } from "../../../api/ref.ts";
import type { DigestKey } from "../../../model/keyring.ts";
import { upstreamOf } from "../../../model/lineage.ts";
import { awaitsRepair } from "../../../model/mirror/repair.ts";
import type { Context, View } from "../../../runtime/reconciler.ts";
import type { Summary } from "../../../runtime/result.ts";
import { TimeSlice } from "../../../time.ts";
import type { Existing } from "../entry.ts";
import type { StateObserver } from "../observe_state.ts";
import { COPY_PATIENCE } from "../waits.ts";
import type { Members } from "./members.ts";
import { type ConsumerSummary, rotationKey } from "./standing.ts";

/** Observing thousands of workloads lets other keys run this often, in milliseconds. */
const TIME_SLICE = 20;
/** While more consumers than this have work to do, the stages leave the observing to those, for a while. */
const CROWD = { size: 20, patience: 2000 };

/** A workload that keeps a slot and cannot soak: it failed and was deleted or opted out, or its annotations are invalid. */
export interface Absentee {
  ref: Ref;
  root: string;
  why: "deleted" | "opted out" | "invalid";
}

/** One first source's records, and how its consumers stand. */
export interface ObservedRecords {
  namespace: string;
  key: DigestKey;
  /** Absent once the source is gone. */
  source?: Existing & { isCopy: boolean };
  /** All that claim to be its records, and the sealed ones, newest first. */
  objects: KubeObject[];
  rotations: Rotation[];
  /** The ConfigMap of this name in keywake's namespace. */
  occupant(name: string): KubeObject | undefined;
  rotation?: Rotation;
  hasConsumers: boolean;
  summaries: ConsumerSummary[];
  /** No consumer is missing from `summaries`. */
  isWhole: boolean;
  /** Listed as failed, but now to be passed over. */
  skipped: string[];
  /** For how many milliseconds the source has been gone, or its newest record has been the newest. */
  age: number;
}

/** All consumers of the sources that are decided together, since some consumer needs or holds slots in two of them. */
export interface ObservedStages {
  summaries: ConsumerSummary[];
  absentees: Absentee[];
  /** The consumers, as `keyOf` gives them, whose restarts the API server refused or failed at the last try. */
  unwritable: ReadonlyMap<string, unknown>;
  /** The one key among those sources' that makes the restarts, so that no two can take the same slot. */
  decider: string;
  /** Another of the keys has a restart in flight, from before the sources were joined. */
  mustWait: boolean;
}

export interface ObservedRotation {
  root: string;
  /** Only for the leader, since a record adds nothing to an answer. */
  records?: ObservedRecords;
  /** `later` while too little is known of the consumers. */
  stages?: ObservedStages | "later";
  timers: string[];
  delays: number[];
}

/** `null` for a consumer that has nothing to tell; `undefined` for one that has work to do. */
type Known = ConsumerSummary | null | undefined;

/** Observes one first source's rotation, once. That happens several times in each stage, so a consumer costs little. */
export class RotationObserver {
  readonly #timers: string[] = [];
  readonly #delays: number[] = [];
  /** For each list of consumers that the stages have asked about, so that the record rests on the same. */
  readonly #known = new Map<readonly string[], Known[]>();
  readonly #evaluated = new Map<string, Known>();

  constructor(
    private readonly context: Context,
    private readonly observer: StateObserver,
    private readonly members: Members,
    private readonly key: DigestKey,
    private readonly view: View,
  ) {}

  async observe(root: string): Promise<ObservedRotation> {
    const isStaged = this.members.treeOf(root).staged.length > 0;
    const stages = isStaged ? await this.#stages(root) : undefined;
    const records = this.view.leads ? await this.#records(root) : undefined;
    return { root, stages, records, timers: this.#timers, delays: this.#delays };
  }

  async #records(root: string): Promise<ObservedRecords | undefined> {
    const { observer: { sources, records, consumers }, context: { settings }, key } = this;
    const ref = refOf(root);
    const members = this.members.of(root);
    const objects = records.objectsOf(root);
    const object = sources.lineage.find(ref);
    const isCopy = object !== undefined && upstreamOf(object) !== undefined;
    // Without its records, keywake would write the first again and again.
    if (!records.informer.inScope(settings.systemNamespace) || members.length + objects.length === 0) return undefined;
    const existing = sources.lineage.chain(ref).length === 1 ? await sources.read(ref, true) : undefined;
    // A pull target that was replaced looks like a first source until it is filled again.
    if (existing && await awaitsRepair(this.context, ref, existing.content)) return undefined;
    const rotations = records.of(root, key);
    const rotation = existing && records.bringing(ref, existing.content, key);
    const summaries = this.#known.get(members) ?? members.map((each) => this.#summaryOf(each));
    return {
      namespace: settings.systemNamespace,
      key,
      source: existing && { ...existing, isCopy },
      objects,
      occupant: (name) => records.informer.get(settings.systemNamespace, name),
      rotations,
      rotation,
      hasConsumers: members.length > 0,
      summaries: summaries.filter((each) => each !== undefined && each !== null),
      isWhole: !summaries.includes(undefined),
      skipped: rotation?.failed.filter((each) => consumers.find(refOf(each))?.rules.skip) ?? [],
      age: this.#elapsed(existing ? `record ${root} ${rotations[0]?.number}` : `gone ${root}`),
    };
  }

  async #stages(root: string): Promise<ObservedStages | "later"> {
    const roots = new Set([root]);
    let earlier: Set<string> | undefined;
    const [summaries, absentees]: [ConsumerSummary[], Absentee[]] = [[], []];
    for (const each of roots) {
      const members = this.members.of(each);
      const keys = earlier ? members.filter((key) => !earlier?.has(key)) : members;
      const known = await this.#catchUp(keys, each);
      if (known === undefined) return "later";
      for (const summary of known) {
        if (!summary) continue;
        if (summary.unknown) return "later";
        summaries.push(summary);
        const claim = summary.turn?.claim;
        if (claim && (claim.roots.length > 1 || claim.roots[0] !== each)) claim.roots.forEach((one) => roots.add(one));
      }
      for (const key of roots.size > 1 ? keys : []) (earlier ??= new Set()).add(key);
      absentees.push(...await this.#absentees(each, summaries));
    }
    const others = [...roots].filter((each) => each !== root).map(rotationKey);
    const decider = rotationKey([...roots].sort()[0] ?? root);
    const mustWait = others.some((each) => this.view.isRestarting(each));
    return { summaries, absentees, unwritable: this.context.failedWrites(decider), decider, mustWait };
  }

  /** Observes the consumers whose summaries are not up to date. Resolves to nothing if that is left to their own keys. */
  async #catchUp(keys: readonly string[], root: string): Promise<Known[] | undefined> {
    const known = keys.map((key) => this.#summaryOf(key));
    const missing = keys.filter((_, at) => known[at] === undefined);
    if (this.view.leads && missing.length > CROWD.size) {
      const left = CROWD.patience - this.#elapsed(`crowd ${root}`);
      this.#delays.push(left);
      if (left > 0) return undefined;
    }
    const slice = new TimeSlice(this.context.clock, TIME_SLICE);
    for (const key of missing) {
      if (slice.over) await slice.yield();
      const { summary } = await this.view.evaluate(key);
      this.#evaluated.set(key, (summary as Summary<ConsumerSummary> | undefined)?.data ?? null);
    }
    const all = keys.map((key, at) => known[at] === undefined ? this.#evaluated.get(key) : known[at]);
    this.#known.set(keys, all);
    return all;
  }

  async #absentees(root: string, summaries: ConsumerSummary[]): Promise<Absentee[]> {
    const { observer: { sources, records, consumers }, key } = this;
    const tree = this.members.treeOf(root);
    const invalid = summaries.filter(({ frozen }) => frozen?.some((source) => tree.objects.has(source)));
    const found = invalid.map(({ ref }): Absentee => ({ ref, root, why: "invalid" }));
    const existing = records.of(root, key)[0]?.failed.length ? await sources.read(refOf(root)) : undefined;
    for (const failed of existing && records.bringing(refOf(root), existing.content, key)?.failed || []) {
      const ref = refOf(failed);
      const consumer = consumers.find(ref);
      const isJudged = summaries.find((each) => sameRef(each.ref, ref))?.turn?.claim?.held
        .some((policy) => policy.root === root);
      if (isJudged || consumer?.rules.skip || invalid.some((each) => keyOf(each.ref) === failed)) continue;
      // Taking its namespace out of the chain frees the slot, but replacing the copy there does not.
      const left = tree.namespaces.has(ref.namespace) ? Infinity : COPY_PATIENCE - this.#elapsed(`cut off ${failed}`);
      this.#delays.push(left);
      if (left > 0) {
        found.push({ ref, root, why: !consumer ? "deleted" : consumer.rules.invalid ? "invalid" : "opted out" });
      }
    }
    return found;
  }

  #summaryOf(key: string): Known {
    if (this.#evaluated.has(key)) return this.#evaluated.get(key);
    const found = this.view.summaryOf<ConsumerSummary>(key);
    return found && found.data;
  }

  #elapsed(timer: string): number {
    this.#timers.push(timer);
    return this.view.elapsed(timer);
  }
}
