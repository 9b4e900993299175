import type { Permit } from "../../kube/client.ts";
import type { Clock } from "../../time.ts";

/** A time on both clocks: the monotonic one stands still while a laptop sleeps, and the wall clock can be set back. */
export interface Deadline {
  monotonic: number;
  wall: number;
}

/** The right to write, from winning the Lease until losing it. Once it has lapsed it is over for good. */
export class LeaderLease implements Permit {
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;
  #end: Deadline = { monotonic: Infinity, wall: Infinity };
  #cancelTimer?: () => void;

  constructor(private readonly clock: Clock) {}

  extend(end: Deadline): void {
    if (this.lapsed) return;
    this.#end = end;
    this.#cancelTimer?.();
    this.#cancelTimer = this.clock.after(end.monotonic - this.clock.monotonic(), () => this.end());
  }

  /** Reads the clocks, since in a process that was paused other code can run before the timer does. */
  get lapsed(): boolean {
    if (this.clock.monotonic() >= this.#end.monotonic || this.clock.now() >= this.#end.wall) this.end();
    return this.signal.aborted;
  }

  assert(): void {
    if (this.lapsed) throw this.signal.reason;
  }

  end(): void {
    this.#cancelTimer?.();
    if (!this.signal.aborted) this.#controller.abort(new Error("keywake is no longer the leader"));
  }
}
