import type { KubeObject } from "../../api/object.ts";
import { keyOf } from "../../api/ref.ts";
import { hasCode } from "../../kube/errors.ts";
import type { Clock } from "../../time.ts";
import type { Informers } from "../cache/informers.ts";
import { namedBy } from "../keys.ts";
import type { ProbeState, Reconciler, View } from "../reconciler.ts";
import { type LiveRead, NOTHING, type Result, Stale, type Summary } from "../result.ts";
import { type PeerQueue, Peers } from "./peers.ts";
import { Probes } from "./probes.ts";
import { Retained } from "./retained.ts";

const MOST_CONFIRMATIONS = 10;

/** Turns a key into a result, the same way for a worker and for a query. It holds all that a controller remembers. */
export class Evaluator {
  readonly probes: Probes;
  readonly peers: Peers;
  /** When each timer started, on the monotonic clock. A new leader starts afresh, which only delays writes. */
  readonly #timers = new Retained(() => this.clock.monotonic());
  /** Each key's last trigger: when it came, in epoch milliseconds and in the sequence of calls. */
  readonly #triggers = new Map<string, { at: number; sequence: number }>();
  readonly #confirmed = new WeakSet<KubeObject>();

  constructor(
    private readonly reconciler: Reconciler,
    private readonly informers: Informers,
    private readonly clock: Clock,
    queue: PeerQueue,
  ) {
    this.probes = new Probes(reconciler.prober, clock, (key) => queue.wake(key, true));
    this.peers = new Peers(queue);
  }

  /** The keys for which a timer, a call or a summary is remembered. */
  keys(): string[] {
    return [...this.#timers.keys(), ...this.probes.calls.keys(), ...this.peers.keys()];
  }

  /**
   * For queries. On the leader they start no timer. On a standby or in `keywake wait` they do, since no worker runs
   * there and a wait must still run out. `clear` drops those timers before a standby leads.
   */
  evaluate(key: string, onStandby = () => false): Promise<Result> {
    return this.#decide(key, false, onStandby);
  }

  /** For the leader's workers. `leading` ends with the Lease, after which nothing is remembered. */
  async advance(key: string, leading: AbortSignal): Promise<Result> {
    const trigger = this.#triggers.get(key);
    const calls: string[] = [];
    let heedsTriggers = false;
    const result = await this.#decide(key, true, () => !leading.aborted, (call) => {
      heedsTriggers = true;
      if (call === undefined || leading.aborted) return;
      calls.push(call);
      // Registered now, so that a call which ends during this reconcile still requeues the key.
      this.probes.calls.use(key, call);
    });
    if (leading.aborted) return result;
    if (trigger && !heedsTriggers && this.#triggers.get(key) === trigger) this.#triggers.delete(key);
    this.probes.calls.set(key, calls);
    this.peers.decided(key, result);
    return result;
  }

  stopTimers(key: string): void {
    this.#timers.set(key);
  }

  trigger(key: string): void {
    this.#triggers.set(key, { at: this.clock.now(), sequence: this.probes.sequence });
  }

  /** For when the controller stops working: another replica may then answer the triggers and make newer calls. */
  pause(): void {
    this.probes.clear();
    this.peers.clear();
    this.#triggers.clear();
  }

  /** Forgets everything, since another replica may lead before this one does again. */
  clear(): void {
    this.pause();
    this.#timers.clear();
  }

  /**
   * Decides again until the live reads in the result's `confirm` were made just before it. `asked` is told whenever
   * `observe` asks about the key's trigger, with the name of the call if it asks about one.
   */
  async #decide(
    key: string,
    leads: boolean,
    remembers: () => boolean,
    asked?: (call?: string) => void,
  ): Promise<Result> {
    const { clock, informers, informers: { rewinds } } = this;
    const view: View = {
      elapsed: (name) => Math.max(0, clock.monotonic() - (this.#timers.get(name) ?? Infinity)),
      leads,
      summaryOf: <Data>(other: string) => leads ? this.peers.summaryOf(other, key) as Summary<Data> : undefined,
      changedSince: (mark) => this.peers.changedSince(leads ? mark : undefined),
      evaluate: (other) => this.#decide(other, leads, () => !leads && remembers()),
      isRestarting: (other) => leads && this.peers.isRestarting(other, key),
      triggeredAt: () => {
        asked?.();
        return this.#triggers.get(key)?.at ?? 0;
      },
      lastCall: <Output>(name: string, inputVersion: string) => {
        asked?.(name);
        return this.probes.get(name, inputVersion, this.#triggers.get(key)?.sequence) as ProbeState<Output>;
      },
    };
    let justRead: string[] = [];
    for (let round = 0; round < MOST_CONFIRMATIONS; round++) {
      const result = await this.#withinLimits(key, async () => {
        const observed = await this.reconciler.observe(key, view);
        if (informers.rewinds !== rewinds) throw new Stale();
        return observed === undefined ? NOTHING : this.reconciler.decide(observed, clock.now());
      });
      // Before the live reads, whose failure must not keep a timer running that this result has stopped.
      if (remembers()) this.#timers.set(key, result.timers);
      const reads = result.confirm?.filter(({ oncePer }) => !oncePer || !this.#confirmed.has(oncePer)) ?? [];
      if (reads.every((read) => justRead.includes(idOf(read)))) return result;
      try {
        await this.#read(reads);
        justRead = reads.map(idOf);
        for (const { oncePer } of reads) if (oncePer && remembers()) this.#confirmed.add(oncePer);
      } catch (error) {
        if (!hasCode(error, 403) || view.forbidden !== undefined) throw error;
        [view.forbidden, justRead] = [error.message, []];
      }
    }
    throw new Stale();
  }

  /** Nothing is decided or changed in a namespace that is over its memory limit, since its objects are not known. */
  async #withinLimits(key: string, decide: () => Promise<Result>): Promise<Result> {
    const { quota, quota: { exceeded, changes } } = this.informers;
    const ref = namedBy(key);
    const object = exceeded.has(ref.namespace) ? this.informers.find(ref) : undefined;
    const condition = quota.conditionIn(ref.namespace, object);
    if (condition) {
      const own = object ? [{ object: ref, ...condition, warn: ref }] : [];
      return { changes: [], conditions: [...own, ...this.reconciler.linksOverLimit?.(key) ?? []] };
    }
    const result = await decide();
    // Part of what was observed may have been out of scope.
    if (quota.changes !== changes) throw new Stale();
    if (exceeded.size === 0) return result;
    return { ...result, changes: result.changes.filter((change) => !exceeded.has(change.object.namespace)) };
  }

  async #read(reads: LiveRead[]): Promise<void> {
    const { informers } = this;
    // A kind that is not served has no objects, but it may have been installed unnoticed.
    if (reads.some(({ kind }) => informers.of(kind).unserved)) await informers.rediscover();
    const served = reads.filter(({ kind }) => !informers.of(kind).unserved);
    await Promise.all(
      served.map(({ kind, object }) => object && informers.of(kind).refresh(object.namespace, object.name)),
    );
    const lists = new Map(served.filter(({ object }) => !object).map((read) => [idOf(read), read]));
    await Promise.all(lists.values().map(({ kind, namespace }) => informers.of(kind).relist(namespace)));
  }
}

function idOf({ kind: { kind }, object, namespace = object?.namespace ?? "", oncePer }: LiveRead): string {
  return `${keyOf({ kind, namespace, name: object?.name ?? "" })} ${oncePer?.metadata.uid}`;
}
