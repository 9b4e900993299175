import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { run } from "../support/command.ts";
import { eventually } from "../support/eventually.ts";
import { bench } from "./bench.ts";

const empty = (b) => run("find", [b.data, "-mindepth", "1", "-delete"]);

Deno.test("every kind of entry, under any name, is compared with the snapshot afterwards", async () => {
  await using b = bench();
  for (const name of ["a b", " lead", "new\nline", "ü&<\"'\\", "-n", "deep/er/file"]) {
    b.write(name, "x", { mode: 0o640 });
  }
  for (const name of ["link", "a -> b"]) await Deno.symlink("a b", `${b.data}/${name}`);
  await Deno.link(`${b.data}/a b`, `${b.data}/hard`);
  await run("mkfifo", [`${b.data}/pipe`]);
  await Deno.chmod(`${b.data}/deep`, 0o3750);
  await Deno.chmod(`${b.data}/-n`, 0o4755);
  const saved = await b.done(b.backup());
  await empty(b);
  const { files, bytes } = await b.restored();
  assert.deepEqual([files, bytes], [saved.files, saved.bytes]);

  const changed = await b.restore({}, b.afterRestore(`chmod 755 ${b.data}/deep; rm ${b.data}/link`));
  assert.deepEqual(changed.different.map(({ path, found, wanted }) => [path, found?.slice(-4), wanted.slice(-4)]), [
    [`${b.data}/deep`, " 755", "3750"],
    [`${b.data}/link`, undefined, " 777"],
  ]);
});

Deno.test("a configuration's latest snapshot is found behind a later one of another configuration", async () => {
  await using b = bench();
  b.write("file", "x");
  const own = await b.done(b.backup());
  const other = await b.done(b.backup({ configuration: "ns/other", exclude: ["*"] }));
  const latest = async (configuration?: string) =>
    (await b.done({ task: "find", host: "ns/a", configuration })).series.at(-1)?.id;
  assert.deepEqual([await latest("ns/c"), await latest()], [own.snapshot, other.snapshot]);
});

Deno.test("a sparse file is restored sparse", async () => {
  await using b = bench();
  await Deno.truncate(b.write("sparse", "x"), 100 * 2 ** 20);
  await b.done(b.backup());
  await empty(b);
  await b.restored();
  const { size, blocks } = await Deno.stat(`${b.data}/sparse`);
  assert.deepEqual([size, blocks * 512 < 16 * 2 ** 20], [100 * 2 ** 20, true]);
});

Deno.test("include restores those paths alone, takes them literally, and fails on one that is not there", async () => {
  await using b = bench();
  const names = ["a*", "ab", "ab ", "deep/one", "deep/two", "other/deep/one"];
  for (const name of names) b.write(name, "old");
  await b.done(b.backup());
  for (const name of [...names, "deep/extra", "extra"]) b.write(name, "new");
  const { reason, message, wrote } = await b.restore({ include: ["ab", "a"] });
  assert.deepEqual([reason, /no "\/a"/.test(message), wrote], ["NoPath", true, false]);
  assert.equal((await b.restored({ include: ["a*", "ab ", "deep/one"] })).files, 3);
  assert.deepEqual(names.map(b.read), ["old", "new", "old", "old", "new", "new"]);
  await b.restored({ include: ["deep"], deleteExtraFiles: true });
  assert.deepEqual([b.read("deep/two"), b.read("extra")], ["old", "new"]);
  assert.throws(() => b.read("deep/extra"));
});

Deno.test("a damaged pack passes the plain check, and is found by a restore and by the share that holds it", async () => {
  await using b = bench();
  b.write("file", randomBytes(100_000));
  await b.done(b.backup());
  const pack = await b.damagePack();
  const chmod = (mode) => run("sh", ["-c", 'chmod "$2" "$0"/data/*/"$1"', b.repository, pack, mode]);
  await chmod("0");
  assert.match((await b.run({ task: "check", subset: "1/1" })).message, /^restic failed: .*permission denied/);
  await chmod("600");
  await empty(b);
  await b.done({ task: "check" });
  const { reason, message } = await b.restore();
  assert.deepEqual([reason, /restic repair.*ciphertext/.test(message)], ["Damaged", true]);
  const reasons = [];
  for (const subset of ["1/2", "2/2"]) reasons.push((await b.run({ task: "check", subset })).reason);
  assert.deepEqual(reasons.sort(), ["Damaged", "Done"]);

  await run("sh", ["-c", 'rm "$0"/data/*/"$1"', b.repository, pack]);
  assert.equal((await b.restore()).reason, "Damaged");
  await b.restic(["repair", "index"]);
  assert.equal((await b.restore()).reason, "Damaged");
  await b.restic(["repair", "snapshots", "--forget"]);
  await b.done({ task: "check", subset: "1/1" });
  b.write("file", "healthy");
  for (const include of [undefined, ["file"]]) {
    const { reason, total } = await b.restore({ include, leastBytes: 100_000 });
    assert.deepEqual([reason, total, b.read("file")], ["PartialSnapshot", 0, "healthy"]);
  }
});

Deno.test("readOnly opens and restores a repository that cannot be written to", async () => {
  await using b = bench();
  b.write("file", "old");
  await b.done(b.backup());
  await empty(b);
  await run("chmod", ["-R", "a-w", b.repository]);
  await b.done({ task: "open", mayCreate: false, others: [] }, { readOnly: true });
  await b.restored({}, { readOnly: true });
  assert.equal(b.read("file"), "old");
});

const DUMP = { host: "ns/dump/c", dump: { fileName: "db.sql" } };

Deno.test("a dump is the command's output, and is restored as a file", async () => {
  await using b = bench();
  const backup = b.start(b.backup(DUMP));
  assert.equal((await backup.dump("sh", "-c", "echo noise >&2; seq 100000").status).code, 0);
  const { reason, files, bytes } = await backup.ended;
  assert.deepEqual([reason, files, bytes], ["Done", 1, 588_895]);
  await b.restored({ source: { dump: "c" } });
  assert.deepEqual([b.files(), b.read("db.sql").endsWith("\n100000\n")], [["db.sql"], true]);
});

Deno.test("a command that fails, writes nothing or is killed half way leaves no snapshot", async () => {
  await using b = bench();
  const started = `${b.dir}/started`;
  const cases = [
    [["sh", "-c", "echo half; exit 7"], /exited with 7/],
    [["no-such-program"], /exited with 127/],
    [["true"], /wrote nothing/],
    [["sh", "-c", "echo half; kill -9 $$"], /was killed/],
    [["sh", "-c", `echo half; touch ${started}; sleep 600`], /was killed/],
  ];
  for (const [command, expected] of cases) {
    const backup = b.start(b.backup(DUMP));
    const container = backup.dump(...command);
    if (command.join().includes(started)) {
      await eventually(() => Deno.stat(started));
      Deno.kill(-container.pid, "SIGKILL");
    }
    await container.status;
    const { reason, message } = await backup.ended;
    assert.deepEqual([reason, await b.snapshots()], ["DumpFailed", []]);
    assert.match(message, expected);
  }
});
