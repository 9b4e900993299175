import { JOB } from "../../api/kinds/jobs.ts";
import { POD } from "../../api/kinds/pods.ts";
import type { RepositoryStatus } from "../../api/resources/repository.ts";
import { backupJobName, findJobName, isBackupJob, restoreJobName } from "../../model/backup/names.ts";
import { isLive, podOf, progressOf, runIn } from "../../model/backup/run.ts";
import type { Condition, LiveRead } from "../../runtime/result.ts";
import type { NamespaceObjects, ObservedRepository } from "./observed.ts";
import type { SessionContext } from "./repository_state.ts";

/**
 * A Repository's status lists a Job as `running`. Once the Job has ended, it is listed as `dead` if it may have left a
 * restic lock, and as `discard` if it may have left a partial snapshot.
 */

export function isRegistered({ repository }: ObservedRepository, job: string): boolean {
  return repository?.status.running?.includes(job) ?? false;
}

type Sessions = Pick<NamespaceObjects, "sessions" | "restores">;

/** The names of the Jobs whose volumes or restores are recorded in this phase. */
function jobsIn(phase: string, { sessions, restores }: Sessions): string[] {
  return [
    ...sessions.flatMap((session) =>
      (session.status.volumes ?? []).flatMap((each) => each.phase === phase ? backupJobName(session, each.claim) : [])
    ),
    ...restores.filter(({ status }) => status.phase === phase).map((each) =>
      each.status.found || phase === "Running" ? restoreJobName(each) : findJobName(each)
    ),
  ];
}

/**
 * The live reads to make before a Job or its pod counts as gone. The caches of different kinds may lag behind each
 * other.
 */
export function readsBeforeGone(observed: ObservedRepository): LiveRead[] {
  const missing = jobsIn("Running", observed).filter((name) => runIn(observed, name).job === undefined);
  const unexplained = observed.jobs.filter((job) =>
    (job.complete || job.failure !== undefined) && podOf(runIn(observed, job.metadata.name))?.use?.ending === undefined
  );
  return [
    ...missing.flatMap((name) => [{ kind: JOB, object: { namespace: observed.namespace, name } }, { kind: POD }]),
    ...unexplained.map((job) => ({ kind: POD, oncePer: job })),
  ];
}

/** Removes ended Jobs from `status.running`. A Job that one of the `own` sessions has yet to create stays. */
export function recordEndedJobs(status: RepositoryStatus, context: SessionContext, own: Sessions): void {
  const upcoming = new Set(jobsIn("Pending", own));
  for (const name of status.running ?? []) {
    const run = runIn(context, name);
    if (isLive(run) || (run.job === undefined && upcoming.has(name))) continue;
    status.running = without(status.running, [name]);
    const progress = progressOf(run, context);
    const report = "report" in progress ? progress.report : undefined;
    if (report === undefined) status.dead = including(status.dead, name);
    // The restic repository has changed outside keywake. Open it again to find out how.
    const isAnother = report?.id !== undefined && report.id !== status.id;
    if (isAnother || report?.reason === "WrongPassword" || report?.reason === "NoRepository") {
      status.verified = undefined;
    }
    if (progress.state === "failed" && progress.condition.reason === "Damaged") {
      recordDamage(status, progress.condition, context);
    }
    if (!isBackupJob(name)) continue;
    if (progress.state === "succeeded") [status.lastBackup, status.unmeasured] = [context.result.time, true];
    else if (report?.wrote ?? true) status.discard = including(status.discard, name);
  }
}

/** Records damage as a failed check. Running a real check now would block the restore of another snapshot. */
function recordDamage(status: RepositoryStatus, { message = "" }: Condition, { repo, result }: SessionContext): void {
  // A read-only Repository takes no lock, so a missing pack may just have been pruned. It also runs no check.
  if (repo?.spec.readOnly) return;
  const others = status.failures?.filter(({ task }) => task !== "check") ?? [];
  const input = repo?.input ?? "";
  status.failures = [...others, { task: "check", reason: "Damaged", message, time: result.time, times: 1, input }];
  status.intact = false;
}

export function including(names: string[] | undefined, name: string): string[] {
  return [...new Set([...names ?? [], name])];
}

export function without(names: string[] | undefined, gone: string[]): string[] | undefined {
  const left = names?.filter((name) => !gone.includes(name));
  return left?.length ? left : undefined;
}
