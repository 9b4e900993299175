import type { Result, Summary } from "../result.ts";

/** A reader that has missed more decisions than this reads all summaries again. */
const JOURNAL_LENGTH = 1000;

export interface PeerQueue {
  /** Whether the key's last result is up to date. */
  isReported(key: string): boolean;
  /** The keys whose last result is not up to date. */
  unreported(): Iterable<string>;
  wake(key: string, urgently: boolean): void;
}

/**
 * Lets one key decide for many at the cost of a lookup each: it reads the summaries of their last results, and is woken
 * when one changes. Only the leader's workers fill it.
 */
export class Peers {
  readonly #summaries = new Map<string, Summary>();
  readonly #restarting = new Set<string>();
  /** For each key, those to wake when its reconcile is over, and whether that is urgent. */
  readonly #toWake = new Map<string, Map<string, boolean>>();
  /** The keys that were decided last, oldest first. `#decisions` counts these and all before them. */
  #journal: string[] = [];
  #decisions = 0;

  constructor(private readonly queue: PeerQueue) {}

  keys(): Iterable<string> {
    return this.#summaries.keys();
  }

  /** `undefined` while the key has work to do, and then `reader` is woken after that. */
  summaryOf(key: string, reader: string): Summary | null | undefined {
    if (this.queue.isReported(key)) return this.#summaries.get(key) ?? null;
    this.#wakeAfter(key, reader, false);
  }

  /** Whether the key's last result had a restart, which may be in flight. If so, `reader` is woken after its next. */
  isRestarting(key: string, reader: string): boolean {
    if (this.#restarting.has(key)) this.#wakeAfter(key, reader, true);
    return this.#restarting.has(key);
  }

  changedSince(mark = -Infinity): { keys?: string[]; mark: number } {
    const from = this.#journal.length - (this.#decisions - mark);
    const keys = from < 0 ? undefined : [...this.#journal.slice(from), ...this.queue.unreported()];
    return { keys, mark: this.#decisions };
  }

  decided(key: string, { summary, changes }: Result): void {
    this.#decisions++;
    if (this.#journal.push(key) >= 2 * JOURNAL_LENGTH) this.#journal = this.#journal.slice(-JOURNAL_LENGTH);
    const before = this.#summaries.get(key);
    if (summary) this.#summaries.set(key, summary);
    else this.#summaries.delete(key);
    this.#restarting[changes.some(({ action }) => action === "restart") ? "add" : "delete"](key);
    if (before?.version === summary?.version) return;
    for (const { readers, urgent } of [before ?? [], summary ?? []].flat()) {
      for (const reader of readers) this.#wakeAfter(key, reader, urgent);
    }
  }

  reconciled(key: string): void {
    const readers = this.#toWake.get(key);
    this.#toWake.delete(key);
    for (const [reader, urgently] of readers ?? []) this.queue.wake(reader, urgently);
  }

  clear(): void {
    for (const each of [this.#summaries, this.#restarting, this.#toWake]) each.clear();
    // No mark from before is valid any longer.
    [this.#journal, this.#decisions] = [[], this.#decisions + 1];
  }

  #wakeAfter(key: string, reader: string, urgently: boolean): void {
    const readers = this.#toWake.get(key) ?? new Map<string, boolean>();
    this.#toWake.set(key, readers.set(reader, urgently || readers.get(reader) === true));
  }
}
