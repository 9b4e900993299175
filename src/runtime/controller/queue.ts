/** A longer timer would overflow and fire at once. A key that wakes early sets its timer again. */
const LONGEST_TIMER = 2 ** 31 - 1;

/**
 * Keys waiting to be reconciled. A key is never handed out twice at once, and however often it is added during a
 * run, it earns one more. Keys wait in lanes that take turns, so that a small change passes a large one.
 */
export class WorkQueue {
  readonly #lanes = new Map<string, Set<string>>();
  readonly #laneOf = new Map<string, string>();
  /** Keys that are taken only while no lane has any. */
  readonly #lastly = new Set<string>();
  readonly #running = new Set<string>();
  readonly #again = new Map<string, string>();
  readonly #timers = new Map<string, { due: number; timer: ReturnType<typeof setTimeout> }>();

  /** `onWork` is called whenever a key becomes ready to be taken. */
  constructor(private readonly onWork: () => void) {}

  get running(): number {
    return this.#running.size;
  }

  /** Keys that are waiting or running; those on a timer do not count. */
  get depth(): number {
    return this.#laneOf.size + this.#lastly.size + this.#running.size;
  }

  has(key: string): boolean {
    return this.#laneOf.has(key) || this.#lastly.has(key) || this.#running.has(key);
  }

  /** A key that is already waiting moves only to a shorter lane. */
  add(key: string, lane = ""): void {
    if (this.#running.has(key)) {
      if (lane !== key || !this.#again.has(key)) this.#again.set(key, lane);
      return;
    }
    this.#lastly.delete(key);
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

  /** Adds the key later, unless it runs before then: each run sets its own timers, of which the earliest counts. */
  addAfter(key: string, delay: number): void {
    const due = performance.now() + delay;
    if ((this.#timers.get(key)?.due ?? Infinity) <= due) return;
    this.#cancelTimer(key);
    const fire = () => {
      this.#timers.delete(key);
      this.add(key, "later");
    };
    this.#timers.set(key, { due, timer: setTimeout(fire, Math.min(delay, LONGEST_TIMER)) });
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
    for (const key of this.#lastly) {
      this.#lastly.delete(key);
      return this.#start(key);
    }
  }

  /** `onlyToCheck`: a further run that this one earned itself, in the key's own lane, can wait for all else. */
  done(key: string, onlyToCheck = false): void {
    this.#running.delete(key);
    const lane = this.#again.get(key);
    if (!this.#again.delete(key)) return;
    if (!onlyToCheck || lane !== key) return this.add(key, lane);
    this.#lastly.add(key);
    this.onWork();
  }

  #start(key: string): string {
    this.#running.add(key);
    this.#cancelTimer(key);
    return key;
  }

  cancelTimers(): void {
    for (const key of this.#timers.keys()) this.#cancelTimer(key);
  }

  #cancelTimer(key: string): void {
    clearTimeout(this.#timers.get(key)?.timer);
    this.#timers.delete(key);
  }
}
