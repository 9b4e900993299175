import { attempt, type ValidationIssue } from "../../api/issue.ts";
import type { BackupConfiguration, ConfigurationSpec } from "../../api/resources/backup_configuration.ts";
import { parseSchedule, parseTimeZone, type Schedule } from "../../api/schedule.ts";
import { quote } from "../../api/text.ts";
import { perObject } from "../../per_object.ts";
import { blocked, type Condition } from "../../runtime/result.ts";

const NEVER: Schedule = () => Infinity;

export const scheduleOf = perObject(({ schedule = "", timeZone }: Pick<ConfigurationSpec, "schedule" | "timeZone">) =>
  parse(schedule.trim(), timeZone.trim())
);

function parse(text: string, timezone: string): Schedule | Condition {
  if (text === "") return NEVER;
  if (/^(CRON_)?TZ=/i.test(text)) {
    return blocked("InvalidSpec", `spec.schedule: ${quote(text)} holds a time zone; give that in spec.timeZone`);
  }
  const issues: ValidationIssue[] = [];
  const zone = attempt(issues, "invalid", "spec.timeZone", () => parseTimeZone(timezone));
  const schedule = zone && attempt(issues, "invalid", "spec.schedule", () => parseSchedule(text, zone));
  return schedule || blocked("InvalidSpec", issues[0]?.message ?? "");
}

/** When a configuration becomes overdue: its timeout after the first run that was due since the last success. */
export function overdueAt({ spec, status, metadata }: BackupConfiguration): number {
  const schedule = spec && !spec.paused ? scheduleOf(spec) : undefined;
  if (spec === undefined || typeof schedule !== "function") return Infinity;
  return schedule(Date.parse(status.lastSuccessTime ?? metadata.creationTimestamp)) + spec.timeout;
}
