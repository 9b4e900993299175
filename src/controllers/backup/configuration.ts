import { refTo } from "../../api/ref.ts";
import { BACKUP_CONFIGURATION, type BackupConfiguration } from "../../api/resources/backup_configuration.ts";
import { BACKUP_SESSION, type BackupSession } from "../../api/resources/backup_session.ts";
import { REPOSITORY } from "../../api/resources/repository.ts";
import { blocked, type Condition, noted, type PlannedWrite } from "../../runtime/result.ts";
import { isOwnedBy, ownedBy } from "../../model/ownership.ts";
import { asReported, conditionOf, invalidSpec, type WantedCondition } from "../../model/status.ts";
import { nameFor } from "./names.ts";
import type { Plan } from "./plan.ts";
import { overdueAt, scheduleOf } from "./schedule.ts";
import { accessFor, type Store } from "./store.ts";
import { claimsOf } from "./target.ts";
import { isFinished, sessionsOf, type Site } from "./world.ts";

export function sessionWrite(configuration: BackupConfiguration, name: string): PlannedWrite {
  const { metadata } = configuration;
  const body = {
    metadata: { ownerReferences: ownedBy(BACKUP_CONFIGURATION, configuration) },
    spec: { configuration: metadata.name },
  };
  return { verb: "create", kind: BACKUP_SESSION, namespace: metadata.namespace, name, body, mayExist: true };
}

export function planConfiguration(
  configuration: BackupConfiguration,
  site: Site,
  store: Store | undefined,
  plan: Plan,
): void {
  const { metadata, spec } = configuration;
  const object = refTo(BACKUP_CONFIGURATION.kind, configuration);
  const sessions = sessionsOf(site, metadata.name);
  const finished = sessions.filter(isFinished);
  const succeeded = finished.filter(({ status }) => status.phase === "Succeeded");
  const lastSuccessTime = [configuration.status.lastSuccessTime, succeeded.at(-1)?.status.completionTime]
    .filter((time) => time !== undefined).sort().at(-1);
  const fields: BackupConfiguration["status"] = {
    lastSuccessTime,
    lastScheduleTime: configuration.status.lastScheduleTime,
  };
  const report = (phase: string, condition: Condition, others: WantedCondition[] = []) => {
    plan.status(BACKUP_CONFIGURATION, configuration, { phase, condition, fields, others });
    // Whatever is wrong with it, a rotation of the Repository's password is done without it.
    const advisory = condition.state === "Current" ? undefined : "unhealthy";
    plan.conditions.push({
      object,
      ...asReported(condition),
      advisory,
      warn: condition.state === "Blocked" ? object : undefined,
    });
  };
  if (spec === undefined) return report("Invalid", invalidSpec(configuration));
  const schedule = scheduleOf(spec);
  if (typeof schedule !== "function") return report("Invalid", schedule);

  const source = { kind: REPOSITORY.kind, namespace: site.namespace, name: spec.repository };
  if (site.repository) plan.conditions.push({ object, source, state: "Current" });
  const claims = claimsOf(site, spec.target);
  const access = accessFor(site, store, metadata.creationTimestamp, plan);
  const obstacle = !Array.isArray(claims) ? claims : typeof access === "string" ? undefined : access;
  fields.claims = Array.isArray(claims) ? claims : undefined;

  const due = spec.paused ? Infinity : schedule(Date.parse(fields.lastScheduleTime ?? metadata.creationTimestamp));
  if (plan.reached(due) && obstacle === undefined && metadata.deletionTimestamp === undefined) {
    // Named after the first time that was missed, so that however many were, and whenever keywake dies, one runs.
    const name = nameFor(metadata.name, "scheduled", metadata.uid, due);
    if (sessions.some((session) => session.metadata.name === name)) fields.lastScheduleTime = plan.time;
    else if (finished.length === sessions.length) {
      const session = { kind: BACKUP_SESSION.kind, namespace: site.namespace, name };
      const writes = [sessionWrite(configuration, name)];
      plan.changes.push({
        action: "create",
        object: session,
        detail: "it is due",
        desiredHash: name,
        writes,
        warn: object,
      });
    }
  }
  fields.nextScheduleTime = due < Infinity ? new Date(due).toISOString() : undefined;

  // The last success and the last run of the schedule are stored before any trace of them goes.
  const stored = lastSuccessTime === configuration.status.lastSuccessTime &&
    fields.lastScheduleTime === configuration.status.lastScheduleTime;
  const history = finished.filter((session) => isOwnedBy(session, configuration));
  for (const session of stored ? history.slice(0, -spec.historyLimit) : []) {
    if (session.status.retention?.phase !== "Pending") plan.delete(BACKUP_SESSION, session, "it is past historyLimit");
  }

  const overdue = plan.reached(overdueAt({ ...configuration, status: fields }));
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
  const last = finished.flatMap(({ status }) => status.retention ?? [])
    .findLast(({ phase }) => phase === "Succeeded" || phase === "Failed");
  if (last === undefined) return [];
  const { phase, reason = phase, removed = 0, message = `It removed ${removed} snapshot(s)` } = last;
  return [{ type: "RetentionApplied", status: phase === "Succeeded" ? "True" : "False", reason, message }];
}

function overdueCondition(overdue: boolean): WantedCondition {
  return overdue
    ? { type: "Overdue", status: "True", reason: "Overdue", message: "A scheduled backup has not succeeded in time" }
    : { type: "Overdue", status: "False", reason: "OnTime", message: "" };
}
