import type { KubeObject } from "../../api/object.ts";
import { describe, refTo } from "../../api/ref.ts";
import type { Permit } from "../../kube/client.ts";
import { getLogger } from "../../log.ts";
import type { Reconciler, Watch } from "../reconciler.ts";
import { keyFor } from "../keys.ts";
import { WorkQueue } from "./queue.ts";
import type { Reports } from "../report/reports.ts";
import { Worker, type WorkerOptions } from "./worker.ts";
import { ThrottledLog } from "../../throttled_log.ts";

/** Reconciles that need no request never leave the microtask queue; sockets and timers get a turn this often. */
const TIME_SLICE = 20;

export interface ControllerOptions extends WorkerOptions {
  weight: number;
  /** The load that it may have at this moment. */
  allowance(): number;
  /** Called after each reconcile. */
  progressed(): void;
}

/** Runs one controller: turns events into keys, and hands those to workers while it may write. */
export class Controller {
  readonly name: string;
  readonly reconciler: Reconciler;
  readonly reports: Reports;
  readonly queue = new WorkQueue(() => this.#schedule());
  readonly #worker: Worker;
  readonly #throttled: ThrottledLog;
  #permit?: Permit;
  #epochs = "";
  #scheduled = false;
  #sliceEnd = 0;

  constructor(private readonly options: ControllerOptions) {
    ({ name: this.name, reconciler: this.reconciler, reports: this.reports } = options);
    this.#worker = new Worker(options, this, () => this.#schedule());
    this.#throttled = new ThrottledLog(getLogger(this.name));
    for (const watch of this.reconciler.watches) {
      watch.informer.store.subscribe((before, after) => this.#changed(watch, before, after));
      if (!watch.onDemand) watch.informer.hold();
    }
  }

  /** Whether the controller's caches have synced, and it has the kinds that it cannot do without. */
  get awake(): boolean {
    return this.#synced && this.reconciler.watches.every(({ informer, required }) => !required || informer.available);
  }

  /** Whether its caches have synced and it has nothing to do, except on a timer or outside the cluster. */
  get idle(): boolean {
    return this.load === 0 && (this.working ? this.queue.depth === this.#worker.outside : this.#synced);
  }

  /** Its workers, by weight. */
  get load(): number {
    return (this.queue.running - this.#worker.outside) * this.options.weight;
  }

  get #synced(): boolean {
    return this.reconciler.watches.every(({ informer, onDemand }) => onDemand || informer.hasSynced);
  }

  /** Whether what was last reported for the key still stands, so that it need not be evaluated to be known. */
  isSettled(key: string): boolean {
    return this.working && !this.queue.has(key) && !this.errors.has(key);
  }

  get errors(): ReadonlyMap<string, unknown> {
    return this.#worker.errors;
  }

  get working(): boolean {
    return this.#epochs !== "";
  }

  /** Starts, stops or restarts the work, after a change of leadership or of a cache's status. */
  review(permit: Permit | undefined): void {
    const working = permit !== undefined && this.awake;
    const epochs = working ? this.reconciler.watches.map(({ informer }) => informer.epoch).join() : "";
    if (epochs === this.#epochs && permit === this.#permit) return;
    if (permit !== undefined && permit !== this.#permit) this.reconciler.elected?.();
    [this.#epochs, this.#permit] = [epochs, permit];
    // A key that failed may have lost its object meanwhile, and is forgotten only by running.
    if (working) this.retry([...this.allKeys(), ...this.#worker.failing]);
    else {
      this.queue.cancelTimers();
      this.#worker.rest();
      this.reconciler.onStoppedLeading?.();
    }
    if (!working && (permit === undefined || this.#synced)) this.reports.clear();
  }

  allKeys(): Set<string> {
    const keys = new Set([...this.reports.keys(), ...this.reconciler.standingKeys?.() ?? []]);
    for (const watch of this.reconciler.watches) {
      for (const object of watch.informer.store.all()) for (const key of this.#keysOf(watch, object)) keys.add(key);
    }
    return keys;
  }

  /** The keys whose result depends on an object. */
  keysFor(kind: string, object: KubeObject): Set<string> {
    const watches = this.reconciler.watches.filter(({ informer }) => informer.kind.kind === kind);
    return new Set(watches.flatMap((watch) => this.#keysOf(watch, object)));
  }

  trigger(keys: Set<string>, lane?: string): void {
    if (this.working) keys.forEach((key) => this.reconciler.triggered?.(key));
    this.retry(keys, lane);
  }

  /** Reconciles keys now, whatever they were waiting out. */
  retry(keys: Iterable<string>, lane?: string): void {
    for (const key of keys) {
      this.#worker.forget(key);
      this.add(key, lane);
    }
    this.#schedule();
  }

  add(key: string, lane?: string): void {
    if (this.working) this.queue.add(key, lane);
  }

  #changed(watch: Watch, before: KubeObject | undefined, after: KubeObject | undefined): void {
    if (!this.working) return;
    const alike = watch.informer.kind.metadataOnly && before?.metadata.uid === after?.metadata.uid &&
      before?.metadata.labels === after?.metadata.labels &&
      before?.metadata.annotations === after?.metadata.annotations;
    for (const object of alike ? [after] : [before, after]) {
      if (object === undefined) continue;
      const lane = keyFor(watch.informer.kind, object);
      for (const key of this.#keysOf(watch, object)) this.queue.add(key, lane);
    }
  }

  /** A fault on one object must not keep the others from being reconciled. */
  #keysOf(watch: Watch, object: KubeObject): string[] {
    try {
      return [...watch.keys(object)];
    } catch (error) {
      const subject = describe(refTo(watch.informer.kind.kind, object));
      this.#throttled.write("keys", "error", `Cannot tell what depends on ${subject}`, { error });
      return [];
    }
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    if (performance.now() < this.#sliceEnd) return queueMicrotask(() => this.#startWorkers());
    setTimeout(() => {
      this.#sliceEnd = performance.now() + TIME_SLICE;
      this.#startWorkers();
    });
  }

  #startWorkers(): void {
    this.#scheduled = false;
    while (this.working && this.#permit !== undefined && this.load < this.options.allowance()) {
      const key = this.queue.take();
      if (key === undefined) return;
      void this.#work(key, this.#permit);
    }
  }

  async #work(key: string, permit: Permit): Promise<void> {
    this.queue.done(key, await this.#worker.run(key, permit));
    this.#schedule();
    this.options.progressed();
  }
}
