import type { Kind } from "../../api/kind.ts";
import { CUSTOM_RESOURCE_DEFINITION } from "../../api/kinds/core.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Ref } from "../../api/ref.ts";
import { serves, type Settings } from "../../api/settings.ts";
import type { Api } from "../../kube/api.ts";
import { getLogger } from "../../log.ts";
import { ThrottledLog } from "../../throttled_log.ts";
import type { Clock } from "../../time.ts";
import { Stale } from "../result.ts";
import { Discovery } from "./discovery.ts";
import { Informer, type InformerOptions } from "./informer.ts";
import { Quota } from "./quota.ts";
import type { Watcher } from "./watcher.ts";

const log = new ThrottledLog(getLogger("cache"));

/** While CRDs are watched, discovery is polled only for kinds that have no CRD, such as OpenShift's. */
const WITHOUT_CRD_INTERVAL = 5 * 60_000;

/** All caches. Each kind has one, made on first use, however many controllers read it. */
export class Informers {
  /** How often etcd was found to have gone back in time. What was read from the caches before that is void. */
  rewinds = 0;
  readonly quota: Quota;
  readonly #scoped = new Map<Kind, Informer>();
  readonly #system = new Map<Kind, Informer>();
  readonly #discoveries = new Map<Kind, Discovery>();

  constructor(
    private readonly api: Api,
    private readonly settings: Settings,
    private readonly clock: Clock,
    private readonly statusChanged: () => void,
  ) {
    this.quota = new Quota({
      settings,
      clock,
      refresh: (kind, { metadata }) => this.of(kind).refresh(metadata.namespace, metadata.name),
      changed: () => {
        for (const informer of this.all()) informer.epoch++;
        // A store is still telling its listeners of the object that made the difference.
        queueMicrotask(statusChanged);
      },
    });
  }

  /** The cache of a kind in the namespaces that keywake serves. */
  of<T extends KubeObject>(kind: Kind<T>): Informer<T> {
    const { namespaces, excludeNamespaces: excluded } = this.settings;
    return this.#obtain(this.#scoped, kind, { namespaces, excluded });
  }

  /** The cache of a kind in keywake's own namespace, which may lie outside those that it serves. */
  own<T extends KubeObject>(kind: Kind<T>): Informer<T> {
    return this.#obtain(this.#system, kind, { namespaces: [this.settings.systemNamespace] });
  }

  /** A cache that holds keywake's own namespace, without a second watch where the usual one does. */
  reachingOwn<T extends KubeObject>(kind: Kind<T>): Informer<T> {
    return serves(this.settings, this.settings.systemNamespace) ? this.of(kind) : this.own(kind);
  }

  all(): Informer[] {
    return [...this.#scoped.values(), ...this.#system.values()];
  }

  get watchers(): Watcher<KubeObject>[] {
    return this.all().flatMap(({ watchers }) => watchers);
  }

  /** Changes whenever a cache starts, stops, or gains or loses its right to read. */
  get epoch(): number {
    return this.all().reduce((sum, { epoch }) => sum + epoch, 0);
  }

  /** The running caches that a write to this kind concerns. */
  holding(kind: Kind): Informer[] {
    return [this.#scoped.get(kind), this.#system.get(kind)].filter((each): each is Informer => each?.held === true);
  }

  named(kind: string): Informer | undefined {
    for (const informer of this.#scoped.values()) if (informer.kind.kind === kind) return informer;
  }

  find({ kind, namespace, name }: Ref): KubeObject | undefined {
    return this.named(kind)?.get(namespace, name);
  }

  /** Whole objects straight from the API server, for a rare question about a kind that is too large to cache. */
  async listUncached(kind: Kind, namespace: string, fieldSelector: string): Promise<unknown[]> {
    const found: unknown[] = [];
    await this.api.list(kind, { namespace, fieldSelector, whole: true }, (raw) => found.push(raw));
    return found;
  }

  /**
   * Resolves once every cache holds everything that the server held when this was called, or `epoch` has changed.
   * `list` may settle for less.
   */
  async relist(list = (watcher: Watcher<KubeObject>, _informer: Informer) => watcher.relist()): Promise<void> {
    const informers = this.all().filter(({ kind }) => kind !== CUSTOM_RESOURCE_DEFINITION);
    await Promise.all(
      informers.flatMap((informer) =>
        informer.watchers.filter(({ status }) => status === "synced").map((watcher) =>
          list(watcher, informer).catch((error) => {
            if (!(error instanceof Stale)) throw error;
          })
        )
      ),
    );
  }

  /** Repeats discovery for the kinds that are not served, in case one has appeared or the last try failed. */
  async rediscover(): Promise<void> {
    const unserved = [...this.#discoveries.values()].filter(({ informer }) => informer.unserved);
    await Promise.all(unserved.map((discovery) => discovery.relist()));
  }

  stop(): void {
    for (const each of [...this.#discoveries.values(), ...this.all(), this.quota]) each.stop();
  }

  #rewound(kind: Kind): void {
    const message = `etcd has gone back in time, as its ${kind.plural} show; listing everything again`;
    log.write("rewound", "warn", message);
    this.rewinds++;
    for (const informer of this.all()) informer.reset();
    for (const discovery of this.#discoveries.values()) discovery.hint();
  }

  #obtain<T extends KubeObject>(
    among: Map<Kind, Informer>,
    kind: Kind<T>,
    scope: Pick<InformerOptions, "namespaces" | "excluded">,
  ): Informer<T> {
    const known = among.get(kind);
    if (known !== undefined) return known as unknown as Informer<T>;
    const informer: Informer = new Informer<KubeObject>(kind, {
      ...scope,
      api: this.api,
      clock: this.clock,
      settings: this.settings,
      quota: this.quota,
      timeout: this.settings.watchTimeout,
      statusChanged: () => {
        const lostDefinitions = kind === CUSTOM_RESOURCE_DEFINITION && informer.hasSynced && !informer.available;
        if (lostDefinitions) { for (const discovery of this.#discoveries.values()) discovery.hint(); }
        this.statusChanged();
      },
      vanished: () => this.#discoveries.get(kind)?.hint(),
      rewound: () => this.#rewound(kind),
    });
    among.set(kind, informer);
    if (kind.version === undefined && (kind.namespaced || scope.namespaces === undefined)) this.#discover(informer);
    return informer as unknown as Informer<T>;
  }

  #discover(informer: Informer): void {
    const { kind } = informer;
    const definitions = this.of(CUSTOM_RESOURCE_DEFINITION);
    const unwatched = () => definitions.hasSynced && !definitions.available;
    const interval = () => unwatched() ? Math.min(30_000, this.settings.watchTimeout) : WITHOUT_CRD_INTERVAL;
    const discovery = new Discovery(this.api, this.clock, informer, interval);
    this.#discoveries.set(kind, discovery);
    definitions.store.subscribe((before, after) => {
      if ((after ?? before)?.metadata.name === `${kind.plural}.${kind.group}`) discovery.hint();
    });
    definitions.hold();
    void discovery.run();
  }
}
