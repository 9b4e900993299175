import { Cron } from "croner";
import type { BackupConfiguration, ConfigurationSpec } from "../../api/resources/backup_configuration.ts";
import { quote } from "../../api/text.ts";
import { perObject } from "../../per_object.ts";
import { blocked, type Condition } from "../../runtime/result.ts";

/** The first time of a schedule after a given one. */
type Schedule = (after: number) => number;

const NEVER: Schedule = () => Infinity;

export const scheduleOf = perObject(({ schedule = "", timeZone }: Pick<ConfigurationSpec, "schedule" | "timeZone">) =>
  parse(schedule.trim(), timeZone.trim())
);

function parse(text: string, timezone: string): Schedule | Condition {
  if (text === "") return NEVER;
  const invalid = (why: string) => blocked("InvalidSpec", `spec.schedule: ${quote(text)} ${why}`);
  if (/^(CRON_)?TZ=/i.test(text)) return invalid("holds a time zone; give that in spec.timeZone");
  // With six fields it is unclear whether the first is seconds or the last is years.
  if (!/^(@\w+|([-\w*?,/#]+\s+){4}[-\w*?,/#]+)$/.test(text) || text.length > 256) {
    return invalid('is no schedule; give five fields, such as "0 3 * * *" for 03:00 each day, or "@hourly"');
  }
  try {
    new Intl.DateTimeFormat("en", { timeZone: timezone });
  } catch {
    return blocked("InvalidSpec", `spec.timeZone: ${quote(timezone)} is unknown; give a name such as "Europe/Berlin"`);
  }
  try {
    const pattern = text.toLowerCase().replaceAll("?", "*").replace("@midnight", "@daily");
    // As a CronJob does, read "5/15" as "5-59/15".
    const cron = new Cron(pattern, { timezone, sloppyRanges: true });
    const schedule: Schedule = (after) => cron.nextRun(new Date(after))?.getTime() ?? Infinity;
    return schedule(0) === Infinity ? invalid("names a day that does not exist") : schedule;
  } catch (error) {
    if (!(error instanceof Error)) throw error;
    return invalid(`is no schedule: ${error.message.replace(/^Cron\w+: /, "")}`);
  }
}

/** When a configuration becomes overdue: its timeout after the first run that was due since the last success. */
export function overdueAt({ spec, status, metadata }: BackupConfiguration): number {
  const schedule = spec && !spec.paused ? scheduleOf(spec) : undefined;
  if (spec === undefined || typeof schedule !== "function") return Infinity;
  return schedule(Date.parse(status.lastSuccessTime ?? metadata.creationTimestamp)) + spec.timeout;
}
