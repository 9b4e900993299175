import assert from "node:assert/strict";
import { historyOf } from "../../../src/query/history.ts";

const REF = { kind: "Secret", namespace: "platform", name: "db" };
const second = (count) => new Date(count * 1000).toISOString();
const source = { ref: REF, object: { writtenAt: 90 } };
const fault = (name) => ({
  at: second(20),
  object: `Deployment/shop/${name}`,
  reason: "Crashing",
  message: "It exits",
});
const rotationWith = (facts, number = 1) => ({ number, began: second(10), ...facts });

Deno.test("an outcome, its duration and who is at fault follow from the record", () => {
  const landed = { at: second(40), leftBehind: [], moreLeftBehind: 0 };
  const rollback = { at: second(20), fault: fault("canary") };
  const ended = (outcome) => ({ at: second(30), outcome });
  for (
    const [facts, isPresent, wanted] of [
      [{}, true, "InProgress 90"],
      [{ ended: ended("Completed") }, true, "InProgress 90"],
      [{ landed }, false, "Landed 30"],
      [{ landed, stall: { ...fault("web"), over: true } }, true, "Landed 30"],
      [{ stall: fault("web") }, true, "Stalled 90 web"],
      [{ stall: { ...fault("web"), over: true } }, true, "InProgress 90"],
      [{ stall: fault("web"), ended: ended("Superseded") }, false, "Superseded 20 web"],
      [{ rollback }, true, "InProgress 90 canary"],
      [{ rollback, stall: fault("web") }, true, "Stalled 90 web"],
      [{ rollback: { ...rollback, done: second(25) }, ended: ended("Superseded") }, false, "RolledBack 15 canary"],
    ]
  ) {
    const rotation = rotationWith(facts);
    const recorded = { source, rotations: [rotation], rotation: isPresent ? rotation : undefined };
    const { outcome, durationSeconds, workload } = historyOf(REF, recorded, 100_000).rotations.at(-1);
    assert.equal([outcome, durationSeconds, workload?.name ?? []].flat().join(" "), wanted, JSON.stringify(facts));
  }
});

Deno.test("a value that has no record yet is in progress, and the landing before it does not stand for it", () => {
  const landed = { at: second(40), leftBehind: [], moreLeftBehind: 0 };
  const rotations = Array.from({ length: 10 }, (_, at) => rotationWith({ landed }, 12 - at));
  const listed = historyOf(REF, { source, rotations }, 100_000).rotations;
  assert.deepEqual(listed[0], { number: 13, began: second(90), durationSeconds: 10, outcome: "InProgress" });
  assert.deepEqual([listed.length, listed[1].outcome], [10, "Landed"]);
});
