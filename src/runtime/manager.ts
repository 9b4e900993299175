import type { Kind } from "../api/kind.ts";
import type { KubeObject } from "../api/object.ts";
import { keyOf, type Ref } from "../api/ref.ts";
import { GROUP } from "../api/resources/resource.ts";
import type { Settings } from "../api/settings.ts";
import type { Api } from "../kube/api.ts";
import type { Permit } from "../kube/client.ts";
import { until } from "../time.ts";
import { Contents } from "./cache/contents.ts";
import type { Context, ControllerDefinition } from "./reconciler.ts";
import { EventRecorder } from "./report/events.ts";
import { Informers } from "./cache/informers.ts";
import { Controller } from "./controller/controller.ts";
import type { Change } from "./result.ts";
import { Reports } from "./report/reports.ts";
import { Writer } from "./controller/writer.ts";

/** However the first controllers fare, the others start once this long has passed with nothing recorded. */
const LONGEST_HEAD_START = 60_000;

export interface ManagerOptions {
  api: Api;
  settings: Settings;
  controllers: readonly ControllerDefinition[];
  /** `api` only pretends to write. */
  dryRun?: boolean;
  applied?(change: Change, controller: string): void;
}

/** The caches and the controllers' controllers. It only watches until it is given a permit to write. */
export class Manager {
  readonly api: Api;
  readonly informers: Informers;
  readonly contents: Contents;
  readonly controllers: Controller[] = [];
  readonly events: EventRecorder;
  readonly #waiters = new Set<() => void>();
  readonly #first = new Set<Controller>();
  /** Set while only the controllers in `#first` may work. */
  #headStart?: ReturnType<typeof setTimeout>;
  #permit?: Permit;
  #loaded = false;
  #draining = false;

  constructor(private readonly options: ManagerOptions) {
    const { api, settings } = options;
    const informers = this.informers = new Informers(api, settings, () => this.#review());
    this.api = api;
    this.contents = new Contents(api, informers);
    this.events = new EventRecorder({ api, informers, permit: () => this.#permit, busy: () => this.busy });
  }

  async start(): Promise<void> {
    const { api, settings, controllers, applied } = this.options;
    const { informers, contents } = this;
    const writer = new Writer(api, informers, contents);
    const read: Context["read"] = (kind, namespace, name) => api.get(kind, namespace, name, { whole: true });
    const enabled = controllers.filter(({ name }) => settings.controllers.includes(name));
    for (const { name, load, goesFirst, weight = 1 } of enabled) {
      const upcoming = (ref: Ref) => this.#upcoming(ref, name);
      const controller: Controller = new Controller({
        name,
        reconciler: await load({
          settings,
          informers,
          contents,
          read,
          upcoming,
          requeue: (key) => controller.add(key),
        }),
        writer,
        reports: new Reports(this.events),
        weight,
        allowance: () => this.#allowance(controller),
        dryRun: this.options.dryRun ?? false,
        applied: (change) => {
          if (change.event) this.events.record({ on: change.object, ...change.event });
          if (goesFirst && change.action === "record" && this.#headStart !== undefined) this.#renewHeadStart();
          applied?.(change, name);
        },
        progressed: () => this.#headStart === undefined ? this.#wakeWaiters() : this.#review(),
      });
      this.controllers.push(controller);
      if (goesFirst) this.#first.add(controller);
    }
    this.#loaded = true;
    this.#review();
  }

  get settings(): Settings {
    return this.options.settings;
  }

  get leading(): boolean {
    return this.#permit !== undefined;
  }

  get busy(): boolean {
    return this.leading && (this.#headStart !== undefined || this.controllers.some((controller) => !controller.idle));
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

  /** Resolves once the condition holds; it is checked after every reconcile and change of a cache's status. */
  async until(condition: () => boolean, signal?: AbortSignal): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    const check = () => condition() && resolve();
    this.#waiters.add(check);
    check();
    await (signal ? until(promise, signal) : promise).finally(() => this.#waiters.delete(check));
  }

  synced(signal: AbortSignal): Promise<void> {
    return this.until(() => this.syncing.length === 0, signal);
  }

  /** The kinds that can be triggered and traced. */
  get kinds(): Kind[] {
    const watches = this.controllers.flatMap(({ reconciler }) =>
      reconciler.watches.filter(({ onDemand }) => !onDemand)
    );
    const kinds = new Set(watches.map(({ informer }) => informer.kind));
    return [...kinds].filter(({ namespaced, group }) => namespaced || group === GROUP);
  }

  /** Reads one object afresh. Resolves to `undefined` if it does not exist, or keywake does not serve its place. */
  async refresh({ kind, namespace, name }: Ref): Promise<KubeObject | undefined> {
    const informer = this.informers.named(kind);
    await this.until(() => informer?.hasSynced ?? true);
    if (!informer?.inScope(namespace)) return undefined;
    await informer.refresh(namespace, name);
    return informer.get(namespace, name);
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
    await this.until(() => this.controllers.every(({ queue }) => queue.running === 0));
    await this.events.flushed();
  }

  stop(): void {
    this.lead(undefined);
    this.informers.stop();
  }

  async #upcoming(ref: Ref, asker: string): Promise<Change[]> {
    const [key, object] = [keyOf(ref), this.informers.find(ref)];
    const others = this.controllers.filter((controller) =>
      controller.name !== asker && controller.awake && object && controller.keysFor(ref.kind, object).has(key)
    );
    const results = await Promise.all(others.map(({ reconciler }) => reconciler.evaluate(key)));
    return results.flatMap(({ changes }) => changes).filter((change) => keyOf(change.object) === key);
  }

  /**
   * What the others leave, or else an equal share. More requests at once would only queue in the API server,
   * where a small change cannot pass them.
   */
  #allowance(controller: Controller): number {
    let [left, sharers] = [this.settings.concurrency, 1];
    for (const other of this.controllers) {
      if (other !== controller && other.load > 0) [left, sharers] = [left - other.load, sharers + 1];
    }
    return Math.max(left, this.settings.concurrency / sharers);
  }

  #renewHeadStart(): void {
    clearTimeout(this.#headStart);
    this.#headStart = this.#permit && setTimeout(() => {
      this.#headStart = undefined;
      this.#review();
    }, LONGEST_HEAD_START);
  }

  #review(): void {
    if (!this.#loaded) return;
    const permit = this.#draining ? undefined : this.#permit;
    for (const controller of this.#first) controller.review(permit);
    if (this.#headStart !== undefined && [...this.#first].every((controller) => controller.idle)) {
      clearTimeout(this.#headStart);
      this.#headStart = undefined;
    }
    for (const controller of this.controllers) {
      if (!this.#first.has(controller)) controller.review(this.#headStart ? undefined : permit);
    }
    this.#wakeWaiters();
  }

  #wakeWaiters(): void {
    for (const check of this.#waiters) check();
  }
}
