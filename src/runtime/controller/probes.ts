import { SingleFlight } from "../../single_flight.ts";
import { backoff, type Clock } from "../../time.ts";
import type { LastCall, Prober, ProbeState } from "../reconciler.ts";
import type { Call } from "../result.ts";

const FIRST_RETRY = 1000;

interface Entry {
  /** The queue keys whose last reconcile read this name. */
  readers: Set<string>;
  last?: Omit<LastCall<unknown>, "age"> & { inputVersion: string; failures: number; endedAt: number; ended: number };
}

/**
 * Makes one controller's calls outside the cluster, and remembers the last under each name for as long as any key reads
 * it. Forgetting a call only means making it again.
 */
export class Probes {
  readonly #entries = new Map<string, Entry>();
  readonly #namesByKey = new Map<string, Set<string>>();
  readonly #triggers = new Map<string, number>();
  readonly #flights = new SingleFlight<void>();
  #cleared = new AbortController();
  /** Puts triggers and calls in order, which a coarse clock could not. */
  #sequence = 0;

  constructor(
    private readonly prober: Prober | undefined,
    private readonly clock: Clock,
    private readonly requeue: (key: string) => void,
  ) {}

  keys(): Iterable<string> {
    return this.#namesByKey.keys();
  }

  get(key: string, name: string, inputVersion: string): ProbeState<unknown> {
    const last = this.#entries.get(name)?.last;
    return {
      last: last?.inputVersion === inputVersion ? { ...last, age: this.clock.monotonic() - last.endedAt } : undefined,
      failedAt: last?.failures ? last.ended : 0,
      triggered: (this.#triggers.get(key) ?? 0) > (last?.began ?? 0),
    };
  }

  /** The key is requeued whenever a call of this name ends. */
  subscribe(key: string, name: string): Entry {
    const entry = this.#entries.get(name) ?? { readers: new Set() };
    this.#entries.set(name, entry);
    this.#namesByKey.set(key, (this.#namesByKey.get(key) ?? new Set<string>()).add(name));
    entry.readers.add(key);
    return entry;
  }

  /** Ends the key's other subscriptions, and forgets the calls that are left without a reader. */
  retain(key: string, names: ReadonlySet<string>): void {
    const subscribed = this.#namesByKey.get(key);
    for (const name of subscribed ?? []) {
      if (names.has(name)) continue;
      const readers = this.#entries.get(name)?.readers;
      subscribed?.delete(name);
      if (readers?.delete(key) && readers.size === 0) this.#entries.delete(name);
    }
    if (subscribed?.size === 0) this.#namesByKey.delete(key);
  }

  trigger(key: string): void {
    if (this.prober) this.#triggers.set(key, ++this.#sequence);
  }

  forgetTrigger(key: string): void {
    this.#triggers.delete(key);
  }

  /** Keys that ask for one name share a call that begins after they asked. `clear` aborts it without an error. */
  async probe(key: string, call: Call, leading: AbortSignal): Promise<void> {
    const [entry, signal] = [this.subscribe(key, call.name), AbortSignal.any([leading, this.#cleared.signal])];
    await this.#flights.run(call.name, () =>
      this.#call(entry, call, signal).catch((error) => {
        if (!signal.aborted) throw error;
      }));
  }

  /** A write is never shared, and only the loss of the Lease aborts it. */
  effect(key: string, call: Call, leading: AbortSignal): Promise<void> {
    return this.#call(this.subscribe(key, call.name), call, leading);
  }

  /** For when the controller stops working: another replica may then record newer results. */
  clear(): void {
    this.#cleared.abort();
    this.#cleared = new AbortController();
    for (const map of [this.#entries, this.#namesByKey, this.#triggers]) map.clear();
  }

  async #call(entry: Entry, { name, inputVersion, input }: Call, signal: AbortSignal): Promise<void> {
    if (this.prober === undefined) throw new Error(`The controller asks for the call ${name}, but has no prober`);
    signal.throwIfAborted();
    const began = ++this.#sequence;
    const { output, failed } = await this.prober.call(input, signal);
    signal.throwIfAborted();
    const failures = failed ? (entry.last?.inputVersion === inputVersion ? entry.last.failures : 0) + 1 : 0;
    const retryAfter = failed ? backoff(failures, FIRST_RETRY, this.prober.longestRetry) : Infinity;
    const [ended, endedAt] = [++this.#sequence, this.clock.monotonic()];
    entry.last = { output, inputVersion, failures, retryAfter, began, ended, endedAt };
    for (const key of entry.readers) this.requeue(key);
  }
}
