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
 * `Blocked` ends a wait only after this long, since caches of different kinds are not in step. The debounce is added,
 * since a corrected value takes that long to reach the workload that the wrong one broke.
 */
const BLOCK_PATIENCE = 1000;

export interface WaitOptions extends Expectation {
  timeout: number;
  /** First wait for content that is newer than at this resourceVersion. */
  after?: string;
  /** Ends the wait early, with the signal's reason. */
  signal?: AbortSignal;
  /** Runs first, and within the time limit. If it starts a run, such as a backup, the wait is for that run. */
  begin?(signal: AbortSignal): Promise<Ref | undefined>;
  onProgress?(progress: Progress): void;
}

/** Waits until everything that depends on an object has the object's present value, or a later one. */
export class Wait {
  readonly #timeUp = new AbortController();
  readonly #signal: AbortSignal;
  #awaited: NewContent | undefined;
  /** Objects seen Current during this wait. If one fails later, it does not count as already unhealthy. */
  readonly #wasCurrent = new Set<string>();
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
    let relistedIn: number | undefined;
    let blockedSince = Infinity;
    for (;;) {
      await this.manager.synced(this.#signal);
      let rest = AFTER_ERROR;
      try {
        if (await this.#awaited?.hasArrived()) this.#awaited = undefined;
        // A watch can lag without showing it, and a list cannot. So a relist comes before either answer.
        const lastCheck = clock.monotonic() - blockedSince >= BLOCK_PATIENCE + settings.restartDebounce;
        const relists = this.#awaited === undefined && (relistedIn !== informers.epoch || lastCheck);
        if (relists) {
          const { epoch } = informers;
          await Promise.all([informers.relist(), informers.rediscover()]);
          relistedIn = epoch;
        }
        const started = clock.monotonic();
        const { status } = this.#last = await this.#check();
        const final = status === "done" || (status === "blocked" && lastCheck);
        // etcd may have been restored since the relist.
        if (final && !relists) await informers.checkVersions();
        // A cache that has started since the relist was not part of it.
        if (final && relistedIn === informers.epoch) return this.#last;
        blockedSince = status === "blocked" ? Math.min(blockedSince, started) : Infinity;
        rest = Math.max(SHORTEST_POLL, 2 * (clock.monotonic() - started));
      } catch (error) {
        if (!isTransient(error)) throw error;
        this.#last = this.#heldUp("Error", `keywake cannot read from the API server: ${error.message}`);
      }
      this.#signal.throwIfAborted();
      this.options.onProgress?.(this.#last);
      await clock.sleep(rest, this.#signal);
    }
  }

  async #check(): Promise<Progress> {
    const { manager, ref, options } = this;
    const found = await this.trace(ref, this.#signal);
    this.#items = [...found ? flatten(found.object) : []].map((item) =>
      item.advisory === "unhealthy" && this.#wasCurrent.has(keyOf(item)) ? { ...item, advisory: undefined } : item
    );
    if (this.#awaited) return this.#heldUp("NoNewContent", `It has no content newer than at version ${options.after}`);
    if (found === undefined) return this.#heldUp("Deleted", "It was deleted during the wait");
    for (const item of this.#items) if (item.state === "Current") this.#wasCurrent.add(keyOf(item));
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

function isTransient(error: unknown): error is Error {
  return (error instanceof ApiError || error instanceof NetworkError || error instanceof Stale) &&
    !hasCode(error, 401, 403);
}
