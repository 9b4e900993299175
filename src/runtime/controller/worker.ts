import { describe, keyOf } from "../../api/ref.ts";
import { messageOf } from "../../errors.ts";
import type { Permit } from "../../kube/client.ts";
import { ApiError, NetworkError } from "../../kube/errors.ts";
import { getLogger } from "../../log.ts";
import { counter, histogram } from "../../metrics.ts";
import { backoff } from "../../time.ts";
import type { Reconciler } from "../reconciler.ts";
import { RevertLimiter } from "./revert_limiter.ts";
import { afterError, afterFailure, afterReverts, isInDoubt, isRefusal } from "./failures.ts";
import { type Change, type ObjectCondition, type Result, Stale } from "../result.ts";
import type { WorkQueue } from "./queue.ts";
import type { Reports } from "../report/reports.ts";
import { ThrottledLog } from "../../throttled_log.ts";
import type { Writer } from "./writer.ts";

const reconciles = counter("reconciles_total", "Keys reconciled.", ["controller"]);
const failedReconciles = counter("reconcile_errors_total", "Reconciles that failed and will be retried.", [
  "controller",
]);
const BUCKETS = [0.001, 0.01, 0.1, 1, 10];
const durations = histogram("reconcile_duration_seconds", "Time taken by one reconcile.", ["controller"], BUCKETS);

const RETRY = { first: 200, longest: 5 * 60_000 };

export interface WorkerOptions {
  name: string;
  reconciler: Reconciler;
  writer: Writer;
  reports: Reports;
  /** The writes go to a stand-in for the cluster, so nothing outside it may be done either. */
  dryRun: boolean;
  applied(change: Change): void;
}

/** Reconciles one key at a call: evaluates it, makes the changes, reports the conditions and asks for the next run. */
export class Worker {
  /** What was thrown, for the keys whose last evaluation failed. */
  readonly errors = new Map<string, unknown>();
  /** How many running keys wait for something outside the cluster. They take up no worker. */
  outside = 0;
  readonly #failures = new Map<string, number>();
  /** A key that decides for other objects, as the stages do, must know what came of these before it decides again. */
  readonly #inDoubt = new Map<string, Change[]>();
  readonly #limiter = new RevertLimiter();
  readonly #throttled: ThrottledLog;
  #resting = new AbortController();

  constructor(
    private readonly options: WorkerOptions,
    private readonly controller: { queue: WorkQueue; readonly working: boolean },
    private readonly wentOutside: () => void,
  ) {
    this.#throttled = new ThrottledLog(getLogger(options.name));
    for (const metric of [reconciles, failedReconciles]) metric.inc({ controller: options.name }, 0);
  }

  get failing(): string[] {
    return [...this.errors.keys(), ...this.#failures.keys()];
  }

  /** Forgets the key's failures and fights, so that it waits out neither. */
  forget(key: string): void {
    this.#failures.delete(key);
    for (const { object } of this.options.reports.get(key)) this.#limiter.forget(keyOf(object));
  }

  /** Ends the reads outside the cluster: unlike writes, they are not worth waiting for. */
  rest(): void {
    this.#resting.abort();
    this.#resting = new AbortController();
  }

  /** Never throws. Resolves to whether a further run would only check this one's writes. */
  async run(key: string, permit: Permit): Promise<boolean> {
    const labels = { controller: this.options.name };
    const started = performance.now();
    let final = false;
    try {
      for (const { writes } of this.#inDoubt.get(key) ?? []) await this.options.writer.reread(writes);
      this.#inDoubt.delete(key);
      const result = await this.options.reconciler.evaluate(key);
      await this.#carryOut(key, result, permit);
      final = result.final === true && !this.#failures.has(key);
      this.errors.delete(key);
    } catch (error) {
      this.errors.set(key, error);
      if (this.#failed(key, error, permit)) this.#report(key, afterError(this.options.reports.get(key), error));
    }
    reconciles.inc(labels);
    durations.observe(labels, (performance.now() - started) / 1000);
    return final;
  }

  async #carryOut(key: string, result: Result, permit: Permit): Promise<void> {
    let { conditions, requeueAfter = Infinity } = result;
    const stuck = new Set<string>();
    let made = false;
    let failed = false;
    for (const change of result.changes) {
      const object = keyOf(change.object);
      if (stuck.has(object)) continue;
      const delay = this.#limiter.delay(object, change.desiredHash, performance.now());
      if (delay > 0) {
        [conditions, requeueAfter] = [afterReverts(conditions, change), Math.min(requeueAfter, delay)];
        stuck.add(object);
        continue;
      }
      try {
        await this.#make(change, permit);
        made ||= change.writes.length > 0 || !this.options.dryRun;
      } catch (error) {
        if (object !== key && isInDoubt(error)) this.#inDoubt.set(key, [...this.#inDoubt.get(key) ?? [], change]);
        if (!this.#failed(key, error, permit)) return;
        [conditions, failed] = [afterFailure(conditions, change, error), true];
        stuck.add(object);
      }
    }
    if (!failed) this.#failures.delete(key);
    this.#report(key, conditions);
    if (result.look && !made && !failed && !this.options.dryRun && this.controller.working) {
      await this.#look(result.look, permit);
      made = true;
    }
    if (made) this.controller.queue.add(key, key);
    else if (requeueAfter < Infinity) this.controller.queue.addAfter(key, requeueAfter);
  }

  async #make(change: Change, permit: Permit): Promise<void> {
    for (const write of change.writes) await this.options.writer.write(write, permit);
    if (change.perform && !this.options.dryRun) await this.#goOutside(change.perform, permit);
    this.#limiter.note(keyOf(change.object), change.desiredHash, performance.now());
    this.#throttled.write(change.action, "info", `${change.action} ${describe(change.object)}: ${change.detail}`);
    this.options.reconciler.applied?.(change);
    this.options.applied(change);
  }

  async #look(look: (signal: AbortSignal) => Promise<void>, permit: Permit): Promise<void> {
    const { signal: resting } = this.#resting;
    await this.#goOutside((signal) => look(AbortSignal.any([signal, resting])), permit).catch((error) => {
      if (!resting.aborted) throw error;
    });
  }

  async #goOutside(work: (signal: AbortSignal) => Promise<void>, permit: Permit): Promise<void> {
    permit.assert();
    this.outside++;
    this.wentOutside();
    try {
      await work(permit.signal);
    } finally {
      this.outside--;
    }
  }

  #report(key: string, conditions: ObjectCondition[]): void {
    if (!this.controller.working) return;
    this.options.reports.set(key, conditions);
    this.options.reconciler.reported?.(key, conditions);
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
