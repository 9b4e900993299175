import { type Kind, transform } from "../../api/kind.ts";
import { NAMESPACE } from "../../api/kinds/core.ts";
import { isNewer, type KubeObject } from "../../api/object.ts";
import { messageOf } from "../../errors.ts";
import type { Api, ListOptions } from "../../kube/api.ts";
import { ApiError, hasCode, NetworkError } from "../../kube/errors.ts";
import { getLogger } from "../../log.ts";
import { Semaphore } from "../../semaphore.ts";
import { SingleFlight } from "../../single_flight.ts";
import { ThrottledLog } from "../../throttled_log.ts";
import { backoff, type Clock } from "../../time.ts";
import { Stale } from "../result.ts";

const log = getLogger("watch");
const failureLog = new ThrottledLog(log, 3);

/** An API server that has just started refuses everyone for a moment. */
const FORBIDDEN_RETRY = { first: 500, longest: 5000 };
/** A watch from a version that etcd has lost gets 200 and no events. So this long a silence is checked. */
const LONGEST_SILENCE = 30_000;
/** In place of a watch, lists are this far apart, or ten times as far as one takes. */
const SHORTEST_POLL = 2000;
/** A watch that has been silent for this long is opened again after a list of namespaces, in case it is stuck. */
const SUSPECT_SILENCE = 1000;
const NAMESPACE_LISTS_AT_ONCE = 4;
const CACHE_AHEAD = "the API server's watch cache is ahead of etcd, which was restored; restart the API server";

/** `failing` is only for a watcher that has never synced. `synced` lasts through an outage. */
export type WatcherStatus = "syncing" | "failing" | "forbidden" | "synced";

export interface WatchSource {
  api: Api;
  clock: Clock;
  kind: Kind;
  /** Absent for the whole cluster. */
  namespace: string | undefined;
  timeout: number;
  /** etcd has gone back in time before. An API server that was not restarted then still caches what was undone. */
  afterRewind: boolean;
}

export interface WatchHandler<T> {
  parse(raw: unknown): T;
  /**
   * Everything in the namespace, or in all of them, as of `version`. Without a version, the list replaces even newer
   * cached objects.
   */
  listed(namespace: string | undefined, objects: T[], version: string | undefined): void;
  /** Whether a list and the cache, which the watch has brought up to `watched`, cannot be from one history. */
  contradicts(objects: T[], version: string, watched: string): boolean;
  /** etcd has gone back in time. The handler stops this watcher. */
  rewound(): void;
  changed(object: T, deleted: boolean): void;
  statusChanged(): void;
  /** The server answered 404: the kind, or its version, is no longer served. */
  vanished(): void;
}

/** The namespace that an object belongs to. A Namespace belongs to itself. */
export function namespaceOf(kind: Kind, { metadata }: KubeObject): string {
  return kind === NAMESPACE ? metadata.name : metadata.namespace;
}

/** Keeps one scope of a cache current until it is stopped, whatever fails on the way. */
export abstract class Watcher<T extends KubeObject> {
  status: WatcherStatus = "syncing";
  /** Every change up to this version has been delivered. */
  version?: string;
  lastContact: number;
  /** Consecutive failures. */
  failures = 0;
  lastError = "";
  /** Whether it has failed since the server last accepted a watch. */
  interrupted = false;
  /** Whether it has ever synced, which tells a right that was revoked from one that was never granted. */
  hadSynced = false;
  protected readonly stopping = new AbortController();
  #refusals = 0;
  /** The namespaces that were listed on their own, with the version of that list, until the watch has passed it. */
  protected readonly ahead = new Map<string, string>();
  readonly #lists = new SingleFlight<void>();

  constructor(readonly source: WatchSource, protected readonly handler: WatchHandler<T>) {
    this.lastContact = source.clock.monotonic();
  }

  /** Lists if need be, and follows changes until the connection ends. */
  protected abstract follow(): Promise<void>;
  protected abstract list(): Promise<void>;
  /** The RBAC verbs that the watcher needs. */
  protected abstract readonly verbs: string[];

  async run(): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      try {
        await this.follow();
      } catch (error) {
        if (!signal.aborted) await this.source.clock.sleep(this.#failed(error), signal);
      }
    }
  }

  stop(): void {
    this.stopping.abort();
  }

  /** Resolves once the cache holds everything that the server held when this was called. `Stale` if it stops first. */
  relist(): Promise<void> {
    return this.shared("", () => this.list());
  }

  /** Like `relist`, but it vouches for these namespaces alone, and may save the cost of listing the others. */
  relistIn(_namespaces: ReadonlySet<string>): Promise<void> {
    return this.relist();
  }

  /** The cache has every change in this namespace up to this version. */
  versionIn(namespace: string): string | undefined {
    return newest([this.version, this.ahead.get(namespace)]);
  }

  /** The highest version that the server has shown. */
  protected get furthest(): string | undefined {
    return newest([this.version, ...this.ahead.values()]);
  }

  /** Callers that ask for the same list at once share it. */
  protected shared(key: string, list: () => Promise<void>): Promise<void> {
    return this.#unlessStopped(this.#lists.run(key, list));
  }

  /** Throws `Stale`, and tells the handler, if the server is behind the version that was delivered. */
  async checkVersion(): Promise<void> {
    const { furthest: version, source: { api, kind, namespace }, stopping: { signal } } = this;
    if (version === undefined) return;
    if (isNewer(version, await this.#unlessStopped(api.latestVersion(kind, { namespace, signal })))) this.rewind();
  }

  protected rewind(): never {
    if (!this.stopping.signal.aborted) this.handler.rewound();
    throw new Stale();
  }

  #unlessStopped<R>(work: Promise<R>): Promise<R> {
    return work.catch((error) => Promise.reject(this.stopping.signal.aborted ? new Stale() : error));
  }

  protected reached(): void {
    this.lastContact = this.source.clock.monotonic();
    this.#refusals = 0;
    [this.interrupted, this.hadSynced] = [false, true];
    if (this.status === "forbidden") {
      failureLog.write(`allowed ${this.source.kind.plural}`, "info", `Now allowed to read ${this.#subject}`);
    }
    this.#become("synced");
  }

  get #subject(): string {
    const { kind, namespace } = this.source;
    return `${kind.plural} ${namespace === undefined ? "cluster-wide" : `in namespace ${namespace}`}`;
  }

  /** Reports a failure and says how long to wait. */
  #failed(error: unknown): number {
    const { kind } = this.source;
    this.lastError = messageOf(error);
    this.interrupted = true;
    if (hasCode(error, 403)) {
      const rule = `{apiGroups: ["${kind.group}"], resources: [${kind.plural}], verbs: [${this.verbs.join(", ")}]}`;
      const message = `Forbidden to read ${this.#subject}; grant the RBAC rule ${rule}`;
      if (this.status !== "forbidden") failureLog.write(`forbidden ${kind.plural}`, "warn", message);
      this.#become("forbidden");
      return backoff(++this.#refusals, FORBIDDEN_RETRY.first, FORBIDDEN_RETRY.longest);
    }
    const message = `Cannot watch ${this.#subject}, trying again: ${messageOf(error)}`;
    if (hasCode(error, 404) && kind.version === undefined) this.handler.vanished();
    // Load balancers drop healthy watches every day.
    else if (this.failures === 0 && this.status === "synced") log.debug(message);
    // Throttled by cause and not by kind, since an outage hits every kind.
    else failureLog.write(error instanceof ApiError ? `${error.code}` : "network", "warn", message);
    if (this.status === "syncing") this.#become("failing");
    const longest = Math.min(5000, this.source.timeout / 2);
    return Math.max(error instanceof ApiError ? error.retryAfter : 0, backoff(++this.failures, 50, longest));
  }

  #become(status: WatcherStatus): void {
    if (this.status === status) return;
    this.status = status;
    this.handler.statusChanged();
  }
}

/** Lists in pages, then watches from the list's version. */
export class ListWatch<T extends KubeObject> extends Watcher<T> {
  protected readonly verbs = ["get", "list", "watch"];
  #mustList = true;
  #watching?: AbortController;
  #distrustsCache = this.source.afterRewind;
  /** When the server last showed that it has reached `version`. */
  #confirmedAt = 0;
  /** Watches in a row that broke off or got no answer. */
  #broken = 0;
  #openedAt = 0;
  readonly #namespaceLists = new Semaphore(NAMESPACE_LISTS_AT_ONCE);

  override stop(): void {
    super.stop();
    this.#watching?.abort();
  }

  protected async list(): Promise<void> {
    const { namespace } = this.source;
    const { objects, version } = await this.#fetch({ namespace });
    [this.#mustList, this.#confirmedAt] = [false, this.source.clock.monotonic()];
    if (this.version !== undefined && !isNewer(version, this.version)) {
      // The watch has passed the list, by real changes or by undone ones that the API server still caches.
      return this.version === version ? undefined : await this.checkVersion();
    }
    this.version = version;
    this.#watching?.abort();
    this.handler.listed(namespace, objects, version);
  }

  override async relistIn(namespaces: ReadonlySet<string>): Promise<void> {
    if (this.source.namespace !== undefined || this.#distrustsCache) return await this.relist();
    await Promise.all(
      [...namespaces].map((namespace) =>
        this.shared(namespace, () => this.#namespaceLists.run(1, () => this.#listIn(namespace)))
      ),
    );
    const silence = this.source.clock.monotonic() - Math.max(this.lastContact, this.#openedAt);
    if (silence > SUSPECT_SILENCE) this.#watching?.abort();
  }

  /** The watch goes on from where it is, and skips the namespace's events up to the list's version. */
  async #listIn(namespace: string): Promise<void> {
    const only = this.source.kind === NAMESPACE ? { fieldSelector: `metadata.name=${namespace}` } : { namespace };
    const { objects, version } = await this.#fetch(only);
    const cached = this.versionIn(namespace) ?? "";
    if (!isNewer(version, cached)) return version === cached ? undefined : await this.checkVersion();
    for (const [each, listed] of this.ahead) if (!isNewer(listed, this.version ?? "")) this.ahead.delete(each);
    this.ahead.set(namespace, version);
    this.handler.listed(namespace, objects, version);
  }

  async #fetch(only: Pick<ListOptions, "namespace" | "fieldSelector">): Promise<{ objects: T[]; version: string }> {
    const { api, kind } = this.source;
    const { signal } = this.stopping;
    const before = this.furthest;
    const objects: T[] = [];
    const version = await api.list(kind, { ...only, signal }, (raw) => objects.push(this.handler.parse(raw)));
    signal.throwIfAborted();
    if (this.#distrustsCache) await this.#checkNewest(objects);
    // Versions only go back when etcd was restored. If they have caught up since, only the objects show it.
    if (before !== undefined && isNewer(before, version)) this.rewind();
    if (this.version !== undefined && this.handler.contradicts(objects, version, this.version)) this.rewind();
    return { objects, version };
  }

  /** An API server may answer even a list from its watch cache. It always reads a single object from etcd. */
  async #checkNewest(objects: T[]): Promise<void> {
    if (objects.length === 0) return;
    const { api, kind } = this.source;
    const { signal } = this.stopping;
    const { namespace, name, resourceVersion } = objects.map(({ metadata }) => metadata)
      .reduce((a, b) => isNewer(b.resourceVersion, a.resourceVersion) ? b : a);
    const live = await api.get(kind, namespace, name, { signal });
    signal.throwIfAborted();
    if (live === undefined || isNewer(resourceVersion, transform(kind, live).metadata.resourceVersion)) {
      throw new NetworkError(CACHE_AHEAD);
    }
  }

  /** Lists in place of watching, until the API server's watch cache has no undone change left to deliver. */
  async #poll(): Promise<void> {
    const { api, clock, kind, namespace } = this.source;
    const { signal } = this.stopping;
    const started = clock.monotonic();
    const cached = await api.latestVersion(kind, { namespace, cached: true, signal });
    await this.relist();
    this.#distrustsCache = isNewer(cached, this.version ?? "");
    if (!this.#distrustsCache) return;
    this.failures = 0;
    this.reached();
    failureLog.write("ahead", "warn", `Listing ${kind.plural} in place of watching them: ${CACHE_AHEAD}`);
    await clock.sleep(Math.max(SHORTEST_POLL, 10 * (clock.monotonic() - started)), signal);
  }

  protected async follow(): Promise<void> {
    if (this.#distrustsCache) return await this.#poll();
    if (this.#mustList) await this.relist();
    else if (this.source.clock.monotonic() - this.#confirmedAt > LONGEST_SILENCE) {
      await this.checkVersion().catch((error) => {
        this.#mustList = true;
        throw error;
      });
      this.#confirmedAt = this.source.clock.monotonic();
    }
    const { signal } = this.#watching = new AbortController();
    const [started, from] = [this.#openedAt = this.source.clock.monotonic(), this.version];
    try {
      await this.#watch(signal);
    } catch (error) {
      if (signal.aborted) return;
      const expired = hasCode(error, 410) || (hasCode(error, 504) && error.causes.includes("ResourceVersionTooLarge"));
      // During an outage etcd may have been restored, and have passed this watcher's version again.
      const outage = !hasCode(error, 429) && ++this.#broken > 1;
      this.#mustList ||= expired || outage || hasCode(error, 403);
      if (!expired) throw error;
    }
    this.#broken = 0;
    // Resume at once, unless the server hangs up on every watch.
    if (this.version !== from || this.source.clock.monotonic() - started > 500) this.failures = 0;
    else await this.source.clock.sleep(backoff(++this.failures, 10, 5000), this.stopping.signal);
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const { api, kind, namespace, timeout } = this.source;
    const events = await api.watch(kind, { namespace, version: this.version ?? "", timeout, signal });
    // Synced only once the watch is accepted, or a kind that may be listed but not watched would flap.
    this.reached();
    for await (const { type, version, object } of events) {
      if (signal.aborted) return;
      const parsed = type === "BOOKMARK" ? undefined : this.handler.parse(object);
      [this.version, this.lastContact, this.failures] = [version, this.source.clock.monotonic(), 0];
      [this.#confirmedAt, this.#broken] = [this.lastContact, 0];
      if (parsed === undefined || !isNewer(version, this.ahead.get(namespaceOf(kind, parsed)) ?? "")) continue;
      this.handler.changed(parsed, type === "DELETED");
    }
  }
}

/** Reads one Namespace on a timer: a Role can grant `get` on its own Namespace, but never `list` or `watch`. */
export class NamespacePoller<T extends KubeObject> extends Watcher<T> {
  protected readonly verbs = ["get"];

  protected async list(): Promise<void> {
    const { api, kind, namespace = "" } = this.source;
    const raw = await api.get(kind, "", namespace, { signal: this.stopping.signal });
    this.handler.listed(namespace, raw === undefined ? [] : [this.handler.parse(raw)], undefined);
  }

  protected async follow(): Promise<void> {
    await this.relist();
    this.failures = 0;
    this.reached();
    await this.source.clock.sleep(this.source.timeout / 3, this.stopping.signal);
  }
}

function newest(versions: (string | undefined)[]): string | undefined {
  return versions.reduce((a, b) => b !== undefined && isNewer(b, a ?? "") ? b : a, undefined);
}
