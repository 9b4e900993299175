import assert from "node:assert/strict";
import { crashOnWrongValue } from "../support/kubelet.ts";
import { eventually, native, startOperator, test, useCluster, useOperator, useProxy } from "../support/mod.ts";
import { runPlan } from "../support/plan.ts";
import { brief, healthyFleet, waitFor, withCopies } from "../support/rotation.ts";
import { BASELINE, deployment, statefulSet } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
const proxy = useProxy(cluster);
const operator = useOperator(cluster, () => ({
  "restart-debounce": "0s",
  "evict-pods": true,
  "watch-timeout": "10m",
  "kubeconfig": proxy.kubeconfig,
}));

const EVICT = native({ "restart": "true", "restart-strategy": "evict" });
const EVICTION = { path: /\/eviction$/ };

const podsOf = ({ metadata: { namespace, name } }) => admin.list("Pod", { namespace, labelSelector: `app=${name}` });
const outcome = ({ status, body }) => [status, ...brief(body.outstanding ?? [])];

/** A source with copies. Pods on a value that starts with "slow" stay unready until `admit`. */
async function scene(annotations = {}) {
  const decide = (values) => values[0]?.startsWith("slow") ? "unready" : crashOnWrongValue(values);
  const made = await withCopies(cluster, annotations, decide);
  const requests = proxy.record();
  const evicted = () => requests({ ...EVICTION, status: 201 }).map(({ name }) => name);
  /** Waits for this many evictions, and checks that the operator leaves it at that. */
  const expectEvictions = async (count) => {
    await eventually(() => assert.equal(evicted().length, count));
    await operator.settled();
    assert.equal(evicted().length, count);
  };
  return { ...made, requests, evicted, expectEvictions };
}

/** Waits until the workload has all its pods, and one of them is not ready. */
const replacementOf = (workload) =>
  eventually(async () => {
    const pods = await podsOf(workload);
    assert.equal(pods.length, workload.spec.replicas);
    return pods.find(({ status }) => status.containerStatuses?.[0].ready === false) ?? false;
  });

test("pods are evicted once each, whether paused, OnDelete or partitioned, and no template changes", async () => {
  const { b, db, rotate, password, requests, expectEvictions } = await scene();
  const partitioned = { rollingUpdate: { partition: 1 } };
  const fleet = await healthyFleet(
    admin,
    operator,
    deployment(b, "paused", password, EVICT, { replicas: 2 }),
    statefulSet(b, "manual", password, EVICT, { replicas: 2, updateStrategy: { type: "OnDelete" } }),
    statefulSet(b, "parted", password, EVICT, { replicas: 2, updateStrategy: partitioned }),
  );
  await admin.patch(fleet.named("paused"), { spec: { paused: true } });
  const uids = (await admin.list("Pod", { namespace: b })).map(({ metadata }) => metadata.uid);
  const before = (await operator.metrics()).sum("restarts_total");
  await rotate("two");
  assert.deepEqual(outcome(await waitFor(operator, db, "wait=60s&strict=true")), [200]);
  await expectEvictions(6);
  const preconditions = requests(EVICTION).map(({ body }) => JSON.parse(body).deleteOptions.preconditions.uid);
  assert.deepEqual(preconditions.sort(), uids.sort());
  await fleet.expectRollouts({});
  assert.equal((await operator.metrics()).sum("restarts_total") - before, 3);
  await expect.event(fleet.named("manual"), "Evicted", "manual-0");
});

test("the next pod waits for the replacement, also after kill -9 and with a Pod cache that lags", async () => {
  const { b, db, rotate, password, kubelet, expectEvictions } = await scene();
  const { workloads: [web] } = await healthyFleet(
    admin,
    operator,
    deployment(b, "web", password, EVICT, { replicas: 3 }),
  );
  for (const watch of proxy.watches({ resource: "pods" })) watch.mute();
  await rotate("slow");
  await replacementOf(web);
  await expect.event(web, "Evicted");
  await admin.annotate(web, { poke: "1" });
  await expect.event(web, "Restarted");
  await operator.kill();
  await operator.start();
  for (const count of [1, 2, 3]) {
    await replacementOf(web);
    await expectEvictions(count);
    await kubelet.mark(web, "ready");
  }
  assert.deepEqual(outcome(await waitFor(operator, db)), [200]);
});

test("a replacement that fails stops the evictions and the stages, and goes first on the right value", async () => {
  const { b, c, db, rotate, password, evicted, expectEvictions } = await scene({
    "rollout-batch": "1",
    "rollout-soak": "1s",
  });
  const fleet = await healthyFleet(
    admin,
    operator,
    deployment(b, "canary", password, EVICT, { replicas: 2 }),
    deployment(c, "rest", password),
  );
  await rotate("wrong");
  const failed = await replacementOf(fleet.named("canary"));
  await expect.warning(db, "RolloutStalled", "canary");
  await expectEvictions(1);
  await fleet.expectRollouts({});

  await rotate("two");
  await fleet.expectRollouts({ rest: 1 });
  assert.deepEqual(outcome(await waitFor(operator, db)), [200]);
  await expectEvictions(3);
  assert.equal(evicted()[1], failed.metadata.name);
});

test("a StatefulSet whose pods are all stuck gets them replaced from the first, one at a time", async () => {
  const { b, db, rotate, password, kubelet, evicted, expectEvictions } = await scene();
  const { workloads: [store] } = await healthyFleet(
    admin,
    operator,
    statefulSet(b, "store", password, EVICT, { replicas: 3 }),
  );
  await kubelet.mark(store, "unready");
  await admin.delete({ kind: "Pod", metadata: { namespace: b, name: "store-2" } });
  await rotate("slow");
  await expectEvictions(1);
  await eventually(async () => assert.equal((await podsOf(store)).filter(({ status }) => status.startTime).length, 2));
  await expectEvictions(1);
  await rotate("two");
  await eventually(async () => assert.deepEqual(outcome(await waitFor(operator, db)), [200]));
  assert.deepEqual(evicted(), ["store-0", "store-0", "store-1"]);
});

test("a replacement that is ready between crashes lets no other pod go", async () => {
  const { b, db, rotate, password, kubelet, expectEvictions } = await scene();
  const { workloads: [store] } = await healthyFleet(
    admin,
    operator,
    statefulSet(b, "store", password, EVICT, { replicas: 2 }),
  );
  await rotate("slow");
  await replacementOf(store);
  await kubelet.mark(store, "crashing", "store-1");
  await kubelet.mark(store, "ready", "store-1");
  await eventually(async () => assert.equal((await admin.get(store)).status.availableReplicas, 2));
  await expectEvictions(1);
  assert.deepEqual(outcome(await waitFor(operator, db, "wait=1s")), [504, "store Pending RollingOut"]);
});

test("ManualUpdate names the annotation, which takes over once it is spelt right", async () => {
  const { b, db, rotate, password, expectEvictions } = await scene();
  const manual = statefulSet(b, "store", password, undefined, { updateStrategy: { type: "OnDelete" } });
  const { workloads: [store] } = await healthyFleet(admin, operator, manual);
  await rotate("two");
  const { body } = await waitFor(operator, db);
  assert.deepEqual(brief(body.outstanding), ["store Blocked ManualUpdate"]);
  assert.match(body.outstanding[0].message, /restart-strategy: evict/);
  await admin.annotate(store, native({ "restart-strategy": "evcit" }));
  await expect.warning(store, "InvalidAnnotation", 'is not one of rollout, evict; did you mean "evict"?');
  await admin.annotate(store, EVICT);
  await expectEvictions(1);
  assert.deepEqual(outcome(await waitFor(operator, db)), [200]);
});

test("hold stops the evictions half way, and plan shows the rest without making one", async () => {
  const { b, db, rotate, password, kubelet, expectEvictions } = await scene();
  const { workloads: [web] } = await healthyFleet(
    admin,
    operator,
    deployment(b, "web", password, EVICT, { replicas: 2 }),
  );
  await rotate("slow");
  await replacementOf(web);
  await admin.annotate(db, native({ hold: "true" }));
  await operator.settled();
  await kubelet.mark(web, "ready");
  await eventually(async () => assert.equal((await admin.get(web)).status.availableReplicas, 2));
  await expectEvictions(1);
  assert.deepEqual(outcome(await waitFor(operator, db)), [409, "web Blocked Held"]);

  await operator.kill();
  await admin.annotate(db, native({ hold: null }));
  const pods = await podsOf(web);
  const { stdout } = await runPlan({ "kubeconfig": cluster.kubeconfig, "evict-pods": true });
  assert.match(stdout, new RegExp(`Evict \\(1\\)\n.*Deployment ${b}/web: pod web-`));
  assert.deepEqual(await podsOf(web), pods);
  await operator.start();
  await expectEvictions(2);
});

test("a budget is Pending by name and no error, has failed at the timeout, and is tried again", async () => {
  const { b, db, rotate, password, requests } = await scene();
  await healthyFleet(admin, operator, deployment(b, "web", password, EVICT, { replicas: 2 }));
  const budget = await admin.create({
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { namespace: b, name: "both" },
    spec: { minAvailable: 2, selector: { matchLabels: { app: "web" } } },
  });
  await eventually(async () => assert.equal((await admin.get(budget)).status.currentHealthy, 2));
  const errors = async () => (await operator.metrics()).sum("reconcile_errors_total");
  const before = await errors();
  await rotate("two");
  await eventually(async () => {
    assert.deepEqual(outcome(await waitFor(operator, db, "wait=1s")), [504, "web Pending DisruptionBudget"]);
  });
  await admin.annotate(db, native({ "rollout-timeout": "4s" }));
  const failed = await waitFor(operator, db);
  assert.deepEqual(outcome(failed), [409, "web Blocked RolloutTimedOut"]);
  assert.match(failed.body.outstanding[0].message, /budget both needs 2 healthy pods/);
  assert.equal(await errors(), before);
  assert.ok(requests(EVICTION).length < 20, `${requests(EVICTION).length} tries`);

  await admin.patch(budget, { spec: { minAvailable: 1 } });
  await eventually(async () => assert.deepEqual(outcome(await waitFor(operator, db)), [200]));
});

test("an owner that keeps stripping the baseline causes no further eviction", async () => {
  const { b, db, rotate, password, expectEvictions } = await scene();
  const { workloads: [web] } = await healthyFleet(
    admin,
    operator,
    deployment(b, "web", password, EVICT, { replicas: 2 }),
  );
  const strip = async () => {
    await admin.annotate(web, { [BASELINE]: null });
    await eventually(async () => BASELINE in (await admin.get(web)).metadata.annotations);
  };
  await rotate("two");
  await strip();
  assert.deepEqual(outcome(await waitFor(operator, db)), [200]);
  await admin.annotate(db, { note: "a write that changes no value" });
  await strip();
  await operator.kill();
  await admin.annotate(web, { [BASELINE]: null });
  await operator.start();
  await strip();
  await expectEvictions(2);
});

for (const lacking of ["the flag", "the RBAC rule"]) {
  test(`without ${lacking} it is Blocked with a command, which makes it Current`, async () => {
    const { b, db, rotate, password, evicted } = await scene();
    await operator.kill();
    await using own = await startOperator(cluster, { ...operator.flags, "evict-pods": lacking !== "the flag" });
    const message = 'pods "web-0" is forbidden: User "keywake" cannot create resource "pods/eviction" in API group ""';
    const refusals = proxy.fail(EVICTION, 403, { message });
    await healthyFleet(admin, own, statefulSet(b, "web", password, EVICT));
    await rotate("two");
    const answer = await waitFor(own, db);
    assert.deepEqual(outcome(answer), [409, "web Blocked EvictionNotAllowed"]);
    assert.match(answer.body.outstanding[0].message, /settings\.evictPods/);
    assert.deepEqual([evicted(), refusals.hits > 0], [[], lacking !== "the flag"]);
    await cluster.kubectl(...answer.body.outstanding[0].message.match(/run: kubectl (.+)$/)[1].split(" "));
    await eventually(async () => assert.deepEqual(outcome(await waitFor(own, db)), [200]));
  });
}
