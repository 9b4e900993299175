import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { traced } from "../../support/answers.ts";
import { startCluster } from "../../support/cluster.ts";
import { native, secret, startOperator, test } from "../../support/mod.ts";
import { sideBySide } from "../../support/side_by_side.ts";
import { deployment } from "../../support/workloads.ts";
import { admin, leader, MINUTES, staysAt, withSource } from "./scene.ts";

const restartsOnce = (skew) => async () => {
  const { a, password, rotate, healthy, lands } = await withSource({}, { skew });
  const fleet = await healthy(deployment(a, "web", password));
  await lands("s3cr3t-one");
  await rotate("s3cr3t-two");
  await lands("s3cr3t-two");
  assert.deepEqual(await fleet.order(), ["web"]);
};

const restartsAfterEarlierCrash = (skew) => async () => {
  const { a, password, rotate, healthy, lands, kubelet } = await withSource({}, { skew });
  const fleet = await healthy(deployment(a, "web", password));
  await kubelet.restartContainers(fleet.named("web"));
  await rotate("s3cr3t-two");
  await lands("s3cr3t-two");
  assert.deepEqual(await fleet.order(), ["web"]);
};

const restartsWithdrawnValue = (skew) => async () => {
  const { a, db, password, rotate, healthy, lands, kubelet } = await withSource({ hold: "true" }, { skew });
  const fleet = await healthy(deployment(a, "web", password));
  await rotate("s3cr3t-withdrawn");
  await staysAt(db, 409, "web Blocked Held");
  // Times are whole seconds, and a start that close to a change could be on either side of it.
  await pause(2000);
  await kubelet.restartContainers(fleet.named("web"));
  await pause(2000);
  await rotate("s3cr3t-one");
  await admin.annotate(db, native({ hold: null }));
  await lands("s3cr3t-one");
  assert.deepEqual(await fleet.order(), ["web"]);
};

const soaksInFull = (skew) => async () => {
  const { a, db, password, rotate, healthy, lands, kubelet } = await withSource({ "rollout-soak": "8s" }, { skew });
  const fleet = await healthy(deployment(a, "web", password));
  await rotate("s3cr3t-two");
  await traced(leader, db, ["web Pending Soaking"]);
  const restarted = Date.now();
  await kubelet.restartContainers(fleet.named("web"));
  await lands("s3cr3t-two");
  assert.ok(Date.now() - restarted >= 7000, `It has landed ${Date.now() - restarted} ms after the container's restart`);
};

sideBySide(
  "a node's clock gives no false 200 and no needless restart",
  Object.fromEntries([["ahead", 5 * MINUTES], ["right", 0], ["behind", -5 * MINUTES]].flatMap(([clock, skew]) => [
    [`${clock}: a change restarts once`, restartsOnce(skew)],
    [`${clock}: a container that restarted before the change proves nothing`, restartsAfterEarlierCrash(skew)],
    [`${clock}: a container that restarted on a withdrawn value is replaced`, restartsWithdrawnValue(skew)],
    [`${clock}: the soak starts again with a container, and lasts its time`, soaksInFull(skew)],
  ])),
);

test("Secrets in an etcd of their own restart their consumers as on one etcd", async () => {
  const split = await startCluster("--controller-manager", "--secrets-etcd");
  const on = { admin: split.admin, operator: await startOperator(split, { "restart-debounce": "5s" }) };
  const { a, db, password, rotate, healthy, lands } = await withSource({}, { on });
  const fleet = await healthy(deployment(a, "web", password));
  const deploy = (release) =>
    on.admin.patch(fleet.named("web"), { spec: { template: { metadata: { annotations: { release } } } } });
  const versionOf = async (object) => Number((await on.admin.get(object)).metadata.resourceVersion);

  await deploy("second");
  await fleet.rolledOut();
  await rotate("s3cr3t-two");
  assert.ok(await versionOf(db) < await versionOf(fleet.named("web")) - 100, "The Secret's etcd is not behind");
  await lands("s3cr3t-two");
  assert.equal((await fleet.order()).length, 2);

  const filler = await on.admin.create(secret(a, "filler"));
  while (await versionOf(filler) < await versionOf(fleet.named("web")) + 100) {
    await Promise.all(Array.from({ length: 16 }, () => on.admin.annotate(filler, { at: crypto.randomUUID() })));
  }
  await rotate("s3cr3t-three");
  // Within the second of the change, only the order of two watches could tell what a pod has started on.
  await pause(1000);
  await deploy("third");
  await lands("s3cr3t-three");
  assert.equal((await fleet.order()).length, 3);
});
