import assert from "node:assert/strict";
import { gravest, itemOf } from "../../../../src/query/items.ts";
import { progressOf } from "../../../../src/query/progress.ts";
import * as fc from "fast-check";
import { configuration, repository, said } from "../../../support/backups.ts";
import { holdsFor } from "../../../support/property.ts";
import { MINUTE, Model, ready, URL } from "./model.ts";

Deno.test("Repositories that may be one location are opened one after the other, and backups wait", () => {
  const model = new Model().password("one").password("one", "b");
  model.put(repository("a", { url: URL }));
  model.put(repository("b", { url: "s3:http://10.0.0.7:9000/bucket/a/" }));
  model.claim("data");
  model.put(configuration("a", { target: { kind: "pvc", name: "data" } }));
  model.backUp();
  assert.deepEqual(model.jobs.map(({ metadata, args }) => [metadata.namespace, args]), [["a", ["yes"]]]);

  // The pod of a deleted Repository may still be in the middle of init.
  const job = model.job("open");
  model.pod(job, { phase: "Running" });
  model.delete(model.get("Repository", "main"));
  assert.deepEqual(model.settle().tasks, []);
  assert.deepEqual(model.finish(job).settle().tasks, ["open"]);
});

Deno.test("a repository that has once opened is never created again", () => {
  const model = ready().backUp().end("backup", { reason: "NoRepository" });
  assert.deepEqual(model.job("open").args, ["no"]);
  assert.match(model.end("open", { reason: "NoRepository" }).state("Repository", "main"), /^Blocked NoRepository/);
});

Deno.test("a failure to open is retried ever more slowly, and at once on a trigger or a new Secret", () => {
  const model = ready().password("one", "a", { AWS_SECRET_ACCESS_KEY: "hunter22" }).settle();
  const fail = () => model.end("open", { reason: "Unreachable", error: "key hunter22 is refused" });
  assert.match(fail().state("Repository", "main"), /^Blocked Unreachable: .*key \[redacted\] is refused/);
  assert.deepEqual([model.settle(14_000).tasks, model.settle(1000).tasks], [[], ["open"]]);
  assert.deepEqual([fail().settle(29_000).tasks, model.settle(1000).tasks], [[], ["open"]]);
  model.triggeredAt = fail().now + 1;
  assert.deepEqual(model.settle().tasks, ["open"]);
  assert.match(fail().password("one").drain().state("Repository", "main"), /^Ready/);
});

Deno.test("backups go on with the working password during a rotation, and the old key goes when they have ended", () => {
  const model = ready().password("two").settle().backUp();
  const link = () => model.conditions.find(({ source }) => source?.kind === "Secret");
  const [open, backup] = [model.job("open"), model.job("backup")];
  assert.deepEqual([open.password, open.args[1]].map((file) => model.read(open, file)), ["two", "one"]);
  assert.equal(model.read(backup, backup.password), "one");
  assert.deepEqual([model.end("open").tasks, link().state, link().reason], [["backup"], "Pending", "RemovingKey"]);
  const retire = model.end("backup").backUp("second").job("retire");
  assert.deepEqual([retire.password, ...retire.args].map((file) => model.read(retire, file)), ["two", "one"]);
  assert.deepEqual(model.tasks, ["retire"]);
  const kept = model.drain().get("Secret", model.repository.passwordSecret);
  assert.deepEqual([Object.values(kept.data).map(atob), kept.metadata.ownerReferences], [["two", "two"], undefined]);
  assert.equal(link().state, "Current");
});

Deno.test("white space around a password is no rotation, and an unusable one stops no backup", () => {
  assert.deepEqual(ready().password(" one\r\n").settle().end("open").tasks, []);
  for (const password of ["", "\n", "a\0b", "\xff"]) {
    const model = ready().password(password).backUp();
    assert.match(model.state("Repository", "main"), /^Blocked NoPassword/);
    assert.equal(model.read(model.job("backup"), model.job("backup").password), "one");
    const { env } = model.job("backup").pod.containers[0];
    assert.equal(env.find(({ name }) => name === "RESTIC_PASSWORD")?.value, "");
  }
});

Deno.test("a Secret that keywake did not make is not written to", () => {
  const name = ready().repository.passwordSecret;
  const model = new Model().password("one");
  const theirs = model.put({ kind: "Secret", metadata: { name }, data: {} });
  model.put(repository("a", { url: URL }));
  assert.match(model.settle().state("Repository", "main"), /^Blocked NameTaken/);
  assert.deepEqual(model.get("Secret", name), theirs);
});

Deno.test("the old key stays while another Repository at that location uses it", () => {
  const model = ready().password("one", "b");
  model.put(repository("b", { url: "s3:STORE.example:443/bucket//a/" }));
  model.drain().password("two").settle().end("open");
  assert.deepEqual(model.tasks, []);
  assert.match(model.state("Repository", "main"), /^Rotating OldPasswordInUse: .* b\/main /);
  assert.deepEqual(model.password("two", "b").settle().end("open").tasks, ["retire"]);
});

Deno.test("whatever is changed, killed or deleted and whenever, the kept password opens the repository", async () => {
  const action = fc.oneof(
    fc.record({ password: fc.constantFrom("one", "two", "three") }),
    { weight: 4, arbitrary: fc.record({ writes: fc.integer({ min: 1, max: 2 }) }) },
    {
      weight: 2,
      arbitrary: fc.record({ job: fc.constantFrom("succeeds", "is killed", "is deleted"), works: fc.boolean() }),
    },
  );
  await holdsFor(60, fc.array(action, { minLength: 25, maxLength: 40 }), (actions) => {
    const model = ready();
    const keys = new Set(["one"]);
    const work = (job) => {
      const [own, ...others] = [job.password, ...job.args.filter((arg) => arg.startsWith("/"))]
        .map((file) => model.read(job, file));
      if (job.task === "open" && others.some((other) => keys.has(other))) keys.add(own);
      assert.ok(keys.has(own), `${job.task} cannot open it`);
      if (job.task === "retire") { for (const other of others) keys.delete(other); }
    };
    for (const { password, writes, job: fate, works } of actions) {
      const [job] = model.jobs;
      if (password) model.password(password);
      if (writes) model.step(writes);
      if (fate && job) {
        if (works || fate === "succeeds") work(job);
        if (fate === "is deleted") model.delete(job);
        else model.finish(job, fate === "succeeds" ? {} : { reason: undefined });
      }
      model.now += 20_000;
      assert.ok(keys.has(atob(model.get("Secret", model.repository.passwordSecret).data.RESTIC_PASSWORD)));
    }
    for (model.settle().settle(60 * MINUTE); model.jobs.length > 0; model.settle(60 * MINUTE)) {
      work(model.jobs[0]);
      model.finish(model.jobs[0]).settle();
    }
    assert.deepEqual([...keys], [atob(model.get("Secret", "restic").data.RESTIC_PASSWORD)]);
    assert.equal(model.repository.phase, "Ready");
  });
});

Deno.test("a killed Job's lock is cleared under its host name once its pod has ended, and its snapshot goes", () => {
  const model = ready().backUp();
  const backup = model.job("backup");
  model.pod(backup, { phase: "Running" });
  model.delete(model.get("BackupSession", "run"));
  assert.deepEqual(model.settle().tasks, []);
  model.finish(backup, { reason: undefined }).settle();
  assert.equal(model.job("unlock").pod.hostname, backup.pod.hostname);
  assert.equal(model.end("unlock").job("tidy").distrusted, backup.name);
  assert.deepEqual([model.end("tidy").repository.discard, model.repository.dead], [undefined, undefined]);
});

Deno.test("a lock that keeps retention out shows with its holder and age, apart from the backup", () => {
  const model = ready({ retention: { keepDaily: 7 } }).backUp().end("backup");
  const lock = { time: new Date(model.now - 5 * MINUTE).toISOString(), hostname: "laptop", username: "ops", pid: 7 };
  model.end("tidy", { reason: "Locked", lock: JSON.stringify(lock) });
  const holder = /^Locked: .*by ops@laptop \(PID 7\), whose lock was 5m1s old/;
  assert.match(said(model.get("Repository", "main"), "Maintained"), holder);
  assert.match(said(model.get("BackupConfiguration", "db"), "RetentionApplied"), holder);
  assert.match(model.state("BackupSession", "run"), /^Succeeded/);
  assert.deepEqual(model.backUp("next").tasks, ["backup"]);
});

Deno.test("the check runs after the first backup and then by its interval, and damage suspends retention", () => {
  const model = ready({ retention: { keepLast: 1 } }, { checkInterval: "1h" }).backUp().end("backup");
  model.end("tidy", { snapshots: 3, size: 70 }).end("check");
  const { intact, snapshots, size } = model.repository;
  assert.deepEqual([intact, snapshots, size, model.settle(59 * MINUTE).tasks], [true, 3, 70, []]);
  assert.match(model.settle(MINUTE).end("check", { reason: "Damaged" }).state("Repository", "main"), /^Damaged/);
  assert.deepEqual(model.backUp("next").end("backup").job("tidy").args.slice(1), ["", ""]);
  assert.match(model.state("BackupSession", "next"), /^Failed Damaged: .*saved, but may share the damage/);
  model.triggeredAt = model.now;
  assert.match(model.drain().state("Repository", "main"), /^Ready/);
});

Deno.test("Jobs take turns on a repository's claim unless many nodes can mount it", () => {
  for (const [mode, jobs] of [["ReadWriteOnce", 1], ["ReadWriteMany", 2]]) {
    const model = ready({}, { url: undefined, pvc: { name: "store" } });
    assert.match(model.state("Repository", "main"), /^Blocked ClaimNotFound/);
    model.claim("store", { accessModes: [mode] });
    model.claim("more");
    model.put(configuration("a", { target: { kind: "pvc", name: "more" } }, "more"));
    assert.equal(model.drain().backUp().backUp("other", "more").jobs.length, jobs);
  }
});

Deno.test("the snapshot of a backup that is running, or that succeeds under an invalid spec, is not removed", () => {
  const model = ready().password("one", "b");
  model.put(repository("b", { url: URL }));
  model.drain().backUp().patch("Repository", "b/main", { status: { unmeasured: true } });
  assert.deepEqual([model.settle().tasks, model.job("tidy").distrusted], [["backup", "tidy"], ""]);
  model.end("tidy").patch("Repository", "main", { spec: { checkInterval: "weekly" } });
  assert.match(model.end("backup").state("BackupSession", "run"), /^Succeeded/);
  model.patch("Repository", "main", { spec: { checkInterval: "0s" } });
  assert.equal(model.settle().job("tidy").distrusted, "");
});

Deno.test("a Job that is stuck on an outdated Secret makes way, and a lock that it may have taken is cleared", () => {
  const model = ready().password("one").settle();
  const stuck = model.job("open");
  model.pod(stuck, { phase: "Pending" });
  assert.notEqual(model.password("one").settle().job("open").name, stuck.name);
  assert.equal(model.end("open").job("unlock").pod.hostname, stuck.name);
});

Deno.test("a damaged repository is checked again even if the periodic check is off, so that retention resumes", () => {
  const model = ready({}, { checkInterval: "1h" }).backUp().end("backup").end("tidy");
  model.end("check", { reason: "Damaged" }).patch("Repository", "main", { spec: { checkInterval: "0s" } });
  model.triggeredAt = model.settle(1000).now;
  assert.match(model.drain().state("Repository", "main"), /^Ready/);
  assert.deepEqual(model.settle(600 * MINUTE).tasks, []);
});

Deno.test("runs that follow each other without a gap put the check off by one interval at most", () => {
  const model = ready({ schedule: "*/10 * * * *", retention: { keepLast: 1 } }, { checkInterval: "1h" });
  model.settle(10 * MINUTE);
  const longRun = () => {
    model.pod(model.job("backup"), { phase: "Running" });
    return model.settle(40 * MINUTE).end("backup");
  };
  for (const _ of [1, 2]) longRun().end("tidy");
  assert.deepEqual(longRun().tasks, ["check"]);
  assert.deepEqual(model.end("check").end("tidy").tasks, ["backup"]);
});

/** Two configurations whose runs of two hours each overlap, so that a backup is always at work. */
function overlapping() {
  const model = ready({ schedule: "@hourly", retention: { keepLast: 1 }, historyLimit: 20 });
  model.claim("more");
  model.put(configuration("a", { target: { kind: "pvc", name: "more" }, schedule: "@hourly" }, "more"));
  model.settle(60 * MINUTE);
  let turn = 0;
  const anHourLater = () => {
    for (const job of model.jobs) model.pod(job, { phase: "Running" });
    const claim = ["data", "more"][turn++ % 2];
    model.settle(60 * MINUTE).finish(model.jobs.find(({ name }) => name.startsWith(claim))).settle();
    return model.tasks;
  };
  for (let hour = 0; hour < 6; hour++) assert.deepEqual(anHourLater(), ["backup", "backup"]);
  return { model, anHourLater };
}

Deno.test("runs that keep overlapping make a gap after six hours, in which one Job catches up on retention", () => {
  const { model, anHourLater } = overlapping();
  assert.deepEqual(anHourLater(), ["backup"]);
  const held = model.all("BackupSession").at(-1);
  assert.deepEqual([/waits for the repository's upkeep/.test(said(held)), held.status.startTime], [true, undefined]);
  assert.deepEqual(anHourLater(), ["tidy"]);
  assert.deepEqual([model.end("tidy").tasks, model.repository.waitingSince], [["backup", "backup"], undefined]);
  const retentions = model.all("BackupSession").flatMap(({ status }) => status.retention?.phase ?? []);
  assert.deepEqual(retentions.sort(), ["Skipped", "Skipped", "Skipped", "Succeeded"]);
  assert.match(said(model.get("BackupConfiguration", "db"), "RetentionApplied"), /^Succeeded/);
});

Deno.test("backups do not wait for a gap that a pod on a lost node would never leave", () => {
  const { model, anHourLater } = overlapping();
  anHourLater();
  model.delete(model.job("backup"));
  assert.match(model.settle().job("backup").name, /^data-/);
});

Deno.test("a run's retention is not skipped for a later one in which one of its volumes failed", () => {
  const model = ready({ target: { kind: "Deployment", name: "db" }, retention: { keepLast: 1 } });
  const volumes = ["data", "logs"].map((claimName) => ({ name: claimName, persistentVolumeClaim: { claimName } }));
  model.put({ kind: "Deployment", metadata: { name: "db" }, spec: { template: { spec: { volumes } } } });
  for (const name of ["logs", "other"]) model.claim(name);
  model.restore({ target: { name: "other" } }).backUp("first").end("backup", { snapshot: "d1" }).end("backup", {
    snapshot: "l1",
  });
  model.backUp("second").end("backup").end("backup", { reason: "ForeignSnapshots" }).end("restore");
  assert.equal(model.job("tidy").args[2], "d1\nl1");
});

Deno.test("each check reads another part of the data, until all has been read", () => {
  for (
    const [checkReadData, ...subsets] of [["50 %", "1/2", "2/2", "1/2"], ["7,5%", "7.5%", "7.5%"], ["100%", "1/1"]]
  ) {
    const model = ready({}, { checkInterval: "1h", checkReadData });
    for (const subset of subsets) {
      assert.deepEqual(model.settle(60 * MINUTE).job("check").args, [`--read-data-subset=${subset}`]);
      model.end("check");
    }
  }
});

Deno.test("damage that a restore meets holds up no other restore, and only a check of all the data clears it", () => {
  const model = ready().restore().end("restore", { reason: "ResticFailed", error: "decrypting blob <data/1> failed" });
  assert.match(model.state("Repository", "main"), /^Damaged Damaged: .*restic repair/);
  assert.deepEqual([model.repository.intact, model.restore({}, "older").tasks], [false, ["restore"]]);
  model.triggeredAt = model.end("restore").now;
  assert.deepEqual(model.settle().job("check").args, ["--read-data-subset=1/1"]);
  assert.equal(model.end("check").repository.intact, true);
});

Deno.test("a wait for a damaged Repository succeeds only after its check, and one for its password at once", () => {
  const model = ready().restore().end("restore", { reason: "ResticFailed", error: "decrypting blob <data/1> failed" });
  const waits = () => {
    const own = model.conditions.filter(({ object }) => object.kind === "Repository");
    const item = itemOf(own[0].object, gravest(own));
    return [own[0].object, own[0].source].map((root) => progressOf(root, [item], {}).status);
  };
  const check = () => {
    model.triggeredAt = model.settle(MINUTE).now;
    return model.settle();
  };
  assert.deepEqual(waits(), ["blocked", "done"]);
  check();
  assert.deepEqual(waits(), ["waiting", "done"]);
  model.end("check", { reason: "ResticFailed" });
  assert.deepEqual(waits(), ["blocked", "done"]);
  check().end("check");
  assert.deepEqual(waits(), ["done", "done"]);
});

Deno.test("a read-only Repository restores, and starts no Job that writes, whatever is due", () => {
  const model = new Model().password("one");
  model.claim("data");
  model.put(repository("a", { url: URL, readOnly: true, checkInterval: "1h" }));
  model.put(configuration("a", { target: { kind: "pvc", name: "data" }, schedule: "@hourly" }));
  const started = [];
  const drain = () => {
    for (model.settle(); model.jobs.length > 0; model.end(model.tasks[0]).settle(120 * MINUTE)) {
      started.push(
        [model.tasks[0], model.jobs[0].options, ...model.tasks[0] === "open" ? model.jobs[0].args : []].join(),
      );
    }
  };
  drain();
  model.password("two");
  drain();
  model.restore().backUp().end("restore", { reason: undefined });
  drain();
  model.restore({}, "pruned").end("restore", { reason: "Damaged" }).restore({}, "again");
  drain();
  assert.deepEqual(started, ["open,--no-lock,no", "open,--no-lock,no", "restore,--no-lock"]);
  assert.match(model.state("Repository", "main"), /^Ready ReadOnly/);
  assert.match(model.state("BackupSession", "run"), /^Failed ReadOnly/);
  assert.match(model.state("BackupConfiguration", "db"), /^Blocked ReadOnly/);
});

Deno.test("a repository that has been replaced by another is not taken for the first", () => {
  const model = ready().backUp().end("backup", { id: "r2" }).end("open", { id: "r2" });
  assert.match(model.state("Repository", "main"), /^Blocked RepositoryReplaced/);
  assert.equal(model.repository.id, "r1");
});
