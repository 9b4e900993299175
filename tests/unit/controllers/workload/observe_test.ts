import assert from "node:assert/strict";
import { workload } from "../../../../src/controllers/workload/controller.ts";
import { Stale } from "../../../../src/runtime/result.ts";
import { loadReconciler } from "../../../support/caches.ts";
import { native } from "../../../support/objects.ts";
import { BASELINE, deployment, reads } from "../../../support/workloads.ts";
import { baselineIn, DB, HEALTHY } from "./fixtures.ts";
import { World } from "./world.ts";

const WEB = "Deployment/a/web";
const RECORD = { v: 1, role: "copy", source: "platform/db", at: "a/db", dialect: "keywake", onDelete: "delete" };
const secretIn = (namespace, name, annotations, data) => (
  { kind: "Secret", metadata: { namespace, name, annotations: native(annotations) }, data }
);
const copyWith = (password) => secretIn("a", "db", { mirrored: JSON.stringify(RECORD) }, { password });
const KEY = secretIn("keywake", "keywake-hmac-key", {}, { "key.v1": "a key that is long enough" });

/** A Deployment that has its baseline for the password "1", whose source now has "2". */
async function rotating(staging, restartDebounce = 0) {
  const web = { ...deployment("a", "web", reads.all(DB)), status: HEALTHY };
  const sourceWith = (password) => secretIn("platform", "db", { "mirror-to": "a", ...staging }, { password });
  const cluster = await loadReconciler(workload, {
    objects: [KEY, web, sourceWith("1"), copyWith("1")],
    settings: { restarts: "enforce", restartDebounce },
  });
  const baseline = JSON.stringify(baselineIn((await cluster.advance(WEB)).changes[0]));
  const annotations = { ...web.metadata.annotations, [BASELINE]: baseline };
  cluster.put({ ...web, metadata: { ...web.metadata, annotations } });
  cluster.put(sourceWith("2"));
  return cluster;
}

Deno.test("whenever its copy arrives, a consumer is seen to owe a restart or to await the copy", async () => {
  const seen = new Set();
  for (let turns = 0; turns < 80; turns++) {
    const { reconciler, evaluate, put } = await rotating({ "rollout-batch": "1" });
    await evaluate(WEB);
    const observing = reconciler.observe(WEB, { elapsed: () => 0 });
    for (let turn = 0; turn < turns; turn++) await null;
    put(copyWith("2"));
    const { drift, policies } = (await observing).state;
    seen.add(drift.changed.length > 0 ? "owes" : policies[0].copyLag > 0 ? "awaits" : "would lose its turn");
  }
  assert.deepEqual([...seen], ["owes", "awaits"]);
});

Deno.test("a debounce starts when the leader decides, and not when a trace does", async () => {
  const { evaluate, advance, put, clock } = await rotating({}, 100);
  put(copyWith("2"));
  await evaluate(WEB);
  await clock.advance(5000);
  assert.equal((await advance(WEB)).requeueAfter, 100);
  await clock.advance(100);
  assert.deepEqual((await advance(WEB)).changes.map(({ action }) => action), ["restart"]);
});

Deno.test("the digest key is generated when it is written, and never for a plan", async () => {
  const { evaluate } = await loadReconciler(workload, { objects: [deployment("a", "web", reads.all(DB))] });
  const [key] = (await evaluate(WEB)).enqueue;
  const [{ writes }] = (await evaluate(key)).changes;
  const distinctKeys = async (dryRun) => {
    const bodies = [await writes({ dryRun }), await writes({ dryRun })].map(([{ body }]) => body.data["key.v1"]);
    return new Set(bodies).size;
  };
  assert.deepEqual([await distinctKeys(true), await distinctKeys(false)], [1, 2]);
});

Deno.test("a held Secret that is deleted at any point of a reconcile restarts nobody", async () => {
  for (let turns = 0; turns < 120; turns++) {
    const world = await World.create({ annotations: native({ hold: "true" }) });
    world.write({ password: "two" });
    await world.run();
    const reconciled = world.reconcile().catch((error) => assert.ok(error instanceof Stale, error));
    for (let left = turns; left > 0; left--) await undefined;
    world.remove("db");
    await reconciled;
    assert.deepEqual(world.restarts, [], `after ${turns} turns`);
  }
});
