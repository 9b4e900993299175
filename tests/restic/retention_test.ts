import assert from "node:assert/strict";
import { judgeSeries } from "../../src/controllers/backup/series.ts";
import { bench, keepLast, tidy } from "./bench.ts";

const ACCEPTED = (uid) => ({ "keywake.dev/accept-backups": uid });
const RESTORED = (uid) => ({ ...ACCEPTED(uid), "keywake.dev/keep-earlier-snapshots": "true" });

/** A claim that is created now, in the cluster of this Repository. `backUp` also applies keepLast: 1, unless it is held. */
function claim(b, uid, repositoryUid, annotations = {}) {
  const origin = { metadata: { uid, creationTimestamp: new Date().toISOString(), annotations } };
  const work = { claimUid: uid, repositoryUid, claimCreated: origin.metadata.creationTimestamp };
  const save = async (fields?) => {
    const report = await b.done(
      b.backup({ ...work, accepted: "keywake.dev/accept-backups" in annotations, ...fields }),
    );
    return { id: report.snapshot, ...judgeSeries(report, origin, repositoryUid) };
  };
  const retain = ({ retains }) => b.done({ ...keepLast(1, retains), own: [repositoryUid] });
  const backUp = async (fields?) => {
    const saved = await save(fields);
    return { ...saved, ...!saved.shrunk && { writers: (await retain(saved)).writers.map(({ uid }) => uid) } };
  };
  return { save, retain, backUp };
}

Deno.test("a drill in a second cluster and production keep each other's snapshots, and each is told", async () => {
  await using b = bench();
  b.write("file", "x");
  const production = claim(b, "u1", "r1");
  const before = [await production.save(), await production.save()];
  const drill = claim(b, "u2", "r2", RESTORED("u2"));
  const first = await drill.backUp();
  assert.deepEqual([first.earlierKept, await b.snapshots()], [true, [...before, first].map(({ id }) => id)]);

  const next = await production.backUp();
  assert.deepEqual([!!next.otherWriterTime, next.writers, await b.snapshots()], [true, ["r2"], [first.id, next.id]]);
  const second = await drill.backUp();
  assert.deepEqual([!!second.otherWriterTime, second.writers, await b.snapshots()], [true, ["r1"], [
    next.id,
    second.id,
  ]]);
});

Deno.test("the latest snapshot is never silently another live cluster's", async () => {
  await using b = bench();
  const production = claim(b, "u1", "r1");
  const own = await production.save();
  const drill = claim(b, "u2", "r2", RESTORED("u2"));
  const other = await drill.save();
  const { reason, message } = await b.restore();
  assert.deepEqual([reason, message.match(/\b[0-9a-f]{8}\b/g)], [
    "AmbiguousSnapshot",
    [own, other].map(({ id }) => id.slice(0, 8)),
  ]);
  assert.equal((await b.restored({ scratch: {} })).snapshot, own.id);
  // To a third cluster this looks like one claim after another, until the first writes again.
  assert.equal((await b.restored({ own: "r3" })).snapshot, other.id);
  const latest = await production.save();
  assert.equal((await b.restored()).snapshot, latest.id);
  for (const _ of [1, 2]) await drill.backUp();
  assert.equal((await b.restore({ own: "r3" })).reason, "AmbiguousSnapshot");
});

Deno.test("a predecessor's snapshots go if it is known to be gone, or the user says so, unless it has written since", async () => {
  const cases = [["r1", RESTORED("u2"), false, 1], ["r2", ACCEPTED("u2"), false, 1], ["r2", ACCEPTED("u2"), true, 3]];
  for (const [repository, annotations, writesAgain, left] of cases) {
    await using b = bench();
    b.write("file", "x");
    const earlier = claim(b, "u1", "r1");
    await earlier.save();
    const later = claim(b, "u2", repository, annotations);
    const saved = await later.save();
    // Even between the backup and its retention.
    if (writesAgain) await earlier.save();
    await later.retain(saved);
    assert.equal(b.count("snapshots"), left);
    await later.backUp();
    assert.equal(b.count("snapshots"), left);
  }
});

Deno.test("an emptied volume keeps its good snapshot through any number of backups, until that is accepted", async () => {
  await using b = bench();
  const volume = claim(b, "u1", "r1");
  const file = b.write("file", "x".repeat(1000));
  await volume.save();
  b.write("file", "x".repeat(200));
  const good = await volume.save();
  assert.equal(good.shrunk, undefined);

  await Deno.remove(file);
  const { shrunk } = await volume.backUp();
  assert.deepEqual([shrunk.files, shrunk.bytes], [1, 200]);
  // The retention of the run before has come late.
  await volume.retain(good);
  b.write("file", "y".repeat(1000));
  assert.deepEqual([(await volume.backUp()).shrunk, b.count("snapshots")], [shrunk, 4]);
  assert.equal((await b.restored({ before: shrunk.time })).snapshot, good.id);

  const accepted = await volume.backUp({ sizesSince: shrunk.time });
  assert.deepEqual(await b.snapshots(), [accepted.id]);
  await Deno.remove(file);
  assert.ok((await volume.backUp({ sizesSince: shrunk.time })).shrunk.time > shrunk.time);
});

Deno.test("a restored claim that is emptied before its first backup is compared with its predecessor", async () => {
  await using b = bench();
  const file = b.write("file", "x");
  await claim(b, "u1", "r1").save();
  await Deno.remove(file);
  assert.equal((await claim(b, "u2", "r1", RESTORED("u2")).backUp()).shrunk.files, 1);
  assert.equal((await b.done(tidy())).snapshots, 2);
});
