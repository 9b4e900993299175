import { refTo } from "../../api/ref.ts";
import {
  BACKUP_CONFIGURATION,
  type BackupConfiguration,
  type ConfigurationSpec,
} from "../../api/resources/backup_configuration.ts";
import { BACKUP_SESSION, type BackupSession } from "../../api/resources/backup_session.ts";
import { REPOSITORY } from "../../api/resources/repository.ts";
import type { Schedule } from "../../api/schedule.ts";
import { createWrite } from "../../kube/api.ts";
import { nameFor } from "../../model/backup/names.ts";
import { isOwnedBy, ownedBy } from "../../model/ownership.ts";
import { asReported, conditionOf, invalidSpec, statusCondition, type WantedCondition } from "../../model/status.ts";
import { blocked, type Condition, noted, type PlannedWrite } from "../../runtime/result.ts";
import { decideDrills } from "./drill.ts";
import { secretConditions } from "./command_secrets.ts";
import { isFinished, sessionsOf } from "./observed.ts";
import { settingsFor } from "./pod_settings.ts";
import { accessFor, type SessionContext, withGrace, writeAccessFor } from "./repository_state.ts";
import { otherSnapshots, retentionCondition } from "./retention.ts";
import { retryAnnotations, retryTime } from "./retry.ts";
import { drillScheduleOf, overdueAt, scheduleOf } from "./schedule.ts";
import { claimsOf } from "./target.ts";

type Fields = BackupConfiguration["status"];

export function sessionWrite(
  configuration: BackupConfiguration,
  name: string,
  annotations?: Record<string, string>,
): PlannedWrite & { verb: "create" } {
  const { metadata } = configuration;
  const body = {
    metadata: { annotations, ownerReferences: ownedBy(BACKUP_CONFIGURATION, configuration) },
    spec: { configuration: metadata.name },
  };
  return { ...createWrite(BACKUP_SESSION, { namespace: metadata.namespace, name }, body), mayExist: true };
}

export function decideConfiguration(configuration: BackupConfiguration, context: SessionContext): void {
  const { result } = context;
  const { metadata, spec, status } = configuration;
  const object = refTo(BACKUP_CONFIGURATION.kind, configuration);
  const finished = sessionsOf(context, metadata.name).filter(isFinished);
  const succeeded = finished.filter(({ status }) => status.phase === "Succeeded");
  const lastSuccessTime = [status.lastSuccessTime, succeeded.at(-1)?.status.completionTime]
    .filter((time) => time !== undefined).sort().at(-1);
  const { lastScheduleTime, drills, lastProvenRestoreTime } = status;
  const fields: Fields = { lastSuccessTime, lastScheduleTime, drills, lastProvenRestoreTime };
  const report = (phase: string, condition: Condition, others: WantedCondition[] = []) => {
    result.status(BACKUP_CONFIGURATION, configuration, { phase, condition, fields, others });
    // An unhealthy configuration holds up no rotation of the Repository's password.
    const advisory = condition.state === "Current" ? undefined : "unhealthy";
    const warn = condition.state === "Blocked" ? object : undefined;
    result.conditions.push({ object, ...asReported(condition), advisory, warn });
  };
  result.conditions.push(...secretConditions(configuration, context));
  if (spec === undefined) return report("Invalid", invalidSpec(configuration));
  const [schedule, drillSchedule] = [scheduleOf(spec), drillScheduleOf(spec)];
  if (typeof schedule !== "function") return report("Invalid", schedule);
  if (typeof drillSchedule !== "function") return report("Invalid", drillSchedule);

  const source = { kind: REPOSITORY.kind, namespace: context.namespace, name: spec.repository };
  if (context.repository) result.conditions.push({ object, source, state: "Current" });
  const target = claimsOf(context, configuration);
  const claims = Array.isArray(target) ? target : undefined;
  const obstacleTo = (access: ReturnType<typeof accessFor>) => {
    const denied = [access, settingsFor(context, spec)].find((each): each is Condition => "state" in each);
    return Array.isArray(target) ? denied && withGrace(denied, metadata.creationTimestamp, result) : target;
  };
  const obstacle = obstacleTo(writeAccessFor(context));
  if (spec.target) fields.claims = claims;
  const isActive = !spec.paused && metadata.deletionTimestamp === undefined;
  Object.assign(fields, startRuns(configuration, isActive ? schedule : undefined, context, !obstacle));
  const mayDrill = isActive && !obstacleTo(accessFor(context));
  const drilled = spec.drill && decideDrills(configuration, drillSchedule, claims, context, mayDrill);
  Object.assign(fields, drilled?.fields ?? { drills: undefined, lastProvenRestoreTime: undefined });

  // The last success and the last run of the schedule are stored before their sessions are deleted.
  const stored = lastSuccessTime === status.lastSuccessTime && fields.lastScheduleTime === status.lastScheduleTime;
  const history = finished.filter((session) => isOwnedBy(session, configuration));
  for (const session of stored ? history.slice(0, -spec.historyLimit) : []) {
    if (session.status.retention?.phase !== "Pending") {
      result.delete(BACKUP_SESSION, session, "it is past historyLimit");
    }
  }

  const retention = spec.retention && retentionCondition(finished, claims, context);
  const foreign = otherSnapshots(finished, claims, !!spec.retention, context);
  if (retention?.reason === "Shrunk") {
    result.conditions.push({ object, ...retention, advisory: "unhealthy", warn: object });
  }
  if (foreign) result.conditions.push({ object, ...foreign, warn: object });
  const others = [
    ...Object.entries({ RetentionApplied: retention, OtherSnapshots: foreign, RestoreProven: drilled?.condition })
      .flatMap(([type, condition]) => condition ? statusCondition(type, condition) : []),
    overdueCondition(result.reached(overdueAt({ ...configuration, status: fields }))),
  ];
  const last = finished.at(-1);
  if (obstacle) report(obstacle.state, obstacle, others);
  else if (last?.status.phase === "Failed") report("Failing", failureOf(last), others);
  else if (drilled?.condition.state === "Blocked") report("Failing", drilled.condition, others);
  else if (spec.paused) report("Paused", noted("Paused", "Backups run only on request"), others);
  else report("Ready", noted("Ready", `It backs up ${whatIn(spec, claims)}`), others);
}

const whatIn = ({ dump }: ConfigurationSpec, claims?: string[]) => dump?.fileName ?? `${claims?.length} claim(s)`;

/** Creates a session if the schedule is due, or to retry its failed run. Returns the times to record in the status. */
function startRuns(
  configuration: BackupConfiguration,
  schedule: Schedule | undefined,
  context: SessionContext,
  mayStart: boolean,
): Fields {
  if (schedule === undefined) return {};
  const { result } = context;
  const { metadata: { name, uid, creationTimestamp }, status: { lastScheduleTime } } = configuration;
  const sessions = sessionsOf(context, name);
  const start = (name: string, detail: string, annotations?: Record<string, string>) => {
    if (!mayStart || !sessions.every(isFinished)) return;
    result.create(
      sessionWrite(configuration, name, annotations),
      detail,
      refTo(BACKUP_CONFIGURATION.kind, configuration),
    );
  };
  const due = schedule(Date.parse(lastScheduleTime ?? creationTimestamp));
  const nextScheduleTime = due < Infinity ? new Date(due).toISOString() : undefined;
  if (result.reached(due)) {
    // The name comes from the first missed time. So one session runs for all missed times, even across a keywake
    // restart.
    const scheduled = nameFor(name, "scheduled", uid, due);
    if (sessions.some(({ metadata }) => metadata.name === scheduled)) {
      return { nextScheduleTime, lastScheduleTime: result.time };
    }
    start(scheduled, "it is due");
    return { nextScheduleTime };
  }
  // Only scheduled runs are retried, since a user who triggers a run sees it fail. Any later success ends the retries.
  const last = sessions.findLast((session) =>
    session.status.phase === "Succeeded" ||
    (isOwnedBy(session, configuration) && /-(scheduled|retry)-[0-9a-f]{10}$/.test(session.metadata.name))
  );
  const again = last ? retryTime(last) : Infinity;
  if (!last || again >= due) return { nextScheduleTime };
  if (result.reached(again)) {
    start(nameFor(name, "retry", last.metadata.uid), "the last run failed", retryAnnotations(last));
  }
  return { nextScheduleTime, nextRetryTime: new Date(again).toISOString() };
}

function failureOf(session: BackupSession): Condition {
  const { reason = "Failed", message = "" } = conditionOf(session) ?? {};
  return blocked(reason, `BackupSession ${session.metadata.name} failed: ${message}`);
}

function overdueCondition(overdue: boolean): WantedCondition {
  return overdue
    ? { type: "Overdue", status: "True", reason: "Overdue", message: "A scheduled backup has not succeeded in time" }
    : { type: "Overdue", status: "False", reason: "OnTime", message: "" };
}
