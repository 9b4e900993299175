import type { Clock } from "../../time.ts";
import { namedBy } from "../keys.ts";
import type { Change } from "../result.ts";
import type { WorkQueue } from "./queue.ts";
import { STALLED_AFTER } from "./stalls.ts";

/** A reconcile whose present step has taken this long is stuck. */
const STUCK_AFTER = 500;
const SWEEP_INTERVAL = 100;
/** The spare workers, as a multiple of the regular ones. They bound the load on an API server that is slow for all. */
const SPARE_FACTOR = 3;

/** One reconcile that is under way. Its steps are the evaluation, and then each change. */
export interface Run {
  readonly key: string;
  /** When the present step began, on the monotonic clock. */
  since: number;
  /** Absent during the evaluation. */
  change?: Change;
  /** Whether the present step was reported as overdue. */
  overdue: boolean;
}

export interface PoolOptions {
  clock: Clock;
  queue: WorkQueue;
  weight: number;
  concurrency: number;
  /** The controller's share of `concurrency` at this moment. */
  limit(): number;
  /** Called when a worker has become free, though no reconcile has ended. */
  freed(): void;
  /** Called once for a step that has had no answer for `STALLED_AFTER`. */
  overdue(run: Run): void;
}

/**
 * Gives queued keys to one controller's workers, so that a namespace whose requests hang holds up no other.
 *
 * A stuck reconcile moves to a spare worker. Further keys of its namespace then start on spare workers too, as many as
 * `concurrency` allows, and the rest are parked. To the queue, a parked key is running.
 */
export class WorkerPool {
  readonly #regular = new Set<Run>();
  /** Each with the namespace that it counts against. */
  readonly #spare = new Map<Run, string>();
  readonly #outside = new Set<Run>();
  readonly #sparesIn = new Map<string, number>();
  readonly #parked = new Map<string, string[]>();
  #cancelSweep?: () => void;

  constructor(private readonly options: PoolOptions) {}

  /** The reconciles that count against the concurrency limit, by weight. */
  get load(): number {
    return this.#regular.size * this.options.weight;
  }

  get running(): number {
    return this.#regular.size + this.#spare.size + this.#outside.size;
  }

  /** How many reconciles wait for something outside the cluster. */
  get outside(): number {
    return this.#outside.size;
  }

  /** Whether all that is left to do is outside the cluster, overdue in one namespace, or parked behind that. */
  get blocked(): boolean {
    const { queue } = this.options;
    return queue.depth === queue.running &&
      [...this.#regular, ...this.#spare.keys()].every(({ overdue, key }) => overdue && namedBy(key).namespace !== "");
  }

  /** Starts the next key that there is a worker for. */
  take(): Run | undefined {
    const { queue, limit } = this.options;
    for (const [namespace, keys] of this.#parked) {
      const key = this.#hasSpareFor(namespace) ? keys.shift() : undefined;
      if (key === undefined && this.#sparesIn.has(namespace)) continue;
      // Namespaces take turns.
      this.#parked.delete(namespace);
      if (key === undefined) this.#requeue(namespace, keys);
      else {
        if (keys.length > 0) this.#parked.set(namespace, keys);
        return this.#start(key, namespace);
      }
    }
    while (this.load < limit()) {
      const key = queue.take();
      if (key === undefined) return undefined;
      const namespace = this.#spare.size > 0 ? namespaceOf(key) : undefined;
      if (namespace === undefined || !this.#sparesIn.has(namespace)) return this.#start(key);
      if (this.#hasSpareFor(namespace)) return this.#start(key, namespace);
      const parked = this.#parked.get(namespace) ?? [];
      this.#parked.set(namespace, parked);
      parked.push(key);
    }
  }

  beginStep(run: Run, change: Change): void {
    Object.assign(run, { change, since: this.options.clock.monotonic(), overdue: false });
  }

  /** A call outside the cluster puts no load on the API server, and so takes up no worker. */
  async whileOutside(run: Run, call: () => Promise<void>): Promise<void> {
    this.#release(run);
    this.#outside.add(run);
    this.options.freed();
    try {
      await call();
    } finally {
      this.#outside.delete(run);
      run.since = this.options.clock.monotonic();
      this.#regular.add(run);
      this.#sweepSoon();
    }
  }

  end(run: Run): void {
    this.#release(run);
    if (this.#regular.size + this.#spare.size > 0) return;
    this.#cancelSweep?.();
    this.#cancelSweep = undefined;
  }

  /** Gives the parked keys back to the queue. */
  pause(): void {
    for (const [namespace, keys] of this.#parked) this.#requeue(namespace, keys);
    this.#parked.clear();
  }

  #requeue(lane: string, keys: string[]): void {
    for (const key of keys) {
      this.options.queue.add(key, lane);
      this.options.queue.done(key);
    }
  }

  get #hasSpare(): boolean {
    return this.#spare.size * this.options.weight < SPARE_FACTOR * this.options.concurrency;
  }

  #hasSpareFor(namespace: string): boolean {
    return this.#hasSpare && (this.#sparesIn.get(namespace) ?? 0) * this.options.weight < this.options.concurrency;
  }

  #start(key: string, spareFor?: string): Run {
    const run = { key, since: this.options.clock.monotonic(), overdue: false };
    if (spareFor === undefined) this.#regular.add(run);
    else this.#moveToSpare(run, spareFor);
    this.#sweepSoon();
    return run;
  }

  #moveToSpare(run: Run, namespace: string): void {
    this.#regular.delete(run);
    this.#spare.set(run, namespace);
    this.#sparesIn.set(namespace, (this.#sparesIn.get(namespace) ?? 0) + 1);
  }

  #release(run: Run): void {
    const namespace = this.#spare.get(run);
    if (namespace === undefined) return void this.#regular.delete(run);
    this.#spare.delete(run);
    const left = (this.#sparesIn.get(namespace) ?? 0) - 1;
    if (left > 0) this.#sparesIn.set(namespace, left);
    else this.#sparesIn.delete(namespace);
  }

  /** All reconciles share one timer, since nearly all end long before it fires. */
  #sweepSoon(): void {
    this.#cancelSweep ??= this.options.clock.after(SWEEP_INTERVAL, () => this.#sweep());
  }

  #sweep(): void {
    const { clock, freed, overdue } = this.options;
    const now = clock.monotonic();
    const runs = [...this.#regular, ...this.#spare.keys()];
    this.#cancelSweep = undefined;
    if (runs.length > 0) this.#sweepSoon();
    for (const run of runs.filter(({ since }) => now - since >= STUCK_AFTER)) {
      if (this.#regular.has(run) && this.#hasSpare) {
        // A rotation's key is in its source's namespace, but its patch hangs in a consumer's.
        this.#moveToSpare(run, run.change?.object.namespace || namespaceOf(run.key));
        freed();
      }
      if (run.overdue || now - run.since < STALLED_AFTER) continue;
      run.overdue = true;
      overdue(run);
    }
  }
}

/** A key that is in no namespace stands for itself. */
function namespaceOf(key: string): string {
  return namedBy(key).namespace || key;
}
