import { formatDuration } from "../../api/duration.ts";
import type { Kind } from "../../api/kind.ts";
import { JOB } from "../../api/kinds/jobs.ts";
import { refTo } from "../../api/ref.ts";
import type { SessionPhase } from "../../api/resources/backup_fields.ts";
import type { ResourceKind } from "../../api/resources/resource.ts";
import type { JobRequest } from "../../model/backup/job.ts";
import { isLive, podOf, runIn } from "../../model/backup/run.ts";
import { asReported, conditionOf } from "../../model/status.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";
import { including, isRegistered } from "./active_jobs.ts";
import { failedWrite, isFinished, type ObservedRepository, type Session } from "./observed.ts";
import { type Owner, type RepositoryState, withGrace } from "./repository_state.ts";
import type { RepositoryContext, ResultBuilder } from "./result_builder.ts";

// What backup and restore sessions have in common.

/** How long the pod of a user's command that has failed is kept, for its log. */
const LOG_TIME = 24 * 3600_000;

/** The phase of a session or of one of its volumes. `running` says that its Job exists. */
export function phaseOf({ state }: Condition, running = false): SessionPhase {
  return ({ Current: "Succeeded", Blocked: "Failed", Pending: running ? "Running" : "Pending" } as const)[state];
}

/** Returns the function that records the session's status and reports its condition. */
export function recorder<T extends Session>(kind: ResourceKind<T>, session: T, result: ResultBuilder) {
  return (condition: Condition, fields: T["status"], { running = false } = {}): void => {
    const [phase, past] = [phaseOf(condition, running), isFinished(session)];
    const ends = !past && condition.state !== "Pending";
    const { reason = phase, message = "" } = condition;
    const event = { type: phase === "Failed" ? "Warning" : "Normal", reason, message } as const;
    if (ends) fields = { ...fields, completionTime: result.time };
    result.status(kind, session, { phase, condition, fields }, ends ? event : undefined);
    // Whoever waits for the session reads its status next, so that has to be stored first.
    const reported = ends ? pending("Recording", "Its result is yet to be written") : asReported(condition);
    result.conditions.push({ object: refTo(kind.kind, session), ...reported, past });
  };
}

/** The condition that a finished session has recorded. */
export function recordedEnd(session: Session): Condition {
  const { reason, message } = conditionOf(session) ?? {};
  return { state: session.status.phase === "Succeeded" ? "Current" : "Blocked", reason, message };
}

/** Even a pod that has ended keeps its PVCs from being deleted, so a Job goes once its result is stored. */
export function removeJob(context: RepositoryContext, name: string): void {
  const run = runIn(context, name);
  const { exitCode, finishedAt } = podOf(run)?.use?.command?.ending ?? {};
  const keepsLog = () => exitCode && !context.result.reached((Date.parse(finishedAt ?? "") || 0) + LOG_TIME);
  const removable = isLive(run) || !(isRegistered(context, name) || keepsLog());
  if (run.job && removable) context.result.delete(JOB, run.job, "its result is recorded");
}

/** Calls `start` with the time that is left of a session's timeout. Once none is, a wait becomes a failure. */
export function startInTime(
  since: string,
  timeout: number,
  result: ResultBuilder,
  start: (left: number) => Condition,
): Condition {
  const end = Date.parse(since) + timeout;
  const left = result.reached(end) ? 0 : end - result.now;
  const condition = withGrace(start(left), since, result);
  if (left > 0 || condition.state !== "Pending") return condition;
  const message = `It could not start within its timeout of ${formatDuration(timeout)}: ${condition.message}`;
  return blocked("TimedOut", message);
}

/**
 * Creates a session's Job once it has the lock, unless it is `held`. The Repository's stored status must list the Job
 * first, so that a partial snapshot is accounted for even if someone deletes the Job.
 */
export function launch(
  repo: RepositoryState,
  owner: Owner,
  request: Omit<JobRequest, "mode">,
  held = false,
): Condition {
  const { name, claim } = request;
  const obstacle = repo.lock(name, "shared", claim);
  if (obstacle) return obstacle;
  repo.status.running = including(repo.status.running, name);
  if (isRegistered(repo.context, name) && !held) repo.createJob(owner, { ...request, mode: "shared" });
  return notCreated(repo.context, JOB, name) ?? pending("Starting", `Job ${name} is yet to be created`);
}

/** A session's condition while the API server does not let keywake create its Job or PVC. */
export function notCreated(context: ObservedRepository, kind: Kind, name: string): Condition | undefined {
  const cause = failedWrite(context, kind, name);
  return cause === undefined ? undefined : pending("Starting", cause);
}
