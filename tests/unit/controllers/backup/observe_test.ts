import assert from "node:assert/strict";
import { inspect } from "node:util";
import { backup } from "../../../../src/controllers/backup/controller.ts";
import { locationOf } from "../../../../src/model/backup/location.ts";
import { loadReconciler } from "../../../support/caches.ts";
import { ready, URL } from "./model.ts";

const KEY = locationOf("a", { url: URL }).group;
const KINDS = ["Secret", "PersistentVolumeClaim", "Repository", "BackupConfiguration", "BackupSession", "Job", "Pod"];

async function load(model) {
  const loaded = await loadReconciler(backup, { objects: KINDS.flatMap((kind) => model.all(kind)) });
  await loaded.clock.advance(model.now - loaded.clock.now());
  return loaded;
}

const patchOf = ({ changes }, kind) => changes.find(({ object }) => object.kind === kind)?.writes[0].patch.status;

function running() {
  const model = ready().password("hunter2").drain().backUp();
  const pod = model.pod(model.job("backup"), { phase: "Running" });
  return { model: model.settle(), job: model.get("Job", model.job("backup").name), pod };
}

for (const [who, how] of [["the leader", "advance"], ["a trace", "evaluate"]]) {
  Deno.test(`${who} takes a Job for deleted only after a live read`, async () => {
    const { model, job } = running();
    const { [how]: decide, informers, remove } = await load(model);
    const { store } = informers.named("Job");
    store.remove(store.get("a", job.metadata.name));
    assert.deepEqual((await decide(KEY)).changes, []);
    remove(job);
    assert.equal(patchOf(await decide(KEY), "BackupSession").volumes[0].reason, "JobDeleted");
  });

  Deno.test(`${who} lists the pods before it concludes that a finished Job left no report`, async () => {
    const { model, job, pod } = running();
    const { [how]: decide, put, server } = await load(model);
    model.finish(model.job("backup"), { reason: "Unreadable" });
    put(model.get("Job", job.metadata.name));
    const ended = model.get("Pod", pod.metadata.name);
    server.set(`Pod/a/${pod.metadata.name}`, { ...ended, metadata: { ...ended.metadata, resourceVersion: "9999" } });
    assert.equal(patchOf(await decide(KEY), "BackupSession").volumes[0].reason, "Unreadable");
  });
}

Deno.test("no value is observed, and a new password is read when its change is applied", async () => {
  const { model } = running();
  model.finish(model.job("backup"), { reason: "ResticFailed", error: "hunter2 is wrong" }).password("hunter3");
  const { reconciler, evaluate, contents } = await load(model);
  const { repositories: [{ pods: _, ...observed }] } = await reconciler.observe(KEY, { triggeredAt: () => 0 });
  assert.deepEqual([...observed.errors.values()], ["[redacted] is wrong"]);
  assert.doesNotMatch(inspect(observed, { depth: Infinity }), new RegExp(`hunter|${btoa("hunter")}`));
  const [{ patch }] = await (await evaluate(KEY)).changes[0].writes(contents);
  assert.deepEqual(Object.values(patch.data), [btoa("hunter3")]);
});

Deno.test("a trigger is kept until the failed task has been retried", async () => {
  const model = ready().password("two").settle().end("open", { reason: "Unreachable" });
  const { advance, clock, evaluator } = await load(model);
  assert.deepEqual((await advance(KEY)).changes, []);
  await clock.advance(1);
  evaluator.trigger(KEY);
  for (let times = 0; times < 2; times++) assert.equal(patchOf(await advance(KEY), "Repository").task.task, "open");
});
