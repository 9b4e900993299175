// Durations, schedules and windows.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseDuration } from "../../../src/api/duration.ts";
import { parseSchedule } from "../../../src/api/schedule.ts";
import { parseWindow } from "../../../src/api/window.ts";
import { attempted, fuzz, mutated } from "../../support/fuzz.ts";

const [MINUTE, HOUR, DAY] = [60e3, 3600e3, 86_400e3];
const UNITS = { ns: 1e-6, us: 1e-3, "\u00b5s": 1e-3, "\u03bcs": 1e-3, ms: 1, s: 1e3, m: MINUTE, h: HOUR };

/** Go's grammar without a sign, and with white space between any two tokens. */
function durationOf(text) {
  const tokens = text.toLowerCase().match(/[\d.]+|[^\d.\s]+/g) ?? [];
  if (tokens.join() === "0") return 0;
  let total = tokens.length > 0 && tokens.join("").length <= 64 ? 0 : NaN;
  for (let at = 0; at < tokens.length; at += 2) {
    total += /^[\d.]/.test(tokens[at]) ? Number(tokens[at]) * UNITS[tokens[at + 1]] : NaN;
  }
  return total <= 500 * HOUR ? Math.round(total) : undefined;
}

Deno.test("a duration is the sum of its parts, or is refused", async () => {
  const valid = ["1h30m", "1.5m 20s", " 250 ms", "499h60m", ".5s100\u00b5s", "0"];
  await fuzz(1500, mutated(valid, [" ", "  ", ...Object.keys(UNITS)]), (text) => {
    const milliseconds = attempted(() => parseDuration(text));
    assert.equal(milliseconds, durationOf(text));
    return milliseconds;
  });
});

const instant = fc.noBias(fc.integer({ min: Date.UTC(2026, 0) / 1000, max: Date.UTC(2036, 0) / 1000 }))
  .map((second) => second * 1000);

Deno.test("a damaged window is refused, or has a span that is not over", async () => {
  const valid = [
    "0 2 * * 1-5 for 2h in UTC",
    "TZ=Asia/Tokyo */15 0,12 1 jan-jun ? 90s",
    "@weekly; 1h",
    "0 0 L * 5#2 1h",
  ];
  await fuzz(200, mutated(valid, ["L", "W", "#5", "/0", "31", "sun", "@reboot"]), instant, (text, now) => {
    const span = attempted(() => parseWindow(text))?.from(now);
    if (span) assert.ok(span.closes > now && span.closes >= span.opens + 1000, JSON.stringify(span));
    return span;
  });
});

/** A field of a schedule, as its text and the values that it stands for. */
function field(least, most) {
  const value = fc.integer({ min: least, max: most });
  const range = (from, to, step = 1) =>
    Array.from({ length: Math.floor((to - from) / step) + 1 }, (_, at) => from + at * step);
  const part = fc.tuple(value, value, fc.integer({ min: 2, max: 5 })).chain(([a, b, step]) => {
    const [from, to] = [Math.min(a, b), Math.max(a, b)];
    return fc.constantFrom(
      [`${a}`, [a]],
      [`${from}-${to}`, range(from, to)],
      [`${from}-${to}/${step}`, range(from, to, step)],
      [`${a}/${step}`, range(a, most, step)],
      [`*/${step}`, range(least, most, step)],
    );
  });
  const list = fc.array(part, { minLength: 1, maxLength: 2 })
    .map((parts) => [parts.map(([text]) => text).join(), parts.flatMap(([, values]) => values)]);
  return fc.oneof(fc.constant(["*", range(least, most)]), list);
}

Deno.test("a schedule is next due at the first minute that its fields name", async () => {
  const fields = fc.tuple(field(0, 59), field(0, 23), field(1, 31), field(1, 12), field(0, 6));
  await fuzz(150, fields, instant, (fields, after) => {
    const [minutes, hours, days, months, weekdays] = fields.map(([, values]) => values.toSorted((a, b) => a - b));
    // As for a CronJob, either kind of day will do if both are given.
    const isEither = fields[2][0] !== "*" && fields[4][0] !== "*";
    let expected;
    for (let day = after - after % DAY; expected === undefined && day < after + 3000 * DAY; day += DAY) {
      const date = new Date(day);
      const fits = [days.includes(date.getUTCDate()), weekdays.includes(date.getUTCDay())];
      if (!months.includes(date.getUTCMonth() + 1) || !(isEither ? fits.some(Boolean) : fits.every(Boolean))) continue;
      expected = hours.flatMap((hour) => minutes.map((minute) => day + hour * HOUR + minute * MINUTE))
        .find((time) => time > after);
    }
    assert.equal(attempted(() => parseSchedule(fields.map(([text]) => text).join(" "), "UTC"))?.(after), expected);
    return expected;
  });
});

const CLOCK_CHANGES = [
  ["Europe/Berlin", "2027-03-28T01:00Z"],
  ["Europe/Berlin", "2027-10-31T01:00Z"],
  ["America/New_York", "2027-11-07T06:00Z"],
  ["America/Santiago", "2027-09-05T04:00Z"],
  ["Australia/Lord_Howe", "2027-04-03T15:00Z"],
];

Deno.test("a schedule moves forward while the clocks change", async () => {
  const minutes = fc.noBias(fc.integer({ min: -90, max: 90 }));
  const hours = fc.constantFrom("*", "0", "1", "2", "1-3");
  await fuzz(
    60,
    fc.constantFrom(...CLOCK_CHANGES),
    field(0, 59),
    hours,
    minutes,
    ([zone, at], [minute], hour, offset) => {
      const after = Date.parse(at) + offset * MINUTE;
      const due = parseSchedule(`${minute} ${hour} * * *`, zone)(after);
      // As for a CronJob, a time that the clocks skip may be left out on that day.
      assert.ok(due > after && due <= after + (hour === "*" ? 2 : 49) * HOUR, new Date(due).toISOString());
      return true;
    },
  );
});
