import assert from "node:assert/strict";
import { MINUTE, ready } from "./model.ts";

const NEW = { name: "new", create: { size: "1Gi" } };
const state = (model) => model.state("RestoreSession", "back");
const claim = (model, name = "data") => model.get("PersistentVolumeClaim", name).metadata;

Deno.test("a volume in use is refused unless that is allowed, and a pod that is leaving is waited for", () => {
  const used = (pod?) => {
    const model = ready();
    model.user("data", pod);
    return model;
  };
  assert.match(state(used().restore()), /^Failed VolumeInUse: Pod app/);
  assert.ok(used().restore({ allowInUse: true }).job("restore").pod.affinity);
  const model = used({ metadata: { deletionTimestamp: "2026-03-01T00:01:00Z" } }).restore();
  assert.match(state(model), /^Pending Waiting: .*pod app/);
  model.delete(model.get("Pod", "app"));
  assert.deepEqual(model.settle().job("find").args, ["a/data", "", "", ""]);
});

Deno.test("a restore that cannot run fails, and says why", () => {
  const cases = [
    [{ repository: "missing" }, "RepositoryNotFound"],
    [{ target: { name: "other" } }, "ClaimNotFound"],
    [{ target: { name: "data", create: { size: "1Gi" } } }, "ClaimExists"],
    [{ before: "yesterday" }, "InvalidSpec"],
  ];
  for (const [spec, reason] of cases) {
    assert.match(state(ready().restore(spec).settle(MINUTE)), new RegExp(`^Failed ${reason}`));
  }
});

Deno.test("a new claim has no owner, and carries on a volume's backups only if it got that volume's data", () => {
  for (const [spec, accepted] of [[{}, true], [{ source: { name: "data" } }, false], [{ include: ["a"] }, false]]) {
    const model = ready().restore({ target: NEW, ...spec }).end("restore");
    assert.equal("keywake.dev/keep-earlier-snapshots" in claim(model, "new").annotations, accepted);
    const { ownerReferences, annotations, uid } = claim(model, "new");
    assert.deepEqual([ownerReferences, annotations["keywake.dev/accept-backups"] === uid], [undefined, accepted]);
    assert.match(state(model), /^Succeeded/);
  }
});

Deno.test("a restore that finds nothing accepts nothing, and leaves no claim unless it succeeds", () => {
  const none = { series: [], snapshots: 0 };
  const failed = ready().restore({ target: NEW }, "back", none);
  const skipped = ready().restore({ target: NEW, allowNoSnapshot: true }, "back", none);
  assert.deepEqual([failed, skipped].map((model) => !!model.get("PersistentVolumeClaim", "new")), [false, true]);
  assert.match(state(failed), /^Failed NoSnapshot/);
  assert.match(state(skipped), /^Succeeded NothingToRestore/);
  for (const model of [failed, skipped]) assert.equal(model.backUp().job("backup").args[4], "no");
});

Deno.test("a restore waits for the backup of its volume, and does not trust what that may have left", () => {
  const model = ready().backUp();
  const backup = model.job("backup");
  model.pod(backup, { phase: "Running" });
  assert.deepEqual(model.restore().tasks, ["backup"]);
  assert.equal(model.end("backup", { reason: undefined }).job("find").distrusted, backup.name);
});

Deno.test("a volume is not backed up during a restore, nor after one that broke off", () => {
  const model = ready().restore().backUp();
  assert.match(model.state("BackupSession", "run"), /^Pending Waiting: .*RestoreSession back/);
  model.end("restore", { reason: undefined });
  assert.match(model.state("BackupSession", "run"), /^Failed IncompleteRestore/);
  model.drain().restore({}, "again").end("restore");
  assert.deepEqual(model.backUp("next").tasks, ["backup"]);
});

Deno.test("a restore whose claim cannot be marked ends after ten minutes with the fix, and holds up no backup", () => {
  const model = ready().restore({ timeout: "1m" });
  model.refused = ["PersistentVolumeClaim"];
  // keywake is down until long after the timeout.
  model.finish(model.job("restore"), { files: 3 }).settle(60 * MINUTE);
  assert.match(state(model.settle(9 * MINUTE).backUp()), /^Running Recording/);
  assert.match(state(model.settle(MINUTE)), new RegExp(`^Failed NotMarked: .*accept-backups=${claim(model).uid}`));
  assert.deepEqual([model.get("RestoreSession", "back").status.files, model.tasks], [3, ["backup"]]);
});

Deno.test("a pod that comes to the claim during a restore fails it, even if both have ended before keywake looks", () => {
  const running = ready().restore();
  running.user("data");
  const ended = ready().restore();
  ended.user("data");
  ended.patch("Pod", "app", { status: { phase: "Succeeded" } });
  for (const model of [running.settle(), ended.end("restore")]) {
    assert.match(state(model), /^Failed VolumeInUse: Pod app came/);
    assert.deepEqual([model.get("RestoreSession", "back").status.incomplete, model.tasks.includes("restore")], [
      true,
      false,
    ]);
  }
  const later = ready().restore();
  const managedFields = [{ subresource: "status", time: new Date(later.now).toISOString() }];
  const job = later.job("restore");
  later.finish(job).patch("Pod", `${job.name}-pod`, { metadata: { managedFields } });
  later.now += MINUTE;
  later.user("data");
  assert.match(state(later.settle()), /^Succeeded/);
  const unscheduled = ready().restore();
  unscheduled.user("data", { nodeName: undefined });
  assert.match(state(unscheduled.end("restore")), /^Succeeded/);
});

Deno.test("a restore whose Job completes has still failed unless all is as in the snapshot", () => {
  const differing = { user: 999, differences: 3, difference: "777 0:0 700 999:999 /data" };
  const named = "the volume's root has owner 0:0 and mode 777, not owner 999:999 and mode 700; 2 more differ";
  assert.match(
    state(ready().restore().end("restore", differing)),
    new RegExp(`^Failed OtherOwners: .*${named}. User 999`),
  );
  const allowed = ready().restore({ allowOtherOwners: true }).end("restore", differing);
  assert.match(state(allowed), new RegExp(`^Succeeded .*but ${named}`));

  const repaired = ready().restore({}, "back", { series: "2026-02-28T00:00:00Z 5a5a5a5a good earlier - 2 900 - - -" });
  assert.match(state(repaired.end("restore", { total: 100 })), /^Failed PartialSnapshot: .*100 of the 900 bytes/);

  const foreign = ready().restore({}, "back", { series: "2026-02-28T00:00:00Z 5a5a5a5a good - - 2 900 - - -" });
  assert.match(state(foreign.end("restore", { total: 100 })), /^Succeeded/);

  const unseen = ready().restore();
  const job = unseen.job("restore");
  unseen.finish(job).delete(unseen.get("Pod", `${job.name}-pod`));
  assert.match(state(unseen.settle()), /^Failed Unverified/);
});

Deno.test("a restore that an earlier keywake started is followed to its end", () => {
  const model = ready().restore();
  model.patch("RestoreSession", "back", { status: { found: null } });
  model.end("restore", { snapshot: "0123456789", host: "a/data", files: 3 });
  assert.match(state(model), /^Succeeded .*snapshot 01234567 into data/);
  assert.equal(claim(model).annotations["keywake.dev/accept-backups"], claim(model).uid);
});

Deno.test("the latest snapshot of a volume that was emptied is restored only if it is named", () => {
  const emptied = () => ready().backUp().end("backup", { last: "2026-02-28T03:00:00Z 40 9000" }).drain();
  assert.match(state(emptied().restore()), /^Failed Shrunk: .*before: "2026-02-28T03:00:00.001Z"/);
  const row = "2026-03-01T00:00:00Z 5a5a5a5a5a good uid - 0 0 - - a/data";
  assert.deepEqual(emptied().restore({ snapshot: "5a5a5a5a" }, "back", { row }).tasks, ["restore"]);
});
