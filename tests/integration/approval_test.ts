// A value must pass to become the last good one, or to land. That nobody is left to object is not enough.
import assert from "node:assert/strict";
import { outcome } from "../support/answers.ts";
import { startKubelet } from "../support/kubelet.ts";
import { configMap, eventually, native, ref, secret, test, useCluster, useOperator } from "../support/mod.ts";
import { healthyFleet, waitFor } from "../support/rotation.ts";
import { sideBySide } from "../support/side_by_side.ts";
import { inPlace, ONE, withStagedSource } from "../support/staging.ts";
import { deployment, reads, rolloutsOf } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
const operator = useOperator(cluster, { "restart-debounce": "0s" });

/** The canary's namespace has the only consumers, so that no other's turn is still to come. */
async function withOneNamespace(decide?) {
  const scene = await withStagedSource(cluster, operator, {}, decide);
  await admin.delete(scene.fleet.named("last"));
  await operator.settled();
  return scene;
}

for (const state of ["crashing", "starting"]) {
  test(`deleting the copy of a canary that is ${state} approves nothing`, async () => {
    const { a, lastGood, rotate, expectCopies } = await withOneNamespace(([value]) => value === ONE ? "ready" : state);
    await rotate("wrong");
    await expectCopies("wrong", ONE, ONE);
    await admin.delete(secret(a, "db"));
    await expectCopies("wrong", ONE, ONE);
    await expect.data(lastGood, { password: ONE });
  });
}

const UNPROVEN = [409, "db Blocked ValueUnproven"];
const scale = (workload, replicas) => admin.patch(workload, { spec: { replicas } });

test("a canary that is scaled to zero or deleted in its turn has not passed", async () => {
  let isMended = false;
  const scene = await withOneNamespace(([value]) => value === ONE || isMended ? "ready" : "unready");
  const { db, fleet, rotate, expectCopies } = scene;
  await admin.delete(fleet.named("neighbour"));
  await rotate("s3cr3t-two");
  await eventually(async () => (await rolloutsOf(admin, fleet.named("canary"))).length > 0);
  await operator.settled();
  await scale(fleet.named("canary"), 0);
  await expect.warning(db, /^ValueUnproven/, "canary");
  await admin.delete(fleet.named("canary"));
  await expectCopies("s3cr3t-two", ONE, ONE);
  assert.ok(outcome(await waitFor(operator, db)).includes(UNPROVEN[1]));

  isMended = true;
  await admin.create(deployment(scene.a, "canary", scene.password));
  await expectCopies("s3cr3t-two", "s3cr3t-two", "s3cr3t-two");
});

test("an edit of another key does not slip a rejected value past a canary that is scaled to zero", async () => {
  const { db, fleet, lastGood, rotate, expectHistory } = await withOneNamespace();
  await admin.annotate(db, native({ "on-failure": "rollback" }));
  await rotate("wrong");
  await expectHistory("RolledBack");
  for (const name of ["canary", "neighbour"]) await scale(fleet.named(name), 0);
  await admin.patch(db, { data: { comment: "x" } });
  await expect.warning(db, /^ValueUnproven/, "canary");
  await expect.data(lastGood, { password: ONE });

  await rotate(ONE);
  await expect.data(lastGood, { password: ONE, comment: "x" });
});

test("a link that is cut off with a wrong value does not pass it on, even after a revert", async () => {
  const { home, middle, leaf } = await admin.namespaces("home", "middle", "leaf");
  const annotations = native({ "allow-pull": middle, "rollout-copies": "staged", "rollout-soak": "0s" });
  const db = await admin.create(configMap(home, "db", { password: ONE }, { annotations }));
  const onward = native({ "mirror-from": `${home}/db`, "mirror-to": leaf });
  await admin.create(configMap(middle, "db", {}, { annotations: onward }));
  const copy = await expect.data(configMap(leaf, "db"), { password: ONE });
  startKubelet(admin, middle);
  await healthyFleet(admin, operator, deployment(middle, "first", reads.key(db, "password"), inPlace(1)));
  await admin.patch(db, { data: { password: "wrong" } });
  await expect.warning(db, /^RolloutStalled/, "first");
  await admin.annotate(db, native({ "allow-pull": "nobody" }));
  await admin.patch(db, { data: { password: ONE } });
  await expect.warning(configMap(middle, "db"), /^PullNotAllowed/);
  await operator.settled();
  await expect.untouched(copy);
});

test("a source that is pushed over the limit on patterns approves nothing", async () => {
  const { home, db, lastGood, rotate, expectCopies } = await withStagedSource(cluster, operator);
  const costing = (count) =>
    native({ "allow-pull": Array.from({ length: count }, (_, at) => `*${"x".repeat(40)}${at}`).join() });
  await admin.annotate(db, costing(190));
  const [cheaper] = await admin.createAll(
    ["one", "two"].map((name) => secret(home, name, {}, { annotations: costing(170) })),
  );
  await expect.warning(db, "InvalidAnnotation", "steps");
  await rotate("wrong");
  await expectCopies(ONE, ONE, ONE);
  await expect.data(lastGood, { password: ONE });
  await admin.delete(cheaper);
  await expectCopies("wrong", ONE, ONE);
});

test("a mistake on the source that cuts off the other consumers does not let the canary's word stand for all", async () => {
  const scene = await withStagedSource(cluster, operator, {}, ([value]) => value === ONE ? "ready" : "starting");
  const { db, fleet, kubelet, lastGood, rotate, expectCopies } = scene;
  await admin.delete(fleet.workloads.pop());
  await rotate("s3cr3t-two");
  await fleet.expectRollouts({ canary: 1 });
  await admin.annotate(db, native({ "on-delete": "perhaps" }));
  await expect.warning(db, "InvalidAnnotation");
  await kubelet.mark(fleet.named("canary"), "ready");
  await fleet.rolledOut();
  await expectCopies("s3cr3t-two", ONE, ONE);
  await expect.data(lastGood, { password: ONE });
});

test("a value is not approved while its only consumer is cut off from it", async () => {
  const { home, tenant, idle } = await admin.namespaces("home", "tenant", "idle");
  const annotations = native({ "allow-pull": tenant, "mirror-to": idle, "rollout-copies": "staged" });
  const db = await admin.create(secret(home, "db", { password: ONE }, { annotations }));
  const pull = await admin.create(secret(tenant, "db", {}, { annotations: native({ "mirror-from": `${home}/db` }) }));
  await expect.data(pull, db.data);
  startKubelet(admin, tenant);
  await healthyFleet(admin, operator, deployment(tenant, "web", reads.key(db, "password")));
  await admin.annotate(db, native({ "allow-pull": "nobody" }));
  await admin.patch(db, { data: { password: "wrong" } });
  await expect.warning(pull, /^PullNotAllowed/);
  await operator.settled();
  await expect.data(secret(idle, "db"), { password: ONE });
});

/** These wait out the 30 s for which a copy may be missing. */
const LONG = { timeout: 90_000 };

sideBySide("a rotation stalls, and does not land", {
  async "when its failed canary's namespace is taken out of the chain"() {
    const { db, a, prefix, lastGood, passwordIn, idle, rotate, steer, expectHistory } = await withOneNamespace();
    await rotate("wrong");
    await expectHistory("Stalled");
    await admin.annotate(db, native({ "mirror-to": `${prefix}-*, !${a}` }));
    await eventually(async () => {
      assert.deepEqual(outcome(await waitFor(operator, db, "wait=5s")).slice(0, 2), UNPROVEN);
    }, LONG);
    assert.deepEqual([await passwordIn(idle), await admin.data(lastGood)], [ONE, { password: ONE }]);
    await steer("promote");
    await expectHistory("Landed");
  },

  async "while a copy cannot be created, which keeps the value from the others only for a while"() {
    const { b, idle, passwordIn, rotate, expectHistory } = await withStagedSource(cluster, operator);
    const quota = await admin.create({ ...ref("ResourceQuota", b, "none"), spec: { hard: { secrets: "0" } } });
    await eventually(async () => (await admin.get(quota)).status.used !== undefined);
    await admin.delete(secret(b, "db"));
    await rotate("s3cr3t-two");
    await eventually(async () => await passwordIn(idle) === "s3cr3t-two", LONG);
    assert.equal((await expectHistory("Stalled"))[0].workload.namespace, b);
  },
});
