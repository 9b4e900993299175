import { UserError } from "../errors.ts";
import { parseDuration } from "./duration.ts";
import { parseSchedule, parseTimeZone, type Schedule } from "./schedule.ts";
import { quote } from "./text.ts";

const LONGEST_TEXT = 400;
const EXAMPLE = '"0 2 * * 1-5 for 2h in Europe/Berlin"';
/** Windows that do not meet within this many openings are taken never to. */
const MOST_OPENINGS = 100;

/** A stretch of time, in epoch milliseconds. */
export interface Span {
  opens: number;
  closes: number;
}

/** The times at which something may happen: from each time of a schedule, for a while. */
export class Window {
  /** The last answer, and when it was asked for. Thousands of consumers ask about one source's window. */
  #last = { askedAt: Infinity, opens: Infinity, closes: Infinity };

  constructor(private readonly schedule: Schedule, private readonly length: number) {}

  /** The span that includes this time, or else the next. */
  from(time: number): Span {
    if (time < this.#last.askedAt || time >= this.#last.closes) {
      const opens = this.schedule(time - this.length);
      this.#last = { askedAt: time, opens, closes: opens + this.length };
    }
    return this.#last;
  }
}

/** Parses `0 2 * * 1-5 for 2h in Europe/Berlin`. The words may be left out, and the zone, which is then UTC. */
export function parseWindow(text: string): Window {
  const malformed = new UserError(`${quote(text)} is no window; give a schedule, a length and a time zone: ${EXAMPLE}`);
  if (text.length > LONGEST_TEXT) throw malformed;
  const all = text.split(/,?[\s;|]+/).filter((word) => !/^(for|in|)$/i.test(word));
  const [prefixed, words] = /^(CRON_)?TZ=/i.test(all[0] ?? "") ? [all.slice(0, 1), all.slice(1)] : [[], all];
  const fields = words.splice(0, words[0]?.startsWith("@") ? 1 : 5);
  const rest = [...prefixed, ...words].map((word) => word.replace(/^(CRON_)?TZ=/i, ""));
  const { length = [], zone: [zone = "UTC", ...others] = [] } = Object.groupBy(
    rest,
    (word) => /^[\d.]/.test(word) ? "length" : "zone",
  );
  // A sixth field of the schedule would end up in one of these.
  if (!/^[\d.]+(\p{L}|$)/u.test(length.join("")) || others.length > 0 || !/^[a-z+]/i.test(zone)) throw malformed;
  const milliseconds = parseDuration(length.join(" "));
  if (milliseconds < 1000) throw new UserError(`its length must be 1s or more, as in ${EXAMPLE}`);
  return new Window(parseSchedule(fields.join(" "), parseTimeZone(zone)), milliseconds);
}

/** The first span from `now` on in which all these windows are open. It opens at `Infinity` if they never meet. */
export function commonSpan(windows: readonly Window[], now: number): Span {
  for (let time = now, round = 0; round < MOST_OPENINGS && time < Infinity; round++) {
    const spans = windows.map((each) => each.from(time));
    const opens = Math.max(time, ...spans.map((span) => span.opens));
    if (opens === time) return { opens, closes: Math.min(...spans.map((span) => span.closes)) };
    time = opens;
  }
  return { opens: Infinity, closes: Infinity };
}

/** `2027-01-02T02:00Z`, for a time that is on the minute. */
export function formatMinute(time: number): string {
  return new Date(time).toISOString().replace(":00.000", "");
}
