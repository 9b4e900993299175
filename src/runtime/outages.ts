import { NAMESPACE } from "../api/kinds/core.ts";
import type { Api } from "../kube/api.ts";
import { hasCode } from "../kube/errors.ts";
import { SingleFlight } from "../single_flight.ts";
import type { Clock } from "../time.ts";

const DEADLINE = 5000;

/** Tells an outage of the whole API server from one object's trouble, by reading keywake's own Namespace. */
export class Outages {
  readonly #reads = new SingleFlight<void>();
  #lastSeen = -Infinity;

  constructor(private readonly api: Api, private readonly clock: Clock, private readonly namespace: string) {}

  /** Whether the server answers now, and was not found down at or after this monotonic time. */
  async noneSince(time: number): Promise<boolean> {
    if (this.#lastSeen < time) await this.#reads.run("", () => this.#read());
    return this.#lastSeen < time;
  }

  async #read(): Promise<void> {
    try {
      await this.api.get(NAMESPACE, "", this.namespace, { signal: AbortSignal.timeout(DEADLINE) });
    } catch (error) {
      // keywake may lack the right, and a refusal is an answer too.
      if (!hasCode(error, 403)) this.#lastSeen = this.clock.monotonic();
    }
  }
}
