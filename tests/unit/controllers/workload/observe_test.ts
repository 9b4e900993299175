import assert from "node:assert/strict";
import { keyOf } from "../../../../src/api/ref.ts";
import { workload } from "../../../../src/controllers/workload/controller.ts";
import { rotationKey } from "../../../../src/controllers/workload/rotation/summary.ts";
import { merged } from "../../../../src/kube/merge_patch.ts";
import { Stale } from "../../../../src/runtime/result.ts";
import { loadReconciler } from "../../../support/caches.ts";
import { native } from "../../../support/objects.ts";
import { deployment, FOLLOW_ALL, reads } from "../../../support/workloads.ts";
import { DB, HEALTHY } from "./fixtures.ts";
import { World } from "./world.ts";

const WEB = "Deployment/a/web";
const RECORD = { v: 1, role: "copy", source: "platform/db", at: "a/db", dialect: "keywake", onDelete: "delete" };
const secretIn = (namespace, name, annotations, data) => (
  { kind: "Secret", metadata: { namespace, name, annotations: native(annotations) }, data }
);
const copyWith = (password) => secretIn("a", "db", { mirrored: JSON.stringify(RECORD) }, { password });
const sourceWith = (password, staging) => secretIn("platform", "db", { "mirror-to": "a", ...staging }, { password });
const KEY = secretIn("keywake", "keywake-hmac-key", {}, { "key.v1": "a key that is long enough" });

async function afterTurns(turns) {
  for (let left = turns; left > 0; left--) await undefined;
}

function apply({ server, put }, { object, writes: [{ patch }] }) {
  const { metadata: { resourceVersion: _, ...metadata }, ...rest } = merged(server.get(keyOf(object)), patch);
  put({ ...rest, metadata });
}

/** A Deployment that has its baseline for the password "1", whose source now has "2". */
async function rotating(staging, restartDebounce = 0) {
  const first = { ...FOLLOW_ALL, ...native({ "rollout-order": "1" }) };
  const web = { ...deployment("a", "web", reads.all(DB), first), status: HEALTHY };
  const cluster = await loadReconciler(workload, {
    objects: [KEY, web, sourceWith("1", staging), copyWith("1")],
    settings: { restarts: "enforce", restartDebounce },
  });
  apply(cluster, (await cluster.advance(WEB)).changes[0]);
  cluster.put(sourceWith("2", staging));
  return cluster;
}

Deno.test("whenever its copy arrives, a consumer is seen to owe a restart or to await the copy", async () => {
  const seen = new Set();
  for (let turns = 0; turns < 80; turns++) {
    const { reconciler, evaluate, put } = await rotating({ "rollout-batch": "1" });
    await evaluate(WEB);
    const observing = reconciler.observe(WEB, { elapsed: () => 0 });
    await afterTurns(turns);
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
    await afterTurns(turns);
    world.remove("db");
    await reconciled;
    assert.deepEqual(world.restarts, [], `after ${turns} turns`);
  }
});

const STAGED = { "rollout-batch": "1" };
const STAGES = rotationKey("Secret/platform/db");
const restartsIn = ({ changes }) => changes.filter(({ action }) => action === "restart");

/** `web` holds the only slot. It is observed between two that wait, so either can see a source that it does not. */
async function withCanary() {
  const cluster = await rotating(STAGED);
  for (const name of ["api", "worker"]) {
    cluster.put({ ...deployment("a", name, reads.all(DB)), status: HEALTHY });
    apply(cluster, (await cluster.advance(`Deployment/a/${name}`)).changes[0]);
  }
  cluster.put(copyWith("2"));
  const restarts = restartsIn(await cluster.advance(STAGES));
  assert.deepEqual(restarts.map(({ object }) => object.name), ["web"]);
  apply(cluster, restarts[0]);
  return cluster;
}

Deno.test("a staged source that is deleted at any point of a pass, and perhaps created again, frees no slot", async () => {
  const source = sourceWith("2", STAGED);
  for (const gap of [Infinity, 20, 60]) {
    for (let turns = 0, isOver = false; !isOver; turns += 5) {
      const cluster = await withCanary();
      let hasEnded = false;
      const pass = cluster.evaluate(STAGES).finally(() => hasEnded = true);
      await afterTurns(turns);
      isOver = hasEnded;
      cluster.remove(source);
      if (gap < Infinity) {
        await afterTurns(gap);
        cluster.put({ ...source, metadata: { ...source.metadata, uid: "another" } });
      }
      assert.deepEqual(restartsIn(await pass).map(({ object }) => object.name), [], `after ${turns} and ${gap} turns`);
    }
  }
});

Deno.test("a staged source that returns wakes the holder of its slot, though that one's copy is gone", async () => {
  const { reconciler, informers, remove } = await withCanary();
  remove(copyWith("2"));
  const source = informers.find({ kind: "Secret", namespace: "platform", name: "db" });
  const { keys } = reconciler.watches.find(({ informer }) => informer === informers.named("Secret"));
  assert.deepEqual(keys(source).filter((key) => key.startsWith("Deployment")), [WEB]);
});
