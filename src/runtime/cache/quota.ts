import { BASELINE_ANNOTATION } from "../../api/annotations/restart.ts";
import { type Kind, transform } from "../../api/kind.ts";
import type { KubeObject, StringMap } from "../../api/object.ts";
import type { Settings } from "../../api/settings.ts";
import { getLogger } from "../../log.ts";
import { ThrottledLog } from "../../throttled_log.ts";
import { type Clock, doubling } from "../../time.ts";
import { blocked, type Condition } from "../result.ts";
import { excessOf } from "./footprint.ts";

const log = new ThrottledLog(getLogger("cache"));

const OVER_LIMIT = "NamespaceOverLimit";

/** Each change of state has all keys reconciled, so a namespace that keeps going over stays so ever longer. */
const HOLD = { first: 1000, longest: 5 * 60_000, forgottenAfter: 15 * 60_000 };
const RECHECK = 500;
/** By then the cache has the result of a write. */
const RESERVED_FOR = 10_000;

/** What ties a copy or a pull target to its source, whose waits must still find it. */
const LINK = { key: /\/(mirror|mirrored|mirror-from|reflects|replicate-from)$/i, longest: 1024, most: 4 };
/** A baseline tells which slots a workload holds. This is room for one that follows about 25 objects. */
const LONGEST_BASELINE = 4096;

interface Account {
  /** The sum over the cached objects, stubs included. */
  bytes: number;
  /** The objects that count, each with its kind and its share of `bytes`. */
  charges: Map<KubeObject, { kind: Kind; bytes: number }>;
  /** What lists under way will add, by `Kind/name`. A list is cached only once it is whole. */
  listing: Map<string, number>;
  listingBytes: number;
}

interface QuotaOptions {
  settings: Pick<Settings, "systemNamespace" | "namespaceMemoryLimit">;
  clock: Clock;
  /** Reads a stub's object again. */
  refresh(kind: Kind, stub: KubeObject): Promise<void>;
  /** A namespace has gone over the limit, or has come back. */
  changed(): void;
}

/**
 * Bounds the memory that each namespace's objects take. Past the limit a large object is cached as a stub, and the
 * whole namespace is out of scope: its objects are unknown, and nothing is done there, until all fit again.
 */
export class Quota {
  /** How often a namespace has gone over the limit, or has come back. */
  changes = 0;
  readonly #accounts = new Map<string, Account>();
  readonly #over = new Set<string>();
  readonly #relapses = new Map<string, { count: number; at: number }>();
  /** What writes under way will add to each namespace, in order of expiry. */
  readonly #reserved = new Map<string, { bytes: number; until: number }>();
  readonly #stopping = new AbortController();
  readonly #limit: number;

  constructor(private readonly options: QuotaOptions) {
    this.#limit = options.settings.namespaceMemoryLimit * 2 ** 20;
  }

  /** The namespaces that are over the limit. */
  get exceeded(): ReadonlySet<string> {
    return this.#over;
  }

  /** The condition of everything in a namespace that is over the limit. It tells one of the large objects its size. */
  conditionIn(namespace: string, object?: KubeObject): Condition | undefined {
    if (!this.#over.has(namespace)) return undefined;
    const bytes = object && this.#accounts.get(namespace)?.charges.get(object)?.bytes;
    return blocked(
      OVER_LIMIT,
      `The objects in namespace ${namespace} need more than ${this.options.settings.namespaceMemoryLimit} MiB of ` +
        `keywake's memory${bytes ? `, and this one ${Math.ceil(bytes / 1024)} KiB` : ""}, so keywake changes nothing ` +
        "there; delete or shrink those with very long annotations or very many keys or labels, or raise keywake's " +
        "--namespace-memory-limit",
    );
  }

  /** Whether an object counts against its namespace's limit, by its metadata or by the keys that a read has shown. */
  counts(object: KubeObject): boolean {
    return Boolean(object.excess || this.#accounts.get(object.metadata.namespace)?.charges.has(object));
  }

  /** Whether a namespace's objects, stubs included, would all fit. */
  fits(namespace: string): boolean {
    return (this.#accounts.get(namespace)?.bytes ?? 0) <= this.#limit;
  }

  /** Whether keywake may add this much for another namespace. It leaves half, so that nobody can push one over. */
  hasRoom(namespace: string, bytes: number): boolean {
    return (this.#accounts.get(namespace)?.bytes ?? 0) + bytes <= this.#limit / 2;
  }

  /** Takes that room just before a write, since many writes are decided at once. Says whether it was still there. */
  reserve(namespace: string, bytes: number): boolean {
    const now = this.options.clock.monotonic();
    for (const [each, { until }] of this.#reserved) {
      if (until > now) break;
      this.#reserved.delete(each);
    }
    const sum = bytes + (this.#reserved.get(namespace)?.bytes ?? 0);
    if (!this.hasRoom(namespace, sum)) return false;
    this.#reserved.delete(namespace);
    this.#reserved.set(namespace, { bytes: sum, until: now + RESERVED_FOR });
    return true;
  }

  /** What to cache of an object that has just been parsed: the object, or a stub if there is no room for it. */
  admit<T extends KubeObject>(kind: Kind<T>, object: T, cached: T | undefined): T {
    const bytes = this.#excessOf(object);
    if (bytes === 0) return object;
    const account = this.#accountOf(object);
    const growth = bytes - (cached && account.charges.get(cached)?.bytes || 0);
    noteListing(account, kind, object, Math.max(0, growth));
    const hasRoom = account.bytes + account.listingBytes + Math.min(0, growth) <= this.#limit;
    const admitted = hasRoom ? object : stubOf(kind, object);
    return Object.assign(admitted, { excess: bytes });
  }

  /** Follows a store. */
  stored(kind: Kind, before: KubeObject | undefined, after: KubeObject | undefined): void {
    const object = after ?? before;
    const account = object && (after?.excess ? this.#accountOf(after) : this.#accounts.get(object.metadata.namespace));
    if (!object || !account) return;
    noteListing(account, kind, object, 0);
    if (before) charge(account, kind, before, 0);
    if (after) charge(account, kind, after, after.excess ?? 0);
    this.#review(object.metadata.namespace, account, after?.isStub);
  }

  /** Forgets what a kind's lists were to add. */
  listed(kind: Kind): void {
    for (const [namespace, account] of this.#accounts) {
      for (const [key, bytes] of account.listing) {
        if (key.startsWith(`${kind.kind}/`) && account.listing.delete(key)) account.listingBytes -= bytes;
      }
      this.#review(namespace, account);
    }
  }

  /** Counts the data keys of a cached object, which its managedFields need not list. Says whether they may be kept. */
  admitKeys(kind: Kind, object: KubeObject, count: number): boolean {
    const bytes = count > (object.dataKeys ?? 0) && !object.isStub ? this.#excessOf(object, count) : 0;
    if (bytes > 0) {
      const account = this.#accountOf(object);
      charge(account, kind, object, bytes);
      this.#review(object.metadata.namespace, account);
    }
    return !this.#over.has(object.metadata.namespace);
  }

  stop(): void {
    this.#stopping.abort();
  }

  /** keywake's own namespace holds its records, and no tenant writes there. */
  #excessOf(object: KubeObject, dataKeys = object.dataKeys ?? 0): number {
    const { namespace } = object.metadata;
    const isExempt = namespace === "" || namespace === this.options.settings.systemNamespace;
    return isExempt ? 0 : excessOf(object, dataKeys);
  }

  #accountOf({ metadata: { namespace } }: KubeObject): Account {
    const account = this.#accounts.get(namespace) ??
      { bytes: 0, charges: new Map(), listing: new Map(), listingBytes: 0 };
    this.#accounts.set(namespace, account);
    return account;
  }

  #review(namespace: string, account: Account, hasStub = false): void {
    if (account.charges.size + account.listing.size === 0) this.#accounts.delete(namespace);
    if (this.#over.has(namespace) || (account.bytes <= this.#limit && !hasStub)) return;
    this.#over.add(namespace);
    log.write("over", "warn", this.conditionIn(namespace)?.message ?? "", { reason: OVER_LIMIT });
    this.changes++;
    this.options.changed();
    void this.#recover(namespace);
  }

  /** Waits until the namespace fits, then reads what it has only stubs of. */
  async #recover(namespace: string): Promise<void> {
    const { clock, refresh, changed } = this.options;
    const { signal } = this.#stopping;
    const stubs = () => [...this.#accounts.get(namespace)?.charges ?? []].filter(([{ isStub }]) => isStub);
    await clock.sleep(this.#holdFor(namespace), signal);
    while (!signal.aborted && (!this.fits(namespace) || stubs().length > 0)) {
      for (const [stub, { kind }] of this.fits(namespace) ? stubs() : []) {
        // A list that failed leaves its share behind.
        this.listed(kind);
        if (!await refresh(kind, stub).then(() => this.fits(namespace) && !signal.aborted, () => false)) break;
      }
      await clock.sleep(RECHECK, signal);
    }
    if (signal.aborted) return;
    this.#over.delete(namespace);
    log.write("fits", "info", `The objects in namespace ${namespace} fit into keywake's memory again`);
    this.changes++;
    changed();
  }

  #holdFor(namespace: string): number {
    const now = this.options.clock.monotonic();
    for (const [each, { at }] of this.#relapses) if (now - at > HOLD.forgottenAfter) this.#relapses.delete(each);
    const count = (this.#relapses.get(namespace)?.count ?? 0) + 1;
    this.#relapses.set(namespace, { count, at: now });
    return doubling(count, HOLD.first, HOLD.longest);
  }
}

function charge(account: Account, kind: Kind, object: KubeObject, bytes: number): void {
  account.bytes += bytes - (account.charges.get(object)?.bytes ?? 0);
  if (bytes > 0) account.charges.set(object, { kind, bytes });
  else account.charges.delete(object);
}

function noteListing(account: Account, { kind }: Kind, { metadata: { name } }: KubeObject, bytes: number): void {
  const key = `${kind}/${name}`;
  account.listingBytes += bytes - (account.listing.get(key) ?? 0);
  if (bytes > 0) account.listing.set(key, bytes);
  else account.listing.delete(key);
}

function stubOf<T extends KubeObject>(kind: Kind<T>, { metadata }: T): T {
  const { name, namespace, uid, resourceVersion, creationTimestamp } = metadata;
  const links = (map: StringMap) =>
    Object.fromEntries(
      Object.entries(map).filter(([key, text]) => LINK.key.test(key) && text.length <= LINK.longest)
        .slice(0, LINK.most),
    );
  const [labels, annotations] = [links(metadata.labels), links(metadata.annotations)];
  const baseline = metadata.annotations[BASELINE_ANNOTATION];
  if (baseline && baseline.length <= LONGEST_BASELINE) annotations[BASELINE_ANNOTATION] = baseline;
  const raw = { metadata: { name, namespace, uid, resourceVersion, creationTimestamp, labels, annotations } };
  return Object.assign(transform(kind, raw), { isStub: true });
}
