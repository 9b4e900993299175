import type { Kind } from "../api/kind.ts";
import type { KubeObject } from "../api/object.ts";
import { keyOf, type Ref } from "../api/ref.ts";
import { GROUP } from "../api/resources/resource.ts";
import type { Settings } from "../api/settings.ts";
import type { Api, Write } from "../kube/api.ts";
import type { Permit } from "../kube/client.ts";
import { type Clock, SYSTEM_CLOCK, until } from "../time.ts";
import { Contents } from "./cache/contents.ts";
import { Informers } from "./cache/informers.ts";
import { Controller } from "./controller/controller.ts";
import { failedWritesIn } from "./controller/failures.ts";
import { Writer } from "./controller/writer.ts";
import { Outages } from "./outages.ts";
import type { ControllerDefinition, Landing, Watch } from "./reconciler.ts";
import { EventRecorder } from "./report/events.ts";
import { Reports } from "./report/reports.ts";
import type { Change, Result } from "./result.ts";

/** A trigger that follows a write at once can overtake the watch. */
const WATCH_PATIENCE = 500;

/** The other controllers stop waiting for those that go first once these have recorded nothing for this long. */
const LONGEST_HEAD_START = 60_000;

export interface ManagerOptions {
  api: Api;
  settings: Settings;
  controllers: readonly ControllerDefinition[];
  /** `api` only pretends to write. */
  dryRun?: boolean;
  clock?: Clock;
  /** Queries lie above the runtime, so whoever makes a manager that leads hands this one down. */
  landing?(manager: Manager, ref: Ref, afresh: boolean, signal: AbortSignal): Promise<Landing>;
  decided?(controller: string, key: string, result: Result): void;
  applied?(controller: string, change: Change): void;
}

/** The caches and the controllers. A manager only watches until it is given a permit to write. */
export class Manager {
  readonly api: Api;
  readonly settings: Settings;
  readonly clock: Clock;
  readonly informers: Informers;
  readonly contents: Contents;
  readonly controllers: Controller[] = [];
  readonly events: EventRecorder;
  readonly #waiters = new Set<() => void>();
  readonly #first = new Set<Controller>();
  /** Set while only the controllers in `#first` may work. */
  #cancelHeadStart?: () => void;
  #permit?: Permit;
  #loaded = false;
  #draining = false;

  constructor(private readonly options: ManagerOptions) {
    const { api, settings, dryRun, clock = SYSTEM_CLOCK } = options;
    [this.api, this.settings, this.clock] = [api, settings, clock];
    const informers = this.informers = new Informers(api, settings, clock, () => this.#review());
    this.contents = new Contents(api, informers, clock);
    this.events = new EventRecorder({
      api,
      clock,
      informers,
      dryRun,
      permit: () => this.#permit,
      busy: () => this.busy,
    });
  }

  async start(): Promise<void> {
    const { api, settings, clock, informers, contents, options } = this;
    const writer = new Writer(api, informers, contents, clock, options.dryRun ?? false);
    const outages = new Outages(api, clock, settings.systemNamespace);
    const enabled = options.controllers.filter(({ name }) => settings.controllers.includes(name));
    for (const { name, load, goesFirst, weight = 1 } of enabled) {
      const reconciler = await load({
        settings,
        informers,
        contents,
        clock,
        dryRun: options.dryRun,
        landing: (...question) =>
          options.landing?.(this, ...question) ?? Promise.reject(new Error("No query is set up")),
        stalledFor: () => controller.worker.stalls.longest,
        failedWrites: (key) => failedWritesIn(controller.reports.worded(key)),
      });
      const controller: Controller = new Controller({
        name,
        reconciler,
        clock,
        informers,
        writer,
        reports: new Reports(this.events),
        weight,
        concurrency: settings.concurrency,
        servesSince: (time) => outages.noneSince(time),
        warn: ({ on, reason, message }) => this.events.record({ on, type: "Warning", reason, message }),
        limit: () => this.#limit(controller),
        decided: (key, result) => options.decided?.(name, key, result),
        applied: (change) => {
          if (change.event) this.events.record({ on: change.object, ...change.event });
          if (goesFirst && change.action === "record" && this.#cancelHeadStart) this.#renewHeadStart();
          options.applied?.(name, change);
        },
        progressed: () => this.#cancelHeadStart ? this.#review() : this.#wakeWaiters(),
      });
      this.controllers.push(controller);
      if (goesFirst) this.#first.add(controller);
    }
    this.#loaded = true;
    this.#review();
  }

  get leading(): boolean {
    return this.#permit !== undefined;
  }

  get busy(): boolean {
    return this.leading && (this.#cancelHeadStart !== undefined || this.controllers.some(({ idle }) => !idle));
  }

  /** The kinds whose caches have not synced yet. */
  get syncing(): string[] {
    if (!this.#loaded) return ["controllers"];
    return [...new Set(this.informers.all().filter(({ hasSynced }) => !hasSynced).map(({ kind }) => kind.plural))];
  }

  /** Starts or stops all writing. */
  lead(permit: Permit | undefined): void {
    this.#permit = permit;
    this.#renewHeadStart();
    this.#review();
  }

  /** Resolves once the predicate holds; it is checked after every reconcile and change of a cache's status. */
  async until(predicate: () => boolean, signal?: AbortSignal): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    const check = () => predicate() && resolve();
    this.#waiters.add(check);
    check();
    await (signal ? until(promise, signal) : promise).finally(() => this.#waiters.delete(check));
  }

  synced(signal: AbortSignal): Promise<void> {
    return this.until(() => this.syncing.length === 0, signal);
  }

  /** The watches that always run. */
  get watches(): Watch[] {
    return this.controllers.flatMap(({ reconciler }) => reconciler.watches.filter((watch) => !watch.while));
  }

  /** The kinds that can be triggered and traced. */
  get kinds(): Kind[] {
    const kinds = new Set(this.watches.map(({ informer }) => informer.kind));
    return [...kinds].filter(({ namespaced, group }) => namespaced || group === GROUP);
  }

  /** Reads one object afresh. Resolves to `undefined` if it does not exist, or keywake does not serve its namespace. */
  async refresh({ kind, namespace, name }: Ref): Promise<KubeObject | undefined> {
    const informer = this.informers.named(kind);
    await this.until(() => informer?.hasSynced ?? true);
    if (!informer?.watches(namespace)) return undefined;
    const { epoch } = informer;
    await informer.refresh(namespace, name, WATCH_PATIENCE);
    return informer.epoch === epoch ? informer.get(namespace, name) : this.refresh({ kind, namespace, name });
  }

  /** Makes a user's request, which needs no permit, and caches its result. */
  async write(write: Write): Promise<void> {
    const reply = await this.api.write(write);
    for (const informer of this.informers.holding(write.kind)) informer.assume(reply);
  }

  /** Reads one object afresh and reconciles what depends on it. Resolves to whether it exists. */
  async trigger(ref: Ref): Promise<boolean> {
    const object = await this.refresh(ref);
    if (object === undefined) return false;
    for (const controller of this.controllers) controller.trigger(controller.keysFor(ref.kind, object), keyOf(ref));
    return true;
  }

  /** The keys for which a trigger on this object has the leader check something outside the cluster. */
  checksFor(ref: Ref): { controller: Controller; key: string }[] {
    const object = this.informers.find(ref);
    const controllers = this.controllers.filter(({ awake, reconciler }) => awake && reconciler.checksOnTrigger);
    return controllers.flatMap((controller) =>
      [...object ? controller.keysFor(ref.kind, object) : []].map((key) => ({ controller, key }))
    );
  }

  async triggerAll(): Promise<void> {
    await this.informers.relist();
    for (const controller of this.controllers) controller.trigger(controller.allKeys());
  }

  /** Starts nothing new, and resolves once the reconciles under way and their Events are done. */
  async drain(): Promise<void> {
    this.#draining = true;
    this.#review();
    await this.until(() => this.controllers.every(({ pool }) => pool.running === 0));
    await this.events.flushed();
  }

  stop(): void {
    this.lead(undefined);
    this.informers.stop();
  }

  /**
   * A controller's concurrency limit: the idle workers, or at least an equal share. More requests at once would only
   * queue in the API server, where a small change cannot pass them.
   */
  #limit(controller: Controller): number {
    let [left, sharers] = [this.settings.concurrency, 1];
    for (const other of this.controllers) {
      if (other !== controller && other.load > 0) [left, sharers] = [left - other.load, sharers + 1];
    }
    return Math.max(left, this.settings.concurrency / sharers);
  }

  #renewHeadStart(): void {
    this.#endHeadStart();
    this.#cancelHeadStart = this.#permit && this.clock.after(LONGEST_HEAD_START, () => {
      this.#endHeadStart();
      this.#review();
    });
  }

  #endHeadStart(): void {
    this.#cancelHeadStart?.();
    this.#cancelHeadStart = undefined;
  }

  #review(): void {
    if (!this.#loaded) return;
    const permit = this.#draining ? undefined : this.#permit;
    for (const controller of this.#first) controller.review(permit);
    // One tenant's requests that hang must not keep the other controllers waiting.
    const isDone = ({ idle, working, pool, seesAll }: Controller) => seesAll && (idle || (working && pool.blocked));
    if ([...this.#first].every(isDone)) this.#endHeadStart();
    for (const controller of this.controllers) {
      if (!this.#first.has(controller)) controller.review(this.#cancelHeadStart ? undefined : permit);
    }
    this.#wakeWaiters();
  }

  #wakeWaiters(): void {
    for (const check of this.#waiters) check();
  }
}
