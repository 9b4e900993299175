import assert from "node:assert/strict";
import { outcome } from "../../support/answers.ts";
import { installCertificates } from "../../support/cert_manager.ts";
import { startCluster } from "../../support/cluster.ts";
import { installCrds } from "../../support/crds.ts";
import { configMap, eventually, native, secret, startOperator, test } from "../../support/mod.ts";
import { readDump, restoreExactly } from "../../support/releases/etcd_dump.ts";
import { releases } from "../../support/releases/fixtures.ts";
import { CLUSTER_FLAGS } from "../../support/releases/scenes.ts";
import { waitFor } from "../../support/rotation.ts";
import { sideBySide } from "../../support/side_by_side.ts";
import { deployment, Fleet } from "../../support/workloads.ts";
import { admin, inPlace, leader, leads, ONE_BY_ONE, staysAt, withFailedCanary, withSource } from "./scene.ts";

const ROTATION = "keywake.dev/rotation";
const recordIn = ({ metadata }) => JSON.parse(metadata.annotations[ROTATION]);
const allRecordObjects = (admin) => admin.list("ConfigMap", { namespace: "keywake-system", labelSelector: ROTATION });

/** The ConfigMaps that record a source's rotations, oldest first. */
async function recordObjectsOf({ metadata: { namespace, name } }) {
  return (await allRecordObjects(admin)).filter((object) => recordIn(object).source === `Secret/${namespace}/${name}`)
    .sort((a, b) => recordIn(a).number - recordIn(b).number);
}

/** Waits until a source's rotations have ended in these ways, `undefined` for one that goes on. Returns the records. */
function recorded(source, ...outcomes) {
  return eventually(async () => {
    const records = (await recordObjectsOf(source)).map(recordIn);
    assert.deepEqual(records.map(({ ended }) => ended?.outcome), outcomes);
    return records;
  });
}

sideBySide("a rotation's record", {
  async "says when it began, who changed which keys, how far it is and how it ended, and holds no value"() {
    const { a, db, password, rotate, healthy, lands } = await withSource(ONE_BY_ONE);
    await healthy(deployment(a, "canary", password, inPlace(1)), deployment(a, "rest", password, inPlace(2)));
    const before = Date.now();
    await admin.patch(db, { data: { password: "wrong-s3cr3t", user: "s3cr3t-user" } }, { fieldManager: "vault" });
    await staysAt(db, 409, "canary Blocked RolloutStalled", "rest Blocked RolloutStopped");
    await eventually(async () => {
      const [{ began, manager, keys, consumers }] = await recorded(db, undefined);
      assert.ok(before - 1000 <= Date.parse(began) && Date.parse(began) <= Date.now(), began);
      assert.deepEqual([manager, keys, consumers], ["vault", ["password", "user"], { total: 2, done: 0, failed: 1 }]);
    });

    await rotate("s3cr3t-two");
    await lands("s3cr3t-two");
    const [, { manager, keys, consumers }] = await recorded(db, "Superseded", "Completed");
    assert.deepEqual([manager, keys, consumers], ["admin", ["password"], { total: 2, done: 2, failed: 0 }]);
    const stored = JSON.stringify(await recordObjectsOf(db));
    for (const value of ["s3cr3t-one", "s3cr3t-two", "s3cr3t-user", "wrong-s3cr3t"]) {
      assert.ok(!stored.includes(value) && !stored.includes(btoa(value)), "A record holds a value");
    }
  },

  async "outlives its source, so that the same value stays stopped when it is created again"() {
    const { a, db, canary, fleet } = await withFailedCanary();
    await eventually(async () => (await recorded(db, undefined))[0].failed.length === 1);
    await admin.delete(canary);
    await admin.delete(db);
    await staysAt(
      await admin.create(secret(a, "db", { password: "wrong-s3cr3t" }, { annotations: native(ONE_BY_ONE) })),
      409,
      "canary Blocked RolloutStalled",
      "rest Blocked RolloutStopped",
    );
    await recorded(db, undefined);
    assert.deepEqual(await new Fleet(admin, leader, [fleet.named("rest")]).order(), []);
  },

  async "that is edited to look complete lets nothing through"() {
    const { db, fleet } = await withFailedCanary();
    const [record] = await recorded(db, undefined);
    const ended = { at: new Date().toISOString(), outcome: "Completed" };
    const edited = { ...record, failed: [], proved: ["*"], consumers: { total: 2, done: 2, failed: 0 }, ended };
    await admin.annotate((await recordObjectsOf(db))[0], { [ROTATION]: JSON.stringify(edited) });
    assert.deepEqual(outcome(await waitFor(leader, db)), [
      409,
      "canary Blocked RolloutStalled",
      "rest Blocked RolloutStopped",
    ]);
    assert.deepEqual(await fleet.order(), ["canary"]);
  },

  async "that is made by hand stops nothing"() {
    const { a, db, password, rotate, healthy, lands } = await withSource(ONE_BY_ONE);
    await healthy(deployment(a, "web", password));
    await rotate("s3cr3t-two");
    const [{ ended: _, ...record }] = await recorded(db, "Completed");
    const failing = { ...record, number: record.number + 1, failed: [`Deployment/${a}/gone`], unproven: true };
    const metadata = { labels: { [ROTATION]: (await recordObjectsOf(db))[0].metadata.labels[ROTATION] } };
    for (const namespace of ["keywake-system", a]) {
      await admin.create(
        configMap(namespace, `${a}-by-hand`, {}, { ...metadata, annotations: { [ROTATION]: JSON.stringify(failing) } }),
      );
    }
    await lands("s3cr3t-two");
    await rotate("s3cr3t-three");
    await lands("s3cr3t-three");
  },

  async "is pruned once ten newer ones exist"() {
    const { a, db, password, rotate, healthy, lands } = await withSource({});
    await healthy(deployment(a, "web", password));
    const rotations = 11;
    for (let number = 1; number <= rotations; number++) {
      await rotate(`s3cr3t-${number}`);
      await eventually(async () => (await recordObjectsOf(db)).some((object) => recordIn(object).number === number));
    }
    await lands(`s3cr3t-${rotations}`);
    await eventually(async () => {
      const numbers = (await recordObjectsOf(db)).map((object) => recordIn(object).number);
      assert.deepEqual(numbers, [2, 3, 4, 5, 6, 7, 8, 9, 10, 11]);
    });
  },
});

test("no record is written by a start, an edit of metadata, or a change that has no consumer", async () => {
  const [rotated, untouched, unread] = await Promise.all([withSource(ONE_BY_ONE), withSource({}), withSource({})]);
  for (const { a, password, healthy } of [rotated, untouched]) await healthy(deployment(a, "web", password));
  await rotated.rotate("s3cr3t-two");
  await recorded(rotated.db, "Completed");
  const all = async () => (await Promise.all([rotated, untouched, unread].map(({ db }) => recordObjectsOf(db)))).flat();
  const before = await all();
  assert.equal(before.length, 1);

  await unread.rotate("s3cr3t-two");
  for (const { db } of [rotated, untouched]) await admin.label(db, { edited: "running" });
  await leader.settled();
  await leader.stop();
  for (const { db } of [rotated, untouched]) await admin.label(db, { edited: "stopped" });
  await leader.start();
  await leads();
  await leader.settled();
  assert.deepEqual(await all(), before);
});

for (const { name: release, folder } of releases()) {
  test(`an upgrade from ${release} writes no record until a source changes`, async () => {
    const upgraded = await startCluster();
    await Promise.all([installCertificates(upgraded.admin), installCrds(upgraded, "Registry")]);
    await restoreExactly(upgraded, readDump(`${folder}/cluster.yaml`));
    await using operator = await startOperator(upgraded, { ...CLUSTER_FLAGS, "leader-elect": false });
    const sources = async () => {
      await operator.settled();
      return (await allRecordObjects(upgraded.admin)).map((object) => recordIn(object).source);
    };
    assert.deepEqual(await sources(), []);
    await upgraded.admin.patch(configMap("platform", "settings"), { data: { colour: "green" } });
    await eventually(async () => assert.deepEqual(await sources(), ["ConfigMap/platform/settings"]));
  });
}
