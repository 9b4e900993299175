import { keyOf } from "../../api/ref.ts";
import type { Link } from "../../model/lineage.ts";
import type { Consumer } from "../../model/workload/consumer.ts";
import type { View } from "../../runtime/reconciler.ts";

/** A steady stream of changes puts a restart off for at most this many debounce times. */
const MOST_DEBOUNCES = 5;
/** A staged rotation waits this long for a copy that is behind or gone. A refused copy must not stop it for good. */
const COPY_PATIENCE = 30_000;

/** How many milliseconds one consumer still has to wait. Asking adds the timer to `timers`, for its result to list. */
export class Waits {
  readonly timers: string[] = [];
  /** Part of the consumer's timer names, so that each restart resets those timers. */
  readonly #occurrence: string;

  constructor(private readonly view: Pick<View, "elapsed">, private readonly consumer: Consumer) {
    this.#occurrence = `${consumer.object.metadata.uid} ${consumer.rules.baseline?.restart?.at}`;
  }

  /** Until the debounce and Reloader's pause period allow a restart onto these values. */
  forRestart(digests: unknown, debounce: number): number {
    const sinceFirst = this.#elapsed(`owed ${this.#occurrence}`);
    const sinceLast = this.#elapsed(`owed ${this.#occurrence} ${JSON.stringify(digests)}`);
    const debounced = Math.min(debounce - sinceLast, MOST_DEBOUNCES * debounce - sinceFirst);
    return Math.max(debounced, this.consumer.rules.reloader.pausePeriod - sinceFirst);
  }

  /** For a copy to get this version of its source; `undefined` unless `isBehind`. Each version is waited for once. */
  forCopyOf({ ref, object }: Link, isBehind: boolean): number | undefined {
    const timer = `copies ${keyOf(ref)} ${object.metadata.resourceVersion}`;
    const elapsed = isBehind || this.view.elapsed(timer) > 0 ? this.#elapsed(timer) : 0;
    return isBehind ? Math.max(0, COPY_PATIENCE - elapsed) : undefined;
  }

  /** For a deleted copy to come back, while the consumer holds a slot of its source. */
  forLostCopy(): number {
    return COPY_PATIENCE - this.#elapsed(`lost copy ${this.#occurrence}`);
  }

  #elapsed(timer: string): number {
    this.timers.push(timer);
    return this.view.elapsed(timer);
  }
}
