import { setImmediate as turn } from "node:timers/promises";
import { Clock } from "../../src/time.ts";

/** A clock that moves only by `advance`. */
export class FakeClock extends Clock {
  #elapsed = 0;
  #timers = new Set();

  now() {
    return Date.UTC(2026, 0, 1) + this.#elapsed;
  }

  monotonic() {
    return this.#elapsed;
  }

  after(milliseconds, fire) {
    const timer = { fire, at: this.#elapsed + milliseconds };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  }

  /** Resolves once the timers that are due have fired, and so have those that they set. */
  async advance(milliseconds) {
    await turn();
    this.#elapsed += milliseconds;
    const isDue = ({ at }) => at <= this.#elapsed;
    do {
      for (const timer of this.#timers) if (isDue(timer) && this.#timers.delete(timer)) timer.fire();
      await turn();
    } while ([...this.#timers].some(isDue));
  }
}
