import { PREFIX } from "../../api/annotations/field.ts";
import { ALERT_HOOK, CHANGE_HOOK, hookNamed } from "../../api/hooks.ts";
import { isClass, type MountStatus } from "../../api/kinds/csi.ts";
import { mayHoldValues, type Pod } from "../../api/kinds/pods.ts";
import type { Workload } from "../../api/kinds/workloads.ts";
import { keyOf, type Ref } from "../../api/ref.ts";
import type { DigestKey } from "../../model/keyring.ts";
import { awaitsRepair } from "../../model/repair.ts";
import { VALUE_UNPROVEN } from "../../model/staging/conditions.ts";
import { type Consumer, type Id, idOf, refIn, restartAdvice } from "../../model/workload/consumer.ts";
import type { Followed } from "../../model/workload/follow.ts";
import { unknownLabels } from "../../model/workload/narrowing.ts";
import { isProven } from "../../model/workload/proven.ts";
import { DEFAULT_SOAK, nearestSetting } from "../../model/workload/rollout_policy.ts";
import type { Context, View } from "../../runtime/reconciler.ts";
import { blocked, type Condition, noted, pending } from "../../runtime/result.ts";
import { Announcer } from "./announce.ts";
import { compare, digestsOf, type Drift, type Evidence, MOST_FOLLOWED, named } from "./baseline.ts";
import { bindingsOf, withSealedSlots } from "./bindings.ts";
import { Consumers } from "./consumers.ts";
import { entryFor, type Input } from "./entry.ts";
import { withEviction } from "./eviction.ts";
import { DEFAULT_TIMEOUT, type Health, inspect } from "./inspect.ts";
import { type ClassMounts, judgeMounts, unvouchedBy } from "./mounts.ts";
import { NodeObserver } from "./observe_nodes.ts";
import { type ChainedOrigin, originsOf } from "./origins.ts";
import { Pods } from "./pods.ts";
import { holdsOther, readingOtherwise } from "./proof.ts";
import { type Records, recordsOf } from "../../model/rotation/records.ts";
import { Sources } from "./sources.ts";
import type { Dependency, WorkloadState } from "./state.ts";
import { syncedIds, syncPatience } from "./synced.ts";
import { withUndone } from "./undone.ts";
import { CHECK_INTERVAL, Waits } from "./waits.ts";

/** An object with this many versions within `CHECK_INTERVAL` is busy. */
const BUSY = 5;
/** Of several busy objects that are read in turn, the first has always changed again before the last is read. */
const READ_AT_ONCE = 8;
/** A replica that was evicted or added gets this long to come up before its workload counts as unhealthy. */
const START_UP_PATIENCE = 5 * 60_000;

const SCALED_AWAY: Health = {
  ...blocked(VALUE_UNPROVEN, "It failed on the new value, and was then scaled to zero; scale it up to try again"),
  suspectsValue: true,
};

type ChainedInput = Input & Pick<Dependency, "stale"> & { origins: ChainedOrigin[] };

/** Reads one consumer's state from the caches. Digests are computed here, where a pass over thousands can yield. */
export class StateObserver {
  readonly pods: Pods;
  readonly consumers: Consumers;
  readonly sources: Sources;
  readonly records: Records;
  readonly #nodes: NodeObserver;
  readonly #announcer?: Announcer;

  constructor(private readonly context: Context) {
    this.pods = new Pods(context);
    this.consumers = new Consumers(context);
    this.sources = new Sources(context, () => this.consumers.optedIn.size > 0);
    this.records = recordsOf(context);
    this.#nodes = new NodeObserver(context, this.consumers, this.pods);
    if (context.settings.restarts === "external" && hookNamed(context.settings, CHANGE_HOOK)) {
      this.#announcer = new Announcer(context, this.consumers, this.sources);
    }
  }

  /** Resolves to a condition if nothing can be decided for the consumer now. */
  async observe(consumer: Consumer, key: DigestKey, view: View): Promise<WorkloadState | Condition> {
    const { sources, sources: { lineage }, context: { settings, clock } } = this;
    const { ref, rules, workload } = consumer;
    const lacking = unknownLabels(this.context, ref.namespace) ?? this.consumers.lacksTemplate(consumer);
    if (lacking) return lacking;
    const followed = sources.followedBy(consumer);
    if (followed.length > MOST_FOLLOWED) {
      const fix = `narrow its lists, or use ${PREFIX}restart-except`;
      return blocked("TooManyObjects", `It follows more than ${MOST_FOLLOWED} Secrets and ConfigMaps; ${fix}`);
    }
    const inputs: ChainedInput[] = [];
    const read = async (each: Followed) => ({ ...each, ...await this.#read(consumer, each, key, view) });
    for (let at = 0; at < followed.length; at += READ_AT_ONCE) {
      inputs.push(...await Promise.all(followed.slice(at, at + READ_AT_ONCE).map(read)));
    }
    const history = view.leads ? this.consumers.history(consumer) : undefined;
    const stored = withSealedSlots(rules.baseline ?? history?.lastBaseline, ref, key);
    const waits = new Waits(view, consumer);
    const subject = { consumer, followed: inputs, waits, restart: stored?.restart, now: clock.now() };
    const policies = await bindingsOf(subject, sources, key);
    const cached = ({ id }: Input) => lineage.find(refIn(ref.namespace, id))?.metadata;
    // A copy that arrived meanwhile would count neither as changed nor as behind, and its consumer would lose its turn.
    const hasMoved = (input: Input) =>
      !input.mounts && cached(input)?.resourceVersion !== input.existing?.resourceVersion;
    // An object that was deleted meanwhile has no policies left, so a restart for it would pass its stages and holds.
    const isGone = (input: Input) => input.existing && cached(input)?.uid !== input.existing.uid;
    if (inputs.some(isGone) || ((policies.length > 0 || inputs.some(isRotating)) && inputs.some(hasMoved))) {
      return await this.observe(consumer, key, view);
    }
    if (workload && !this.pods.hasSynced) return pending("Syncing", "keywake is reading its pods");
    const podsNotFound = this.pods.notFound(consumer);
    if (podsNotFound) return podsNotFound;

    const delays: number[] = [];
    const storesCheck: Evidence["storesCheck"] = ({ versions }) => {
      const isBusy = clock.monotonic() - (versions[BUSY - 1]?.seenAt ?? -Infinity) < CHECK_INTERVAL;
      if (isBusy) delays.push(waits.forNextCheck());
      return view.leads && !(isBusy && waits.forNextCheck() > 0);
    };
    const driftOf = () => {
      const pods = workload && this.pods.running(ref, history);
      const onlyObserves = settings.restarts !== "enforce";
      const lent = this.#leftToBorrowers(consumer);
      const own = inputs.map((input) => lent.includes(input.id) ? { ...input, muted: true } : input);
      return compare(consumer, stored, own, key, {
        pods,
        templateChange: history?.templateChange,
        onlyObserves,
        needsProof: settings.restarts === "external",
        storesCheck,
      });
    };
    let drift = driftOf();
    for (const input of inputs.filter(({ id }) => drift.changed.includes(id) && stored?.objects[id])) {
      const { id, existing, origins } = input;
      input.awaitsRepair = origins.some(({ shield }) => shield?.awaitsRollback) ||
        (existing && await awaitsRepair(this.context, refIn(ref.namespace, id), existing.content));
    }
    // No pod should start on values that keywake is about to overwrite, so such a copy counts as absent.
    if (inputs.some(({ awaitsRepair }) => awaitsRepair)) drift = driftOf();

    const onNodes = this.#nodes.observe(consumer, stored, inputs, drift, view.leads);
    for (const input of inputs) input.stale = onNodes.stale.get(input.id);
    const state = this.#judge(consumer, inputs, onNodes.drift, waits);
    const whole: WorkloadState = {
      ...state,
      ...{ policies, wait: 0, delays, timers: waits.timers },
      leftOut: followed.filter(({ leftOut }) => leftOut),
      alerts: hookNamed(settings, ALERT_HOOK) !== undefined,
      announcements: this.#announcer?.writesFor(consumer, drift.changed),
    };
    const judged = settings.restarts === "external" ? whole : withUndone(whole, waits);
    const { changed, current } = judged.drift;
    const times = changed.flatMap((id) => judged.drift.present[id]?.since ?? []);
    const age = times.length === 0 ? 0 : clock.now() - (Math.min(...times) + 1) * 1000;
    const isDated = inputs.every(({ id, existing }) => !changed.includes(id) || existing?.versions[0].writtenAt);
    const wait = () =>
      Math.max(
        waits.forRestart(digestsOf(current), settings.restartDebounce, isDated ? age : 0),
        waits.forDriver(syncPatience(inputs, changed, current.objects)),
      );
    if (changed.length > 0) return { ...judged, wait: wait() };
    return rules.evicts ? withEviction(judged, this.pods.of(ref), settings, clock.now()) : judged;
  }

  /** A lender without pods has nothing to restart, and its stamp would roll its Rollouts ahead of their turn. */
  #leftToBorrowers({ ref, workload }: Consumer): Id[] {
    if (workload?.pods.desired !== 0 || this.pods.of(ref).some(({ ended }) => !ended)) return [];
    return this.consumers.borrowers(ref).filter(({ rules }) => rules.optedIn || rules.invalid)
      .flatMap((borrower) => this.sources.followedBy(borrower)).filter(({ muted }) => !muted).map(({ id }) => id);
  }

  async #read(consumer: Consumer, followed: Followed, key: DigestKey, view: View) {
    const ref = refIn(consumer.ref.namespace, followed.id);
    const mounts = isClass(ref) ? this.#mountsOf(ref, consumer, key) : undefined;
    const existing = await this.sources.read(ref, view.leads);
    const origins = await originsOf(this.context, this.sources, key, {
      consumer,
      followed,
      content: existing?.content,
    });
    const [{ rotations, rotation }] = origins;
    return { existing, mounts, origins, rotations, rotation };
  }

  #mountsOf(ref: Ref, consumer: Consumer, key: DigestKey): ClassMounts {
    const { sources: { mounts }, pods: { informer } } = this;
    const podOf = ({ podName, podUid }: MountStatus) => {
      const pod = informer.get(ref.namespace, podName);
      return pod?.metadata.uid === podUid ? pod : undefined;
    };
    const report = mounts?.report(ref);
    return {
      entry: report && entryFor(consumer, key, idOf(ref), report.content),
      unseen: mounts?.unseen(ref.namespace),
      syncs: syncedIds(mounts?.classes.get(ref.namespace, ref.name)?.syncs),
      ...judgeMounts(idOf(ref), report, podOf),
    };
  }

  /** Holds the pods against the baseline, and inspects the workload. */
  #judge(consumer: Consumer, inputs: ChainedInput[], drift: Drift, waits: Waits) {
    const { sources: { lineage }, context: { clock } } = this;
    const { ref, template, workload } = consumer;
    const { restart } = drift.kept;
    const now = clock.now();
    const all = workload && this.pods.running(ref, undefined)?.map(({ pod }) => pod);
    const pods = all?.filter(({ leaving }) => !leaving);
    const followed = inputs.filter(({ muted }) => !muted);
    const dependencies = followed.flatMap(({ existing: _, mounts, origins, ...input }): Dependency[] => {
      const entry = drift.present[input.id];
      const shared = {
        ...input,
        unproven: all?.filter((pod) => mayHoldValues(pod) && entry?.digest && !isProven(pod, entry, input)) ?? [],
        unaware: all && input.read ? readingOtherwise(consumer, input.id, all) : [],
        unvouched: mounts && workload && unvouchedBy(mounts, {
          name: named(input.id),
          restart: restartAdvice(ref),
          pods: all,
          replicas: workload.pods.total,
          digest: entry?.digest,
          latest: input.rotation ? undefined : input.rotations[0],
        }),
        soak: nearestSetting(linksOf(origins), "rollout-soak") ?? DEFAULT_SOAK,
      };
      return origins.map(({ chain: _, ...origin }) => ({ ...shared, ...origin }));
    });

    const blamed = followed.filter(({ id }) => restart?.objects?.includes(id) ?? true);
    const timeouts = blamed.flatMap(({ origins }) => nearestSetting(linksOf(origins), "rollout-timeout") ?? []);
    const timeout = timeouts.length > 0 ? Math.min(...timeouts) : undefined;
    const restartedAt = Date.parse(restart?.at ?? "") || undefined;
    // A workload's health is that of the values that it was last moved to, whatever has changed since.
    const moved = (input: Input) => (drift.changed.includes(input.id) ? drift.kept.objects : drift.present)[input.id];
    const isOld = (pod: Pod) =>
      followed.some((input) => holdsOther(pod, { ...moved(input), strays: undefined }, input));
    const contentOf = (id: Id) => {
      const data = refIn(ref.namespace, id);
      if (lineage.inScope(data) && lineage.find(data) === undefined) return null;
      return inputs.find((input) => input.id === id)?.existing?.content;
    };
    const allProven = Boolean(pods?.length) &&
      dependencies.every(({ unaware }) => unaware.every(({ leaving }) => leaving)) &&
      followed.every((input) => pods?.every((pod) => isProven(pod, moved(input) ?? {}, input)));
    const failedIn = dependencies.flatMap(({ root, rotation }) => rotation?.failed.includes(keyOf(ref)) && root || []);
    const condition: Health = workload === undefined
      ? noted("Watching", "It starts a Job for each change")
      : workload.pods.desired === 0 && failedIn.length > 0 && !consumer.rules.skip
      ? SCALED_AWAY
      : dependencies.find(({ stale }) => stale)?.stale?.condition ??
        inspect(workload, template, { ...this.pods.environmentOf(ref), contentOf }, {
          now,
          restartedAt,
          timeout,
          isOld,
          allProven,
          evicts: consumer.rules.evicts,
        });

    const maySoak = failedIn.length > 0 || restart?.holding || restart?.soaksLater;
    const hasCompleted = ({ rotations }: Input) =>
      rotations.some(({ ended }) => ended?.outcome === "Completed" && Date.parse(ended.at) >= (restartedAt ?? 0));
    const mayStart = condition.state !== "Blocked" && !pods?.some((pod) => isOld(pod) && pod.holdsValues);
    return {
      consumer,
      dependencies,
      drift,
      condition,
      pods,
      failedIn,
      timeout: timeout ?? workload?.deadline ?? DEFAULT_TIMEOUT,
      soaked: maySoak && mayStart ? waits.soaked(condition.state === "Current", pods ?? []) : undefined,
      isSettling: workload !== undefined && condition.state === "Pending" && isSettling(workload, all ?? [], now),
      hasRecovered: !restart?.holding && (restart?.objects === undefined || blamed.every(hasCompleted)),
    };
  }
}

const linksOf = (origins: ChainedOrigin[]) => origins.flatMap(({ chain }) => chain);

function isRotating({ origins }: ChainedInput): boolean {
  return origins.some(({ rotation }) => rotation !== undefined && !rotation.ended);
}

function isSettling({ pods: { total, updated, available } }: Workload, pods: Pod[], now: number): boolean {
  if (updated < total && available > 0) return true;
  const unready = pods.filter(({ leaving }) => !leaving).flatMap(({ unreadySince }) => unreadySince ?? []);
  return (pods.length > 0 || available > 0) && unready.every((since) => now - since * 1000 < START_UP_PATIENCE);
}
