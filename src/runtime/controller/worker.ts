import { describe, keyOf } from "../../api/ref.ts";
import { messageOf } from "../../errors.ts";
import type { Permit } from "../../kube/client.ts";
import { ApiError, NetworkError } from "../../kube/errors.ts";
import { getLogger } from "../../log.ts";
import { counter, histogram } from "../../metrics.ts";
import { ThrottledLog } from "../../throttled_log.ts";
import { backoff, type Clock } from "../../time.ts";
import type { Reconciler } from "../reconciler.ts";
import type { Reports } from "../report/reports.ts";
import { type Change, type ObjectCondition, type PlannedWrite, type Result, Stale } from "../result.ts";
import type { Evaluator } from "./evaluator.ts";
import { afterError, afterFailure, afterReverts, isInDoubt, isRefusal } from "./failures.ts";
import type { WorkQueue } from "./queue.ts";
import { RevertLimiter } from "./revert_limiter.ts";
import type { Writer } from "./writer.ts";

const LABELS = ["controller"];
const BUCKETS = [0.001, 0.01, 0.1, 1, 10];
const reconciles = counter("reconciles_total", "Keys reconciled.", LABELS);
const failedReconciles = counter("reconcile_errors_total", "Reconciles that failed and will be retried.", LABELS);
const durations = histogram("reconcile_duration_seconds", "Time taken by one reconcile.", LABELS, BUCKETS);

const RETRY = { first: 200, longest: 5 * 60_000 };

export interface WorkerOptions {
  name: string;
  reconciler: Reconciler;
  clock: Clock;
  writer: Writer;
  reports: Reports;
  decided(key: string, result: Result): void;
  applied(change: Change): void;
}

interface Owner {
  queue: WorkQueue;
  evaluator: Evaluator;
  readonly working: boolean;
}

/** Reconciles a key: evaluates it, applies the changes, reports the conditions and requeues the key. */
export class Worker {
  /** What was thrown, for the keys whose last evaluation failed. */
  readonly errors = new Map<string, unknown>();
  /** How many running keys wait for something outside the cluster. They do not count against the concurrency limit. */
  outside = 0;
  readonly #failures = new Map<string, number>();
  /** Writes to other objects that got no answer. Those objects are read before the key is decided again. */
  readonly #inDoubt = new Map<string, PlannedWrite[]>();
  /** In epoch milliseconds: since when each key's result has been stalled, and since when its changes have failed. */
  readonly #stalls = new Map<string, { stalled: number; failing: number }>();
  readonly #limiter = new RevertLimiter();
  readonly #throttled: ThrottledLog;

  constructor(
    private readonly options: WorkerOptions,
    private readonly controller: Owner,
    private readonly wentOutside: () => void,
  ) {
    this.#throttled = new ThrottledLog(getLogger(options.name));
    for (const metric of [reconciles, failedReconciles]) metric.inc({ controller: options.name }, 0);
  }

  get failing(): string[] {
    return [...this.errors.keys(), ...this.#failures.keys()];
  }

  stalledFor(): number {
    const since = [...this.#stalls.values()].map(({ stalled, failing }) => Math.min(stalled, failing));
    return Math.max(0, this.options.clock.now() - Math.min(...since));
  }

  /** Resets the key's retry backoff and revert limiter. */
  forget(key: string): void {
    this.#failures.delete(key);
    for (const { object } of this.options.reports.get(key)) this.#limiter.forget(keyOf(object));
  }

  pause(): void {
    this.#stalls.clear();
  }

  /** Never throws. Resolves to whether a further run would only check this one's writes. */
  async run(key: string, permit: Permit): Promise<boolean> {
    const { name, clock, writer, reports } = this.options;
    const started = clock.monotonic();
    let final = false;
    try {
      const inDoubt = this.#inDoubt.get(key);
      if (inDoubt) await writer.reread(inDoubt);
      this.#inDoubt.delete(key);
      const result = await this.controller.evaluator.advance(key, permit.signal);
      this.options.decided(key, result);
      for (const other of result.enqueue ?? []) this.controller.queue.add(other);
      await this.#carryOut(key, result, permit);
      final = result.final === true && !this.#failures.has(key);
      this.errors.delete(key);
    } catch (error) {
      this.errors.set(key, error);
      if (this.#failed(key, error, permit)) this.#report(key, afterError(reports.get(key), error));
    }
    reconciles.inc({ controller: name });
    durations.observe({ controller: name }, (clock.monotonic() - started) / 1000);
    return final;
  }

  async #carryOut(key: string, result: Result, permit: Permit): Promise<void> {
    const { clock, writer } = this.options;
    let { conditions, requeueAfter = Infinity } = result;
    if (result.undecided) conditions = [...this.options.reports.get(key)];
    const stuck = new Set<string>();
    let made = false;
    let failed = false;
    for (const change of result.changes) {
      const object = keyOf(change.object);
      if (stuck.has(object) || (change.unplanned && writer.dryRun)) continue;
      const delay = change.effect ? 0 : this.#limiter.delay(object, change.desiredHash, clock.monotonic());
      if (delay > 0) {
        [conditions, requeueAfter] = [afterReverts(conditions, change), Math.min(requeueAfter, delay)];
        stuck.add(object);
        continue;
      }
      const writes = typeof change.writes === "function" ? await change.writes(writer) : change.writes;
      try {
        await this.#apply(key, change, writes, permit);
        made ||= writes.length > 0 || !writer.dryRun;
      } catch (error) {
        const refused = change.whenRefused?.(error);
        if (refused) {
          [conditions, requeueAfter] = [refused.conditions, Math.min(requeueAfter, refused.requeueAfter)];
          continue;
        }
        if (object !== key && isInDoubt(error)) this.#inDoubt.set(key, [...this.#inDoubt.get(key) ?? [], ...writes]);
        if (!this.#failed(key, error, permit)) return;
        [conditions, failed] = [afterFailure(conditions, change, error), true];
        stuck.add(object);
      }
    }
    if (!failed) this.#failures.delete(key);
    this.#noteStall(key, stuck.size > 0, result.stalledSince);
    this.#report(key, conditions);
    const { probe } = result;
    if (probe && !made && !failed && !writer.dryRun && this.controller.working) {
      await this.#goOutside(() => this.controller.evaluator.probes.probe(key, probe, permit.signal), permit);
      made = true;
    }
    if (made) this.controller.queue.add(key, key);
    else if (requeueAfter < Infinity) this.controller.queue.addAfter(key, requeueAfter);
  }

  async #apply(key: string, change: Change, writes: PlannedWrite[], permit: Permit): Promise<void> {
    const { clock, writer, reconciler } = this.options;
    for (const write of writes) await writer.write(write, permit);
    const { effect } = change;
    if (effect && !writer.dryRun) {
      await this.#goOutside(() => this.controller.evaluator.probes.call(key, effect, permit.signal), permit);
    }
    this.#limiter.note(keyOf(change.object), change.desiredHash, clock.monotonic());
    this.#throttled.write(change.action, "info", `${change.action} ${describe(change.object)}: ${change.detail}`);
    reconciler.applied?.(change);
    this.options.applied(change);
  }

  async #goOutside(call: () => Promise<void>, permit: Permit): Promise<void> {
    permit.assert();
    this.outside++;
    this.wentOutside();
    try {
      await call();
    } finally {
      this.outside--;
    }
  }

  #noteStall(key: string, isFailing: boolean, stalled = Infinity): void {
    const failing = isFailing
      ? Math.min(this.#stalls.get(key)?.failing ?? Infinity, this.options.clock.now())
      : Infinity;
    if (this.controller.working && Math.min(stalled, failing) < Infinity) this.#stalls.set(key, { stalled, failing });
    else this.#stalls.delete(key);
  }

  #report(key: string, conditions: ObjectCondition[]): void {
    if (this.controller.working) this.options.reports.set(key, conditions);
  }

  /** Schedules the retry, and says whether the failure is one to report. */
  #failed(key: string, error: unknown, permit: Permit): boolean {
    if (permit.signal.aborted) return false;
    const failures = (this.#failures.get(key) ?? 0) + 1;
    this.#failures.set(key, failures);
    if (error instanceof Stale && failures <= 2) {
      this.controller.queue.add(key, key);
      return false;
    }
    const asked = error instanceof ApiError ? error.retryAfter : 0;
    this.controller.queue.addAfter(key, Math.max(asked, backoff(failures, RETRY.first, RETRY.longest)));
    if (error instanceof Stale) return true;
    failedReconciles.inc({ controller: this.options.name });
    if (error instanceof ApiError || error instanceof NetworkError) {
      const topic = isRefusal(error) ? "refused" : error.name;
      this.#throttled.write(topic, "warn", `Cannot reconcile ${key}, trying again: ${messageOf(error)}`);
    } else this.#throttled.write("bug", "error", `Cannot reconcile ${key}, trying again`, { error });
    return true;
  }
}
