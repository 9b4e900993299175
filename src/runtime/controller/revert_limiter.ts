import { shortHash } from "../../short_hash.ts";

const FREE_REPEATS = 4;
const FIRST_DELAY = 1000;
const LONGEST_DELAY = 10 * 60_000;
/** A change that has not been reverted for this long is forgotten. */
const MEMORY = 2 * LONGEST_DELAY;
/** A change that was made only once, as nearly all are, is forgotten sooner. */
const MEMORY_OF_ONE = 4 * 60_000;
const SWEEP_INTERVAL = 60_000;

interface Made {
  /** Of the desired hash, which can be as long as a whole baseline. */
  checksum: string;
  times: number;
  at: number;
}

const isRecent = ({ times, at }: Made, now: number) => now - at < (times === 1 ? MEMORY_OF_ONE : MEMORY);

/** Slows down a change that has to be made over and over, so that keywake never fights another controller. */
export class RevertLimiter {
  readonly #made = new Map<string, Made>();
  #sweptAt = 0;

  /** How long the change must still wait. */
  delay(key: string, desiredHash: string, now: number): number {
    const last = this.#made.get(key);
    if (!last || last.times < FREE_REPEATS || last.checksum !== shortHash(desiredHash)) return 0;
    return Math.max(0, last.at + Math.min(LONGEST_DELAY, FIRST_DELAY * 2 ** (last.times - FREE_REPEATS)) - now);
  }

  note(key: string, desiredHash: string, now: number): void {
    const last = this.#made.get(key);
    const checksum = shortHash(desiredHash);
    const times = last?.checksum === checksum && isRecent(last, now) ? last.times + 1 : 1;
    this.#made.set(key, { checksum, times, at: now });
    if (now - this.#sweptAt < SWEEP_INTERVAL) return;
    this.#sweptAt = now;
    for (const [each, made] of this.#made) if (!isRecent(made, now)) this.#made.delete(each);
  }

  forget(key: string): void {
    this.#made.delete(key);
  }
}
