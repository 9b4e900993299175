import type { Clock } from "../../time.ts";

/** Answers "since when has this been true?" for one controller. A new leader starts afresh, which only delays writes. */
export class Timers {
  readonly #running = new Map<string, { since: number; keys: number }>();
  readonly #byKey = new Map<string, readonly string[]>();

  constructor(private readonly clock: Clock) {}

  /** The queue keys that keep some timer running. */
  keys(): Iterable<string> {
    return this.#byKey.keys();
  }

  elapsed(name: string): number {
    const timer = this.#running.get(name);
    return timer === undefined ? 0 : this.clock.monotonic() - timer.since;
  }

  /** Starts the timers that the key now lists, and stops those that no key lists any more. */
  set(key: string, names: readonly string[] = []): void {
    for (const name of names) {
      const timer = this.#running.get(name) ?? { since: this.clock.monotonic(), keys: 0 };
      timer.keys++;
      this.#running.set(name, timer);
    }
    for (const name of this.#byKey.get(key) ?? []) {
      const timer = this.#running.get(name);
      if (timer && --timer.keys === 0) this.#running.delete(name);
    }
    if (names.length > 0) this.#byKey.set(key, names);
    else this.#byKey.delete(key);
  }

  clear(): void {
    this.#running.clear();
    this.#byKey.clear();
  }
}
