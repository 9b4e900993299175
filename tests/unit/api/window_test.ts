import assert from "node:assert/strict";
import * as fc from "fast-check";
import { commonSpan, formatMinute, parseWindow } from "../../../src/api/window.ts";
import { holds } from "../../support/property.ts";

const MINUTE = 60_000;
const spanOf = (texts, now) => Object.values(commonSpan(texts.map(parseWindow), Date.parse(now))).map(formatMinute);

Deno.test("a window reads alike however it is typed", () => {
  for (
    const text of [
      "0 2 * * 1-5 for 2h in Europe/Berlin",
      "  0  2 * * MON-FRI  FOR 2H  IN europe/berlin\r\n",
      "0 2 * * 1-5 2h Europe/Berlin",
      "0 2 * * 1-5; 120m; Europe/Berlin",
      "0 2 * * 1,2,3,4,5, 1h 60m, Europe/Berlin",
      "0 2 * * 1-5 | Europe/Berlin | 2h",
      "CRON_TZ=Europe/Berlin 0 2 * * 1-5 for 2h",
    ]
  ) assert.deepEqual(spanOf([text], "2027-01-02T12:00Z"), ["2027-01-04T01:00Z", "2027-01-04T03:00Z"], text);
});

Deno.test("a window that is not clear is refused with the cause", () => {
  for (
    const [text, cause] of [
      ["0 2 * * *", /give a schedule, a length and a time zone/],
      ["02:00-04:00", /give a schedule, a length/],
      ["0 2 * * * for 2h in Berlin", /"Berlin" is unknown/],
      ["0 2 * * * for 2h in UTC Europe/Berlin", /is no window/],
      ["0 2 * * * for 2", /unit/],
      ["0 0 2 * * * for 2h", /is no window/],
      ["0 0 2 * * 1-5 for 2h", /is no window/],
      ["0 0 2 * * 1 for 2h", /"1 2h" is not a duration/],
      ["0 2 * * * for 0s", /1s or more/],
      ["0 25 * * * for 2h", /is no schedule/],
      ["0 2 30 2 * for 2h", /day that does not exist/],
      [`0 2 * * * for ${"1s ".repeat(200)}`, /is no window/],
    ]
  ) assert.throws(() => parseWindow(text), cause, text);
});

Deno.test("a span includes its opening and not its close, follows summer time, and is shared by all windows", () => {
  for (
    const [texts, now, opens, closes] of [
      [["@daily for 1h"], "2027-01-02T00:00Z", "2027-01-02T00:00Z", "2027-01-02T01:00Z"],
      [["@daily for 1h"], "2027-01-02T01:00Z", "2027-01-03T00:00Z", "2027-01-03T01:00Z"],
      [["0 23 * * 5 for 48h"], "2027-01-02T12:00Z", "2027-01-02T12:00Z", "2027-01-03T23:00Z"],
      [["0 4 * * * for 1h in Europe/Berlin"], "2027-07-01T00:00Z", "2027-07-01T02:00Z", "2027-07-01T03:00Z"],
      [["0 2 * * * for 2h", "0 3 * * 1 for 5h"], "2027-01-02T00:00Z", "2027-01-04T03:00Z", "2027-01-04T04:00Z"],
    ]
  ) assert.deepEqual(spanOf(texts, now), [opens, closes], `${texts} at ${now}`);
  assert.equal(commonSpan(["0 2 * * * for 1h", "0 3 * * * for 1h"].map(parseWindow), 0).opens, Infinity);
});

Deno.test("a daily window is open exactly in its minutes, in whatever order it is asked", async () => {
  const minuteOfDay = fc.integer({ min: 0, max: 1439 });
  const times = fc.array(fc.integer({ min: 30_000_000, max: 30_005_000 }), { minLength: 1 });
  await holds(minuteOfDay, minuteOfDay, times, (start, length, minutes) => {
    const window = parseWindow(`${start % 60} ${Math.floor(start / 60)} * * * for ${length + 1}m`);
    for (const minute of minutes) {
      const isOpen = commonSpan([window], minute * MINUTE).opens === minute * MINUTE;
      assert.equal(isOpen, (minute - start) % 1440 <= length);
    }
  });
});
