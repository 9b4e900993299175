import type { KubeObject } from "../../api/object.ts";
import { describe, refTo } from "../../api/ref.ts";
import type { Permit } from "../../kube/client.ts";
import { getLogger } from "../../log.ts";
import { ThrottledLog } from "../../throttled_log.ts";
import { TimeSlice } from "../../time.ts";
import { asWorker } from "../cache/shared_read.ts";
import { keyFor } from "../keys.ts";
import type { Reconciler, Watch } from "../reconciler.ts";
import type { Reports } from "../report/reports.ts";
import type { Result } from "../result.ts";
import { Evaluator } from "./evaluator.ts";
import { type Run, WorkerPool } from "./pool.ts";
import { WorkQueue } from "./queue.ts";
import { Worker, type WorkerOptions } from "./worker.ts";

/** Reconciles that need no request never leave the microtask queue; sockets and timers get a turn this often. */
const TIME_SLICE = 20;

export interface ControllerOptions extends WorkerOptions {
  weight: number;
  concurrency: number;
  /** The controller's concurrency limit at this moment. */
  limit(): number;
  /** Called after each reconcile, and when one is overdue. */
  progressed(): void;
}

/** Runs one reconciler: turns watch events into queue keys, and hands those to workers while this replica leads. */
export class Controller {
  readonly name: string;
  readonly reconciler: Reconciler;
  readonly reports: Reports;
  readonly queue: WorkQueue;
  readonly evaluator: Evaluator;
  readonly worker: Worker;
  readonly pool: WorkerPool;
  readonly #throttled: ThrottledLog;
  readonly #slice: TimeSlice;
  /** The watches whose informers this controller keeps running. */
  readonly #held = new Set<Watch>();
  #permit?: Permit;
  #epochs = "";
  #scheduled = false;

  constructor(private readonly options: ControllerOptions) {
    const { informers, clock } = options;
    ({ name: this.name, reconciler: this.reconciler, reports: this.reports } = options);
    this.queue = new WorkQueue(clock, () => this.#schedule());
    this.evaluator = new Evaluator(this.reconciler, informers, clock, {
      isReported: (key) => this.isReported(key),
      unreported: () => [...this.queue.keys(), ...this.worker.errors.keys()],
      wake: (key, urgently) => urgently ? this.add(key) : this.working && this.queue.addLast(key),
    });
    this.worker = new Worker(options, this);
    this.pool = new WorkerPool({
      ...options,
      queue: this.queue,
      freed: () => this.#schedule(),
      overdue: (run) => {
        this.worker.overdue(run);
        options.progressed();
      },
    });
    this.#throttled = new ThrottledLog(getLogger(this.name));
    this.#slice = new TimeSlice(clock, TIME_SLICE);
    for (const watch of this.reconciler.watches) {
      watch.informer.store.subscribe((before, after) => this.#changed(watch, before, after));
    }
    this.#holdInformers();
  }

  /** Whether the controller's caches have synced, and it has the kinds that it cannot do without. */
  get awake(): boolean {
    return this.#synced && this.reconciler.watches.every(({ informer, required }) => !required || informer.available);
  }

  /** Whether the controller is awake, and this replica leads. */
  get working(): boolean {
    return this.#epochs !== "";
  }

  /** Whether its caches have synced and it has nothing to do, except after a delay or outside the cluster. */
  get idle(): boolean {
    return this.pool.running === this.pool.outside &&
      (this.working ? this.queue.depth === this.pool.outside : this.#synced && !this.#listing);
  }

  /** The reconciles that count against the concurrency limit, by weight. */
  get load(): number {
    return this.pool.load;
  }

  /** Whether the caches that run only while they are needed have synced too. */
  get seesAll(): boolean {
    return this.reconciler.watches.every(({ informer }) => informer.hasSynced);
  }

  get #synced(): boolean {
    return this.reconciler.watches.every((watch) => watch.while || watch.informer.hasSynced);
  }

  get #listing(): boolean {
    return this.reconciler.watches.some(({ informer }) => informer.listing);
  }

  /** Whether the key's last report is up to date, so that a query need not evaluate the key. */
  isReported(key: string): boolean {
    return this.working && !this.queue.has(key) && !this.worker.errors.has(key);
  }

  /** Observes and decides a key for a query, and applies nothing. */
  evaluate(key: string): Promise<Result> {
    return this.evaluator.evaluate(key, () => this.#permit === undefined);
  }

  /** Starts, stops or restarts the work, after a change of leadership or of a cache's status. */
  review(permit: Permit | undefined): void {
    this.#holdInformers();
    // A first pass beside a list would slow that down, and would have to be made again after it.
    const working = permit !== undefined && this.awake && (this.working || !this.#listing);
    const epochs = working ? this.reconciler.watches.map(({ informer }) => informer.epoch).join() : "";
    if (epochs === this.#epochs && permit === this.#permit) return;
    if (permit !== this.#permit) this.evaluator.clear();
    [this.#epochs, this.#permit] = [epochs, permit];
    // A key's object may have gone meanwhile, and only a reconcile drops the key's failures, timers and calls.
    if (working) this.#retry([...this.allKeys(), ...this.worker.failing, ...this.evaluator.keys()]);
    else {
      this.queue.cancelDelays();
      this.pool.pause();
      this.worker.stalls.clear();
      this.evaluator.pause();
    }
    if (!working && (permit === undefined || this.#synced)) this.reports.clear();
  }

  allKeys(): Set<string> {
    const keys = new Set([...this.reports.keys(), ...this.reconciler.staticKeys ?? []]);
    for (const watch of this.reconciler.watches) {
      for (const object of watch.informer.store.all()) {
        for (const key of this.#keysOf(watch, object, true)) keys.add(key);
      }
    }
    return keys;
  }

  /** The keys whose result depends on an object. */
  keysFor(kind: string, object: KubeObject): Set<string> {
    const watches = this.reconciler.watches.filter(({ informer }) => informer.kind.kind === kind);
    return new Set(watches.flatMap((watch) => this.#keysOf(watch, object, true)));
  }

  trigger(keys: Set<string>, lane?: string): void {
    for (const key of this.working ? keys : []) this.evaluator.trigger(key);
    this.#retry(keys, lane);
  }

  add(key: string, lane?: string): void {
    if (this.working) this.queue.add(key, lane);
  }

  /** Reconciles keys now, whatever backoff they were in. */
  #retry(keys: Iterable<string>, lane?: string): void {
    for (const key of keys) {
      this.worker.forget(key);
      this.add(key, lane);
    }
    this.#schedule();
  }

  #holdInformers(): void {
    for (const watch of this.reconciler.watches) {
      const wanted = watch.while?.() ?? true;
      if (wanted === this.#held.has(watch)) continue;
      // Update `#held` first: starting or stopping an informer re-enters this method through `review`.
      this.#held[wanted ? "add" : "delete"](watch);
      watch.informer[wanted ? "hold" : "release"]();
    }
  }

  #changed(watch: Watch, before: KubeObject | undefined, after: KubeObject | undefined): void {
    this.#holdInformers();
    // On a standby no reconcile follows, and no query may ever ask about the deleted object again.
    if (!this.#permit && before && !after) this.evaluator.stopTimers(keyFor(watch.informer.kind, before));
    if (!this.working) return;
    const sameKeys = watch.informer.kind.metadataOnly && before?.metadata.uid === after?.metadata.uid &&
      before?.metadata.labels === after?.metadata.labels &&
      before?.metadata.annotations === after?.metadata.annotations;
    for (const object of sameKeys ? [after] : [before, after]) {
      if (object === undefined) continue;
      const lane = keyFor(watch.informer.kind, object);
      for (const key of this.#keysOf(watch, object)) this.queue.add(key, lane);
    }
  }

  /** An exception for one object must not keep the others from being reconciled. */
  #keysOf(watch: Watch, object: KubeObject, withReporters = false): string[] {
    try {
      return [...watch.keys(object), ...withReporters && watch.reporters?.(object) || []];
    } catch (error) {
      const subject = describe(refTo(watch.informer.kind.kind, object));
      this.#throttled.write("keys", "error", `Cannot tell what depends on ${subject}`, { error });
      return [];
    }
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    void (this.#slice.over ? this.#slice.yield() : Promise.resolve()).then(() => this.#startWorkers());
  }

  #startWorkers(): void {
    this.#scheduled = false;
    while (this.working && this.#permit !== undefined) {
      const run = this.pool.take();
      if (run === undefined) return;
      void this.#work(run, this.#permit);
    }
  }

  async #work(run: Run, permit: Permit): Promise<void> {
    const onlyToCheck = await asWorker(() => this.worker.run(run, permit));
    this.pool.end(run);
    this.queue.done(run.key, onlyToCheck);
    this.evaluator.peers.reconciled(run.key);
    this.#schedule();
    this.options.progressed();
  }
}
