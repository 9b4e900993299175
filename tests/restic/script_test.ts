import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { eventually } from "../support/eventually.ts";
import { bench, keepLast, tidy } from "./bench.ts";

const open = (fields = {}) => ({ task: "open", mayCreate: false, others: [], ...fields });

Deno.test("a repository is created only where there is none, and only when that is allowed", async () => {
  await using b = bench({ keys: [] });
  for (const work of [open(), b.backup(), { task: "find" }, tidy()]) {
    assert.equal((await b.run(work)).reason, "NoRepository");
  }
  assert.throws(() => b.count("."), Deno.errors.NotFound);
  const created = await b.done(open({ mayCreate: true }));
  assert.deepEqual([created.created, created.snapshots], [true, 0]);
  assert.match(created.id, /^[0-9a-f]{64}$/);
  assert.equal(b.count("keys"), 1);
});

Deno.test("two inits at once are found out, then and on every later try", async () => {
  for (let attempt = 1;; attempt++) {
    await using b = bench({ keys: [] });
    const create = () => b.run(open({ mayCreate: true }));
    const reasons = (await Promise.all([create(), create()])).map(({ reason }) => reason);
    // One may have ended before the other began.
    if (b.count("keys") === 1 && attempt < 5) continue;
    assert.ok(reasons.includes("KeyMismatch"), reasons.join());
    return assert.match((await create()).message, /two runs of restic init/);
  }
});

Deno.test("keys for several passwords, or two for one, are not taken for two inits", async () => {
  await using b = bench({ keys: ["one", "two", "one"] });
  assert.equal((await b.done(open({ mayCreate: true }))).created, false);
});

Deno.test("a store that says nothing is unreachable, and is not taken for an empty one", async () => {
  await using b = bench({ keys: [] });
  using silent = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const variables = { ...b.impatient().variables, RESTIC_REPOSITORY: `rest:http://127.0.0.1:${silent.addr.port}/` };
  assert.equal((await b.run(open({ mayCreate: true }), { variables })).reason, "Unreachable");
});

Deno.test("neither a wrong password nor a damaged config leads to init", async () => {
  await using b = bench();
  const wrong = await b.run(open({ mayCreate: true, others: ["three"] }), { password: "two" });
  assert.equal(wrong.reason, "WrongPassword");
  await Deno.remove(`${b.repository}/config`);
  await Deno.writeFile(`${b.repository}/config`, randomBytes(155));
  const damaged = await b.run(open({ mayCreate: true }));
  assert.equal(damaged.reason, "KeyMismatch");
  assert.match(damaged.message, /damaged/);
  assert.equal(b.count("keys"), 1);
});

Deno.test("a rotation works beside a backup, can be repeated, and ends with every key of the old password gone", async () => {
  await using b = bench({ keys: ["one", "one"] });
  b.write("file", "old");
  await b.done(b.backup());
  const other = await b.holdLock();
  for (const _ of [1, 2]) await b.done(open({ others: ["three", "one"] }), { password: "two" });
  assert.equal(b.count("keys"), 3);
  const retire = { task: "retire", others: ["three", "one"] };
  assert.equal((await b.run(retire, { password: "two" })).reason, "Locked");
  await other.kill();
  await b.done(retire, { password: "two" });
  assert.equal(b.count("keys"), 1);
  await assert.rejects(b.restic(["snapshots"], "one"), /wrong password/);
  assert.equal(await b.restic(["dump", "latest", `${b.data}/file`], "two"), "old");
});

Deno.test("the last key is never removed", async () => {
  await using b = bench();
  assert.equal((await b.run({ task: "retire", others: ["one"] }, { password: "two" })).reason, "WrongPassword");
  assert.equal((await b.run({ task: "retire", others: ["one"] })).reason, "ResticFailed");
  assert.equal(b.count("keys"), 1);
});

Deno.test("the Secret's own password and host variables do not redirect restic", async () => {
  await using b = bench();
  await b.done(b.backup());
  const variables = { RESTIC_PASSWORD: "two\n", RESTIC_PASSWORD_COMMAND: "false", RESTIC_HOST: "elsewhere" };
  assert.equal((await b.done(tidy(), { variables })).snapshots, 1);
});

Deno.test("a line end after a variable's value is left out", async () => {
  await using b = bench();
  for (const end of ["\n", "\r\n"]) {
    await b.done(open(), { variables: { RESTIC_REPOSITORY: b.repository + end, "ca.crt": end } });
  }
});

Deno.test("a backup reports its figures, and a restore overwrites, keeps extra files and restores the folder's mode", async () => {
  await using b = bench();
  b.write("a", "12345");
  b.write("deep/b", "678");
  await Deno.chmod(b.data, 0o2750);
  const saved = await b.done(b.backup());
  assert.deepEqual([saved.files, saved.bytes, [saved.snapshot]], [2, 8, await b.snapshots()]);
  assert.ok(saved.seconds > 0);

  b.write("a", "changed");
  b.write("extra", "");
  b.write("lost+found/x", "");
  await Deno.chmod(b.data, 0o777);
  const restored = await b.restored();
  assert.deepEqual([restored.snapshot, restored.files, restored.bytes, restored.host], [saved.snapshot, 2, 8, "ns/a"]);
  assert.deepEqual([b.read("a"), b.files()], ["12345", ["a", "deep", "extra", "lost+found"]]);
  assert.equal((await Deno.stat(b.data)).mode & 0o7777, 0o2750);
  await b.restored({ deleteExtraFiles: true });
  assert.deepEqual(b.files(), ["a", "deep", "lost+found"]);
});

Deno.test("patterns are relative to the volume, and no text of a user's is run by the shell", async () => {
  await using b = bench();
  const odd = [`$(touch ${b.dir}/ran)`, `"; touch ${b.dir}/ran; "`, "`touch ran`", "--dry-run", "a b"];
  for (const name of ["keep", "a b", "x.tmp", "y.tmp", "cache/1", "sub/cache/2", "sub/data/3"]) b.write(name, "x");
  await b.done(b.backup({ exclude: [...odd, "data", "/cache", "*.tmp", "!y.tmp"] }), { options: [`x.y=${odd[0]} *`] });
  const listed = (await b.restic(["ls", "latest"])).split("\n").filter((path) => path.startsWith(`${b.data}/`));
  const names = listed.map((path) => path.slice(b.data.length + 1));
  assert.deepEqual(names, ["keep", "sub", "sub/cache", "sub/cache/2", "y.tmp"]);
  await assert.rejects(Deno.stat(`${b.dir}/ran`));
});

Deno.test("an unreadable file fails the backup, names the file and the user, and leaves no snapshot", async () => {
  await using b = bench();
  b.write("good", "x");
  const good = await b.done(b.backup());
  for (let n = 0; n < 60; n++) b.write(`locked-${n}-${"x".repeat(200)}`, "x", { mode: 0 });
  const partial = await b.run(b.backup());
  assert.deepEqual([partial.reason, partial.wrote], ["Unreadable", false]);
  assert.match(partial.message, /User \d+ .*runAsUser.*locked-\d+-x+: permission denied/);
  assert.deepEqual(await b.snapshots(), [good.snapshot]);
});

Deno.test("a partial snapshot that cannot be removed at once is never the latest, nor counts for retention", async () => {
  await using b = bench();
  b.write("good", "x");
  const good = await b.done(b.backup());
  const other = await b.holdLock();
  b.write("locked", "x", { mode: 0 });
  const partial = await b.run(b.backup());
  assert.deepEqual([partial.reason, partial.wrote], ["Unreadable", true]);
  const all = await b.snapshots();
  assert.equal(all.length, 3);

  // As in a new cluster, nothing but the repository says which it is.
  assert.equal((await b.restored()).snapshot, good.snapshot);
  assert.equal((await b.restore({ snapshot: all.at(-1) })).reason, "PartialSnapshot");
  assert.equal((await b.run(keepLast(1, [good.snapshot]))).reason, "Locked");
  await other.kill();
  assert.equal((await b.done(keepLast(1, [good.snapshot]))).removed, 0);
  assert.deepEqual(await b.snapshots(), [good.snapshot]);
});

Deno.test("a store that refuses to delete a snapshot fails retention, and its partial snapshot is never the latest", async () => {
  await using b = bench();
  const setting = b.appendOnly();
  b.write("good", "x");
  await b.done(b.backup());
  const good = await b.done(b.backup());
  assert.match((await b.run(keepLast(1, [good.snapshot]), setting)).message, /unable to remove/);
  b.write("locked", "x", { mode: 0 });
  const partial = await b.run(b.backup(), setting);
  assert.deepEqual([partial.reason, partial.wrote], ["Unreadable", true]);
  assert.match((await b.run(tidy(), setting)).message, /unable to remove/);
  assert.equal((await b.restored()).snapshot, good.snapshot);
});

Deno.test("the snapshot of a killed Job is passed over, and removed before retention", async () => {
  await using b = bench();
  const good = await b.done(b.backup());
  await b.done(b.backup({ run: "killed" }));
  const setting = { distrusted: ["another", "killed"] };
  assert.equal((await b.restored({}, setting)).snapshot, good.snapshot);
  await b.done(keepLast(1, [good.snapshot]), setting);
  assert.deepEqual(await b.snapshots(), [good.snapshot]);
});

Deno.test("retention is per volume, and spares other configurations, other volumes and foreign snapshots", async () => {
  await using b = bench();
  const backUp = async (fields) => {
    b.write("file", randomBytes(1000));
    return (await b.done(b.backup(fields))).snapshot;
  };
  await b.restic(["backup", "--host=ns/a", b.data]);
  const kept = await b.snapshots();
  await b.restic(["backup", "--host=laptop", "--tag=keywake-partial", b.data]);
  kept.push(await backUp({ configuration: "ns/other", accepted: true }));
  for (const _ of [1, 2]) kept.push(await backUp({ host: "ns/blocked", claimUid: "blocked" }));
  const volumes = [{}, { host: "ns/b", claimUid: "b" }];
  for (const volume of volumes) await backUp(volume);
  for (const volume of volumes) kept.push(await backUp(volume));
  assert.equal((await b.done(keepLast(1, []))).removed, 0);
  const packs = async () => (await b.restic(["list", "packs", "--no-lock"])).split("\n").length;
  const before = await packs();
  const tidied = await b.done(keepLast(1, kept.slice(-2), true));
  assert.deepEqual([tidied.removed, tidied.snapshots, await b.snapshots()], [2, 6, kept]);
  assert.ok(tidied.size > 6000 && await packs() < before);
});

Deno.test("a new claim under an old name is not backed up until it is accepted", async () => {
  await using b = bench();
  const real = await b.done(b.backup());
  const refused = await b.run(b.backup({ claimUid: "u2", configuration: "ns/renamed" }));
  assert.deepEqual([refused.reason, refused.series[0].id, refused.wrote], ["ForeignSnapshots", real.snapshot, false]);
  assert.equal(b.count("snapshots"), 1);
  await b.done(b.backup({ claimUid: "u2", accepted: true }));
  await b.done(b.backup({ claimUid: "u2" }));
});

Deno.test("a snapshot is chosen by ID, as the latest of its volume, or as the latest before a time", async () => {
  await using b = bench();
  for (const [host, time] of [["ns/a", "01"], ["ns/a", "03"], ["ns/b", "04"]]) {
    b.write("file", time);
    await b.restic(["backup", `--host=${host}`, `--time=2026-01-${time} 00:00:00`, b.data]);
  }
  const restored = async (fields) => (await b.restored(fields), b.read("file"));
  assert.equal(await restored({}), "03");
  assert.equal(await restored({ before: "2026-01-03T00:00:00.000Z" }), "01");
  assert.equal(await restored({ before: "2026-01-03T00:00:00.001Z" }), "03");
  assert.equal(await restored({ snapshot: (await b.snapshots())[2].slice(0, 8) }), "04");
  const early = { before: "2025-01-01T00:00:00.000Z", allowNoSnapshot: true };
  for (const fields of [early, { source: { name: "c" } }, { snapshot: "0123456789" }]) {
    assert.equal((await b.restore(fields)).reason, "NoSnapshot");
  }
  assert.deepEqual(await b.restore({ source: { name: "c" }, allowNoSnapshot: true }), {});
});

Deno.test("a snapshot that was made in another time zone has its place by the true time", async () => {
  await using b = bench();
  // In UTC: 18:30 and 20:00 on the last day of the year, and 01:00 on the next.
  const made = [["Asia/Kolkata", "2026-01-01 00"], ["UTC", "2025-12-31 20"], ["America/New_York", "2025-12-31 20"]];
  for (const [TZ, hour] of made) {
    b.write("file", TZ);
    await b.restic(["backup", "--host=ns/a", `--time=${hour}:00:00`, b.data], "one", { TZ });
  }
  const restored = async (before) => [(await b.restored({ before })).time, b.read("file")];
  assert.deepEqual(await restored(), ["2026-01-01T01:00:00.000000000Z", "America/New_York"]);
  assert.deepEqual(await restored("2025-12-31T19:00:00.000Z"), ["2025-12-31T18:30:00.000000000Z", "Asia/Kolkata"]);
});

Deno.test("a snapshot that is empty, or of another path, erases nothing", async () => {
  await using b = bench();
  b.write("lost+found/x", "");
  assert.equal((await b.done(b.backup())).files, 0);
  await b.restic(["backup", "--host=ns/laptop", `${b.dir}/passwords`]);
  b.write("live", "x");
  assert.equal((await b.restore({ deleteExtraFiles: true })).reason, "EmptySnapshot");
  assert.equal((await b.restore({ source: { name: "laptop" }, deleteExtraFiles: true })).reason, "NotAVolume");
  assert.deepEqual(b.files(), ["live", "lost+found"]);
});

Deno.test("a snapshot that cannot be loaded stops a restore of the latest but not of another, and fails the check", async () => {
  await using b = bench();
  b.write("file", "x");
  const good = await b.done(b.backup());
  assert.equal((await b.done({ task: "check" })).snapshots, 1);
  const { snapshot } = await b.done(b.backup());
  await Deno.remove(`${b.repository}/snapshots/${snapshot}`);
  await Deno.writeFile(`${b.repository}/snapshots/${snapshot}`, randomBytes(300));
  await Deno.remove(`${b.dir}/cache`, { recursive: true });
  assert.equal((await b.restore()).reason, "ResticFailed");
  assert.equal((await b.restored({ snapshot: good.snapshot })).files, 1);
  assert.equal((await b.run({ task: "check" })).reason, "Damaged");
});

Deno.test("a live lock is named and left alone, and a dead one is cleared", async () => {
  await using b = bench();
  const other = await b.holdLock();
  await b.done(b.backup());
  await b.done({ task: "unlock" });
  const { reason, message } = await b.run({ task: "check" });
  assert.equal(reason, "Locked");
  assert.match(message, new RegExp(`${Deno.hostname()} \\(PID ${other.pid}\\), whose lock was \\w+ old`));
  await other.kill();
  assert.equal(b.count("locks"), 1);
  await b.done({ task: "unlock" });
  assert.equal(b.count("locks"), 0);
});

Deno.test("work waits for another's exclusive lock, and gives up only when its time for that is over", async () => {
  await using b = bench();
  const other = await b.holdLock({ exclusive: true });
  assert.equal((await b.run(b.backup(), { lockWait: "1s" })).reason, "Locked");
  const backup = b.start(b.backup(), { lockWait: "2m" });
  const rotation = b.start(open({ others: ["one"] }), { password: "two", lockWait: "2m" });
  await rotation.waitsForLock();
  await other.release();
  assert.deepEqual([(await backup.ended).reason, (await rotation.ended).reason], ["Done", "Done"]);
  assert.deepEqual([b.count("snapshots"), b.count("keys"), b.count("locks")], [1, 2, 0]);
});

Deno.test("SIGTERM reaches restic, which gives up its lock, and the report names no reason", async () => {
  await using b = bench();
  await Deno.truncate(b.write("large", ""), 2 ** 36);
  const { process, ended } = b.start(b.backup());
  await eventually(() => b.count("locks") > 0);
  process.kill("SIGTERM");
  assert.equal((await ended).reason, undefined);
  assert.deepEqual([b.count("locks"), b.count("snapshots")], [0, 0]);
});

Deno.test("another version of restic, or none, is refused before it touches anything", async () => {
  await using b = bench({ keys: [] });
  for (const [body, named] of [["echo restic 0.19.0 compiled with go", '"restic 0.19.0 '], ["exit 127", '"none"']]) {
    const { reason, message } = await b.run(open({ mayCreate: true }), b.withRestic(body));
    assert.deepEqual([reason, message.includes(named)], ["UnsupportedRestic", true]);
  }
});
