import type { Clock } from "../../time.ts";

/** A longer timer would overflow and fire at once. A key that wakes early is delayed again by its next result. */
const LONGEST_TIMER = 2 ** 31 - 1;
/** Thousands of keys may wait for a deadline, so long delays end on a whole second, and share its timer. */
const SHARED = { from: 60_000, step: 1000 };

interface Alarm {
  due: number;
  keys: Set<string>;
  cancel(): void;
}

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
  readonly #delayed = new Map<string, Alarm>();
  /** By when they are due. */
  readonly #alarms = new Map<number, Alarm>();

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
    const now = this.clock.monotonic();
    const due = delay < SHARED.from ? now + delay : Math.ceil((now + delay) / SHARED.step) * SHARED.step;
    if ((this.#delayed.get(key)?.due ?? Infinity) <= due) return;
    this.#cancelDelay(key);
    const ring = () => {
      for (const each of alarm.keys) {
        this.#cancelDelay(each);
        this.add(each, "later");
      }
    };
    const alarm: Alarm = this.#alarms.get(due) ??
      { due, keys: new Set(), cancel: this.clock.after(Math.min(due - now, LONGEST_TIMER), ring) };
    alarm.keys.add(key);
    this.#alarms.set(due, alarm);
    this.#delayed.set(key, alarm);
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
    const alarm = this.#delayed.get(key);
    this.#delayed.delete(key);
    if (!alarm?.keys.delete(key) || alarm.keys.size > 0) return;
    alarm.cancel();
    this.#alarms.delete(alarm.due);
  }
}
