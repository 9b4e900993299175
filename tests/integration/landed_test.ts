import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { messages, onceSynced, outcome, traced, waitByCommand, withoutLanding } from "../support/answers.ts";
import { installCertificates } from "../support/cert_manager.ts";
import { startCluster } from "../support/cluster.ts";
import { run } from "../support/command.ts";
import { installCrds, installStandIn } from "../support/crds.ts";
import { crashOnWrongValue, markRolledOut, startKubelet } from "../support/kubelet.ts";
import { configMap, eventually, native, secret, startOperator, test, useCluster, useOperator } from "../support/mod.ts";
import { KEYWAKE } from "../support/paths.ts";
import { readDump, restoreExactly } from "../support/releases/etcd_dump.ts";
import { releases } from "../support/releases/fixtures.ts";
import { CLUSTER_FLAGS } from "../support/releases/scenes.ts";
import { call, pathOf, waitFor } from "../support/rotation.ts";
import { sideBySide } from "../support/side_by_side.ts";
import { BASELINE, deployment, deploymentConfig, Fleet, reads, rollout } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
Deno.test.beforeAll(() => Promise.all([rollout, deploymentConfig].map((build) => installStandIn(admin, build))));
const FLAGS = { "restart-debounce": "0s", "leader-elect": true };
const leader = useOperator(cluster, FLAGS);

const ONE_BY_ONE = { "rollout-batch": "1", "rollout-soak": "0s" };
const MINUTES = 60_000;
const inPlace = (order, more = {}) => ({ ...native({ "restart": "true", "rollout-order": `${order}` }), ...more });
const leads = () => eventually(async () => (await leader.metrics()).sum("leader") === 1);
const staysAt = (db, ...wanted) => withoutLanding(leader, db, wanted, { timeout: 60_000 });

/** A Secret `db` in a namespace of its own, which has a stand-in kubelet. `on` is another cluster with its operator. */
async function withSource(annotations, { decide = crashOnWrongValue, skew, on = { admin, operator: leader } } = {}) {
  const { admin, operator } = on;
  const { a } = await admin.namespaces("a");
  const db = await admin.create(secret(a, "db", { password: "s3cr3t-one" }, { annotations: native(annotations) }));
  const startedWith = new Map();
  const kubelet = startKubelet(admin, a, (values, pod) => {
    startedWith.set(pod.metadata.uid, values[0]);
    return decide(values, pod);
  }, { skew });
  return {
    a,
    db,
    kubelet,
    password: reads.key(db, "password"),
    rotate: (password) => admin.patch(db, { data: { password } }),

    /** Creates the workloads, and returns once keywake finds them healthy. */
    async healthy(...workloads) {
      const fleet = new Fleet(admin, operator, await admin.createAll(workloads));
      await fleet.rolledOut();
      for (const workload of fleet.workloads) {
        await eventually(async () => BASELINE in (await admin.get(workload)).metadata.annotations);
      }
      assert.deepEqual(outcome(await waitFor(operator, db, "wait=30s")), [200]);
      return fleet;
    },

    /** Expects a strict 200, and that every pod in the namespace started on this password. */
    async lands(password) {
      const reply = await waitFor(operator, db, "wait=30s&strict=true");
      assert.equal(reply.status, 200, reply.text);
      const held = (await admin.list("Pod", { namespace: a })).map(({ metadata }) => startedWith.get(metadata.uid));
      assert.deepEqual([...new Set(held)], [password], "It has landed, while a pod holds another value");
    },
  };
}

/** A rotation in stages that has stopped, since its canary crashes on the new value. */
async function withFailedCanary() {
  const source = await withSource(ONE_BY_ONE);
  const { a, db, password, rotate, healthy } = source;
  const manifest = deployment(a, "canary", password, inPlace(1));
  const fleet = await healthy(manifest, deployment(a, "rest", password, inPlace(2)));
  await rotate("wrong-s3cr3t");
  await staysAt(db, 409, "canary Blocked RolloutStalled", "rest Blocked RolloutStopped");
  return { ...source, fleet, manifest, canary: fleet.named("canary") };
}

const staysStopped = (edit) => async () => {
  const scene = await withFailedCanary();
  const { db, fleet } = scene;
  const rest = new Fleet(admin, leader, [fleet.named("rest")]);
  await edit(scene);
  // A 409 takes a second of being Blocked, in which a freed slot would have been given away.
  for (let round = 0; round < 3; round++) {
    const reply = await waitFor(leader, db, "wait=30s");
    assert.deepEqual(await rest.order(), []);
    assert.equal(reply.status, 409, reply.text);
    assert.ok(outcome(reply).includes("rest Blocked RolloutStopped"), reply.text);
  }
  await scene.rotate("s3cr3t-one");
  await admin.delete(scene.canary);
  assert.deepEqual(outcome(await waitFor(leader, db, "wait=30s")), [200]);
  assert.deepEqual(await rest.order(), []);
};

sideBySide("a failed canary keeps its rotation stopped", {
  "when it is paused": staysStopped(({ canary }) => admin.patch(canary, { spec: { paused: true } })),
  "when its annotation is misspelt": staysStopped(({ canary }) => admin.annotate(canary, native({ restart: "ture" }))),
  "when it is deleted": staysStopped(({ canary }) => admin.delete(canary)),
  "when it is deleted and created again": staysStopped(async ({ canary, manifest }) => {
    await admin.delete(canary);
    await admin.create(manifest);
  }),

  async "when it is healthy between crashes, once rollout-timeout has passed"() {
    const source = await withSource({ ...ONE_BY_ONE, "rollout-soak": "10m", "rollout-timeout": "5s" });
    const { a, db, password, rotate, healthy, kubelet } = source;
    const fleet = await healthy(
      deployment(a, "canary", password, inPlace(1)),
      deployment(a, "rest", password, inPlace(2)),
    );
    await rotate("s3cr3t-two");
    await staysAt(db, 504, "canary Pending Soaking", "rest Pending WaitingForSlot");
    for (let crash = 0; crash < 2; crash++) await kubelet.restartContainers(fleet.named("canary"));
    const reply = await staysAt(db, 409, "canary Blocked RolloutStalled", "rest Blocked RolloutStopped");
    assert.match(messages(reply), /again and again/);
    assert.deepEqual(await fleet.order(), ["canary"]);
  },

  async "but not that of another source which it reads"() {
    const { a, db, password, rotate, healthy } = await withSource(ONE_BY_ONE);
    const api = await admin.create(secret(a, "api", { token: "s3cr3t-one" }, { annotations: native(ONE_BY_ONE) }));
    const token = reads.key(api, "token");
    const fleet = await healthy(
      deployment(a, "canary", [password, token], inPlace(1)),
      deployment(a, "db-reader", password, inPlace(2)),
      deployment(a, "first", token, inPlace(3)),
      deployment(a, "second", token, inPlace(4)),
    );
    await rotate("wrong-s3cr3t");
    await staysAt(db, 409, "canary Blocked RolloutStalled", "db-reader Blocked RolloutStopped");
    await admin.patch(api, { data: { token: "s3cr3t-two" } });
    const others = async () => (await fleet.order()).filter((name) => name !== "canary");
    await eventually(async () => assert.deepEqual(await others(), ["first", "second"]));
    assert.notEqual((await waitFor(leader, api, "wait=3s")).status, 200);
  },
});

/** The database has changed first, so every consumer crashes. Then the Secret gets a typo, and later the right value. */
const provesNothing = (annotations) => async () => {
  const { a, db, password, rotate, healthy, lands, kubelet } = await withSource(annotations);
  const fleet = await healthy(deployment(a, "api", password), deployment(a, "web", password));
  for (const workload of fleet.workloads) await kubelet.mark(workload, "crashing");
  for (const workload of fleet.workloads) await expect.warning(workload, /^Crashing/);
  await rotate("wrong-s3cr3t");
  const reply = await waitFor(leader, db, "wait=30s");
  assert.equal(reply.status, 409, reply.text);
  await rotate("s3cr3t-two");
  await fleet.rolledOut();
  await lands("s3cr3t-two");
};

sideBySide("a value on which no consumer is healthy has not landed", {
  "without stages": provesNothing({}),
  "in stages": provesNothing(ONE_BY_ONE),
});

const unschedulableOnNewValue = ([value]) => value === "s3cr3t-one" ? "ready" : "unschedulable";

/** A consumer whose new pod waits for a node, or with `claim` for a volume. */
async function withWaitingPod(annotations, { claim = false } = {}) {
  const source = await withSource(annotations, { decide: unschedulableOnNewValue });
  const { a, password, rotate, healthy } = source;
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } }, storageClassName: a };
  if (claim) await admin.create({ kind: "PersistentVolumeClaim", metadata: { namespace: a, name: "data" }, spec });
  const fleet = await healthy(deployment(a, "web", [password, ...claim ? [reads.claim("data")] : []]));
  await rotate("s3cr3t-two");
  return { ...source, web: fleet.named("web") };
}

const landsOnceScheduled = (annotations, reason, cause, options?) => async () => {
  const { db, web, kubelet, lands } = await withWaitingPod(annotations, options);
  await eventually(async () => assert.match(messages(await staysAt(db, 504, `web Pending ${reason}`)), cause));
  await kubelet.mark(web, "ready");
  await lands("s3cr3t-two");
};

const failsAtTimeout = (annotations, reason, cause, options?) => async () => {
  const { db } = await withWaitingPod({ ...annotations, "rollout-timeout": "3s" }, options);
  await eventually(async () => {
    const told = messages(await staysAt(db, 409, `web Blocked ${reason}`));
    assert.match(told, cause);
    assert.doesNotMatch(told, /correct the value/i);
  });
};

sideBySide("a pod that waits is Pending until rollout-timeout, and the value is not blamed", {
  "for a node that comes": landsOnceScheduled({}, "Unschedulable", /schedul/),
  "for a node that comes, in stages": landsOnceScheduled(ONE_BY_ONE, "RolloutSlow", /schedul/),
  "for a volume that comes": landsOnceScheduled({}, "UnboundClaim", /data/, { claim: true }),
  "for a node that never comes": failsAtTimeout({}, "Unschedulable", /schedul/),
  "for a node that never comes, in stages": failsAtTimeout(ONE_BY_ONE, "RolloutStalled", /schedul/),
  "for a volume that never comes": failsAtTimeout({}, "UnboundClaim", /data/, { claim: true }),

  async "for its readiness probe, where the progress deadline is the default timeout"() {
    const decide = ([value]) => value === "s3cr3t-one" ? "ready" : "unready";
    const { a, db, password, rotate, healthy } = await withSource(ONE_BY_ONE, { decide });
    await healthy(deployment(a, "web", password, undefined, { progressDeadlineSeconds: 5 }));
    await rotate("s3cr3t-two");
    await staysAt(db, 409, "web Blocked RolloutStalled");
  },
});

/** A workload of a kind whose controller does not run here, with the one pod that it would have made. */
async function withForeignWorkload(build, spec = {}) {
  const source = await withSource({});
  const workload = await admin.create(build(source.a, "web", source.password, undefined, spec));
  const { template } = workload.spec;
  const labels = { ...template.metadata.labels, ...build === rollout && { "rollouts-pod-template-hash": "1" } };
  await admin.create({
    apiVersion: build === rollout ? "apps/v1" : "v1",
    kind: build === rollout ? "ReplicaSet" : "ReplicationController",
    metadata: { namespace: source.a, name: "web-1" },
    spec: {
      selector: build === rollout ? { matchLabels: labels } : labels,
      template: { ...template, metadata: { labels } },
    },
  });
  await markRolledOut(admin, workload);
  await eventually(async () => (await admin.list("Pod", { namespace: source.a }))[0]?.status.phase === "Running");
  await eventually(async () => BASELINE in (await admin.get(workload)).metadata.annotations);
  await source.lands("s3cr3t-one");
  await source.rotate("s3cr3t-two");
  await eventually(async () => (await admin.get(workload)).metadata.generation > workload.metadata.generation);
  return { db: source.db, workload };
}

/** OpenShift counts the pods of the latest ReplicationController as updated, whatever the template says. */
const keepsOldPods = (spec, reason) => async () => {
  const { db, workload } = await withForeignWorkload(deploymentConfig, spec);
  await markRolledOut(admin, workload);
  await staysAt(db, 409, `web Blocked ${reason}`);
};

const stopsAt = (status, reason) => async () => {
  const { db, workload } = await withForeignWorkload(rollout);
  const observedGeneration = String((await admin.get(workload)).metadata.generation);
  await admin.patch(workload, { status: { observedGeneration, ...status } }, { subresource: "status" });
  await staysAt(db, 409, `web Blocked ${reason}`);
};

sideBySide("a workload that will not replace its pods by itself is Blocked", {
  "a paused DeploymentConfig": keepsOldPods({ paused: true }, "Paused"),
  "a DeploymentConfig with no ConfigChange trigger": keepsOldPods({ triggers: [] }, "ManualUpdate"),
  "an aborted Rollout": stopsAt({
    updatedReplicas: 0,
    abort: true,
    phase: "Degraded",
    conditions: [{ type: "Progressing", status: "False", reason: "RolloutAborted" }],
  }, "RolloutAborted"),
  "a Rollout that waits for promotion": stopsAt({
    replicas: 2,
    phase: "Paused",
    pauseConditions: [{ reason: "CanaryPauseStep", startTime: new Date().toISOString() }],
  }, "Paused"),
});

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

test("a canary's pause-period is a Warning, moves the stall metric, and says until when", async () => {
  const { a, db, password, rotate, healthy } = await withSource(ONE_BY_ONE);
  const paused = { "deployment.reloader.stakater.com/pause-period": "24h" };
  await healthy(deployment(a, "canary", password, inPlace(1, paused)), deployment(a, "rest", password, inPlace(2)));
  const stalledFor = async () => (await leader.metrics()).sum("oldest_stalled_rotation_seconds");
  await eventually(async () => assert.equal(await stalledFor(), 0));
  await rotate("s3cr3t-two");
  const { message } = await expect.warning(db, "canary", /pause-period/);
  const until = Date.parse(message.match(/\d{4}-\d\d-\d\dT[\d:.]+Z/)?.[0]);
  assert.ok(Math.abs(until - Date.now() - 24 * 60 * MINUTES) < 2 * MINUTES, message);
  await eventually(async () => await stalledFor() > 0);
});

test("the leader, a standby, a restarted leader and the command line give one answer", async () => {
  await using standby = await startOperator(cluster, FLAGS);
  const [failed, soaking, soaked] = await Promise.all(
    [{}, { ...ONE_BY_ONE, "rollout-soak": "10m" }, { ...ONE_BY_ONE, "rollout-soak": "6s" }].map(async (annotations) => {
      const source = await withSource(annotations);
      const fleet = await source.healthy(deployment(source.a, "web", source.password));
      await source.rotate("s3cr3t-two");
      await eventually(async () => assert.deepEqual(await fleet.order(), ["web"]));
      await fleet.rolledOut();
      return { ...source, web: fleet.named("web") };
    }),
  );
  await failed.lands("s3cr3t-two");
  await failed.kubelet.mark(failed.web, "crashing");
  await soaked.lands("s3cr3t-two");

  // The waits are shorter than the soak that is over, so nobody can have counted it again.
  const byReplica = (replica) => (db) => waitFor(replica, db, "wait=4s");
  const byCommand = (db) => waitByCommand(cluster, db, "--timeout", "4s");
  const answersFrom = (ask) => Promise.all([failed, soaking, soaked].map(({ db }) => onceSynced(() => ask(db))));
  const wanted = [["web Blocked Crashing"], ["web Pending Soaking"], []]
    .map((outstanding) => ({ outstanding, advisories: [] }));
  const answers = await Promise.all([byReplica(leader), byReplica(standby), byCommand].map(answersFrom));
  assert.deepEqual(answers, [wanted, wanted, wanted]);

  await standby.stop();
  await leader.stop();
  await leader.start();
  await leads();
  assert.deepEqual(await answersFrom(byReplica(leader)), wanted);
});

test("a trace lists the pods that are not proven, on request, over HTTP and on the command line", async () => {
  const { a, db, password, rotate, healthy, lands } = await withSource({ hold: "true" });
  await healthy(deployment(a, "web", password, undefined, { replicas: 2 }));
  const podsIn = ({ object }) => object.dependents[0].pods;
  const overHttp = async (query) => podsIn((await call(leader, "GET", `/v1/trace/${pathOf(db)}${query}`)).body);
  const byCommand = (...flags) =>
    run(KEYWAKE, ["trace", "secret/db", "-n", a, "--kubeconfig", cluster.kubeconfig, ...flags]);
  assert.equal(await overHttp("?pods=true"), undefined);

  const before = Date.now();
  await rotate("s3cr3t-two");
  await staysAt(db, 409, "web Blocked Held");
  const names = (await admin.list("Pod", { namespace: a })).map(({ metadata }) => metadata.name).sort();
  const pods = await overHttp("?pods=true");
  assert.deepEqual(pods.map(({ name }) => name).sort(), names);
  for (const { reason, terminating, since } of pods) {
    assert.deepEqual([reason, terminating], ["OtherValue", false]);
    assert.ok(before - 1000 <= Date.parse(since) && Date.parse(since) <= Date.now(), since);
  }
  assert.equal(await overHttp(""), undefined);
  assert.deepEqual(podsIn(JSON.parse(await byCommand("--pods", "-o", "json"))), pods);
  assert.match(await byCommand("--pods"), new RegExp(`Pod ${names[0]} +On another value since `));

  await admin.annotate(db, native({ hold: null }));
  await lands("s3cr3t-two");
  await eventually(async () => assert.equal(await overHttp("?pods=true"), undefined));
});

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
