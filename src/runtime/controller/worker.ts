import { describe, keyOf } from "../../api/ref.ts";
import { messageOf } from "../../errors.ts";
import type { Permit } from "../../kube/client.ts";
import { ApiError, NetworkError } from "../../kube/errors.ts";
import { getLogger } from "../../log.ts";
import { counter, histogram } from "../../metrics.ts";
import { ThrottledLog } from "../../throttled_log.ts";
import { backoff } from "../../time.ts";
import type { Informers } from "../cache/informers.ts";
import { Deferred } from "../cache/shared_read.ts";
import { namedBy } from "../keys.ts";
import type { Reconciler } from "../reconciler.ts";
import type { Reports } from "../report/reports.ts";
import { type Change, type ObjectCondition, type PlannedWrite, type Result, Stale } from "../result.ts";
import type { Evaluator } from "./evaluator.ts";
import {
  afterError,
  afterFailure,
  afterReverts,
  failureOfChange,
  failureOfEvaluation,
  isInDoubt,
  isRefusal,
} from "./failures.ts";
import type { Run, WorkerPool } from "./pool.ts";
import type { WorkQueue } from "./queue.ts";
import { RevertLimiter } from "./revert_limiter.ts";
import { type Failure, STALLED_AFTER, type StallOptions, Stalls } from "./stalls.ts";
import type { Writer } from "./writer.ts";

const LABELS = ["controller"];
const BUCKETS = [0.001, 0.01, 0.1, 1, 10];
const reconciles = counter("reconciles_total", "Keys reconciled.", LABELS);
const failedReconciles = counter("reconcile_errors_total", "Reconciles that failed and will be retried.", LABELS);
const durations = histogram("reconcile_duration_seconds", "Time taken by one reconcile.", LABELS, BUCKETS);

const RETRY = { first: 200, longest: 5 * 60_000 };

export interface WorkerOptions extends StallOptions {
  name: string;
  reconciler: Reconciler;
  informers: Informers;
  writer: Writer;
  reports: Reports;
  decided(key: string, result: Result): void;
  applied(change: Change): void;
}

interface Owner {
  queue: WorkQueue;
  pool: WorkerPool;
  evaluator: Evaluator;
  readonly working: boolean;
}

/** Reconciles a key: evaluates it, applies the changes, reports the conditions and requeues the key. */
export class Worker {
  /** What was thrown, for the keys whose last evaluation failed. */
  readonly errors = new Map<string, unknown>();
  readonly stalls: Stalls;
  readonly #failures = new Map<string, number>();
  /** Writes to other objects that got no answer. Those objects are read before the key is decided again. */
  readonly #inDoubt = new Map<string, PlannedWrite[]>();
  readonly #limiter = new RevertLimiter();
  readonly #throttled: ThrottledLog;

  constructor(
    private readonly options: WorkerOptions,
    private readonly controller: Owner,
  ) {
    this.stalls = new Stalls(options);
    this.#throttled = new ThrottledLog(getLogger(options.name));
    for (const metric of [reconciles, failedReconciles]) metric.inc({ controller: options.name }, 0);
  }

  get failing(): string[] {
    return [...this.errors.keys(), ...this.#failures.keys()];
  }

  /** Resets the key's retry backoff and revert limiter. */
  forget(key: string): void {
    this.#failures.delete(key);
    for (const { object } of this.options.reports.get(key)) this.#limiter.forget(keyOf(object));
  }

  /** The run's present step has had no answer for so long that it counts as a failure. */
  overdue(run: Run): void {
    const error = new Error(`the API server has not answered for ${STALLED_AFTER / 1000}s`);
    const failures = run.change ? failureOfChange(run.change, run.since, error) : [this.#failureOf(run, error)];
    if (failures.length > 0 && this.controller.working) this.stalls.failed(run.key, failures);
  }

  /** Never throws. Resolves to whether a further run would only check this one's writes. */
  async run(run: Run, permit: Permit): Promise<boolean> {
    const { key } = run;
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
      if (this.controller.working && !result.undecided) this.stalls.decided(key, result.stalledSince);
      await this.#carryOut(run, result, permit);
      final = result.final === true && !this.#failures.has(key);
      this.errors.delete(key);
    } catch (error) {
      this.errors.set(key, error);
      if (error instanceof Deferred) {
        void error.answered.then(() => this.controller.queue.add(key, error.message));
        this.#noteFailures(key, [this.#failureOf(run, error)]);
      } else if (this.#failed(key, error, permit)) {
        this.#noteFailures(key, [this.#failureOf(run, error)], error);
        this.#report(key, afterError(reports.get(key), error));
      }
    }
    if (this.options.writer.dryRun) return final;
    reconciles.inc({ controller: name });
    durations.observe({ controller: name }, (clock.monotonic() - started) / 1000);
    return final;
  }

  async #carryOut(run: Run, result: Result, permit: Permit): Promise<void> {
    const { key } = run;
    const { clock, writer } = this.options;
    const reported = result.undecided ? this.options.reports.last(key) : result;
    let [{ conditions }, { requeueAfter = Infinity }] = [reported, result];
    const stuck = new Set<string>();
    const failures: Failure[] = [];
    let made = false;
    let failed: unknown;
    for (const change of result.changes) {
      const object = keyOf(change.object);
      if (stuck.has(object) || (change.unplanned && writer.dryRun)) continue;
      this.controller.pool.beginStep(run, change);
      const delay = change.effect || change.completes
        ? 0
        : this.#limiter.delay(object, change.desiredHash, clock.monotonic());
      if (delay > 0) {
        [conditions, requeueAfter] = [afterReverts(conditions, change), Math.min(requeueAfter, delay)];
        failures.push(...failureOfChange(change, run.since));
        stuck.add(object);
        continue;
      }
      const writes = typeof change.writes === "function" ? await change.writes(writer) : change.writes;
      try {
        await this.#apply(run, change, writes, permit);
        made ||= writes.length > 0 || !writer.dryRun;
      } catch (error) {
        const refused = change.whenRefused?.(error);
        if (refused) {
          [conditions, requeueAfter] = [refused.conditions, Math.min(requeueAfter, refused.requeueAfter)];
          continue;
        }
        if (object !== key && isInDoubt(error)) this.#inDoubt.set(key, [...this.#inDoubt.get(key) ?? [], ...writes]);
        if (!this.#failed(key, error, permit)) return;
        [conditions, failed] = [afterFailure(conditions, change, error), error];
        failures.push(...failureOfChange(change, run.since, error));
        stuck.add(object);
      }
    }
    if (!failed) this.#failures.delete(key);
    this.#noteFailures(key, failures, failed);
    this.#report(key, conditions, reported.moreConditions);
    const { probe } = result;
    if (probe && !made && !failed && !writer.dryRun && this.controller.working) {
      await this.#goOutside(run, () => this.controller.evaluator.probes.probe(key, probe, permit.signal), permit);
      made = true;
    }
    if (made) this.controller.queue.add(key, key);
    else if (requeueAfter < Infinity) this.controller.queue.addAfter(key, requeueAfter);
  }

  async #apply(run: Run, change: Change, writes: PlannedWrite[], permit: Permit): Promise<void> {
    const { clock, writer, reconciler } = this.options;
    for (const write of writes) await writer.write(write, permit);
    const { effect } = change;
    if (effect && !writer.dryRun) {
      await this.#goOutside(run, () => this.controller.evaluator.probes.call(run.key, effect, permit.signal), permit);
    }
    if (!change.completes) this.#limiter.note(keyOf(change.object), change.desiredHash, clock.monotonic());
    // A plan may run inside the operator, whose log and metrics tell only of real changes.
    if (!writer.dryRun) {
      this.#throttled.write(change.action, "info", `${change.action} ${describe(change.object)}: ${change.detail}`);
      reconciler.applied?.(change);
    }
    this.options.applied(change);
  }

  async #goOutside(run: Run, call: () => Promise<void>, permit: Permit): Promise<void> {
    permit.assert();
    await this.controller.pool.whileOutside(run, call);
  }

  /** A key that cannot be evaluated concerns the sources of its last conditions, or else the object that it names. */
  #failureOf({ key, since }: Run, error: unknown): Failure {
    const { informers, reports } = this.options;
    const sources = new Map(reports.get(key).flatMap(({ source }) => source ? [[keyOf(source), source]] : []));
    const existing = [[...sources.values()], [namedBy(key)]].map((refs) => refs.filter((ref) => informers.find(ref)));
    return failureOfEvaluation(existing.find(({ length }) => length > 0) ?? [], since, error);
  }

  #noteFailures(key: string, failures: Failure[], error?: unknown): void {
    if (failures.length === 0 || !this.controller.working) return this.stalls.passed(key);
    const requeueAfter = this.stalls.failed(key, failures);
    if (requeueAfter < Infinity) this.controller.queue.addAfter(key, Math.max(requeueAfter, retryAfterOf(error)));
  }

  #report(key: string, conditions: ObjectCondition[], more?: Result["moreConditions"]): void {
    if (this.controller.working) this.options.reports.set(key, conditions, more);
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
    this.controller.queue.addAfter(key, Math.max(retryAfterOf(error), backoff(failures, RETRY.first, RETRY.longest)));
    if (error instanceof Stale || this.options.writer.dryRun) return true;
    failedReconciles.inc({ controller: this.options.name });
    if (error instanceof ApiError || error instanceof NetworkError) {
      const topic = isRefusal(error) ? "refused" : error.name;
      this.#throttled.write(topic, "warn", `Cannot reconcile ${key}, trying again: ${messageOf(error)}`);
    } else this.#throttled.write("bug", "error", `Cannot reconcile ${key}, trying again`, { error });
    return true;
  }
}

function retryAfterOf(error: unknown): number {
  return error instanceof ApiError ? error.retryAfter : 0;
}
