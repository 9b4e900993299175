import { Cron } from "croner";
import { UserError } from "../errors.ts";
import { quote } from "./text.ts";

/** The first time of a schedule after a given one, in epoch milliseconds. */
export type Schedule = (after: number) => number;

export function parseTimeZone(text: string): string {
  try {
    return new Intl.DateTimeFormat("en", { timeZone: text }).resolvedOptions().timeZone;
  } catch {
    throw new UserError(`${quote(text)} is unknown; give a name such as "Europe/Berlin"`);
  }
}

/** Parses a cron expression as a CronJob's is read. `timezone` must be known. */
export function parseSchedule(text: string, timezone: string): Schedule {
  const invalid = (why: string) => new UserError(`${quote(text)} ${why}`);
  // With six fields it is unclear whether the first is seconds or the last is years.
  if (!/^(@\w+|([-\w*?,/#]+\s+){4}[-\w*?,/#]+)$/.test(text) || text.length > 256) {
    throw invalid('is no schedule; give five fields, such as "0 3 * * *" for 03:00 each day, or "@hourly"');
  }
  try {
    const pattern = text.toLowerCase().replaceAll("?", "*").replace("@midnight", "@daily");
    // As a CronJob does, read "5/15" as "5-59/15".
    const cron = new Cron(pattern, { timezone, sloppyRanges: true });
    const schedule: Schedule = (after) => cron.nextRun(new Date(after))?.getTime() ?? Infinity;
    if (schedule(0) < Infinity) return schedule;
  } catch (error) {
    if (!(error instanceof Error)) throw error;
    throw invalid(`is no schedule: ${error.message.replace(/^Cron\w+: /, "")}`);
  }
  throw invalid("names a day that does not exist");
}
