import { ConditionError } from "../condition_error.ts";

/** Runs one gateway's writes one at a time: it answers 500 to writes that overlap, even of different topics. */
export class Lane {
  #tail: Promise<unknown> = Promise.resolve();
  #outage?: ConditionError;

  run<T>(write: () => Promise<T>): Promise<T> {
    const known = this.#outage;
    const result = this.#tail.then(async () => {
      // Those that queued behind a write which got no answer would each wait out a deadline of their own.
      if (this.#outage !== known) throw this.#outage;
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
