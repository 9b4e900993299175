import assert from "node:assert/strict";
import * as fc from "fast-check";
import { formatDuration, LONGEST_PERIOD, parseDuration } from "../../../src/api/duration.ts";
import { holds } from "../../support/property.ts";

Deno.test("a duration that keywake prints reads back the same", async () => {
  await holds(
    fc.nat(1_000_000),
    (seconds) => assert.equal(parseDuration(formatDuration(seconds * 1000)), seconds * 1000),
  );
});

Deno.test("durations are read as Go and people write them", () => {
  const table = {
    "0": 0,
    "0s": 0,
    "250ms": 250,
    "1.5m": 90_000,
    "1h30m": 5_400_000,
    " 1H 30M ": 5_400_000,
    "30 s": 30_000,
    "1m \t 30  s": 90_000,
    "2000\u00b5s": 2,
    "2000\u03bcs": 2,
  };
  for (const [text, milliseconds] of Object.entries(table)) assert.equal(parseDuration(text), milliseconds, text);
});

Deno.test("what could mean two things is refused", () => {
  for (const text of ["", "30", "-1s", "1 30s", "1  30s", "1 .5m", "1. 5m", "1m s", "1,5s", "2d", "5 minutes"]) {
    assert.throws(() => parseDuration(text), /number and a unit/, text);
  }
});

Deno.test("a duration may be as long as a timer can wait, or ten years if it sets none", () => {
  assert.equal(parseDuration("500h"), 500 * 3600e3);
  for (const text of ["500h1s", `${"9".repeat(60)}h`]) assert.throws(() => parseDuration(text), /the most is 500h/);
  assert.equal(parseDuration("87600h", LONGEST_PERIOD), LONGEST_PERIOD);
  assert.throws(() => parseDuration("87601h", LONGEST_PERIOD), /the most is 87600h/);
});
