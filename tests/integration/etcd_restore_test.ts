import assert from "node:assert/strict";
import { eventually, native, ref, secret, startOperator, startProxy, test, useCluster } from "../support/mod.ts";
import { waitFor } from "../support/rotation.ts";
import { deployment, reads } from "../support/workloads.ts";

const cluster = useCluster();
const { admin, expect } = cluster;

const AT_ONCE = { "restart-debounce": "0s" };
const LEASE = { ...ref("Lease", "keywake-system", "keywake"), apiVersion: "coordination.k8s.io/v1" };
const versionOf = ({ metadata }) => Number(metadata.resourceVersion);

/** A source, its copy and a consumer of that copy, and the function that restores etcd to this state. */
async function withSnapshot(operator) {
  const { a, b } = await admin.namespaces("a", "b");
  const db = await admin.create(secret(a, "db", { password: "one" }, { annotations: native({ "mirror-to": b }) }));
  const copy = await expect.data(secret(b, "db"), db.data);
  const web = await admin.create(deployment(b, "web", reads.key(db, "password")));
  const filler = await admin.create(secret(a, "filler"));
  await operator.settled();
  const template = async () => JSON.stringify((await admin.get(web)).spec.template);
  const restore = await cluster.snapshot();
  return {
    db,
    copy,
    async restore() {
      await restore();
      await eventually(() => admin.get(db));
    },
    /** Writes until etcd has reached this revision. */
    async fillUpTo(version) {
      while (versionOf(await admin.annotate(filler, { at: crypto.randomUUID() })) < version);
    },
    /** Returns the changed source once its consumer has restarted. `meanwhile` runs right after the change. */
    async rotate(password, meanwhile?) {
      const before = await template();
      const changed = await admin.patch(db, { data: { password } });
      await meanwhile?.();
      await expect.data(copy, { password }, { timeout: 30_000 });
      await eventually(async () => assert.notEqual(await template(), before, "The consumer was not restarted"));
      return changed;
    },
  };
}

test("a restore is noticed though etcd has passed its old revision, and gave a new value an old version", async () => {
  await using proxy = await startProxy(cluster);
  await using operator = await startOperator(cluster, { ...AT_ONCE, kubeconfig: proxy.kubeconfig });
  const { db, restore, rotate, fillUpTo } = await withSnapshot(operator);
  await fillUpTo(versionOf(db) + 100);
  const undone = versionOf(await rotate("undone"));
  await operator.settled();

  const outage = proxy.fail({}, 503);
  await restore();
  await cluster.restartApiServer();
  await fillUpTo(undone - 1);
  await rotate("two", async () => {
    await fillUpTo(undone + 100);
    outage.remove();
  });
  await rotate("three");
});

for (const restarted of [true, false]) {
  const how = restarted ? "and a restart of the API server" : "under a running API server";
  test(`after a restore ${how}, keywake leads again and restarts consumers`, async () => {
    await using operator = await startOperator(cluster, { ...AT_ONCE, "leader-elect": true });
    const { db, restore, rotate, fillUpTo } = await withSnapshot(operator);
    await fillUpTo(versionOf(db) + 200);
    const undone = versionOf(await rotate("undone"));
    const { spec: { renewTime } } = await admin.get(LEASE);
    await eventually(async () => (await admin.get(LEASE)).spec.renewTime > renewTime);

    await restore();
    if (restarted) await cluster.restartApiServer();
    await rotate("two");
    await operator.logged(/etcd has gone back in time/);
    if (!restarted) await operator.logged(/restart the API server/);
    await rotate("three");
    await fillUpTo(undone + 100);
    await rotate("four");
    assert.equal((await operator.metrics()).sum("leader"), 1);
    assert.equal(await operator.stop(), 0);
  });
}

test("no wait says 200 from a cache that is ahead of the server", async () => {
  await cluster.restartApiServer();
  await using operator = await startOperator(cluster, { controllers: "mirror" });
  const { a, b } = await admin.namespaces("a", "b");
  const db = await admin.create(secret(a, "db", { password: "one" }, { annotations: native({ "mirror-to": b }) }));
  const copy = await expect.data(secret(b, "db"), db.data);
  await operator.kill();
  await admin.patch(db, { data: { password: "two" } });
  const restore = await cluster.snapshot();
  await operator.start();
  await expect.data(copy, { password: "two" });

  // The source is as the cache has it, and only the copy goes back.
  await restore();
  await eventually(async () => assert.deepEqual(await admin.data(copy), { password: "one" }));
  assert.equal((await waitFor(operator, db, "wait=30s")).status, 200);
  assert.deepEqual(await admin.data(copy), { password: "two" });
});
