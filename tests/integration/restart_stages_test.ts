import assert from "node:assert/strict";
import { withoutLanding } from "../support/answers.ts";
import { crashOnWrongValue, startKubelet } from "../support/kubelet.ts";
import {
  afterThisTest,
  configMap,
  eventually,
  native,
  secret,
  startProxy,
  test,
  useCluster,
  useOperator,
} from "../support/mod.ts";
import { call, pathOf } from "../support/rotation.ts";
import { BASELINE, deployment, Fleet, reads, rolloutsOf, statefulSet } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
const operator = useOperator(cluster, { "restart-debounce": "0s" });

const ONE_BY_ONE = { "rollout-batch": "1", "rollout-soak": "0s" };
const set = (source, password) => admin.patch(source, { data: { password } });
const inPlace = (order) => native({ "restart": "true", "rollout-order": `${order}` });
const stalledFor = async () => (await operator.metrics()).sum("oldest_stalled_rotation_seconds");

/** A source in namespace `a` with copies in `b` and `c`, where pods crash on a value that starts with "wrong". */
async function withSource(annotations, decide?) {
  const { a, b, c } = await admin.namespaces("a", "b", "c");
  const mirrored = native({ "mirror-to": `${b}, ${c}`, ...annotations });
  const db = await admin.create(secret(a, "db", { password: "one" }, { annotations: mirrored }));
  for (const namespace of [b, c]) await expect.data(secret(namespace, "db"), db.data);
  return { a, b, c, db, password: reads.key(db, "password"), kubelet: startKubelet(admin, [a, b, c], decide) };
}

async function healthy(...workloads) {
  const fleet = await Fleet.create(admin, operator, workloads);
  await fleet.rolledOut();
  await operator.settled();
  return fleet;
}

/** Three consumers, whose order is neither that of their names nor that of their namespaces. */
async function withConsumers(annotations = ONE_BY_ONE, decide?) {
  const source = await withSource(annotations, decide);
  const { a, b, c, password } = source;
  const fleet = await healthy(
    deployment(c, "first", password, inPlace(-1)),
    statefulSet(a, "then", password, inPlace(2)),
    deployment(b, "last", password, inPlace(10)),
  );
  return { ...source, fleet };
}

async function killAndStart(flags?) {
  await operator.kill();
  await operator.start(flags);
  await operator.settled();
}

test("a wrong value stops at the canary across namespaces and a kill, and the right one goes there first", async () => {
  const { db, fleet } = await withConsumers();
  await set(db, "wrong");
  await expect.warning(db, /^RolloutStalled/, "first", /crash/i);
  await fleet.expectRollouts({ first: 1 });
  const { conditions } = (await admin.get(fleet.named("first"))).status;
  assert.equal(conditions.find(({ type }) => type === "Available").status, "True");
  await killAndStart();
  await fleet.expectRollouts({ first: 1 });
  await eventually(async () => await stalledFor() > 0);

  await set(db, "wrong-again");
  await fleet.expectRollouts({ first: 2 });
  await killAndStart();
  await fleet.expectRollouts({ first: 2 });

  await admin.annotate(fleet.named("first"), inPlace(99));
  await operator.settled();
  await set(db, "right");
  await fleet.expectRollouts({ first: 3, then: 1, last: 1 });
  assert.deepEqual(await fleet.order(), ["first", "first", "first", "then", "last"]);
  await eventually(async () => assert.equal(await stalledFor(), 0));
});

test("a rotation whose restart the server refuses counts as stalled, until that write goes through", async () => {
  const { db, fleet } = await withConsumers();
  const proxy = await startProxy(cluster);
  afterThisTest(() => proxy.close());
  const refusal = proxy.fail({ verb: "patch", resource: "deployments" }, 403);
  await killAndStart({ kubeconfig: proxy.kubeconfig });
  afterThisTest(() => operator.kill());
  await set(db, "two");
  await expect.warning(db, /^WriteRefused/, "first");
  await eventually(async () => await stalledFor() > 0);

  refusal.remove();
  await operator.trigger(db);
  await fleet.expectRollouts(fleet.each(1));
  assert.equal(await stalledFor(), 0);
});

test("putting the old value back restarts only those that had moved, the failed one first", async () => {
  const fussy = ([value], pod) => value === "two" && pod.metadata.labels.app === "fussy" ? "crashing" : "ready";
  const { a, b, c, db, password } = await withSource(ONE_BY_ONE, fussy);
  const fleet = await healthy(
    deployment(a, "first", password, inPlace(1)),
    deployment(b, "fussy", password, inPlace(2)),
    deployment(c, "last", password, inPlace(3)),
  );
  await set(db, "two");
  await expect.warning(db, /^RolloutStalled/, "fussy");
  await set(db, "one");
  await fleet.expectRollouts({ first: 2, fussy: 2 });
  await fleet.rolledOut();
  await operator.settled();
  assert.deepEqual(await fleet.order(), ["first", "fussy", "fussy", "first"]);
});

test("twelve consumers never have more than the batch restarting, even across a kill", async () => {
  const { a, b, c, db, password } = await withSource({ ...ONE_BY_ONE, "rollout-batch": "3" });
  const fleet = await healthy(
    ...Array.from({ length: 12 }, (_, at) => deployment([a, b, c][at % 3], `w${at}`, password)),
  );
  await set(db, "two");
  await eventually(async () => (await fleet.order()).length >= 4);
  await killAndStart();
  await fleet.expectRollouts(fleet.each(1));
  await fleet.rolledOut();

  const spans = await Promise.all(fleet.workloads.map(async (workload) => {
    const [{ metadata: began }] = await rolloutsOf(admin, workload);
    const { metadata: ended } = (await admin.history(workload)).find(({ status }) =>
      status.observedGeneration >= began.generation &&
      [status.replicas, status.updatedReplicas, status.availableReplicas].every((count) => count === 1)
    );
    return [began, ended].map(({ resourceVersion }) => Number(resourceVersion));
  }));
  assert.equal(Math.max(...spans.map(([at]) => spans.filter(([from, to]) => from <= at && at < to).length)), 3);
});

test("consumers that are done or far back in a long line are still reported, counted and heeded", async () => {
  const names = Array.from({ length: 14 }, (_, at) => `w${at + 10}`);
  const slow = ([value], pod) => value === "two" && /w1[29]/.test(pod.metadata.labels.app) ? "starting" : "ready";
  const { a, db, password, kubelet } = await withSource(ONE_BY_ONE, slow);
  const fleet = await healthy(...names.map((name) => deployment(a, name, password)));
  const once = (some) => Object.fromEntries(some.map((name) => [name, 1]));
  const get = async (path) => (await call(operator, "GET", `/v1/${path}`)).body;
  const rotation = async () => (await get(`history/${pathOf(db)}`)).rotations[0];
  await set(db, "two");
  await fleet.expectRollouts(once(names.slice(0, 3)));
  await operator.trigger(fleet.named("w12"));
  await operator.settled();
  for (const items of [(await get(`trace/${pathOf(db)}`)).object.dependents, (await get("status")).items]) {
    const waiting = items.filter(({ namespace, reason }) => namespace === a && reason === "WaitingForSlot");
    assert.deepEqual(waiting.map(({ name }) => name), names.slice(3));
  }
  assert.deepEqual((await rotation()).consumers, { total: 14, done: 2, failed: 0 });

  await admin.annotate(fleet.named("w23"), inPlace(-1));
  await admin.annotate(fleet.named("w22"), native({ restart: "false" }));
  await admin.delete(fleet.workloads.splice(names.indexOf("w21"), 1)[0]);
  await operator.settled();
  await kubelet.mark(fleet.named("w12"), "ready");
  const order = [...names.slice(0, 3), "w23", ...names.slice(3, 10)];
  await fleet.expectRollouts(once(order));
  assert.deepEqual(await fleet.order(), order);

  await kubelet.mark(fleet.named("w10"), "crashing");
  await eventually(async () => assert.equal((await rotation()).consumers.failed, 1));
  await kubelet.mark(fleet.named("w19"), "ready");
  await withoutLanding(operator, db, [409, "w10 Blocked RolloutStalled", "w20 Blocked RolloutStopped"]);
  assert.notEqual((await rotation()).outcome, "Landed");
  await kubelet.mark(fleet.named("w10"), "ready");
  await fleet.expectRollouts(once([...order, "w20"]));
  await eventually(async () => assert.equal((await rotation()).outcome, "Landed"));
  assert.deepEqual((await rotation()).consumers, { total: 12, done: 12, failed: 0 });
});

test("a slot frees only after unbroken health for the soak time", async () => {
  const slow = ([value], pod) => value === "two" && pod.metadata.labels.app === "first" ? "starting" : "ready";
  const { db, fleet, kubelet } = await withConsumers({ "rollout-batch": "1", "rollout-soak": "3s" }, slow);
  const first = fleet.named("first");
  await set(db, "two");
  await fleet.expectRollouts({ first: 1 });
  await eventually(async () => (await admin.list("Pod", { namespace: first.metadata.namespace })).length === 2);
  await kubelet.mark(first, "ready");
  await fleet.rolledOut("first");
  await kubelet.mark(first, "crashing");
  await expect.warning(db, /^RolloutStalled/, "first");
  await fleet.expectRollouts({ first: 1 });

  const recoveredAt = Date.now();
  await kubelet.mark(first, "ready");
  await fleet.expectRollouts({ first: 1, then: 1 });
  const [{ spec }] = await rolloutsOf(admin, fleet.named("then"));
  const waited = Date.parse(spec.template.metadata.annotations["keywake.dev/restarted-at"]) - recoveredAt;
  // A pod's timestamps are cut to whole seconds.
  assert.ok(waited >= 2000, `The next one restarted after ${waited} ms`);
});

test("paused, OnDelete, empty and already broken workloads take their turn but hold no slot", async () => {
  const decide = (values, pod) => pod.metadata.labels.app === "broken" ? "crashing" : crashOnWrongValue(values);
  const { a, b, db, password } = await withSource(ONE_BY_ONE, decide);
  const fleet = await Fleet.create(admin, operator, [
    deployment(a, "paused", password, inPlace(1)),
    statefulSet(b, "on-delete", password, inPlace(2), { updateStrategy: { type: "OnDelete" } }),
    deployment(a, "empty", password, inPlace(3), { replicas: 0 }),
    deployment(b, "broken", password, inPlace(4)),
    deployment(a, "canary", password, inPlace(5)),
    deployment(b, "empty-later", password, inPlace(6), { replicas: 0 }),
    deployment(b, "spared", password, inPlace(7)),
  ]);
  await fleet.rolledOut("paused", "on-delete", "canary", "spared");
  await admin.patch(fleet.named("paused"), { spec: { paused: true } });
  await expect.warning(fleet.named("broken"), /crash/i);
  await operator.settled();
  await set(db, "wrong");
  await expect.warning(db, /^RolloutStalled/, "canary");
  await fleet.expectRollouts({ "paused": 1, "on-delete": 1, "empty": 1, "broken": 1, "canary": 1 });
  await set(db, "right");
  await fleet.expectRollouts({ ...fleet.each(2), "empty-later": 1, "spared": 1 });
});

test("rollout-skip frees a slot by hand, and a larger batch goes on without a failed holder that is gone", async () => {
  const { db, fleet } = await withConsumers();
  await set(db, "wrong");
  await expect.warning(db, /^RolloutStalled/, "first", "rollout-skip");
  await admin.annotate(fleet.named("first"), native({ "rollout-skip": "true" }));
  await expect.warning(db, /^RolloutStalled/, "then");
  await fleet.expectRollouts({ first: 1, then: 1 });
  await admin.delete(fleet.named("then"));
  await expect.warning(db, /^RolloutStalled/, "then", "deleted", "rollout-batch");
  const rest = new Fleet(admin, operator, [fleet.named("last")]);
  await rest.expectRollouts({});
  await admin.annotate(db, native({ "rollout-batch": "2" }));
  await rest.expectRollouts({ last: 1 });
});

test("hold keeps back every restart for a source and says so, even one that another change asks for", async () => {
  const { a, b, db, password } = await withSource({ hold: "true" });
  const app = await admin.create(configMap(a, "app", { password: "one" }));
  const fleet = await healthy(
    deployment(a, "both", [password, reads.all(app)]),
    deployment(a, "free", reads.all(app)),
    deployment(b, "far", password),
  );
  await set(db, "two");
  await expect.data(secret(b, "db"), { password: "two" });
  await expect.event(db, /keywake.dev\/hold/);
  await set(app, "two");
  await fleet.expectRollouts({ free: 1 });
  await admin.annotate(db, native({ hold: null }));
  await fleet.expectRollouts(fleet.each(1));
});

test("deleting a stalled source to create it again does not let its wrong value through", async () => {
  const { a, b, c, db, password } = await withSource(ONE_BY_ONE);
  const fleet = await healthy(
    deployment(b, "first", password, inPlace(1)),
    deployment(c, "last", password, inPlace(2)),
  );
  await set(db, "wrong");
  await expect.warning(db, /^RolloutStalled/, "first");
  await admin.delete(db);
  await killAndStart();
  await expect.warning(secret(c, "db"), /^Held/, "deleted");
  await admin.create(secret(a, "db", { password: "right" }));
  await operator.settled();
  await fleet.expectRollouts({ first: 1 });
  await admin.annotate(db, db.metadata.annotations);
  await fleet.expectRollouts({ first: 2, last: 1 });
  assert.deepEqual(await fleet.order(), ["first", "first", "last"]);
});

test("a holder keeps its slot while its copy is gone, even if keywake starts meanwhile", async () => {
  const { c, db, fleet } = await withConsumers();
  await set(db, "wrong");
  await expect.warning(db, /^RolloutStalled/, "first");
  await operator.kill();
  await admin.delete(secret(c, "db"));
  await operator.start();
  await expect.data(secret(c, "db"), { password: "wrong" });
  await fleet.expectRollouts({ first: 1 });
});

test("a baseline that keywake did not write takes no slot", async () => {
  const { a, b, db, password } = await withSource(ONE_BY_ONE);
  const fleet = await healthy(deployment(a, "web", password, inPlace(1)));
  const stuck = await admin.create(deployment(b, "stuck", password, inPlace(2), { minReadySeconds: 500 }));
  await operator.settled();
  const baseline = JSON.parse((await admin.get(stuck)).metadata.annotations[BASELINE]);
  const restart = { at: new Date().toISOString(), holding: true, sources: { [`Secret/${a}/db`]: "made-up" } };
  await admin.annotate(stuck, { [BASELINE]: JSON.stringify({ ...baseline, restart }) });
  await operator.settled();
  await set(db, "two");
  await fleet.expectRollouts({ web: 1 });
});

test("an edit to a copy that has outlived its source restarts as any other", async () => {
  const { b, db, password } = await withSource({ "hold": "true", "on-delete": "keep" });
  const fleet = await healthy(deployment(b, "web", password));
  await admin.delete(db);
  await operator.settled();
  await set(secret(b, "db"), "by-hand");
  await fleet.expectRollouts({ web: 1 });
});

test("a bad stage annotation holds the source's restarts until it is corrected", async () => {
  const { db, fleet } = await withConsumers({ "rollout-batch": "one", "rollout-soak": "0s" });
  await set(db, "two");
  await expect.warning(db, "rollout-batch", '"one"');
  await fleet.expectRollouts({});
  await admin.annotate(db, native({ "rollout-batch": " 2 " }));
  await fleet.expectRollouts(fleet.each(1));
});

test("two staged sources with the same consumers in opposite need do not wait for each other", async () => {
  const { a, db, password } = await withSource(ONE_BY_ONE);
  const api = await admin.create(secret(a, "api", { password: "one" }, { annotations: native(ONE_BY_ONE) }));
  const token = reads.key(api, "password");
  const fleet = await healthy(
    deployment(a, "db-only", password, inPlace(1)),
    deployment(a, "both", [password, token], inPlace(2)),
    deployment(a, "both-too", [token, password], inPlace(3)),
    deployment(a, "api-only", token, inPlace(4)),
  );
  await operator.kill();
  await set(db, "two");
  await set(api, "two");
  await operator.start();
  await fleet.expectRollouts(fleet.each(1));
});

test("--default-rollout-batch covers a source that says nothing, and stages follow a pull", async () => {
  await killAndStart({ "default-rollout-batch": 1 });
  const { a, b, db, password } = await withSource({ "allow-pull": "*" });
  const pulled = await admin.create(secret(b, "login", {}, { annotations: native({ "mirror-from": `${a}/db` }) }));
  await expect.data(pulled, db.data);
  const fleet = await healthy(
    deployment(b, "first", reads.key(pulled, "password"), inPlace(1)),
    deployment(a, "last", password, inPlace(2)),
  );
  await set(db, "wrong");
  await expect.warning(db, /^RolloutStalled/, "first");
  await fleet.expectRollouts({ first: 1 });
  await operator.kill();
});
