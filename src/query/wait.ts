import { keyOf, type Ref } from "../api/ref.ts";
import { ApiError, hasCode, NetworkError } from "../kube/errors.ts";
import type { Manager } from "../runtime/manager.ts";
import { pending, Stale } from "../runtime/result.ts";
import { until } from "../time.ts";
import { unknownNamespaces, unreadKinds } from "./blind_spots.ts";
import { flatten, itemOf } from "./items.ts";
import { NewContent } from "./new_content.ts";
import { type Expectation, progressOf } from "./progress.ts";
import type { Item, Progress, Trace } from "./schema.ts";

const SHORTEST_POLL = 100;
const AFTER_ERROR = 500;
/**
 * A block must last this long to end a wait, since caches of different kinds are not in step, and a debounce on top,
 * since a corrected value takes that long to reach the workload that the wrong one broke.
 */
const BLOCK_PATIENCE = 1000;

export interface WaitOptions extends Expectation {
  timeout: number;
  /** First wait for content that is newer than at this resourceVersion. */
  after?: string | undefined;
  /** Ends the wait early, with the signal's reason. */
  signal?: AbortSignal | undefined;
  /** Runs first, and within the time limit. If it starts a run, the wait is for the object that stands for that. */
  begin?(signal: AbortSignal): Promise<Ref | undefined>;
  onProgress?(progress: Progress): void;
}

/** One wait, until all that depends on an object has the value that it has now, or a later one. */
export class Wait {
  readonly #timeUp = new AbortController();
  readonly #signal: AbortSignal;
  #awaited: NewContent | undefined;
  /** What has been seen Current, and so cannot claim to have been unhealthy before. */
  readonly #wasWell = new Set<string>();
  #items: Item[] = [];
  #last: Progress;

  constructor(
    private readonly manager: Manager,
    private ref: Ref,
    private readonly options: WaitOptions,
    private readonly trace: (ref: Ref, signal: AbortSignal) => Promise<Trace | undefined>,
  ) {
    this.#signal = AbortSignal.any([this.#timeUp.signal, options.signal ?? this.#timeUp.signal]);
    this.#awaited = options.after === undefined ? undefined : new NewContent(manager, ref, options.after);
    this.#last = this.#heldUp("Syncing", "keywake is reading the cluster afresh");
  }

  async run(): Promise<Progress> {
    const cancel = this.manager.clock.after(this.options.timeout, () => this.#timeUp.abort());
    try {
      return await until(this.#follow(), this.#signal);
    } catch (error) {
      if (!this.#timeUp.signal.aborted) throw error;
      return { ...this.#last, status: this.#last.counts.Blocked > 0 ? "blocked" : "timeout" };
    } finally {
      cancel();
    }
  }

  async #follow(): Promise<Progress> {
    this.ref = await this.options.begin?.(this.#signal) ?? this.ref;
    const { informers, settings, clock } = this.manager;
    let caughtUpIn: number | undefined;
    let blockedSince = Infinity;
    for (;;) {
      await this.manager.synced(this.#signal);
      let rest = AFTER_ERROR;
      try {
        if (await this.#awaited?.hasArrived()) this.#awaited = undefined;
        // A watch can lag without showing it, and a list cannot. So either condition is preceded by one.
        const lastLook = clock.monotonic() - blockedSince >= BLOCK_PATIENCE + settings.restartDebounce;
        if (this.#awaited === undefined && (caughtUpIn !== informers.epoch || lastLook)) {
          const { epoch } = informers;
          await Promise.all([informers.relist(), informers.rediscover()]);
          caughtUpIn = epoch;
        }
        const started = clock.monotonic();
        const { status } = this.#last = await this.#look();
        const final = status === "done" || (status === "blocked" && lastLook);
        // A cache that has only now begun to work was left out of the catching up.
        if (final && caughtUpIn === informers.epoch) return this.#last;
        blockedSince = status === "blocked" ? Math.min(blockedSince, started) : Infinity;
        rest = Math.max(SHORTEST_POLL, 2 * (clock.monotonic() - started));
      } catch (error) {
        if (!mayPass(error)) throw error;
        this.#last = this.#heldUp("Error", `keywake cannot read from the API server: ${error.message}`);
      }
      this.#signal.throwIfAborted();
      this.options.onProgress?.(this.#last);
      await clock.sleep(rest, this.#signal);
    }
  }

  async #look(): Promise<Progress> {
    const { manager, ref, options } = this;
    const found = await this.trace(ref, this.#signal);
    this.#items = [...found ? flatten(found.object) : []].map((item) =>
      item.advisory === "unhealthy" && this.#wasWell.has(keyOf(item)) ? { ...item, advisory: undefined } : item
    );
    if (this.#awaited) return this.#heldUp("NoNewContent", `It has no content newer than at version ${options.after}`);
    if (found === undefined) return this.#heldUp("Deleted", "It was deleted during the wait");
    for (const item of this.#items) if (item.state === "Current") this.#wasWell.add(keyOf(item));
    const doubts = [...unreadKinds(manager), ...unknownNamespaces(manager, options.namespaces)];
    return progressOf(ref, this.#items, options, doubts);
  }

  /** Nothing can be said of the dependents yet, but the advisories stay listed. */
  #heldUp(reason: string, message: string): Progress {
    const outstanding = [itemOf(this.ref, pending(reason, message))];
    const counts = { Current: 0, Pending: 1, Blocked: 0 };
    return { ...progressOf(this.ref, this.#items, this.options), status: "waiting", counts, outstanding };
  }
}

function mayPass(error: unknown): error is Error {
  return (error instanceof ApiError || error instanceof NetworkError || error instanceof Stale) &&
    !hasCode(error, 401, 403);
}
