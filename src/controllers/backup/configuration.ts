import { refTo } from "../../api/ref.ts";
import { BACKUP_CONFIGURATION, type BackupConfiguration } from "../../api/resources/backup_configuration.ts";
import { BACKUP_SESSION, type BackupSession } from "../../api/resources/backup_session.ts";
import { REPOSITORY } from "../../api/resources/repository.ts";
import { createWrite } from "../../kube/api.ts";
import { isOwnedBy, ownedBy } from "../../model/ownership.ts";
import { asReported, conditionOf, invalidSpec, type WantedCondition } from "../../model/status.ts";
import { blocked, type Condition, noted, type PlannedWrite } from "../../runtime/result.ts";
import { nameFor } from "./names.ts";
import { isFinished, isOver, sessionsOf } from "./observed.ts";
import { accessFor, type SessionContext, withGrace } from "./repository_state.ts";
import { overdueAt, scheduleOf } from "./schedule.ts";
import { claimsOf } from "./target.ts";

export function sessionWrite(configuration: BackupConfiguration, name: string): PlannedWrite & { verb: "create" } {
  const { metadata } = configuration;
  const body = {
    metadata: { ownerReferences: ownedBy(BACKUP_CONFIGURATION, configuration) },
    spec: { configuration: metadata.name },
  };
  return { ...createWrite(BACKUP_SESSION, { namespace: metadata.namespace, name }, body), mayExist: true };
}

export function decideConfiguration(configuration: BackupConfiguration, context: SessionContext): void {
  const { result } = context;
  const { metadata, spec, status } = configuration;
  const object = refTo(BACKUP_CONFIGURATION.kind, configuration);
  const sessions = sessionsOf(context, metadata.name);
  const finished = sessions.filter(isFinished);
  const succeeded = finished.filter(({ status }) => status.phase === "Succeeded");
  const lastSuccessTime = [status.lastSuccessTime, succeeded.at(-1)?.status.completionTime]
    .filter((time) => time !== undefined).sort().at(-1);
  const fields: BackupConfiguration["status"] = { lastSuccessTime, lastScheduleTime: status.lastScheduleTime };
  const report = (phase: string, condition: Condition, others: WantedCondition[] = []) => {
    result.status(BACKUP_CONFIGURATION, configuration, { phase, condition, fields, others });
    // An unhealthy configuration holds up no rotation of the Repository's password.
    const advisory = condition.state === "Current" ? undefined : "unhealthy";
    const warn = condition.state === "Blocked" ? object : undefined;
    result.conditions.push({ object, ...asReported(condition), advisory, warn });
  };
  if (spec === undefined) return report("Invalid", invalidSpec(configuration));
  const schedule = scheduleOf(spec);
  if (typeof schedule !== "function") return report("Invalid", schedule);

  const source = { kind: REPOSITORY.kind, namespace: context.namespace, name: spec.repository };
  if (context.repository) result.conditions.push({ object, source, state: "Current" });
  const claims = claimsOf(context, spec.target);
  const access = accessFor(context);
  const denied = typeof access === "string" ? undefined : withGrace(access, metadata.creationTimestamp, result);
  const obstacle = Array.isArray(claims) ? denied : claims;
  if (Array.isArray(claims)) fields.claims = claims;

  const due = spec.paused ? Infinity : schedule(Date.parse(fields.lastScheduleTime ?? metadata.creationTimestamp));
  if (result.reached(due) && obstacle === undefined && metadata.deletionTimestamp === undefined) {
    // Named after the first time that was missed, so that one session runs however many were, and across a restart.
    const name = nameFor(metadata.name, "scheduled", metadata.uid, due);
    if (sessions.some((session) => session.metadata.name === name)) fields.lastScheduleTime = result.time;
    else if (finished.length === sessions.length) result.create(sessionWrite(configuration, name), "it is due", object);
  }
  fields.nextScheduleTime = due < Infinity ? new Date(due).toISOString() : undefined;

  // The last success and the last run of the schedule are stored before their sessions are deleted.
  const stored = lastSuccessTime === status.lastSuccessTime && fields.lastScheduleTime === status.lastScheduleTime;
  const history = finished.filter((session) => isOwnedBy(session, configuration));
  for (const session of stored ? history.slice(0, -spec.historyLimit) : []) {
    if (session.status.retention?.phase !== "Pending") {
      result.delete(BACKUP_SESSION, session, "it is past historyLimit");
    }
  }

  const overdue = result.reached(overdueAt({ ...configuration, status: fields }));
  const others = [...retentionCondition(spec.retention ? finished : []), overdueCondition(overdue)];
  const last = finished.at(-1);
  if (obstacle) report(obstacle.state, obstacle, others);
  else if (last?.status.phase === "Failed") report("Failing", failureOf(last), others);
  else if (spec.paused) report("Paused", noted("Paused", "Backups run only on request"), others);
  else report("Ready", noted("Ready", `It backs up ${fields.claims?.length} claim(s)`), others);
}

function failureOf(session: BackupSession): Condition {
  const { reason = "Failed", message = "" } = conditionOf(session) ?? {};
  return blocked(reason, `BackupSession ${session.metadata.name} failed: ${message}`);
}

function retentionCondition(finished: BackupSession[]): WantedCondition[] {
  const last = finished.flatMap(({ status }) => status.retention ?? []).findLast(isOver);
  if (last === undefined) return [];
  const { phase, reason = phase, removed = 0, message = `It removed ${removed} snapshot(s)` } = last;
  return [{ type: "RetentionApplied", status: phase === "Succeeded" ? "True" : "False", reason, message }];
}

function overdueCondition(overdue: boolean): WantedCondition {
  return overdue
    ? { type: "Overdue", status: "True", reason: "Overdue", message: "A scheduled backup has not succeeded in time" }
    : { type: "Overdue", status: "False", reason: "OnTime", message: "" };
}
