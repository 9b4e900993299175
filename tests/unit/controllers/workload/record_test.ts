import assert from "node:assert/strict";
import { MOST_LISTED, ROTATION } from "../../../../src/api/annotations/rotation.ts";
import { decideRecords } from "../../../../src/controllers/workload/rotation/record.ts";
import { contentOf, KEY, NOON, writtenBy } from "./fixtures.ts";

const LONGEST = { name: "n".repeat(253), namespace: "s".repeat(63) };
const ROOT = `Secret/${LONGEST.namespace}/${LONGEST.name}`;
const longName = (at) => `${at}`.padStart(253, "k");

/** The text that `decideRecords` writes for a source whose keys have all changed. */
function written(keys, more) {
  const versions = ["new", "old"].map((value, age) => ({
    content: contentOf(Object.fromEntries(keys.map((key) => [key, btoa(value)])), writtenBy("ci", NOON - age)),
    writtenAt: NOON - age,
    seenAt: 10 - age,
  }));
  const observed = {
    ...{ namespace: "keywake", key: KEY, objects: [], occupant: () => undefined, rotations: [], summaries: [] },
    ...{ hasConsumers: true, isWhole: true, skipped: [], refusals: [], age: 0 },
    source: { content: versions[0].content, versions, createdAt: 0, writtenAt: NOON },
    ...more,
  };
  return decideRecords(ROOT, observed, { isStopped: false, obstacles: [] }, NOON * 1000).changes[0]?.writes[0].body
    .metadata.annotations[ROTATION];
}

function recordIn(text) {
  const { seal: _, ...rotation } = JSON.parse(text);
  return rotation;
}

function consumers(count, stepOf, proves = () => []) {
  return Array.from({ length: count }, (_, at) => ({
    ref: { kind: "DeploymentConfig", namespace: LONGEST.namespace, name: longName(at) },
    statuses: [{ root: ROOT, number: 1, step: stepOf(at), cleared: false, proves: proves(at) }],
  }));
}

Deno.test("a record stays under 40 KiB with 5,000 consumers that fail, and the longest names", () => {
  for (const count of [MOST_LISTED, 5000]) {
    const keys = Array.from({ length: count }, (_, at) => longName(at));
    const rotation = recordIn(written(keys));
    const summaries = consumers(5000, () => "failed", (at) => [keys[at % count]]);
    const text = written(keys, { rotation, rotations: [rotation], summaries });
    const record = recordIn(text);
    assert.deepEqual(record.consumers, { total: 5000, done: 0, failed: 5000 });
    assert.equal(record.keys.length + (record.moreKeys ?? 0), count);
    assert.ok(text.length < 40 * 1024, `${text.length}`);
  }
});

Deno.test("a rotation of 200 consumers rewrites its record once at the start, and once for each tenth", () => {
  let rotation = recordIn(written(["password"]));
  const counts = [];
  for (let done = 0; done <= 200; done++) {
    const summaries = consumers(200, (at) => at < done ? "done" : "moving");
    const text = written(["password"], { rotation, rotations: [rotation], summaries });
    if (text) counts.push((rotation = recordIn(text)).consumers.done);
  }
  assert.deepEqual(counts, [0, 20, 40, 60, 80, 100, 120, 140, 160, 180, 200]);
  assert.equal(rotation.ended.outcome, "Completed");
});

Deno.test("a rotation is not complete while anything is unknown, unproven or stopped", () => {
  const rotation = recordIn(written(["password"]));
  const done = consumers(2, () => "done");
  const [{ ref }] = done;
  for (
    const [name, more] of Object.entries({
      "a consumer has yet to be observed": { summaries: done, isWhole: false },
      "a consumer cannot be judged": { summaries: [...done, { ref, statuses: [], unknown: true }] },
      "a consumer's annotations are not valid": { summaries: [...done, { ref, statuses: [], frozen: [] }] },
      "a consumer was judged by another record": { summaries: [{ ref, statuses: [{ root: ROOT, step: "done" }] }] },
      "nobody has proved the value": { summaries: consumers(2, () => "unproven") },
    })
  ) {
    const text = written(["password"], { rotation, rotations: [rotation], ...more });
    assert.equal(text && recordIn(text).ended, undefined, name);
  }
});

Deno.test("a staged source's first record names every key on trial, though only the last of several writes is recorded", () => {
  const firstRecordOf = (...writes) => {
    const versions = writes.map(([password, spare], at) => ({
      content: contentOf({ password: btoa(password), spare: btoa(spare) }, writtenBy("ci", NOON + at)),
      writtenAt: NOON + at,
      seenAt: at,
    })).reverse();
    const source = { content: versions[0].content, versions, createdAt: 0, writtenAt: versions[0].writtenAt };
    const stage = { phase: "staged", lastGood: { content: versions.at(-1).content } };
    const { keys, watched = false } = recordIn(written([], { source, stage }));
    return [keys, watched];
  };
  assert.deepEqual(firstRecordOf(["good", "1"], ["good", "2"]), [["spare"], true]);
  assert.deepEqual(firstRecordOf(["good", "1"], ["new", "1"], ["new", "2"]), [["password", "spare"], false]);
});
