import { createHash } from "node:crypto";
import { type Kind, transform } from "../../api/kind.ts";
import type { KubeObject } from "../../api/object.ts";
import { describe, refTo } from "../../api/ref.ts";
import { messageOf } from "../../errors.ts";
import type { Api } from "../../kube/api.ts";
import { getLogger } from "../../log.ts";
import { Semaphore } from "../../semaphore.ts";
import type { Clock } from "../../time.ts";
import { keyFor } from "../keys.ts";
import { Stale } from "../result.ts";
import { type Content, countKeys, type Fingerprint, parseContent, type Values } from "./fingerprint.ts";
import type { Informers } from "./informers.ts";
import { RecentValues } from "./recent_values.ts";
import { isWorker, SharedRead } from "./shared_read.ts";
import type { Index } from "./store.ts";

const log = getLogger("cache");

/** With this many unread objects, and a tenth of all that have the label, listing them is cheaper than reading each. */
const WORTH_A_LIST = 20;
/** A list spans all tenants, and one of them can make it slow or fail. Readers then fetch their own object. */
const LIST = { patience: 2000, pauseAfterFailure: 60_000 };
/** A list is often slow because its objects are large. Beside it, those of one name are fetched this many at a time. */
const BESIDE_A_LIST = 2;

/** The paged list of one kind. Times are on the monotonic clock. */
interface Listing {
  labelled: Index<KubeObject>;
  running?: Promise<void>;
  /** For reads beside the running list, by object name, which the copies of one source share. */
  turns: Map<string, Semaphore>;
  /** When the running list began, or last delivered an object. */
  progressedAt: number;
  failedAt: number;
  /** How many unread objects were asked for without a pause, and when the last was. */
  demand: { count: number; at: number };
  done?: boolean;
}

/**
 * The content of Secrets and ConfigMaps, which the caches leave out. It is fetched only on demand, and kept as a
 * fingerprint for as long as that version of the object is cached.
 */
export class Contents {
  readonly #fingerprints = new WeakMap<KubeObject, Fingerprint>();
  readonly #recent: RecentValues;
  readonly #reads = new Map<KubeObject, SharedRead<Content>>();
  readonly #writes = new Map<string, Promise<unknown>>();
  readonly #listings = new Map<Kind, Listing>();
  #label?: string;

  constructor(private readonly api: Api, private readonly informers: Informers, private readonly clock: Clock) {
    this.#recent = new RecentValues(clock);
  }

  /** Objects with this label are many and alike. When many are unread, as after a start, they are listed in pages. */
  listInPages(label: string): void {
    this.#label = label;
  }

  /** Throws `Stale` if the object has moved on, so that content never meets another version's annotations. */
  async fingerprint(kind: Kind, object: KubeObject): Promise<Fingerprint> {
    if (this.known(object) === undefined) await this.#writes.get(keyFor(kind, object))?.catch(() => {});
    const label = this.#label;
    const fetch = async () => this.known(object) ?? (await this.#read(kind, object)).fingerprint;
    if (this.known(object) || !label || !(label in object.metadata.labels)) return fetch();
    await this.#awaitList(kind, label);
    const listing = this.#listings.get(kind);
    if (this.known(object) || !listing?.running) return fetch();
    const { name } = object.metadata;
    const turns = listing.turns.get(name) ?? new Semaphore(BESIDE_A_LIST);
    listing.turns.set(name, turns);
    return turns.run(1, fetch);
  }

  async values(kind: Kind, object: KubeObject): Promise<Values> {
    return this.#recent.get(object) ?? (await this.#read(kind, object)).values;
  }

  /** A reader that keeps what `derive` makes of an object's values, and so fetches each version once. */
  deriving<T>(kind: Kind, derive: (values: Values) => T): (object: KubeObject) => Promise<T> {
    const derived = new WeakMap<KubeObject, T>();
    return async (object) => {
      if (!derived.has(object)) derived.set(object, derive(await this.values(kind, object)));
      return derived.get(object) as T;
    };
  }

  known(object: KubeObject): Fingerprint | undefined {
    return this.#fingerprints.get(object);
  }

  /** Notes what one of keywake's own writes leaves. The watch can show it first; readers then wait for the reply. */
  async written(key: string, content: Fingerprint, write: Promise<KubeObject | undefined>): Promise<void> {
    const noted = write.then((object) => object && this.#fingerprints.set(object, content));
    this.#writes.set(key, noted);
    await noted.finally(() => this.#writes.delete(key));
  }

  #read(kind: Kind, object: KubeObject): Promise<Content> {
    const running = this.#reads.get(object);
    if (running) return running.join();
    const reply = this.#fetch(kind, object).finally(() => this.#reads.delete(object));
    this.#reads.set(object, new SharedRead(this.clock, describe(refTo(kind.kind, object)), reply));
    return reply;
  }

  async #fetch(kind: Kind, object: KubeObject): Promise<Content> {
    const { namespace, name, resourceVersion } = object.metadata;
    const { quota } = this.informers;
    if (quota.exceeded.has(namespace)) throw new Stale();
    const raw = await this.api.get(kind, namespace, name, { whole: true });
    const informers = this.informers.holding(kind);
    if (raw === undefined) {
      for (const informer of informers) informer.forget(object.metadata);
      throw new Stale();
    }
    const live = transform(kind, raw);
    if (informers.some((informer) => informer.noticeRewind(object, live))) throw new Stale();
    const unchanged = live.metadata.resourceVersion === resourceVersion;
    const cached = unchanged ? [object] : informers.flatMap((informer) => informer.assume(raw) ?? []);
    if (!cached.every((each) => this.#admitsKeys(kind, each, raw))) throw new Stale();
    const content = parseContent(raw);
    for (const each of cached) {
      this.#fingerprints.set(each, content.fingerprint);
      this.#recent.keep(each, content.values);
    }
    if (!unchanged) throw new Stale();
    return content;
  }

  /** A version that has left the cache meanwhile is not charged, since nothing would take the charge back. */
  #admitsKeys(kind: Kind, object: KubeObject, raw: unknown): boolean {
    const { namespace, name } = object.metadata;
    const isCached = this.informers.holding(kind).some((informer) => informer.get(namespace, name) === object);
    return this.informers.quota.admitKeys(kind, object, isCached ? countKeys(raw) : 0);
  }

  /** Waits a while for the list that is under way. One is started if it is worth it. */
  async #awaitList(kind: Kind, label: string): Promise<void> {
    const { clock } = this;
    const listing: Listing = this.#listings.get(kind) ?? {
      labelled: this.informers.of(kind).store.index(({ metadata }) => label in metadata.labels ? [label] : []),
      turns: new Map(),
      progressedAt: 0,
      failedAt: -Infinity,
      demand: { count: 0, at: -Infinity },
    };
    this.#listings.set(kind, listing);
    if (listing.running === undefined) {
      if (clock.monotonic() - listing.failedAt < LIST.pauseAfterFailure) return;
      // Workers go on to read every object. A query may be about one small chain, so it has to show its demand first.
      const [{ count, at }, now] = [listing.demand, clock.monotonic()];
      listing.demand = { count: now - at < LIST.patience ? count + 1 : 1, at: now };
      if (!isWorker() && listing.demand.count < WORTH_A_LIST) return;
      const labelled = listing.labelled(label);
      const unread = labelled.filter((each) => !this.#fingerprints.has(each)).length;
      if (unread < (listing.done ? Math.max(WORTH_A_LIST, labelled.length / 10) : 2)) return;
      listing.progressedAt = clock.monotonic();
      listing.running = this.#list(kind, label, listing).then(() => void (listing.done = true), (error) => {
        listing.failedAt = clock.monotonic();
        log.warn(`Cannot list the content of ${kind.plural}, so reading them one by one: ${messageOf(error)}`);
      }).finally(() => {
        listing.running = undefined;
        listing.turns.clear();
      });
    }
    await clock.settlesWithin(listing.progressedAt + LIST.patience - clock.monotonic(), listing.running);
  }

  async #list(kind: Kind, label: string, listing: Listing): Promise<void> {
    const informer = this.informers.of(kind);
    // Thousands of objects with the same content then share one fingerprint.
    const distinct = new Map<string, Fingerprint>();
    const note = (raw: unknown) => {
      listing.progressedAt = this.clock.monotonic();
      const object = informer.assume(raw);
      if (object === undefined || !this.#admitsKeys(kind, object, raw)) return;
      const { fingerprint } = parseContent(raw);
      const text = JSON.stringify({ ...fingerprint, entries: [...fingerprint.entries] });
      const hash = createHash("sha256").update(text).digest("base64url");
      const shared = distinct.get(hash) ?? fingerprint;
      distinct.set(hash, shared);
      this.#fingerprints.set(object, shared);
    };
    for (const { source: { namespace }, status } of informer.watchers) {
      if (status === "synced") await this.api.list(kind, { namespace, labelSelector: label, whole: true }, note);
    }
  }
}
