import { gauge } from "../metrics.ts";
import { HttpError, hungUp } from "./http_error.ts";

export const MOST_WAITERS = 64;

const waiting = gauge("waiting_triggers", "Triggers that are waiting for a value to land.");

/** The requests that are held open for long, such as by `?wait=`. */
export class Waiters {
  readonly #open = new Set<AbortController>();

  /** Runs a wait, which is aborted if the caller hangs up or keywake stops. It is refused while `most` are open. */
  async admit<T>(request: Request, wait: (signal: AbortSignal) => Promise<T>, most = MOST_WAITERS): Promise<T> {
    if (this.#open.size >= most) {
      throw new HttpError(429, "TooManyWaiters", `${this.#open.size} triggers are waiting already; try again shortly`, {
        "retry-after": "5",
      });
    }
    const waiter = new AbortController();
    const hangUp = () => waiter.abort(hungUp());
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
