import { ConditionError } from "../condition_error.ts";

/** Runs a gateway's writes one at a time: Ceph answers 500 to writes that overlap, even of different topics. */
export class WriteQueue {
  #tail: Promise<unknown> = Promise.resolve();
  #outage?: ConditionError;

  run<T>(write: () => Promise<T>): Promise<T> {
    const outage = this.#outage;
    const result = this.#tail.then(async () => {
      // Writes queued behind an unanswered one fail with it, rather than each wait out a deadline.
      if (this.#outage !== outage) throw this.#outage;
      try {
        return await write();
      } catch (error) {
        if (error instanceof ConditionError && error.reason === "GatewayUnreachable") this.#outage = error;
        throw error;
      }
    });
    this.#tail = result.catch(() => {});
    return result;
  }
}
