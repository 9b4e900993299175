import { SingleFlight } from "../../single_flight.ts";
import { backoff, type Clock } from "../../time.ts";
import type { LastCall, Prober, ProbeState } from "../reconciler.ts";
import type { Call } from "../result.ts";
import { Retained } from "./retained.ts";

const FIRST_RETRY = 1000;

type Ended = Omit<LastCall<unknown>, "age"> & {
  inputVersion: string;
  failures: number;
  ended: number;
  endedAt: number;
};

/** Makes one controller's calls outside the cluster. Forgetting a call only means making it again. */
export class Probes {
  /** The last call of each name. The keys that use a name are requeued whenever a call of that name ends. */
  readonly calls = new Retained<{ last?: Ended }>(() => ({}));
  /** Counts the beginnings and ends of calls, to put them in order, which a coarse clock could not. */
  sequence = 0;
  readonly #flights = new SingleFlight<void>();
  #cleared = new AbortController();

  constructor(
    private readonly prober: Prober | undefined,
    private readonly clock: Clock,
    private readonly requeue: (key: string) => void,
  ) {}

  /** `triggeredAt` is the value of `sequence` when the key was last triggered. */
  get(name: string, inputVersion: string, triggeredAt = -1): ProbeState<unknown> {
    const last = this.calls.get(name)?.last;
    return {
      last: last?.inputVersion === inputVersion ? { ...last, age: this.clock.monotonic() - last.endedAt } : undefined,
      failedAt: last?.failures ? last.ended : 0,
      triggered: triggeredAt >= (last?.began ?? 0),
    };
  }

  /** Keys that ask for one name share a call that begins after they asked. `clear` aborts it without an error. */
  async probe(key: string, call: Call, leading: AbortSignal): Promise<void> {
    const signal = AbortSignal.any([leading, this.#cleared.signal]);
    await this.#flights.run(call.name, () =>
      this.call(key, call, signal).catch((error) => {
        if (!signal.aborted) throw error;
      }));
  }

  /** Makes a call that is not shared, and that only the signal aborts, as a write needs. */
  async call(key: string, { name, inputVersion, input }: Call, signal: AbortSignal): Promise<void> {
    if (this.prober === undefined) throw new Error(`The controller asks for the call ${name}, but has no prober`);
    signal.throwIfAborted();
    const { value: entry, users } = this.calls.use(key, name);
    const began = ++this.sequence;
    const { output, failed } = await this.prober.call(input, signal);
    signal.throwIfAborted();
    const failures = failed ? (entry.last?.inputVersion === inputVersion ? entry.last.failures : 0) + 1 : 0;
    const retryAfter = failed ? backoff(failures, FIRST_RETRY, this.prober.longestRetry) : Infinity;
    const [ended, endedAt] = [++this.sequence, this.clock.monotonic()];
    entry.last = { output, inputVersion, failures, retryAfter, began, ended, endedAt };
    for (const user of users) this.requeue(user);
  }

  clear(): void {
    this.#cleared.abort();
    this.#cleared = new AbortController();
    this.calls.clear();
  }
}
