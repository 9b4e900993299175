// Runs the hook of a step until it has succeeded.
import { readAnnotations } from "../../api/annotations/read.ts";
import { HOOK_FIELDS, HOOK_FOR, type Run } from "../../api/annotations/rotating.ts";
import type { Kind } from "../../api/kind.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { CRON_JOB, type CronJob, JOB, type Job } from "../../api/kinds/jobs.ts";
import type { KubeObject } from "../../api/object.ts";
import { describe, refTo } from "../../api/ref.ts";
import { blocked, type Change, pending } from "../../runtime/result.ts";
import { doubling } from "../../time.ts";
import { jobChange, jobNameOf } from "./hook_job.ts";
import type { Move, Store, Valid } from "./observed.ts";
import { storeChange } from "./slots.ts";

export type Hook = "create" | "revoke";

const RETRY = { first: 10_000, longest: 10 * 60_000 };
/** This many finished Jobs stay, for their logs. */
const MOST_KEPT = 4;

const REASONS = { create: "Creating", revoke: "Revoking" };
const MEANWHILE = { create: "Nothing is published until it succeeds", revoke: "The previous value may still be valid" };

const isFinished = ({ complete, failure }: Job) => complete || failure !== undefined;

/** The hook's CronJob, or why it may not run; `undefined` if there is no such hook. */
export function cronJobFor({ resource: { metadata }, spec, hooks }: Valid, hook: Hook): CronJob | Move | undefined {
  const name = spec.hooks[hook]?.cronJob;
  if (name === undefined) return undefined;
  if (hooks.refusal) return { condition: hooks.refusal };
  const fault = { kind: CRON_JOB.kind, namespace: metadata.namespace, name };
  const refused = (reason: string, why: string): Move => ({
    condition: blocked(reason, `The hook ${hook}, ${describe(fault)}, ${why}`),
    fault,
  });
  const cronJob = hooks.cronJobs.get(name);
  if (cronJob === undefined) return refused("HookMissing", "does not exist; create it, or correct the name");
  const { values, problems: [problem] } = readAnnotations("workload", HOOK_FIELDS, cronJob.metadata.annotations);
  if (!values["hook-for"]?.matches(metadata.name)) {
    return refused(
      "HookNotAllowed",
      `does not consent; ${problem ?? `annotate it with ${HOOK_FOR}: ${metadata.name}`}`,
    );
  }
  return cronJob.suspended
    ? cronJob
    : refused("HookNotAllowed", "would also run by its schedule; set spec.suspend: true");
}

/** The Job of the present try of the step's hook. */
export function presentJob({ hooks: { jobs } }: Valid, store: Store): Job | undefined {
  const name = jobNameOf(store);
  return jobs.find(({ metadata }) => metadata.name === name);
}

/**
 * The next move for the step's hook; `undefined` once it has succeeded, or if there is none. `obstacle` is checked
 * before each attempt, and may delay it.
 */
export function runHook(
  observed: Valid,
  store: Store,
  run: Run & { step: Hook },
  now: number,
  obstacle?: () => Move | undefined,
): Move | undefined {
  const { resource, hooks: { jobs, running }, triggeredAt } = observed;
  const { step: hook, failed } = run;
  const name = jobNameOf(store);
  const job = presentJob(observed, store);
  const cronJob = cronJobFor(observed, hook);
  const underWay = pending(REASONS[hook], `Job ${name} runs the hook ${hook}`);
  if (job && !isFinished(job)) return { condition: underWay };
  if (job?.failure && cronJob) {
    const generation = "condition" in cronJob ? undefined : cronJob.metadata.generation;
    const failure = {
      times: (failed?.times ?? 0) + 1,
      at: new Date(now).toISOString(),
      reason: job.failure,
      job: name,
      generation,
    };
    const record = { ...store.record, run: { ...run, failed: failure } };
    return { change: storeChange(observed, { detail: `the hook ${hook} has failed`, record }), condition: underWay };
  }

  // Wait for the pods of earlier attempts. One could undo the next step, say by locking an account that is in use
  // again.
  const earlier = running[0] ?? jobs.find((each) => !isFinished(each))?.metadata.name;
  if (cronJob && "condition" in cronJob && !job?.complete) return cronJob;
  if (failed && cronJob && !job && !("condition" in cronJob)) {
    const failedAt = Date.parse(failed.at);
    const left = failedAt + doubling(failed.times, RETRY.first, RETRY.longest) - now;
    if (left > 0 && triggeredAt <= failedAt && cronJob.metadata.generation === failed.generation) {
      const logs = `kubectl -n ${resource.metadata.namespace} logs job/${failed.job}`;
      const message = `The hook ${hook} has failed (${failed.reason}), and keywake keeps trying; see ${logs}. ${
        MEANWHILE[hook]
      }`;
      return { condition: blocked("HookFailed", message), fault: refTo(CRON_JOB.kind, cronJob), requeueAfter: left };
    }
  }
  if (earlier) return { condition: pending(REASONS[hook], `It waits for the pods of Job ${earlier} to end`) };
  if (job?.complete || !cronJob || "condition" in cronJob) return undefined;
  return obstacle?.() ?? { change: jobChange(resource, store, cronJob), condition: underWay };
}

/** Deletes the Secrets of tries that are over, Jobs that no step waits for any longer, and old Jobs. */
export function tidying({ hooks: { jobs, secrets }, store }: Valid): Change[] {
  const present = store?.record.run && jobNameOf(store);
  const isPast = ({ metadata }: KubeObject) => metadata.name !== present && !metadata.deletionTimestamp;
  const [past, age] = [jobs.filter(isPast), ({ metadata }: Job) => Date.parse(metadata.creationTimestamp)];
  const old = past.filter(isFinished).sort((a, b) => age(b) - age(a)).slice(MOST_KEPT);
  const removal = (kind: Kind) => (object: KubeObject): Change => ({
    action: "delete",
    object: refTo(kind.kind, object),
    detail: "its hook is over",
    desiredHash: `gone ${object.metadata.uid}`,
    writes: [{ verb: "delete", kind, preconditions: object.metadata }],
  });
  return [
    ...[...past.filter((job) => !isFinished(job)), ...old].map(removal(JOB)),
    ...secrets.filter(isPast).map(removal(SECRET)),
  ];
}
