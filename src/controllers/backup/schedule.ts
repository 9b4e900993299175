import { attempt, type ValidationIssue } from "../../api/issue.ts";
import type { BackupConfiguration, ConfigurationSpec } from "../../api/resources/backup_configuration.ts";
import { parseSchedule, parseTimeZone, type Schedule } from "../../api/schedule.ts";
import { quote } from "../../api/text.ts";
import { perObject } from "../../per_object.ts";
import { blocked, type Condition } from "../../runtime/result.ts";

const NEVER: Schedule = () => Infinity;

type Scheduled = Pick<ConfigurationSpec, "schedule" | "timeZone" | "drill">;

export const scheduleOf = perObject(({ schedule, timeZone }: Scheduled) => parse("spec.schedule", schedule, timeZone));

export const drillScheduleOf = perObject(({ drill, timeZone }: Scheduled) =>
  parse("spec.drill.schedule", drill?.schedule, timeZone)
);

function parse(field: string, written = "", timezone: string): Schedule | Condition {
  const text = written.trim();
  if (text === "") return NEVER;
  if (/^(CRON_)?TZ=/i.test(text)) {
    return blocked("InvalidSpec", `${field}: ${quote(text)} holds a time zone; give that in spec.timeZone`);
  }
  const issues: ValidationIssue[] = [];
  const zone = attempt(issues, "invalid", "spec.timeZone", () => parseTimeZone(timezone.trim()));
  const schedule = zone && attempt(issues, "invalid", field, () => parseSchedule(text, zone));
  return schedule || blocked("InvalidSpec", issues[0]?.message ?? "");
}

/** When a configuration becomes overdue: its timeout after the first run that was due since the last success. */
export function overdueAt(configuration: BackupConfiguration): number {
  return lateAt(configuration, scheduleOf, configuration.status.lastSuccessTime);
}

/** The same for its drills. */
export function unprovenAt(configuration: BackupConfiguration): number {
  return lateAt(configuration, drillScheduleOf, configuration.status.lastProvenRestoreTime);
}

function lateAt({ spec, metadata }: BackupConfiguration, read: typeof scheduleOf, last?: string): number {
  const schedule = spec && !spec.paused ? read(spec) : undefined;
  if (spec === undefined || typeof schedule !== "function") return Infinity;
  return schedule(Date.parse(last ?? metadata.creationTimestamp)) + spec.timeout;
}
