import type { Kind } from "../../api/kind.ts";
import type { KubeObject } from "../../api/object.ts";
import { keyOf } from "../../api/ref.ts";
import { hasCode } from "../../kube/errors.ts";
import type { Clock } from "../../time.ts";
import type { Informers } from "../cache/informers.ts";
import type { ProbeState, Reconciler, View } from "../reconciler.ts";
import { type LiveRead, NOTHING, type Result, Stale } from "../result.ts";
import { Probes } from "./probes.ts";
import { Timers } from "./timers.ts";

const MOST_CONFIRMATIONS = 10;

/** Turns a key into a result, the same way for a worker and for a query. It holds all that a controller remembers. */
export class Evaluator {
  readonly timers: Timers;
  readonly probes: Probes;
  readonly #triggeredAt = new Map<string, number>();
  readonly #confirmed = new WeakSet<KubeObject>();

  constructor(
    private readonly reconciler: Reconciler,
    private readonly informers: Informers,
    private readonly clock: Clock,
    requeue: (key: string) => void,
  ) {
    this.timers = new Timers(clock);
    this.probes = new Probes(reconciler.prober, clock, requeue);
  }

  /** For queries: it starts no timer and consumes no trigger. */
  evaluate(key: string): Promise<Result> {
    return this.#decide(key, () => this.#triggeredAt.get(key) ?? 0);
  }

  /** For the leader's workers. `leading` ends with the Lease, after which nothing is remembered. */
  async advance(key: string, leading: AbortSignal): Promise<Result> {
    const triggeredAt = this.#triggeredAt.get(key);
    let asked = false;
    const names = new Set<string>();
    const result = await this.#decide(key, () => (asked = true, triggeredAt ?? 0), (name) => {
      names.add(name);
      // At once, so that a call which ends before this reconcile does still requeues the key.
      if (!leading.aborted) this.probes.subscribe(key, name);
    });
    this.probes.retain(key, names);
    if (this.#triggeredAt.get(key) === triggeredAt) {
      if (!asked) this.#triggeredAt.delete(key);
      if (names.size === 0) this.probes.forgetTrigger(key);
    }
    if (!leading.aborted) this.timers.set(key, result.timers);
    return result;
  }

  trigger(key: string): void {
    this.#triggeredAt.set(key, this.clock.now());
    this.probes.trigger(key);
  }

  /** Forgets everything, since another replica may lead before this one does again. */
  clear(): void {
    this.timers.clear();
    this.probes.clear();
    this.#triggeredAt.clear();
  }

  /** A result stands only if all that it asks to confirm was read just before it was decided. */
  async #decide(key: string, triggeredAt: () => number, reading?: (name: string) => void): Promise<Result> {
    const view: View = {
      elapsed: (name) => this.timers.elapsed(name),
      triggeredAt,
      lastCall: <Output>(name: string, inputVersion: string) => {
        reading?.(name);
        return this.probes.get(key, name, inputVersion) as ProbeState<Output>;
      },
    };
    let justRead: string[] = [];
    for (let round = 0; round < MOST_CONFIRMATIONS; round++) {
      const observed = await this.reconciler.observe(key, view);
      const result = observed === undefined ? NOTHING : this.reconciler.decide(observed, this.clock.now());
      const reads = result.confirm?.filter(({ oncePer }) => !oncePer || !this.#confirmed.has(oncePer)) ?? [];
      if (reads.every((read) => justRead.includes(idOf(read)))) return result;
      try {
        await this.#read(reads);
        justRead = reads.map(idOf);
      } catch (error) {
        if (!hasCode(error, 403) || view.forbidden !== undefined) throw error;
        [view.forbidden, justRead] = [error.message, []];
      }
    }
    throw new Stale();
  }

  async #read(reads: LiveRead[]): Promise<void> {
    const { informers } = this;
    // A kind that is not served has no objects, but it may have been installed unnoticed.
    const isUnserved = (kind: Kind) => informers.of(kind).held && informers.of(kind).watchers.length === 0;
    if (reads.some(({ kind }) => isUnserved(kind))) await informers.rediscover();
    await Promise.all(
      reads.map(({ kind, object }) =>
        object && !isUnserved(kind) && informers.of(kind).refresh(object.namespace, object.name)
      ),
    );
    const relisted = new Set(reads.flatMap(({ kind, object }) => object ? [] : kind));
    await Promise.all([...relisted].map((kind) => informers.of(kind).relist()));
    for (const { oncePer } of reads) if (oncePer) this.#confirmed.add(oncePer);
  }
}

function idOf({ kind: { kind }, object, oncePer }: LiveRead): string {
  return `${keyOf({ kind, namespace: object?.namespace ?? "", name: object?.name ?? "" })} ${oncePer?.metadata.uid}`;
}
