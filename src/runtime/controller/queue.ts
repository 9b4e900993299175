import type { Clock } from "../../time.ts";

/** A longer timer would overflow and fire at once. A key that wakes early is delayed again by its next result. */
const LONGEST_TIMER = 2 ** 31 - 1;

/**
 * Keys waiting to be reconciled. A key is never handed out twice at once, and however often it is added during a
 * run, it earns one more. Keys wait in lanes that take turns, so that a small change passes a large one.
 */
export class WorkQueue {
  readonly #lanes = new Map<string, Set<string>>();
  readonly #laneOf = new Map<string, string>();
  /** Keys that are taken only while no lane has any. */
  readonly #lowPriority = new Set<string>();
  readonly #running = new Set<string>();
  readonly #dirty = new Map<string, string>();
  readonly #dirtyLast = new Set<string>();
  readonly #delayed = new Map<string, { due: number; cancel(): void }>();

  /** `onWork` is called whenever a key becomes ready to be taken. */
  constructor(private readonly clock: Clock, private readonly onWork: () => void) {}

  get running(): number {
    return this.#running.size;
  }

  /** Keys that are waiting or running; delayed ones do not count. */
  get depth(): number {
    return this.#laneOf.size + this.#lowPriority.size + this.#running.size;
  }

  keys(): string[] {
    return [...this.#laneOf.keys(), ...this.#lowPriority, ...this.#running];
  }

  has(key: string): boolean {
    return this.#laneOf.has(key) || this.#lowPriority.has(key) || this.#running.has(key);
  }

  /** A key that is already waiting moves only to a shorter lane. */
  add(key: string, lane = ""): void {
    if (this.#running.has(key)) {
      if (lane !== key || !this.#dirty.has(key)) this.#dirty.set(key, lane);
      return;
    }
    this.#lowPriority.delete(key);
    const keys = this.#lanes.get(lane) ?? new Set<string>();
    const present = this.#laneOf.get(key);
    if (present !== undefined) {
      if ((this.#lanes.get(present)?.size ?? 0) <= keys.size + 1) return;
      this.#lanes.get(present)?.delete(key);
    }
    this.#lanes.set(lane, keys.add(key));
    this.#laneOf.set(key, lane);
    this.onWork();
  }

  /** Adds the key behind all other work. */
  addLast(key: string): void {
    if (this.#running.has(key)) this.#dirtyLast.add(key);
    else if (!this.#laneOf.has(key)) this.#lowPriority.add(key);
    this.onWork();
  }

  /** Adds the key later, unless it runs before then: each run asks for its own delays, of which the shortest counts. */
  addAfter(key: string, delay: number): void {
    const due = this.clock.monotonic() + delay;
    if ((this.#delayed.get(key)?.due ?? Infinity) <= due) return;
    this.#cancelDelay(key);
    const fire = () => {
      this.#delayed.delete(key);
      this.add(key, "later");
    };
    this.#delayed.set(key, { due, cancel: this.clock.after(Math.min(delay, LONGEST_TIMER), fire) });
  }

  take(): string | undefined {
    for (const [lane, keys] of this.#lanes) {
      const [key = ""] = keys;
      keys.delete(key);
      this.#lanes.delete(lane);
      if (keys.size > 0) this.#lanes.set(lane, keys);
      this.#laneOf.delete(key);
      return this.#start(key);
    }
    for (const key of this.#lowPriority) {
      this.#lowPriority.delete(key);
      return this.#start(key);
    }
  }

  /** With `onlyToCheck`, a key that requeued itself (in its own lane) goes behind all other work. */
  done(key: string, onlyToCheck = false): void {
    this.#running.delete(key);
    const lane = this.#dirty.get(key);
    const [dirty, last] = [this.#dirty.delete(key), this.#dirtyLast.delete(key)];
    if (dirty && (!onlyToCheck || lane !== key)) this.add(key, lane);
    else if (dirty || last) this.addLast(key);
  }

  #start(key: string): string {
    this.#running.add(key);
    this.#cancelDelay(key);
    return key;
  }

  cancelDelays(): void {
    for (const key of this.#delayed.keys()) this.#cancelDelay(key);
  }

  #cancelDelay(key: string): void {
    this.#delayed.get(key)?.cancel();
    this.#delayed.delete(key);
  }
}
