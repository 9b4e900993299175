import { gauge } from "../metrics.ts";
import { HttpError } from "./http_error.ts";

export const MOST_WAITERS = 64;

const waiting = gauge("waiting_triggers", "Triggers that are waiting for a value to land.");

/** The trigger requests that are held open by `?wait=`. */
export class Waiters {
  readonly #open = new Set<AbortController>();

  /** Runs a wait, which is aborted if the caller hangs up or keywake stops. */
  async admit<T>(request: Request, wait: (signal: AbortSignal) => Promise<T>): Promise<T> {
    if (this.#open.size >= MOST_WAITERS) {
      throw new HttpError(429, "TooManyWaiters", `${MOST_WAITERS} triggers are waiting already; try again shortly`, {
        "retry-after": "5",
      });
    }
    const waiter = new AbortController();
    const hangUp = () => waiter.abort(new HttpError(400, "HungUp", "The caller has hung up"));
    request.signal.addEventListener("abort", hangUp);
    if (request.signal.aborted) hangUp();
    waiting.set(this.#open.add(waiter).size);
    try {
      return await wait(waiter.signal);
    } finally {
      request.signal.removeEventListener("abort", hangUp);
      this.#open.delete(waiter);
      waiting.set(this.#open.size);
    }
  }

  /** Answers every waiter, so that `curl --retry` can ask another replica. */
  dismiss(): void {
    const error = new HttpError(503, "Stopping", "This replica is stopping; ask again", { "retry-after": "1" });
    for (const waiter of this.#open) waiter.abort(error);
  }
}
