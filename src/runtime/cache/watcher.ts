import type { Kind } from "../../api/kind.ts";
import { isNewer, type KubeObject } from "../../api/object.ts";
import { messageOf } from "../../errors.ts";
import type { Api } from "../../kube/api.ts";
import { ApiError, hasCode } from "../../kube/errors.ts";
import { getLogger } from "../../log.ts";
import { SingleFlight } from "../../single_flight.ts";
import { ThrottledLog } from "../../throttled_log.ts";
import { backoff, type Clock } from "../../time.ts";

const log = getLogger("watch");
const failureLog = new ThrottledLog(log, 3);

/** An API server that has just started refuses everyone for a moment. */
const FORBIDDEN_RETRY = { first: 500, longest: 5000 };

/** `failing` is only for a watcher that has never synced. `synced` lasts through an outage. */
export type WatcherStatus = "syncing" | "failing" | "forbidden" | "synced";

export interface WatchSource {
  api: Api;
  clock: Clock;
  kind: Kind;
  /** Absent for the whole cluster. */
  namespace: string | undefined;
  timeout: number;
}

export interface WatchHandler<T> {
  parse(raw: unknown): T;
  /** Everything in scope as of `version`. Without a version, the list replaces even newer cached objects. */
  listed(objects: T[], version: string | undefined): void;
  changed(object: T, deleted: boolean): void;
  statusChanged(): void;
  /** The server answered 404: the kind, or its version, is no longer served. */
  vanished(): void;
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

  /** Resolves once the cache holds everything that the server held when this was called. */
  relist(): Promise<void> {
    return this.#lists.run("list", () => this.list());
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

  override stop(): void {
    super.stop();
    this.#watching?.abort();
  }

  protected async list(): Promise<void> {
    const { api, kind, namespace } = this.source;
    const { signal } = this.stopping;
    const before = this.version;
    const objects: T[] = [];
    const version = await api.list(kind, { namespace, signal }, (raw) => objects.push(this.handler.parse(raw)));
    signal.throwIfAborted();
    this.#mustList = false;
    // Versions only go back when etcd was restored from a backup.
    const rewound = before !== undefined && isNewer(before, version);
    const outdated = this.version !== undefined && !isNewer(version, this.version);
    if (outdated && !rewound) return;
    this.version = version;
    this.#watching?.abort();
    this.handler.listed(objects, rewound ? undefined : version);
  }

  protected async follow(): Promise<void> {
    if (this.#mustList) await this.relist();
    const { signal } = this.#watching = new AbortController();
    const [started, from] = [this.source.clock.monotonic(), this.version];
    try {
      await this.#watch(signal);
    } catch (error) {
      if (signal.aborted) return;
      const expired = hasCode(error, 410) || (hasCode(error, 504) && error.causes.includes("ResourceVersionTooLarge"));
      this.#mustList ||= expired || hasCode(error, 403);
      if (!expired) throw error;
    }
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
      if (parsed !== undefined) this.handler.changed(parsed, type === "DELETED");
    }
  }
}

/** Reads one Namespace on a timer: a Role can grant `get` on its own Namespace, but never `list` or `watch`. */
export class NamespacePoller<T extends KubeObject> extends Watcher<T> {
  protected readonly verbs = ["get"];

  protected async list(): Promise<void> {
    const { api, kind, namespace = "" } = this.source;
    const raw = await api.get(kind, "", namespace, { signal: this.stopping.signal });
    this.handler.listed(raw === undefined ? [] : [this.handler.parse(raw)], undefined);
  }

  protected async follow(): Promise<void> {
    await this.relist();
    this.failures = 0;
    this.reached();
    await this.source.clock.sleep(this.source.timeout / 3, this.stopping.signal);
  }
}
