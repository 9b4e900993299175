import assert from "node:assert/strict";
import * as fc from "fast-check";
import { DigestKey } from "../../../../src/model/keyring.ts";
import { native, secret } from "../../../support/objects.ts";
import { cronJob, deployment, reads } from "../../../support/workloads.ts";
import { holds } from "../../../support/property.ts";
import { consumerOf, DB, driftOf, NOON, podAt } from "./fixtures.ts";

const ID = "Secret/db";
const web = (uses, annotations?, spec?) => deployment("a", "web", uses, annotations, spec);
const db = (data) => data ? { [ID]: data } : {};
const listing = (list, more?) => web([], native({ "restart-on": list, ...more }));

/** The drift of `after` among the objects `now`, from the baseline that `before` got among the objects `then`. */
function drift(before, then, after, now, evidence?) {
  return driftOf(consumerOf(after, { baseline: driftOf(consumerOf(before), then).kept }), now, evidence);
}

/** For each state after the first, whether it restarts the workload. */
function restartsAlong(workload, states) {
  let baseline;
  return states.map((data) => {
    const { changed, current, kept } = driftOf(consumerOf(workload, { baseline }), db(data));
    baseline = changed.length > 0 ? current : kept;
    return changed.length > 0;
  }).slice(1);
}

Deno.test("what counts as a change", () => {
  const [required, optional] = [web(reads.key(DB, "a")), web(reads.key(DB, "a", { optional: true }))];
  for (
    const [name, workload, states, wanted] of [
      ["the key read", required, [{ a: "1" }, { a: "2" }, { a: "1" }], [true, true]],
      ["another key", required, [{ a: "1" }, { a: "1", b: "1" }, { a: "1", b: "2" }], [false, false]],
      ["re-creation", required, [{ a: "1" }, null, { a: "1" }, null, { a: "2" }], [false, false, false, true]],
      ["a required key", required, [{}, { a: "1" }, {}, { a: "1" }, {}, { a: "2" }], [
        false,
        false,
        false,
        false,
        true,
      ]],
      ["a required object", required, [null, {}, { a: "1" }], [false, false]],
      ["an optional key", optional, [{}, { a: "1" }, {}], [true, true]],
      ["an optional object", optional, [null, { a: "1" }], [true]],
      ["an optional object without the key", optional, [null, { b: "1" }, { a: "1" }], [false, true]],
      ["an empty value", web(reads.all(DB)), [{}, { a: "" }], [true]],
      ["a renamed key", web(reads.all(DB)), [{ a: "1" }, { b: "1" }], [true]],
      ["a name in a list", listing("secret/db"), [null, { a: "1" }], [true]],
      ["a glob", listing("secret/d*"), [null, { a: "1" }, null, { a: "1" }], [true, false, false]],
      ["Reloader's list", web([], { "secret.reloader.stakater.com/reload": "d.*" }), [null, { a: "1" }], [false]],
    ]
  ) assert.deepEqual(restartsAlong(workload, states), wanted, name);
});

Deno.test("a workload restarts exactly when the keys it reads differ from those it last started with", async () => {
  const data = fc.dictionary(fc.constantFrom("a", "b", "constructor"), fc.constantFrom("", "1", "2"));
  const keys = fc.subarray(["a", "b", "constructor"], { minLength: 1 });
  await holds(keys, data, fc.array(fc.option(data)), (read, first, later) => {
    const view = (state) => JSON.stringify(read.map((key) => Object.hasOwn(state, key) && state[key]));
    let running = view(first);
    const wanted = later.map((state) => state !== null && running !== (running = view(state)));
    const workload = web(read.map((key) => reads.key(DB, key, { optional: true })));
    assert.deepEqual(restartsAlong(workload, [first, ...later]), wanted);
  });
});

Deno.test("a restart that is not made stays owed, however often the baseline is rewritten", () => {
  for (const [workload, then] of [[web(reads.all(DB)), db({ a: "1" })], [listing("secret/*"), {}]]) {
    let { kept } = driftOf(consumerOf(workload), then);
    for (const objects of [db({ a: "2" }), db({ a: "2" }), {}, db({ a: "2" })]) {
      const result = driftOf(consumerOf(workload, { baseline: kept }), objects);
      assert.deepEqual(result.changed, Object.keys(objects));
      kept = result.kept;
    }
  }
});

Deno.test("following more is no change", () => {
  const objects = db({ a: "1", b: "1" });
  const excluding = { "keywake.dev/restart-on": "secret/*", "secrets.exclude.reloader.stakater.com/reload": "db" };
  for (
    const [before, after] of [
      [listing("secret/other"), listing("secret/*")],
      [listing("secret/*", { "restart-except": "secret/db" }), listing("secret/*")],
      [web([], excluding), listing("secret/*")],
      [web(reads.key(DB, "a")), web(reads.key(DB, "a"), native({ "restart-on": "secret/db" }))],
    ]
  ) assert.deepEqual(drift(before, objects, after, objects).changed, []);
});

Deno.test("an awaited object that was both created and edited unseen restarts", () => {
  const workload = web(reads.key(DB, "a"));
  const later = { writtenAt: NOON + 300 };
  assert.deepEqual(drift(workload, {}, workload, db({ a: "2" }), later).changed, [ID]);
  assert.deepEqual(drift(workload, db({}), workload, db({ a: "2" }), later).changed, []);
});

Deno.test("a template change spares the restart only on proof", () => {
  const [before, after] = [web(reads.all(DB)), web(reads.all(DB), undefined, { onTemplate: { release: "2" } })];
  const seen = (seenAt, survivors = false) => ({ templateChange: { seenAt, survivors, created: false } });
  for (
    const [name, evidence, spared, now = { a: "2", b: "1" }] of [
      ["nothing is known", {}, false],
      ["it came after the value", seen(11), true],
      ["it came before the value", seen(9), false],
      ["older pods may be back in use", seen(11, true), false],
      ["every pod is younger", { pods: [podAt(NOON + 1)] }, true],
      ["a pod is of the same second", { pods: [podAt(NOON), podAt(NOON + 1)] }, false],
      ["a removed key leaves no time", { pods: [podAt(NOON + 1)] }, false, { a: "1" }],
    ]
  ) {
    const { changed, alreadyRolledOut } = drift(before, db({ a: "1", b: "1" }), after, db(now), evidence);
    assert.deepEqual([changed, alreadyRolledOut], spared ? [[], [ID]] : [[ID], []], name);
  }
});

Deno.test("an object that the template newly reads restarts it only if pods may hold an older value", () => {
  const changed = (evidence) => drift(web([]), {}, web(reads.all(DB)), db({ a: "1" }), evidence).changed;
  assert.deepEqual(changed({ pods: [podAt(NOON - 3600)] }), [ID]);
  assert.deepEqual(changed({ pods: [podAt(NOON + 1)] }), []);
  assert.deepEqual(changed({ pods: [] }), []);
});

Deno.test("a CronJob's new template neither stands for a change nor spares one", () => {
  const [before, after] = [[], [reads.all(secret("a", "api"))]].map((more) =>
    cronJob("a", "hook", [reads.all(DB), ...more])
  );
  const now = { ...db({ a: "2" }), "Secret/api": { a: "1" } };
  for (const evidence of [{}, { templateChange: { seenAt: 11, survivors: false, created: false } }]) {
    assert.deepEqual(drift(before, db({ a: "1" }), after, now, evidence).changed, [ID]);
  }
});

Deno.test("another key gives a new baseline and no restart", () => {
  const workload = web(reads.all(DB));
  const key = new DigestKey("another key");
  const { keyLost, changed, kept } = drift(workload, db({ a: "1" }), workload, db({ a: "2" }), { key });
  assert.deepEqual([keyLost, changed, kept.key], [true, [], key.id]);
});

Deno.test("one value has another digest under each key, namespace and name", () => {
  const digest = (namespace, name, key?) =>
    driftOf(consumerOf(deployment(namespace, name, reads.all(DB))), db({ a: "1" }), { key }).kept.objects[ID].digest;
  const digests = [digest("a", "web"), digest("b", "web"), digest("a", "api"), digest("a", "web", new DigestKey("x"))];
  assert.equal(new Set(digests).size, 4);
});
