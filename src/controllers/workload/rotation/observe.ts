import { RELEASED } from "../../../api/annotations/staging.ts";
import { isClass } from "../../../api/kinds/csi.ts";
import { keyOf, type Ref, refOf, sameRef } from "../../../api/ref.ts";
import { findBelow, lacksNewValue, lagsBehind } from "../../../model/following.ts";
import type { DigestKey } from "../../../model/keyring.ts";
import { templatedOf, upstreamOf } from "../../../model/lineage.ts";
import { findMissingCopy, hiddenCopies } from "../../../model/missing.ts";
import { awaitsRepair } from "../../../model/repair.ts";
import { type Stage, stageAt, stagingOf } from "../../../model/staging/staging.ts";
import { hasReceded } from "../../../model/workload/mounts.ts";
import type { Context, View } from "../../../runtime/reconciler.ts";
import type { Summary } from "../../../runtime/result.ts";
import { TimeSlice } from "../../../time.ts";
import { withSealedSlots } from "../bindings.ts";
import type { StateObserver } from "../observe_state.ts";
import { COPY_PATIENCE } from "../waits.ts";
import { Folded, type Known } from "./folded.ts";
import { relistsFor, remainsOf } from "./landing.ts";
import type { Members } from "./members.ts";
import type { Absentee, ObservedRecords, ObservedRotation, ObservedStages } from "./observed.ts";
import { refusalsIn, STALL_PATIENCE } from "./outcome.ts";
import { type ConsumerSummary, rotationKey } from "./summary.ts";

/** Observing thousands of workloads lets other keys run this often, in milliseconds. */
const TIME_SLICE = 20;
/** While more consumers than this have work to do, the stages leave the observing to those, for a while. */
const CROWD = { size: 20, patience: 2000 };

/** The leader's groups for each list of members, and the mark from which `View.changedSince` tells what outdates them. */
const groupings = new WeakMap<readonly string[], { folded: Folded; mark: number }>();

/** Some consumers' summaries. The stand-ins among them have no key. */
interface Roll {
  keys: readonly string[];
  known: Known[];
}

/** Observes one first source's rotation, once. That happens several times in each stage, so a consumer costs little. */
export class RotationObserver {
  readonly #timers: string[] = [];
  readonly #delays: number[] = [];
  /** For each list of consumers that the stages have asked about, so that the record rests on the same. */
  readonly #known = new Map<readonly string[], Roll>();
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
    const stage = await stageAt(this.context, refOf(root));
    const found = isStaged ? await this.#stages(root) : undefined;
    const stages = typeof found === "object" ? { ...found, holdsCopies: stage?.phase === "staged" } : found;
    const records = this.view.leads ? await this.#records(root, stage, isStaged) : undefined;
    return { root, stages, records, timers: this.#timers, delays: this.#delays };
  }

  async #records(root: string, stage: Stage | undefined, hasSlots: boolean): Promise<ObservedRecords | undefined> {
    const { observer: { sources, records, consumers }, context: { settings }, key } = this;
    const ref = refOf(root);
    const members = this.members.of(root);
    const objects = records.objectsOf(root);
    const object = sources.lineage.find(ref);
    const isCopy = object !== undefined && upstreamOf(object) !== undefined;
    // Without its records, keywake would write the first again and again.
    if (!records.informer.inScope(settings.systemNamespace)) return undefined;
    if (members.length + objects.length === 0 && !stage) return undefined;
    const existing = sources.lineage.chain(ref).length === 1 ? await sources.read(ref, true) : undefined;
    // A pull target that was replaced looks like a first source until it is filled again.
    if (existing && await awaitsRepair(this.context, ref, existing.content)) return undefined;
    const rotations = records.of(root, key);
    const rotation = existing && records.bringing(ref, existing.content, key);
    // A class falls back to older versions when the only pod with newer ones goes, and that is no rotation.
    if (isClass(ref) && existing && !rotation && hasReceded(existing.writtenAt ?? 0, rotations[0])) return undefined;
    // The source has changed again since its stage was read, and will wake this key.
    if (stage && (stage.source.content !== existing?.content || stage.rotation !== rotation)) return undefined;
    const { strangers } = this.members.treeOf(root);
    const { keys, known: all } = this.#known.get(members) ??
      { keys: members, known: members.map((each) => this.#summaryOf(each)) };
    const known = strangers.size === 0 ? all : all.filter((_, at) => !strangers.has(keys[at] ?? ""));
    const summaries = known.filter((each) => each !== undefined && each !== null);
    const isWhole = !known.includes(undefined);
    const age = this.#elapsed(existing ? `record ${root} ${rotations[0]?.number}` : `gone ${root}`);
    const troubleTimer = `trouble ${root} ${rotation?.number} ${rotation?.rollback?.at}`;
    const isUnderWay = rotation !== undefined && !rotation.landed;
    const havePassed = isUnderWay && isWhole &&
      summaries.every(({ statuses }) => statuses.every((it) => it.root !== root || it.step === "done" || it.isCutOff));
    // Without slots nothing else tells of a copy or a restart that is stuck.
    const isSlow = isUnderWay && !hasSlots && age > STALL_PATIENCE;
    const isUnrecorded = !rotation && stage?.phase === "staged" && !stage.lastGood;
    const judged = () =>
      new Set(
        summaries.filter(({ statuses }) => statuses.some((it) => it.root === root))
          .flatMap((it) => [it, ...it.alike ?? []]).map((it) => keyOf(it.ref)),
      );
    const copies = havePassed || isSlow || isUnrecorded ? await this.#copies(ref, stage) : undefined;
    // A copy that came meanwhile is not missing, and its consumers are not among those that were counted.
    const hasGrown = copies !== undefined && this.members.of(root).length !== members.length;
    const mayLand = havePassed && !copies?.lagging && !copies?.missing && (stage?.phase ?? "open") === "open";
    return {
      stage,
      inputs: object && templatedOf(object) && !stage
        ? sources.lineage.branches(ref).slice(1).flatMap(({ chain }) => chain.slice(-1))
          .flatMap((top) => records.of(keyOf(top.ref), key))
        : undefined,
      isSuspended: stagingOf(this.context)?.isSuspended(ref),
      copies,
      remains: mayLand ? remainsOf(this.context, this.observer, this.members.treeOf(root), judged()) : undefined,
      refusals: isSlow ? members.flatMap((each) => refusalsIn(this.context.failedWrites(each))) : [],
      troubleTimer,
      troubledFor: this.view.elapsed(troubleTimer),
      beforeLanding: mayLand && this.view.forbidden === undefined ? relistsFor(this.context, ref) : undefined,
      namespace: settings.systemNamespace,
      key,
      source: existing && { ...existing, isCopy },
      objects,
      occupant: (name) => records.informer.get(settings.systemNamespace, name),
      rotations,
      rotation,
      hasConsumers: members.length > 0,
      summaries,
      isWhole: isWhole && !hasGrown,
      skipped: rotation?.failed.filter((each) => consumers.find(refOf(each))?.rules.skip) ?? [],
      age,
    };
  }

  async #copies(root: Ref, stage: Stage | undefined): Promise<ObservedRecords["copies"]> {
    const { context, observer: { sources, consumers } } = this;
    const isOpen = (stage?.phase ?? "open") === "open";
    const hidden = hiddenCopies(context, root);
    // A hidden copy that has had its turn cannot be rolled back, and neither can those below it.
    const unreturned = (stage?.phase === "rejected" ? hidden : []).flatMap((ref) => sources.lineage.withDerived(ref))
      .find((ref) => {
        const object = context.informers.find(ref);
        return object && (object.isStub || RELEASED in object.metadata.annotations);
      });
    const lagging = await findBelow(context, root, isOpen ? lacksNewValue : lagsBehind) ?? unreturned;
    const awaiting = stage?.phase === "staged" && await findBelow(context, root, lacksNewValue);
    const missing = findMissingCopy(context, root);
    const { readers } = this.members.treeOf(keyOf(root));
    const late = missing?.isDue ? missing.ref : lagging ?? missing?.ref;
    return {
      lagging,
      missing,
      lagsFor: late ? this.#elapsed(`lagging ${keyOf(late)}`) : 0,
      awaitValue: Boolean(awaiting),
      // A stub has no template, so it is no source's member.
      hideConsumers: hidden.some(({ namespace }) =>
        consumers.within(namespace).some(({ ref, object }) => object.isStub || readers.has(keyOf(ref)))
      ),
    };
  }

  async #stages(root: string): Promise<ObservedStages | "later"> {
    const roots = new Set([root]);
    let earlier: Set<string> | undefined;
    const [summaries, absentees]: [ConsumerSummary[], Absentee[]] = [[], []];
    const staged = new Map<string, string>();
    for (const each of roots) {
      staged.set(each, this.#stagedUids(each));
      const members = this.members.of(each);
      const keys = earlier ? members.filter((key) => !earlier?.has(key)) : members;
      const known = await (each === root ? this.#foldedSummaries(keys, root) : this.#summaries(keys, each));
      if (known === undefined) return "later";
      for (const summary of known) {
        if (!summary) continue;
        if (summary.unknown) return "later";
        summaries.push(summary);
      }
      // The keys of all these sources must find the same set, or each could leave the restarts to another.
      for (const { turn } of summaries) {
        if (turn?.claim?.roots.includes(each)) turn.claim.roots.forEach((one) => roots.add(one));
      }
      for (const key of roots.size > 1 ? keys : []) (earlier ??= new Set()).add(key);
      absentees.push(...await this.#absentees(each, summaries));
    }
    // A holder that was observed while its source was deleted shows no slot, which another would then take.
    if ([...staged].some(([each, uids]) => this.#stagedUids(each) !== uids)) return "later";
    const others = [...roots].filter((each) => each !== root).map(rotationKey);
    const decider = rotationKey([...roots].sort()[0] ?? root);
    const mustWait = others.some((each) => this.view.isRestarting(each));
    const own = summaries.map((each) =>
      each.turn?.claim && !roots.has(each.turn.claim.roots[0] ?? "")
        ? { ...each, turn: { pools: each.turn.pools } }
        : each
    );
    return { summaries: own, absentees, unwritable: this.context.failedWrites(decider), decider, mustWait };
  }

  /** Tells whether the objects that give slots in this root's chain are still the same ones. */
  #stagedUids(root: string): string {
    const { lineage } = this.observer.sources;
    return this.members.treeOf(root).staged.map((each) => lineage.find(refOf(each))?.metadata.uid).sort().join();
  }

  /** Like `summaries`, but on the leader a stand-in replaces each group of consumers that have not changed. */
  async #foldedSummaries(members: readonly string[], root: string): Promise<Known[] | undefined> {
    // A plan lists every consumer's place in the line.
    if (!this.view.leads || this.context.dryRun) return await this.#summaries(members, root);
    const last = groupings.get(members);
    const { keys: changed, mark } = this.view.changedSince(last?.mark);
    // The record names these, and drops a name only for a consumer that it sees.
    const named = this.observer.records.of(root, this.key).flatMap(({ failed }) => failed);
    if (last && changed && !last.folded.hidesAny([...changed, ...named])) {
      const { keys, standIns } = last.folded;
      last.mark = mark;
      const known = await this.#summaries(keys, root);
      if (known === undefined) return undefined;
      if (last.folded.areAllWaiting(root, known)) {
        this.#known.set(members, { keys, known: [...known, ...standIns] });
        return [...known, ...standIns];
      }
    }
    groupings.delete(members);
    const known = await this.#summaries(members, root);
    const { strangers } = this.members.treeOf(root);
    // What has just changed is likely to change again. What was observed here has yet to be reconciled.
    const recent = changed && changed.length <= CROWD.size ? changed : [];
    const apart = new Set([...recent, ...this.#evaluated.keys(), ...named, ...strangers]);
    if (known) groupings.set(members, { folded: new Folded(root, members, known, apart), mark });
    return known;
  }

  /** Observes the consumers whose summaries are not up to date. Resolves to nothing if that is left to their own keys. */
  async #summaries(keys: readonly string[], root: string): Promise<Known[] | undefined> {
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
    this.#known.set(keys, { keys, known: all });
    return all;
  }

  async #absentees(root: string, summaries: ConsumerSummary[]): Promise<Absentee[]> {
    const { observer: { sources, records, consumers }, key } = this;
    const tree = this.members.treeOf(root);
    const invalid = summaries.filter(({ frozen }) => frozen?.some((source) => tree.objects.has(source)));
    const found = invalid.map(({ ref }): Absentee => ({ ref, root, why: "invalid" }));
    const { exceeded } = this.context.informers.quota;
    // A holder in a namespace that is over its memory limit gives no summary, and has not passed for that.
    const hidden = (exceeded.size > 0 ? tree.staged : []).flatMap((source) => consumers.holdersOf(source))
      .filter(({ ref, rules: { skip, baseline } }) =>
        exceeded.has(ref.namespace) && !skip && withSealedSlots(baseline, ref, key)?.restart?.holding
      );
    for (const each of new Set(hidden.map(({ ref }) => keyOf(ref)))) {
      found.push({ ref: refOf(each), root, why: "over limit" });
    }
    const existing = records.of(root, key)[0]?.failed.length ? await sources.read(refOf(root)) : undefined;
    for (const failed of existing && records.bringing(refOf(root), existing.content, key)?.failed || []) {
      const ref = refOf(failed);
      const consumer = consumers.find(ref);
      const isJudged = summaries.find((each) => sameRef(each.ref, ref))?.turn?.claim?.held
        .some((policy) => policy.root === root);
      if (isJudged || consumer?.rules.skip || found.some((each) => keyOf(each.ref) === failed)) continue;
      // Taking its namespace out of the chain frees the slot, but replacing the copy there does not.
      const left = tree.namespaces.has(ref.namespace) ? Infinity : COPY_PATIENCE - this.#elapsed(`cut off ${failed}`);
      this.#delays.push(left);
      if (left > 0) {
        const why = !consumer ? "deleted" : consumer.rules.invalid ? "invalid" : "opted out";
        found.push({ ref, root, why: exceeded.has(ref.namespace) ? "over limit" : why });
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
