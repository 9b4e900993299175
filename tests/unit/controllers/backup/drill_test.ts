import assert from "node:assert/strict";
import { said } from "../../../support/backups.ts";
import { MINUTE, ready } from "./model.ts";

const DAY = 24 * 60 * MINUTE;
const PASSES = { command: { terminated: { exitCode: 0 } } };
const configured = (model) => model.get("BackupConfiguration", "db");
const proven = (model) => said(configured(model), "RestoreProven");

/** A configuration whose first drill is restoring. */
function drilling(drill = {}) {
  const model = ready({ drill: { schedule: "@daily", ...drill } }).settle(DAY);
  assert.deepEqual([model.tasks, proven(model).split(":")[0]], [[], "NotProven"]);
  return model.backUp().end("backup").end("find").end("tidy");
}

Deno.test("a drill follows the first backup and then its schedule, mounts no claim, and leaves one session", () => {
  const model = drilling();
  const { volumes } = model.job("restore").pod;
  assert.deepEqual([volumes.at(-1), volumes.some((each) => each.persistentVolumeClaim)], [{
    name: "scratch",
    emptyDir: {},
  }, false]);
  assert.deepEqual(model.backUp("meanwhile").tasks.sort(), ["backup", "restore"]);
  const first = configured(model.drain()).status.lastProvenRestoreTime;
  assert.deepEqual([first > "2026", model.settle(DAY / 2).tasks, model.settle(DAY / 2).tasks], [true, [], ["find"]]);
  assert.ok(configured(model.drain()).status.lastProvenRestoreTime > first);
  assert.deepEqual([model.all("RestoreSession").length, model.all("Job"), proven(model).split(":")[0]], [
    1,
    [],
    "Proven",
  ]);
});

Deno.test("a drill looks among its configuration's snapshots, and in a read-only repository among all", () => {
  const model = ready({ drill: { schedule: "@daily" } }).backUp().end("backup");
  assert.deepEqual(model.job("find").args, ["a/data", "", "", "a/db"]);
  model.drain().patch("Repository", "main", { spec: { readOnly: true } });
  assert.deepEqual(model.drain().settle(DAY).job("find").args, ["a/data", "", "", ""]);
});

Deno.test("a drill is no proof until its command has passed, and a failed one keeps the age of the last proof", () => {
  const model = drilling({ command: ["check"], size: "1Gi", storageClassName: "fast" });
  const job = model.job("restore");
  assert.equal(job.pod.volumes.at(-1).ephemeral.volumeClaimTemplate.spec.storageClassName, "fast");
  assert.deepEqual(job.pod.containers[0].volumeMounts, [{ name: "scratch", mountPath: "/data", subPath: "data" }]);
  assert.match(proven(model.end("restore", {}, { command: { running: {} } }).settle(60 * MINUTE)), /^NotProven/);
  const { lastProvenRestoreTime } = configured(model.end("restore", {}, PASSES)).status;

  model.settle(DAY).end("find").end("restore", {}, { command: { terminated: { exitCode: 3 } } });
  assert.match(model.state("BackupConfiguration", "db"), /^Failing DrillFailed: .*CommandFailed: .*exited with 3/);
  assert.deepEqual([configured(model).status.lastProvenRestoreTime, model.settle(60 * MINUTE).tasks], [
    lastProvenRestoreTime,
    [],
  ]);
});

Deno.test("a failed drill runs again when it is deleted, when the spec changes, or soon if its cause may pass", () => {
  const cases = [
    ["NoPath", (model) => model.delete(model.all("RestoreSession")[0])],
    ["NoPath", (model) => model.patch("BackupConfiguration", "db", { metadata: { generation: 2 } })],
    ["Unreachable", (model) => model.settle(MINUTE)],
  ];
  for (const [reason, happen] of cases) {
    const model = drilling().end("restore", { reason });
    assert.deepEqual(model.tasks, []);
    happen(model);
    assert.match(proven(model.settle()), /^DrillFailed/);
    assert.match(proven(model.drain()), /^Proven/);
  }
});

Deno.test("every volume is drilled in turn, once however often keywake is killed, and the oldest proof counts", () => {
  const model = ready({ target: { kind: "Deployment", name: "db" }, drill: { schedule: "@daily" } });
  const volumes = ["data", "logs"].map((claimName) => ({ name: claimName, persistentVolumeClaim: { claimName } }));
  model.put({ kind: "Deployment", metadata: { name: "db" }, spec: { template: { spec: { volumes } } } });
  model.claim("logs");
  model.backUp();
  const hosts = [];
  for (let writes = 1; writes > 0 || model.jobs.length > 0; writes = model.step(1)) {
    model.now += 1000;
    const { drills = [], lastProvenRestoreTime } = configured(model).status;
    assert.equal(lastProvenRestoreTime, drills[1]?.time && drills[0].time);
    for (const job of model.jobs) if (model.finish(job) && job.task === "find") hosts.push(job.args[0]);
  }
  assert.deepEqual([hosts, configured(model).status.drills.length], [["a/data", "a/logs"], 2]);
});

Deno.test("a proof does not outlive its repository or its command, and is not revived by deleting a failed drill", () => {
  const changes = [["BackupConfiguration", "db", { spec: { drill: { command: ["false"] } } }], ["Repository", "main", {
    status: { id: "r2" },
  }]];
  for (const change of changes) {
    const model = drilling().drain();
    model.patch(...change);
    assert.match(proven(model.settle()), /^NotProven/);
    assert.deepEqual([configured(model).status.lastProvenRestoreTime, model.tasks], [undefined, ["find"]]);
  }
  const model = drilling().drain().settle(DAY).end("find").end("restore", { reason: "NoPath" });
  model.delete(model.all("RestoreSession")[0]);
  assert.deepEqual([proven(model.settle()).split(":")[0], model.tasks], ["DrillFailed", ["find"]]);
});

Deno.test("a command that exits with 0 because its pod is evicted has proven nothing", () => {
  for (
    const eviction of [{ metadata: { deletionTimestamp: "2026-03-02T00:01:00Z" } }, { status: { phase: "Failed" } }]
  ) {
    const model = drilling({ command: ["check"] });
    const job = model.job("restore");
    model.finish(job, {}, PASSES).patch("Pod", `${job.name}-pod`, eviction);
    assert.match(proven(model.settle()), /^DrillFailed: .*JobKilled/);
  }
});
