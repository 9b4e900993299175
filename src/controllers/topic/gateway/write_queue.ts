import { Semaphore } from "../../../semaphore.ts";
import { ConditionError } from "../condition_error.ts";

/** Runs a gateway's writes one at a time: Ceph answers 500 to writes that overlap, even of different topics. */
export class WriteQueue {
  readonly #turn = new Semaphore(1);
  #outage?: ConditionError;

  run<T>(write: () => Promise<T>): Promise<T> {
    const outage = this.#outage;
    return this.#turn.run(1, () => {
      // Writes queued behind an unanswered one fail with it, rather than each wait out a deadline.
      if (this.#outage !== outage) throw this.#outage;
      return write().catch((error) => {
        if (error instanceof ConditionError && error.reason === "GatewayUnreachable") this.#outage = error;
        throw error;
      });
    });
  }
}
