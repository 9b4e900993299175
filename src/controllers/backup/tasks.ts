import { JOB } from "../../api/kinds/jobs.ts";
import type { RetentionResult } from "../../api/resources/backup_session.ts";
import { REPOSITORY, type Task } from "../../api/resources/repository.ts";
import { named, nameFor } from "../../model/backup/names.ts";
import type { Report } from "../../model/backup/report.ts";
import { isLive, progressOf, runIn, START_DEADLINE } from "../../model/backup/run.ts";
import { isOwnedBy } from "../../model/ownership.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import { including, without } from "./active_jobs.ts";
import { ALL_DATA, type DueTask, dueTasks, mayRetry, modeOf, workOf } from "./due.ts";
import { newSlot } from "./passwords.ts";
import type { RepositoryState } from "./repository_state.ts";
import { notCreated } from "./sessions.ts";

const REPLACED = blocked(
  "RepositoryReplaced",
  "Another repository is at this location now, so the earlier snapshots are not; bring the first back, or to go on " +
    "with this one delete the Repository and create it again",
);

const DAY = 24 * 3600_000;

/** Tasks that read the whole repository get days. The others get only the time that a Job has to start. */
function deadlineOf({ task, subset }: Task): number {
  return subset === ALL_DATA ? 7 * DAY : task === "tidy" || task === "check" ? DAY : START_DEADLINE;
}

/**
 * Runs the Jobs that work on a repository itself, one at a time. Each is written into the status before it is created,
 * and stays there until all its consequences are stored. Every task can be repeated, so a kill loses nothing.
 */
export function advanceTasks(repo: RepositoryState): void {
  const { status, repository, passwords, context: { jobs, result } } = repo;
  for (const job of jobs) {
    if (isOwnedBy(job, repository) && job.metadata.name !== status.task?.job) result.delete(JOB, job, "it is done");
  }
  if (status.task) follow(repo, status.task);
  if (passwords.error === undefined && passwords.wanted === undefined) repo.editPasswords({ add: newSlot(passwords) });
  // An edit of the passwords is followed at once by a decision that sees it.
  if (status.task === undefined && !repo.passwordsEdited) start(repo);
}

function start(repo: RepositoryState): void {
  const { status, repository: { metadata }, context: { result } } = repo;
  const number = (status.tasksStarted ?? 0) + 1;
  let lockedOut = false;
  for (const due of dueTasks(repo)) {
    if (!mayRetry(repo, due)) continue;
    const job = nameFor(metadata.name, due.task, metadata.uid, number);
    const obstacle = admit(repo, job, due);
    const exclusive = modeOf(repo, due) === "exclusive";
    lockedOut ||= obstacle?.state === "Pending" && exclusive;
    if (obstacle) continue;
    status.task = { ...due, job, since: result.time, input: repo.input };
    status.tasksStarted = number;
    // A task that runs beside backups, such as `unlock`, does not end the wait for an exclusive lock.
    if (exclusive) status.waitingSince = undefined;
    return;
  }
  status.waitingSince = lockedOut ? status.waitingSince ?? result.time : undefined;
}

/** Takes the lock for a task's Job, or says why the Job cannot start now. */
function admit(repo: RepositoryState, job: string, due: DueTask): Condition | undefined {
  const pod = repo.podFor();
  const obstacle = "state" in pod ? pod : repo.lock(job, modeOf(repo, due));
  repo.taskCondition ??= obstacle;
  return obstacle;
}

function follow(repo: RepositoryState, task: Task): void {
  const { context, status } = repo;
  const run = runIn(context, task.job);
  const progress = progressOf(run, context);
  if (progress.state === "absent") return create(repo, task);
  if (progress.state === "active") {
    repo.taskCondition = progress.condition;
    // A Job that is stuck on the old Secret or spec must not keep the corrected one waiting.
    if (task.input !== repo.input && progress.condition.reason === "Starting") abandon(repo, task);
    return;
  }
  const { session } = task;
  // The task stays until its session has recorded the result of the retention.
  if (session !== undefined && named(context.sessions, session)?.status.retention?.phase === "Pending") {
    const retention: RetentionResult = progress.state === "failed"
      ? { phase: "Failed", reason: progress.condition.reason, message: progress.condition.message }
      : { phase: "Succeeded", removed: progress.report.removed };
    repo.retentions.set(session, retention);
    return;
  }
  if (progress.state === "succeeded") return succeed(repo, task, progress.report);
  fail(repo, task, progress.condition);
  if (progress.report || task.task === "unlock") return;
  // A restic lock is known to be dead only once its pod has ended.
  if (isLive(run)) status.running = including(status.running, task.job);
  else status.dead = including(status.dead, task.job);
}

function create(repo: RepositoryState, task: Task): void {
  const work = workOf(repo, task);
  const pod = repo.podFor();
  if (work === undefined || "state" in pod) return abandon(repo, task);
  const late = repo.context.result.reached(Date.parse(task.since) + START_DEADLINE);
  if (admit(repo, task.job, task) !== undefined) return late ? abandon(repo, task) : undefined;
  const refusal = notCreated(repo.context, JOB, task.job);
  if (late) {
    const unknown = `Job ${task.job} was not created in time; check the namespace's quotas and admission policies`;
    return fail(repo, task, blocked("CannotStart", refusal?.message ?? unknown));
  }
  repo.taskCondition ??= refusal;
  repo.createJob({ kind: REPOSITORY, object: repo.repository }, {
    name: task.job,
    work,
    mode: modeOf(repo, task),
    password: task.password,
    deadline: deadlineOf(task),
    ...pod,
    hostname: task.host,
  });
}

/** Drops a task. Its pod may have started anyway, so it is tracked like any Job that could leave a restic lock. */
function abandon({ status, context }: RepositoryState, { job }: Task): void {
  if (runIn(context, job).pods.length > 0) status.running = including(status.running, job);
  status.task = undefined;
}

/**
 * Records a task's success. If the stored passwords need an edit, only that is done, and the task stays for the next
 * pass.
 */
function succeed(repo: RepositoryState, task: Task, report: Report): void {
  const { status, passwords: { slots, working } } = repo;
  if (task.task === "open") {
    if (report.id === undefined) return void (status.task = undefined);
    if (report.id !== (status.id ?? report.id)) return fail(repo, task, REPLACED);
    if (slots.has(task.password) && working !== task.password) return repo.editPasswords({ use: task.password });
    if (status.id === undefined) status.size = report.created ? 0 : undefined;
    [status.id, status.verified] = [report.id, task.input];
  }
  const retired = task.task === "retire" ? task.others?.filter((slot) => slots.has(slot)) ?? [] : [];
  if (retired.length > 0) return repo.editPasswords({ drop: retired });
  if (task.task === "check") passCheck(repo, task);
  if (task.task === "tidy") {
    // An earlier writer may be this Repository's own predecessor.
    const since = Date.parse(repo.repository.metadata.creationTimestamp);
    const others = report.writers.filter(({ time }) => Date.parse(time) > since);
    status.otherWriters = others.length > 0 ? others : undefined;
  }
  if (report.size !== undefined) status.size = report.size;
  // A backup that ended meanwhile may not be in the figures.
  if (task.task === "tidy" && (status.lastBackup ?? "") <= task.since) status.unmeasured = undefined;
  status.snapshots = report.snapshots ?? status.snapshots;
  status.discard = without(status.discard, task.discard ?? []);
  end(repo, task);
}

function passCheck({ status, context }: RepositoryState, { subset }: Task): void {
  status.lastCheck = context.result.time;
  // Damage in the data does not show in the structure, nor in another share.
  if (status.intact !== false || subset === ALL_DATA) status.intact = true;
  if (subset !== undefined && subset !== ALL_DATA) status.checksPassed = (status.checksPassed ?? 0) + 1;
}

function fail(repo: RepositoryState, task: Task, { reason = "", message = "" }: Condition): void {
  const { status, context: { result: { time } } } = repo;
  const times = (repo.failureOf(task.task)?.times ?? 0) + 1;
  if (reason === "Damaged") status.intact = false;
  if (reason === "Damaged" && task.task === "check") status.lastCheck = time;
  end(repo, task);
  // restic itself treats the lock as stale after half an hour, so one try is enough.
  if (task.task === "unlock") return;
  status.failures = [...status.failures ?? [], { task: task.task, reason, message, time, times, input: task.input }];
}

function end({ status }: RepositoryState, { task, host }: Task): void {
  const failures = status.failures?.filter((failure) => failure.task !== task);
  status.failures = failures?.length ? failures : undefined;
  status.dead = without(status.dead, host === undefined ? [] : [host]);
  status.task = undefined;
}
