import type { Permit } from "../../kube/client.ts";

/** An instant on both clocks: the monotonic one stands still while a laptop sleeps, and the other can be set back. */
export function instant(): { monotonic: number; wall: number } {
  return { monotonic: performance.now(), wall: Date.now() };
}

/** One unbroken spell of the right to write. Once it has lapsed it is over for good. */
export class LeaderLease implements Permit {
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;
  #end = { monotonic: Infinity, wall: Infinity };
  #timer?: ReturnType<typeof setTimeout>;

  /** Makes the term last until `duration` after `from`. */
  extend(from: ReturnType<typeof instant>, duration: number): void {
    if (this.lapsed) return;
    this.#end = { monotonic: from.monotonic + duration, wall: from.wall + duration };
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.end(), this.#end.monotonic - performance.now());
  }

  /** Reads the clocks, since in a process that was paused other code can run before the timer does. */
  get lapsed(): boolean {
    if (performance.now() >= this.#end.monotonic || Date.now() >= this.#end.wall) this.end();
    return this.signal.aborted;
  }

  assert(): void {
    if (this.lapsed) throw this.signal.reason;
  }

  end(): void {
    clearTimeout(this.#timer);
    if (!this.signal.aborted) this.#controller.abort(new Error("keywake is no longer the leader"));
  }
}
