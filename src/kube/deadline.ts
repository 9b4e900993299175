import { NetworkError } from "./errors.ts";

/** A timer that fires this late means that the process was stalled. Replies then get this long to be read. */
const STALL = 250;

/** Aborts a request when the server stays silent for too long, or when the caller gives up. */
export class Deadline {
  /** All deadlines share one timer, set for the earliest, because a timer per request cost measurable CPU. */
  static readonly #open = new Set<Deadline>();
  static #alarm?: { at: number; timer: ReturnType<typeof setTimeout> };

  readonly #controller = new AbortController();
  #due = 0;

  constructor(
    private readonly silence: number,
    private readonly caller: AbortSignal | undefined,
    private readonly onExpiry: () => void,
  ) {
    caller?.throwIfAborted();
    caller?.addEventListener("abort", this);
    this.extend();
    Deadline.#open.add(this);
    Deadline.#wakeAt(this.#due);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Listens for the abort of the caller's signal. */
  handleEvent(): void {
    this.#controller.abort(this.caller?.reason);
  }

  /** The server has sent something: the allowed silence starts again. */
  extend(): void {
    this.#due = performance.now() + this.silence;
  }

  abort(why: string): void {
    this.#controller.abort(new NetworkError(why));
  }

  end(): void {
    this.caller?.removeEventListener("abort", this);
    if (Deadline.#open.delete(this) && Deadline.#open.size === 0) Deadline.#disarm();
  }

  static #wakeAt(at: number, afterStall = false): void {
    if (at >= (Deadline.#alarm?.at ?? Infinity)) return;
    Deadline.#disarm();
    const ring = () => Deadline.#ring(!afterStall && performance.now() - at > STALL);
    Deadline.#alarm = { at, timer: setTimeout(ring, Math.max(1, Math.ceil(at - performance.now()))) };
  }

  static #disarm(): void {
    clearTimeout(Deadline.#alarm?.timer);
    Deadline.#alarm = undefined;
  }

  static #ring(stalled: boolean): void {
    Deadline.#disarm();
    if (stalled) return Deadline.#wakeAt(performance.now() + STALL, true);
    for (const deadline of Deadline.#open) {
      if (deadline.#due > performance.now()) Deadline.#wakeAt(deadline.#due);
      else deadline.#expire();
    }
  }

  #expire(): void {
    Deadline.#open.delete(this);
    this.abort(`the API server was silent for ${this.silence / 1000}s`);
    this.onExpiry();
  }
}
