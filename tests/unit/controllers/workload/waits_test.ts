import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Waits } from "../../../../src/controllers/workload/waits.ts";
import { Retained } from "../../../../src/runtime/controller/retained.ts";
import { holds } from "../../../support/property.ts";
import { deployment } from "../../../support/workloads.ts";
import { consumerOf, driftOf, NOON, podAt } from "./fixtures.ts";

const WEB = deployment("a", "web");

/** Returns a function that asks a consumer's waits at some time, and then keeps their timers as the leader does. */
function leader() {
  let time = 0;
  const timers = new Retained(() => time);
  return (now, ask, consumer = consumerOf(WEB)) => {
    time = now;
    const waits = new Waits({ elapsed: (name) => time - (timers.get(name) ?? time) }, consumer);
    const answer = ask(waits);
    timers.set("web", waits.timers);
    return answer;
  };
}

Deno.test("a restart waits for a quiet debounce time, five at most, and for the whole pause period", async () => {
  const gaps = fc.array(fc.integer({ min: 0, max: 99 }), { minLength: 1, maxLength: 30 });
  await holds(gaps, fc.constantFrom(0, 300, 900), (gaps, pausePeriod) => {
    const at = leader();
    const web = consumerOf(WEB);
    web.rules.reloader = { ...web.rules.reloader, pausePeriod };
    const wait = (values, now) => at(now, (waits) => waits.forRestart(values, 100), web);
    wait("first", 0);
    let now = 0;
    for (const [edit, gap] of gaps.entries()) wait(edit, now += gap);
    const due = now + 7 + wait(gaps.length - 1, now + 7);
    assert.equal(due, Math.max(pausePeriod, Math.min(now + 100, 500)));
  });
});

Deno.test("a change right after a restart gets a debounce of its own", () => {
  const at = leader();
  at(0, (waits) => waits.forRestart("one", 100));
  const baseline = { ...driftOf(consumerOf(WEB), {}).kept, restart: { at: "now" } };
  assert.equal(at(501, (waits) => waits.forRestart("two", 100), consumerOf(WEB, { baseline })), 100);
});

Deno.test("each time that a holder is cut off from its source counts by itself", () => {
  const at = leader();
  const left = [true, true, false, true].map((cutOff, now) =>
    at(now, (waits) => cutOff ? waits.forLostCopy() : 30_000)
  );
  assert.deepEqual(left.map((each) => 30_000 - each), [0, 1, 0, 0]);
});

Deno.test("copies are waited for once for each version of their source", () => {
  const at = leader();
  const lag = ([now, resourceVersion, behind]) =>
    at(now, (waits) => waits.forCopyOf({ ref: {}, object: { metadata: { resourceVersion } } }, behind));
  const steps = [[0, "1", false], [10, "1", true], [20, "1", false], [40_000, "1", true], [40_001, "2", true]];
  assert.deepEqual(steps.map(lag), [undefined, 30_000, undefined, 0, 30_000]);
});

Deno.test("a soak begins with health, and only a pod in trouble or a container's restart begins it afresh", () => {
  const well = podAt(NOON);
  const added = (more?) => podAt(NOON + 1, { ready: false, ...more });
  for (
    const [name, pods, wanted] of [
      ["a replica is added", [well, added()], [1, 2]],
      ["it waits for a node", [well, added({ trouble: { mayPass: true } })], [1, 2]],
      ["it crashes", [well, added({ trouble: {} })], [undefined, 0]],
      ["a pod stops being ready", [{ ...well, lostReadiness: true }], [undefined, 0]],
      ["a container restarts", [{ ...well, restarts: 1 }], [undefined, 0]],
    ]
  ) {
    const at = leader();
    const soaked = (now, isHealthy, pods) => at(now, (waits) => waits.soaked(isHealthy, pods));
    assert.deepEqual([soaked(-1, false, [well]), soaked(0, true, [well])], [undefined, 0]);
    assert.deepEqual([soaked(1, false, pods), soaked(2, true, [well])], wanted, name);
  }
});

Deno.test("a restart starts the soak afresh, even if a new list shows it only when it is over", () => {
  const at = leader();
  const restarted = consumerOf(WEB, { baseline: { ...driftOf(consumerOf(WEB), {}).kept, restart: { at: "now" } } });
  at(0, (waits) => waits.soaked(true, []));
  assert.equal(at(9, (waits) => waits.soaked(true, []), restarted), 0);
});
