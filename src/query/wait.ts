import type { KubeObject } from "../api/object.ts";
import { type Ref, sameRef } from "../api/ref.ts";
import { ApiError, hasCode, NetworkError } from "../kube/errors.ts";
import type { Manager } from "../runtime/manager.ts";
import type { Requested } from "../runtime/reconciler.ts";
import { pending, Stale } from "../runtime/result.ts";
import { until } from "../time.ts";
import { doubtsAbout, laggingAbove, mayBeRolledBack } from "./doubts.ts";
import { type Extent, extentOf } from "./extent.ts";
import { flatten, holdsData, itemOf } from "./items.ts";
import { NewContent } from "./new_content.ts";
import { PodCensus } from "./pod_census.ts";
import { type Expectation, progressOf } from "./progress.ts";
import { Relist } from "./relist.ts";
import { watchRequest } from "./rotating_secret.ts";
import type { Item, Progress, Trace, WithPods } from "./schema.ts";
import { Seen } from "./seen.ts";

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
  begin?(signal: AbortSignal): Promise<Requested | undefined>;
  /** Ends with the first look that finds something outstanding. */
  givesUp?: boolean;
  onProgress?(progress: Progress): void;
}

/** Waits until everything that depends on an object has the object's present value, or a later one. */
export class Wait {
  readonly #timeUp = new AbortController();
  readonly #signal: AbortSignal;
  #awaited: NewContent | undefined;
  readonly #pods: PodCensus;
  readonly #seen: Seen;
  #relist: Relist | undefined;
  #sources: Trace["sources"] = [];
  #traced: WithPods<Item>[] = [];
  #items: Item[] = [];
  /** The copies between the object and its first source, as they were cached. */
  #above: KubeObject[] = [];
  #withdrawn = (): Item[] => [];
  #last: Progress;

  constructor(
    private readonly manager: Manager,
    private ref: Ref,
    private readonly options: WaitOptions,
    private readonly trace: (ref: Ref, signal: AbortSignal) => Promise<Trace | undefined>,
  ) {
    this.#signal = AbortSignal.any([this.#timeUp.signal, options.signal ?? this.#timeUp.signal]);
    this.#awaited = options.after === undefined ? undefined : new NewContent(manager, ref, options.after);
    this.#pods = new PodCensus(manager.informers, manager.settings);
    this.#seen = new Seen(manager, this.#pods);
    this.#last = this.#syncing();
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
      this.#pods.close();
    }
  }

  /** One look at the caches, which may lag. */
  async glance(): Promise<{ progress: Progress; traced: WithPods<Item>[] }> {
    try {
      return { progress: await this.#check(), traced: this.#traced };
    } finally {
      this.#pods.close();
    }
  }

  async #follow(): Promise<Progress> {
    const run = await this.options.begin?.(this.#signal);
    this.ref = run?.object ?? this.ref;
    this.#withdrawn = watchRequest(this.manager, this.ref, run?.number);
    const { informers, settings, clock } = this.manager;
    let blockedSince = Infinity;
    let looksDone = false;
    for (;;) {
      await this.manager.synced(this.#signal);
      let rest = AFTER_ERROR;
      try {
        if (await this.#awaited?.hasArrived()) this.#awaited = undefined;
        // A watch can lag without showing it, and a list cannot. So a relist comes just before either answer.
        const lastCheck = clock.monotonic() - blockedSince >= BLOCK_PATIENCE + settings.restartDebounce;
        const relists: boolean = this.#awaited === undefined &&
          (this.#relist?.epoch !== informers.epoch || lastCheck || looksDone);
        const before = relists && !looksDone ? await this.#cachedExtent() : undefined;
        if (relists) this.#relist = await Relist.of(this.manager, before ?? this.#extent());
        const started = clock.monotonic();
        const progress = await this.#check();
        const { status } = progress;
        const fresh = relists && this.#relist?.covers(this.#extent());
        // A copy that got its value during the relist may have readers of the old one that the relist has missed.
        const isDone = status === "done" && !(before && this.#hasChangedSince(before));
        if (status !== "done" && this.options.givesUp) return progress;
        if (fresh && (isDone || (status === "blocked" && lastCheck))) return progress;
        looksDone = status === "done";
        this.#last = looksDone ? this.#syncing() : progress;
        blockedSince = status === "blocked" ? Math.min(blockedSince, started) : Infinity;
        rest = looksDone ? 0 : Math.max(SHORTEST_POLL, 2 * (clock.monotonic() - started));
      } catch (error) {
        if (!isTransient(error)) throw error;
        this.#last = this.#heldUp("Error", `keywake cannot read from the API server: ${error.message}`);
      }
      this.#signal.throwIfAborted();
      if (rest > 0) this.options.onProgress?.(this.#last);
      await clock.sleep(rest, this.#signal);
    }
  }

  /** The chain's extent as the caches have it now. They may lag, so nothing is concluded from this trace. */
  async #cachedExtent(): Promise<Extent> {
    const found = await this.trace(this.ref, this.#signal);
    return this.#extent([...found ? flatten(found.object) : [], ...this.#items], found?.sources ?? []);
  }

  #extent(items = this.#items, sources = this.#sources): Extent {
    return extentOf(this.manager, [this.ref, ...items], sources, this.options.namespaces);
  }

  #hasChangedSince({ data }: Extent): boolean {
    const objects = this.#items.filter(holdsData).flatMap((item) => this.manager.informers.find(item) ?? []);
    return [...objects, ...this.#above].some((object) => !data.has(object));
  }

  async #check(): Promise<Progress> {
    const { manager, ref, options } = this;
    const found = await this.#steadyTrace();
    const traced = this.#traced = found ? [...flatten(found.object)] : [];
    this.#sources = found?.sources ?? [];
    this.#pods.renew();
    const items = this.#items = this.#awaited ? traced.map((item) => itemOf(item, item)) : this.#seen.review(traced);
    if (this.#awaited) return this.#heldUp("NoNewContent", `It has no content newer than at version ${options.after}`);
    if (found === undefined) return this.#heldUp("Deleted", "It was deleted during the wait");
    const chain = { root: ref, traced, items, namespaces: options.namespaces, refused: this.#relist?.refused ?? [] };
    const revocable = await mayBeRolledBack(manager, [ref, ...found.sources]);
    return progressOf(ref, items, options, [
      ...doubtsAbout(manager, this.#pods, chain),
      ...laggingAbove(ref, found.sources),
      ...revocable,
      ...this.#withdrawn(),
    ]);
  }

  /** A trace reads upwards last, so it counts only if no copy above has changed since before it began. */
  async #steadyTrace(): Promise<Trace | undefined> {
    for (;;) {
      const [before, found] = [new Set(this.#above), await this.trace(this.ref, this.#signal)];
      this.#above = (found?.sources ?? []).filter(({ feeds }) => holdsData(feeds) && !sameRef(feeds, this.ref))
        .flatMap(({ feeds }) => this.manager.informers.find(feeds) ?? []);
      if (this.#above.every((copy) => before.has(copy))) return found;
    }
  }

  #syncing(): Progress {
    return this.#heldUp("Syncing", "keywake is reading the cluster afresh");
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
