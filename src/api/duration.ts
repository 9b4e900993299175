import { UserError } from "../errors.ts";
import { quote } from "./text.ts";

const MILLISECONDS: Record<string, number> = { ns: 1e-6, us: 1e-3, ms: 1, s: 1e3, m: 60e3, h: 3600e3 };
/** A space may stand around a unit, but not inside a unit or a number: `1 30s` is not `130s`. */
const PART = /(\d+(?:\.\d*)?|\.\d+) ?(ns|us|ms|s|m|h) ?/g;
const LONGEST_TEXT = 64;
/** Timers overflow a little above 24 days. */
const LONGEST_TIMER = 500 * 3600e3;
/** The limit for a duration that is added to a date, and never passed to a timer. */
export const LONGEST_PERIOD = 87_600 * 3600e3;

/** Parses a duration as Go and kubectl write it (`90s`, `1h30m`), into milliseconds. */
export function parseDuration(text: string, most = LONGEST_TIMER): number {
  // As in Go, the micro sign and the Greek mu both stand for "u".
  const compact = text.trim().toLowerCase().replace(/\s+/g, " ").replace(/[\u00b5\u03bc]/g, "u");
  if (compact === "0") return 0;
  if (compact === "" || compact.replaceAll(" ", "").length > LONGEST_TEXT || compact.replace(PART, "") !== "") {
    throw new UserError(
      `${quote(text)} is not a duration; give a number and a unit up to hours, such as "30s", "5m" or "1h30m"`,
    );
  }
  let total = 0;
  for (const [, amount, unit = ""] of compact.matchAll(PART)) total += Number(amount) * (MILLISECONDS[unit] ?? 0);
  if (total > most) throw new UserError(`${quote(text)} is too long; the most is ${formatDuration(most)}`);
  return Math.round(total);
}

export function formatDuration(milliseconds: number): string {
  if (milliseconds > 0 && milliseconds < 1000) return `${Math.round(milliseconds)}ms`;
  const seconds = Math.round(milliseconds / 1000);
  const parts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts).map(([unit, amount]) => amount > 0 ? amount + unit : "").join("") || "0s";
}
