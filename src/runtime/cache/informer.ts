import { dropUnread } from "../../api/annotations/unread.ts";
import { type Kind, transform } from "../../api/kind.ts";
import { NAMESPACE } from "../../api/kinds/core.ts";
import type { NameFilter } from "../../api/names.ts";
import { compacted, isNewer, type KubeObject, type Metadata, sameStrings } from "../../api/object.ts";
import { namespacedName } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import type { Api, Preconditions } from "../../kube/api.ts";
import { SingleFlight } from "../../single_flight.ts";
import type { Clock } from "../../time.ts";
import type { Quota } from "./quota.ts";
import { Store } from "./store.ts";
import { ListWatch, namespaceOf, NamespacePoller, type Watcher, type WatchHandler } from "./watcher.ts";

export interface InformerOptions {
  api: Api;
  clock: Clock;
  settings: Settings;
  quota: Quota;
  /** Absent for the whole cluster. */
  namespaces?: readonly string[];
  excluded?: NameFilter;
  timeout: number;
  statusChanged(): void;
  vanished(): void;
  /** etcd has gone back in time, which concerns every cache. */
  rewound(): void;
}

/** The cache of one kind, shared by all controllers. It runs while the kind is served and someone holds it. */
export class Informer<T extends KubeObject = KubeObject> {
  readonly store = new Store<T>();
  /** Counts changes of `hasSynced` and `inScope`, after which whatever was decided from the cache is outdated. */
  epoch = 0;
  /** True while listeners are told of a watch event. A list or a read may have skipped versions; a watch has not. */
  streaming = false;
  readonly #watchers = new Map<string | undefined, Watcher<T>>();
  readonly #liveReads = new SingleFlight<void>();
  /** The live reads under way whose reply can be stored as it is, since no deletion or list has arrived meanwhile. */
  readonly #trustedReads = new Set<string>();
  #holders = 0;
  #afterRewind = false;
  /** The version served; `null` if none is, `undefined` before discovery has answered. */
  #served: string | null | undefined;

  constructor(readonly kind: Kind<T>, private readonly options: InformerOptions) {
    const needsClusterRole = !kind.namespaced && kind !== NAMESPACE && options.namespaces !== undefined;
    this.#served = needsClusterRole ? null : kind.version;
    this.store.subscribe((before, after) => options.quota.stored(kind, before, after));
  }

  get held(): boolean {
    return this.#holders > 0;
  }

  get watchers(): Watcher<T>[] {
    return [...this.#watchers.values()];
  }

  /** Whether the first list is over. A failure counts too for an optional kind, whose broken API must not block a start. */
  get hasSynced(): boolean {
    const builtIn = this.kind.version !== undefined;
    return !this.held || (this.#served !== undefined &&
      this.watchers.every(({ status }) => status !== "syncing" && (status !== "failing" || !builtIn)));
  }

  /** Whether a first list is under way, and has not failed yet. */
  get listing(): boolean {
    return this.watchers.some(({ status }) => status === "syncing");
  }

  /** Whether the informer is needed, but the cluster is not known to serve its kind. */
  get unserved(): boolean {
    return this.held && this.#watchers.size === 0;
  }

  get available(): boolean {
    return this.watchers.some(({ status }) => status === "synced");
  }

  /** Whether the namespace is synced and within its memory limit, so that the cache has all its objects, and whole. */
  inScope(namespace: string): boolean {
    return this.watches(namespace) && !(this.kind.namespaced && this.options.quota.exceeded.has(namespace));
  }

  /** Whether the namespace is watched and synced, so that an object which is not cached does not exist. */
  watches(namespace: string): boolean {
    return this.#watcherFor(namespace)?.status === "synced";
  }

  get(namespace: string, name: string): T | undefined {
    return this.store.get(namespace, name);
  }

  /** Whether the informer runs, and has synced every namespace that it is meant to. */
  get complete(): boolean {
    return this.available && this.watchers.every(({ status }) => status === "synced");
  }

  /** Keeps the informer running until the matching `release`. */
  hold(): void {
    if (this.#holders++ === 0) this.#restart();
  }

  release(): void {
    if (--this.#holders === 0) this.#restart();
  }

  /** Discovery's answer for an optional kind. */
  serve(version: string | null): void {
    if (version === this.#served) return;
    this.#served = version;
    this.#restart();
  }

  stop(): void {
    for (const watcher of this.watchers) watcher.stop();
  }

  /** Resolves once the cache holds everything that the server held, in this namespace or in all, when this was called. */
  async relist(namespace?: string): Promise<void> {
    const watchers = namespace === undefined ? this.watchers : [this.#watcherFor(namespace) ?? []].flat();
    await Promise.all(
      watchers.filter(({ status }) => status === "synced")
        .map((watcher) => namespace === undefined ? watcher.relist() : watcher.relistIn(new Set([namespace]))),
    );
  }

  /** The version up to which the API server has sent this kind to its watchers, however far this one lags. */
  async deliveredVersion(): Promise<string | undefined> {
    const source = this.watchers.find(({ status }) => status === "synced")?.source;
    return source && await source.api.latestVersion(this.kind, { namespace: source.namespace, cached: true });
  }

  /** Drops all that is cached and lists afresh. Not even an unchanged version vouches for an object after a rewind. */
  reset(): void {
    this.#afterRewind = true;
    this.#trustedReads.clear();
    const before = new Map(this.#watchers);
    this.#restart();
    for (const [namespace, watcher] of this.#watchers) watcher.hadSynced = before.get(namespace)?.hadSynced ?? false;
    this.#empty();
  }

  /** Says whether a read shows that etcd has gone back, and if so reports it. `cached` is from before that read. */
  noticeRewind(cached: T, live: T): boolean {
    const { namespace, name, resourceVersion } = live.metadata;
    const rewound = [cached, this.get(namespace, name)]
      .every((each) => each !== undefined && isNewer(each.metadata.resourceVersion, resourceVersion));
    if (rewound) this.options.rewound();
    return rewound;
  }

  /**
   * Brings one object up to date by a live read, which also restores one that the cache lacks by mistake. The watch gets
   * `patience` milliseconds to show a newer version first, since only it can tell that no version came in between.
   */
  refresh(namespace: string, name: string, patience = 0): Promise<void> {
    const key = namespacedName({ namespace, name });
    return this.#liveReads.run(key, async () => {
      const cached = this.get(namespace, name);
      this.#trustedReads.add(key);
      try {
        const raw = await this.options.api.get(this.kind, namespace, name);
        if (raw === undefined) return cached && this.forget(cached.metadata);
        const live = this.#parse(raw);
        if (cached && this.noticeRewind(cached, live)) return;
        const { clock } = this.options;
        const isBehind = () =>
          isNewer(live.metadata.resourceVersion, (this.get(namespace, name) ?? live).metadata.resourceVersion);
        for (const end = clock.monotonic() + patience; isBehind() && clock.monotonic() < end;) await clock.sleep(5);
        if (this.#trustedReads.has(key)) this.#apply(live, false);
        else this.assume(raw);
      } finally {
        this.#trustedReads.delete(key);
      }
    });
  }

  /**
   * Caches the reply to a read or a write ahead of the watch, so that no decision is made on an older version.
   * Returns the cached object if it is at that very version.
   */
  assume(raw: unknown): T | undefined {
    const object = this.#parse(raw);
    const { namespace, name, resourceVersion } = object.metadata;
    // A version that the watch has passed may since have been deleted.
    if (isNewer(resourceVersion, this.#versionFor(object))) this.#apply(object, false);
    const cached = this.get(namespace, name);
    return cached?.metadata.resourceVersion === resourceVersion ? cached : undefined;
  }

  /** Caches an object as if the watch had just shown it. It is for `plan`, whose watches show nothing. */
  deliver(raw: unknown): void {
    this.#handler().changed(this.#parse(raw), false);
  }

  /** Removes this version of an object from the cache, ahead of the watch. */
  forget({ namespace, name, resourceVersion }: Preconditions): void {
    const cached = this.get(namespace, name);
    if (cached?.metadata.resourceVersion === resourceVersion) this.store.remove(cached);
  }

  #restart(): void {
    this.stop();
    this.#watchers.clear();
    const { api, clock, timeout, namespaces } = this.options;
    const running = this.held && typeof this.#served === "string";
    for (const namespace of running ? namespaces ?? [undefined] : []) {
      const Chosen = this.kind === NAMESPACE && namespace !== undefined ? NamespacePoller : ListWatch;
      const source = { api, clock, kind: this.kind, namespace, timeout, afterRewind: this.#afterRewind };
      const watcher = new Chosen<T>(source, this.#handler());
      this.#watchers.set(namespace, watcher);
      void watcher.run();
    }
    this.#statusChanged();
    if (!running) this.#empty();
  }

  #empty(): void {
    for (const object of [...this.store.all()]) this.store.remove(object);
  }

  #statusChanged(): void {
    this.epoch++;
    this.options.statusChanged();
  }

  #handler(): WatchHandler<T> {
    return {
      parse: (raw) => this.#parse(raw),
      changed: (object, deleted) => {
        if (deleted) this.#trustedReads.delete(namespacedName(object.metadata));
        this.streaming = true;
        try {
          this.#apply(object, deleted);
        } finally {
          this.streaming = false;
        }
      },
      listed: (namespace, objects, version) => this.#replace(namespace, objects, version),
      contradicts: (objects, version, watched) => objects.some((each) => this.#contradicts(each, version, watched)),
      rewound: this.options.rewound,
      statusChanged: () => this.#statusChanged(),
      vanished: this.options.vanished,
    };
  }

  /** Reuses the cached object, labels and annotations if they are unchanged, since results are memoised by identity. */
  #parse(raw: unknown): T {
    const claimed = (raw as { metadata?: Partial<Metadata> } | null)?.metadata;
    const cached = this.get(claimed?.namespace ?? "", claimed?.name ?? "");
    const { settings, quota } = this.options;
    const isSame = cached !== undefined && cached.metadata.resourceVersion === claimed?.resourceVersion;
    if (isSame && !(cached.isStub && quota.fits(cached.metadata.namespace))) return cached;
    const object = transform(this.kind, raw);
    dropUnread(this.kind, object, settings);
    object.metadata = compacted(object.metadata);
    for (const field of ["labels", "annotations"] as const) {
      if (cached && sameStrings(cached.metadata[field], object.metadata[field])) {
        object.metadata[field] = cached.metadata[field];
      }
    }
    return quota.admit(this.kind, object, cached);
  }

  #apply(object: T, deleted: boolean): void {
    const { namespace, name, resourceVersion } = object.metadata;
    const cached = this.get(namespace, name);
    if (cached !== undefined && isNewer(cached.metadata.resourceVersion, resourceVersion)) return;
    // Listeners must not take what a stub lacks for a change of the object.
    if (cached !== undefined && cached.isStub !== object.isStub) this.store.remove(cached);
    if (deleted) this.store.remove(object);
    else if (this.#watcherFor(namespaceOf(this.kind, object))) this.store.put(object);
  }

  /** Whether the list lacks a change that it must include, or has one that the watch must have delivered. */
  #contradicts({ metadata: { namespace, name, resourceVersion } }: T, version: string, watched: string): boolean {
    const cached = this.get(namespace, name)?.metadata.resourceVersion;
    if (cached === undefined || cached === resourceVersion) return false;
    return isNewer(cached, resourceVersion) ? !isNewer(cached, version) : !isNewer(resourceVersion, watched);
  }

  #replace(namespace: string | undefined, objects: T[], version: string | undefined): void {
    this.#trustedReads.clear();
    this.options.quota.listed(this.kind);
    const listed = new Set(objects.map(({ metadata }) => this.get(metadata.namespace, metadata.name)));
    for (const cached of this.#within(namespace)) {
      if (listed.has(cached)) continue;
      if (version === undefined || !isNewer(cached.metadata.resourceVersion, version)) this.store.remove(cached);
    }
    for (const object of objects) {
      // A later list of the object's namespace may have shown that it was deleted.
      if (version !== undefined && !isNewer(this.#versionFor(object), version)) this.#apply(object, false);
      else if (version === undefined && this.#watcherFor(namespaceOf(this.kind, object))) this.store.put(object);
    }
  }

  #within(namespace: string | undefined): T[] {
    if (namespace === undefined) return [...this.store.all()];
    return this.kind === NAMESPACE ? [this.get("", namespace) ?? []].flat() as T[] : this.store.within(namespace);
  }

  /** The version up to which the cache has every change in the object's namespace; empty before the first list. */
  #versionFor(object: T): string {
    const namespace = namespaceOf(this.kind, object);
    return this.#watcherFor(namespace)?.versionIn(namespace) ?? "";
  }

  #watcherFor(namespace: string): Watcher<T> | undefined {
    if (namespace !== "" && this.options.excluded?.matches(namespace)) return undefined;
    return this.#watchers.get(undefined) ?? this.#watchers.get(namespace);
  }
}
