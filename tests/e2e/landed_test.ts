import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { answer, messages, outcome, traced, waitByCommand, withoutLanding } from "../support/answers.ts";
import { audited, briefly } from "../support/audit.ts";
import { PATIENCE } from "../support/installed.ts";
import { eventually, native, secret, test, useNode, useOperator } from "../support/mod.ts";
import { waitFor } from "../support/rotation.ts";
import { sideBySide } from "../support/side_by_side.ts";
import { BASELINE } from "../support/workloads.ts";
import { RESTARTED_AT, ServiceApp } from "./service_app.ts";

const node = useNode();
const { admin, expect } = node;
const SYSTEM = `${node.stem}-system`;
const operator = useOperator(node, { "system-namespace": SYSTEM });

const ONE_BY_ONE = { "rollout-batch": "1", "rollout-soak": "0s" };

/** A Secret with the password "one" in a namespace of its own, and an app that runs on it for each entry of `options`. */
async function given(annotations, options) {
  const { shop } = await admin.namespaces("shop");
  const db = await admin.create(secret(shop, "db", { PASSWORD: "one" }, { annotations: native(annotations) }));
  const apps = Object.entries(options).map(([name, own], order) => new ServiceApp(node, shop, name, { order, ...own }));
  await Promise.all(apps.map((app) => app.create("one")));
  return {
    db,
    rotate: (PASSWORD) => admin.patch(db, { data: { PASSWORD } }),
    ...Object.fromEntries(apps.map((app) => [app.metadata.name, app])),
  };
}

/** Expects a strict 200, and that at that moment every pod of these apps holds the password. */
async function lands(db, password, ...apps) {
  const reply = await eventually(async () => {
    const reply = await waitFor(operator, db, "wait=110s&strict=true");
    assert.notEqual(reply.status, 504, reply.text);
    return reply;
  }, PATIENCE);
  assert.equal(reply.status, 200, reply.text);
  const held = await Promise.all(apps.map((app) => app.passwords()));
  assert.deepEqual([...new Set(held.flat())], [password], "It has landed, while a pod holds another value");
}

/** The same for a wait that is open all through `steps`, so that it has every chance to answer too early. */
const landsAfter = (steps, ...expected) => Promise.all([lands(...expected), steps()]);

const staysAt = (db, ...wanted) => withoutLanding(operator, db, wanted);
const restarts = (...apps) => Promise.all(apps.map((app) => app.restarts()));
const secondsSince = (time, until = Date.now()) => (until - Date.parse(time)) / 1000;
const startOf = (pod) => pod.status.containerStatuses[0].state.running.startedAt;

/** Waits for keywake's restart, and takes it off the template as the workload's owner would. */
async function undoRestart(app) {
  const stamp = await eventually(
    async () => (await admin.get(app)).spec.template.metadata.annotations?.[RESTARTED_AT] ?? false,
    PATIENCE,
  );
  await eventually(async () =>
    (await app.pods()).some(({ metadata }) => metadata.annotations?.[RESTARTED_AT] === stamp)
  );
  await admin.patch(app, { spec: { template: { metadata: { annotations: { [RESTARTED_AT]: null } } } } });
}

/**
 * Restarts a container so long after now that keywake can tell. It counts the node's times from the pod's creation, so
 * it loses the time that the kubelet took to take the pod on, and a second at each end.
 */
async function crashClearOfChange(app, password) {
  const pod = await app.podOn(password);
  await pause(Date.parse(pod.status.startTime) - Date.parse(pod.metadata.creationTimestamp) + 3000);
  return await app.crashOnce(pod);
}

/** One `kubectl apply` of these objects, in this order. */
async function apply(...items) {
  const file = await Deno.makeTempFile({ dir: node.dir, suffix: ".json" });
  await Deno.writeTextFile(file, JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  await node.kubectl("apply", "--validate=false", "-f", file);
}

const secretManifest = (namespace, PASSWORD) => ({
  apiVersion: "v1",
  ...secret(namespace, "db"),
  stringData: { PASSWORD },
});

const ctr = (...args) => node.enter("ctr", "-n", "k8s.io", "images", ...args);

/** An app on an image that the node has lost since, so that its next pod fails to pull. `restore` brings it back. */
async function withLostImage(annotations) {
  const image = `localhost/${admin.prefix()}:local`;
  const restore = () => ctr("tag", node.busybox, image);
  await restore();
  const scene = await given(annotations, { web: { image } });
  await ctr("rm", image);
  return { ...scene, restore };
}

sideBySide("a wait's answer is true of the pods", {
  async "the last consumer's soak is waited for, and a crash in it is a 409"() {
    const { db, rotate, web } = await given({ "rollout-batch": "1", "rollout-soak": "5m" }, { web: {} });
    await rotate("two");
    await staysAt(db, 504, "web Pending Soaking");
    await web.breakDown(await web.runsOn("two"));
    assert.match(messages(await staysAt(db, 409, "web Blocked RolloutStalled")), /crash/);
  },

  async "rollout-soak counts on a source that has no stages"() {
    const { db, rotate, web } = await given({ "rollout-soak": "15s" }, { web: {} });
    await rotate("two");
    await lands(db, "two", web);
    const soaked = secondsSince(startOf(await web.podOn("two")));
    assert.ok(soaked >= 15, `It has landed after ${soaked}s of the soak`);
  },

  async "an old pod in its grace period is named, and waited for"() {
    const { db, rotate, web } = await given({}, { web: { lingersOn: "one" } });
    const old = await web.podOn("one");
    await rotate("two");
    const reply = await staysAt(db, 504, "web Pending OldPodTerminating");
    assert.ok(messages(reply).includes(old.metadata.name), reply.text);
    assert.deepEqual((await web.passwords()).sort(), ["one", "two"]);
    await landsAfter(() => web.letGo(old), db, "two", web);
  },

  async "a restart that is undone is made again, and keeps its slot"() {
    const { db, rotate, canary, rest } = await given(ONE_BY_ONE, { canary: { gated: true }, rest: {} });
    await rotate("two");
    const undoOnce = async () => {
      await undoRestart(canary);
      await eventually(async () => assert.deepEqual(await restarts(canary, rest), [2, 0]), PATIENCE);
      await expect.event(canary, /^Restarted/, /undone/);
      await canary.runsOn("two");
    };
    await landsAfter(undoOnce, db, "two", canary, rest);
    assert.deepEqual(await restarts(canary, rest), [2, 1]);
  },

  async "a restart that is undone twice is RestartUndone"() {
    const { db, rotate, web } = await given({}, { web: { gated: true } });
    await rotate("two");
    await undoRestart(web);
    await undoRestart(web);
    await staysAt(db, 409, "web Blocked RestartUndone");
    await expect.warning(web, /^RestartUndone/);
    await web.runsOn("one");
    await staysAt(db, 409, "web Blocked RestartUndone");
    assert.equal(await web.restarts(), 2);
  },

  async "a pod that started on a value which was then withdrawn is restarted"() {
    const { db, rotate, web } = await given({ hold: "true" }, { web: {} });
    await rotate("withdrawn");
    await staysAt(db, 409, "web Blocked Held");
    await admin.delete(await web.podOn("one"));
    await web.runsOn("withdrawn");
    await rotate("one");
    await admin.annotate(db, native({ hold: null }));
    await lands(db, "one", web);
    assert.equal(await web.restarts(), 1);
  },

  async "a paused Deployment's pod is proven once its container has restarted, and so read the value"() {
    const { db, rotate, web } = await given({}, { web: {} });
    await admin.patch(web, { spec: { paused: true } });
    await rotate("two");
    await staysAt(db, 409, "web Blocked Paused");
    const pod = await crashClearOfChange(web, "one");
    await lands(db, "two", web);
    assert.deepEqual((await web.pods()).map(({ metadata }) => metadata.uid), [pod.metadata.uid]);
  },

  async "an audit finds the pod that is older than a value, and not one whose container has read it since"() {
    const { db, rotate, web } = await given({ hold: "true" }, { web: {} });
    const found = async () =>
      briefly(await audited(node, "-n", db.metadata.namespace)).filter((line) => line.includes("stale "));
    const pod = await web.podOn("one");
    assert.deepEqual(await found(), []);
    await rotate("two");
    assert.deepEqual(await found(), ["possibly-stale shop/db [PASSWORD] < shop/web"]);

    // The proof needs a later second than the last report of the pod's status.
    const lastReport = Math.max(...(await admin.get(pod)).metadata.managedFields.map(({ time }) => Date.parse(time)));
    await eventually(() => Date.now() > lastReport + 1000);
    await admin.delete(db);
    await admin.create(
      secret(db.metadata.namespace, "db", { PASSWORD: "three" }, { annotations: db.metadata.annotations }),
    );
    assert.deepEqual(await found(), ["stale shop/db [PASSWORD] < shop/web"]);
    assert.deepEqual(await web.passwords(), ["one"]);

    await crashClearOfChange(web, "one");
    assert.deepEqual([await found(), await web.passwords()], [[], ["three"]]);
  },

  async "a pod whose container restarted on a value which was then withdrawn is restarted"() {
    const { db, rotate, web } = await given({ hold: "true" }, { web: {} });
    await rotate("withdrawn");
    await staysAt(db, 409, "web Blocked Held");
    await web.crashOnce(await web.podOn("one"));
    await web.runsOn("withdrawn");
    await rotate("one");
    await admin.annotate(db, native({ hold: null }));
    await lands(db, "one", web);
    assert.equal(await web.restarts(), 1);
  },

  async "a typo that follows a change of the database does not land, though every consumer crashed before"() {
    const { db, rotate, api, web } = await given({}, { api: {}, web: {} });
    await Promise.all([api, web].map(async (app) => app.breakDown(await app.podOn("one"))));
    await Promise.all([api, web].map((app) => expect.warning(app, /^Crashing/)));
    await rotate("wrong");
    await Promise.all([api, web].map((app) => app.podOn("wrong")));
    const reply = await waitFor(operator, db);
    assert.equal(reply.status, 409, reply.text);
    assert.match(outcome(reply).join(), /ValueUnproven/, reply.text);
    await rotate("two");
    await lands(db, "two", api, web);
  },

  async "a first failed pull is Pending, and lands once the image is there"() {
    const { db, rotate, web, restore } = await withLostImage({});
    await rotate("two");
    await staysAt(db, 504, "web Pending CannotPull");
    await restore();
    await lands(db, "two", web);
  },

  async "a canary that waits for a node is Pending, and lands once there is one"() {
    const label = `keywake.test/${admin.prefix()}`;
    const nodes = await admin.list("Node");
    const offer = (value) => Promise.all(nodes.map((each) => admin.label(each, { [label]: value })));
    await offer("true");
    const { db, rotate, web } = await given(ONE_BY_ONE, { web: { nodeSelector: { [label]: "true" } } });
    await offer(null);
    await rotate("two");
    const addNode = async () => {
      assert.match(messages(await staysAt(db, 504, "web Pending RolloutSlow")), /cannot be scheduled/);
      await offer("true");
    };
    await landsAfter(addNode, db, "two", web);
    await offer(null);
  },

  async "a pull that still fails at rollout-timeout is a 409 that does not blame the value"() {
    const { db, rotate } = await withLostImage({ ...ONE_BY_ONE, "rollout-timeout": "5s" });
    await rotate("two");
    await eventually(async () => {
      const told = messages(await staysAt(db, 409, "web Blocked RolloutStalled"));
      assert.match(told, /cannot pull/);
      assert.doesNotMatch(told, /correct the value/i);
    }, PATIENCE);
  },

  async "an autoscaler does not reset the soak"() {
    const { db, rotate, canary, rest } = await given({ ...ONE_BY_ONE, "rollout-soak": "12s" }, {
      canary: {},
      rest: {},
    });
    await rotate("two");
    await canary.runsOn("two");
    for (let step = 0; await rest.restarts() === 0; step++) {
      assert.ok(step < 15, "The soak does not end");
      await admin.patch(canary, { spec: { replicas: 2 - step % 2 } });
      await pause(5000);
    }
    await lands(db, "two", canary, rest);
  },

  async "a StatefulSet's pod that never got ready is Blocked, with the command that deletes it"() {
    const { db, rotate, store } = await given({}, { store: { kind: "StatefulSet" } });
    await rotate("unready");
    await store.podOn("unready");
    await rotate("two");
    const told = messages(await staysAt(db, 409, "store Blocked StuckPod"));
    const [, command] = told.match(/kubectl ((?:(?:-n|--namespace) [\w-]+ ?|delete pod store-0 ?){2})/) ??
      assert.fail(told);
    await node.kubectl(...command.trim().split(" "));
    await lands(db, "two", store);
  },

  async "a canary that runs but fails its probe has failed at rollout-timeout"() {
    const { db, rotate, canary, rest } = await given({ ...ONE_BY_ONE, "rollout-timeout": "15s" }, {
      canary: {},
      rest: {},
    });
    const began = new Date().toISOString();
    await rotate("unready");
    await staysAt(db, 409, "canary Blocked RolloutStalled", "rest Blocked RolloutStopped");
    assert.ok(secondsSince(began) >= 15, "It has failed before the timeout");
    await expect.warning(db, /^RolloutStalled/, "canary");
    assert.deepEqual(await restarts(canary, rest), [1, 0]);
  },

  async "a restart of the canary's container resets the soak"() {
    const { db, rotate, canary } = await given({ ...ONE_BY_ONE, "rollout-soak": "25s" }, { canary: {} });
    await rotate("two");
    const first = await canary.runsOn("two");
    await traced(operator, db, ["canary Pending Soaking"]);
    const pod = await canary.crashOnce(first);
    await lands(db, "two", canary);
    const soaked = secondsSince(startOf(pod));
    assert.ok(soaked >= 25, `It has landed ${soaked}s after the container's restart`);
  },
});

// On a quiet node: the order of what happens within one second shows only to watches that keep up.
const deleteButKeepPods = ({ kind, metadata: { namespace, name } }) =>
  node.kubectl("-n", namespace, "delete", kind, name, "--cascade=orphan");

/** Changes what an app's container reads, and returns its new pod, which waits to be admitted. */
async function repoint(app, reading, password) {
  const { spec } = app.manifest.spec.template;
  const containers = [{ ...spec.containers[0], envFrom: [], ...reading }];
  await admin.patch(app, { spec: { template: { spec: { containers } } } });
  return await app.podOn(password);
}

sideBySide("an old pod is waited for, whatever becomes of its workload", {
  async "that is created again under another name, and adopts its ReplicaSet"() {
    const { db, rotate, web } = await given({}, { web: { lingersOn: "one" } });
    const old = await web.podOn("one");
    await deleteButKeepPods(web);
    const shop = await admin.create({ ...web.manifest, metadata: { ...web.manifest.metadata, name: "shop" } });
    await eventually(async () => BASELINE in (await admin.get(shop)).metadata.annotations);
    await rotate("two");
    assert.match(messages(await staysAt(db, 504, "shop Pending OldPodTerminating")), new RegExp(old.metadata.name));
    await landsAfter(() => web.letGo(old), db, "two", web);
  },

  async "that is created again over its pod, after the rotation has gone on without it"() {
    const { db, rotate, store } = await given({ hold: "true" }, { store: { kind: "StatefulSet" } });
    await rotate("two");
    await staysAt(db, 409, "store Blocked Held");
    await deleteButKeepPods(store);
    await admin.annotate(db, native({ hold: null }));
    await admin.create(store.manifest);
    await lands(db, "two", store);
  },

  async "that is deleted before the wait begins"() {
    const { db, rotate, web } = await given({ hold: "true" }, { web: { lingersOn: "one" } });
    const old = await web.podOn("one");
    await rotate("two");
    await admin.delete(web);
    await eventually(async () => (await admin.get(old)).metadata.deletionTimestamp !== undefined);
    await staysAt(db, 504, "web Pending PodsRemain");
    await web.letGo(old);
    assert.deepEqual([outcome(await waitFor(operator, db)), await web.passwords()], [[200], []]);
  },

  async "that switches to another key"() {
    const { db, web } = await given({}, { web: { gated: true } });
    const env = (key) => [{ name: "PASSWORD", valueFrom: { secretKeyRef: { name: "db", key } } }];
    await repoint(web, { env: env("PASSWORD") }, "one");
    await eventually(async () => (await web.runsOn("one")).spec.containers[0].envFrom === undefined, PATIENCE);
    await admin.patch(db, { data: { NEXT: "two" } });
    await lands(db, "one", web);
    await repoint(web, { env: env("NEXT") }, "two");
    await staysAt(db, 504, "web Pending RollingOut");
    await landsAfter(() => web.runsOn("two"), db, "two", web);
    assert.equal(await web.restarts(), 0);
  },

  async "that switches to another Secret, for a wait on either"() {
    const { db, rotate, web } = await given({}, { web: { gated: true } });
    const next = await admin.create(secret(db.metadata.namespace, "next", { PASSWORD: "two" }));
    await repoint(web, { envFrom: [{ secretRef: { name: "next" } }] }, "two");
    await rotate("revoked");
    await staysAt(db, 504, "web Pending PodsRemain");
    await staysAt(next, 504, "web Pending RollingOut");
    await landsAfter(() => web.runsOn("two"), next, "two", web);
    await lands(db, "two", web);
  },
});

test("one kubectl apply gives no needless restart", async (context) => {
  const { shop } = await admin.namespaces("shop");
  const db = secret(shop, "db");
  const apps = ["before", "after"].map((name) => new ServiceApp(node, shop, name));
  const runOn = async (password) => {
    await Promise.all(apps.map((app) => app.runsOn(password)));
    await lands(db, password, ...apps);
    assert.deepEqual(await restarts(...apps), [0, 0]);
  };

  await context.step("when it creates a Secret and Deployments, in either order", async () => {
    await apply(apps[0].manifest, secretManifest(shop, "one"), apps[1].manifest);
    await runOn("one");
  });

  await context.step("when it changes a Secret and then their templates", async () => {
    for (const { manifest } of apps) manifest.spec.template.metadata.annotations = { release: "next" };
    await apply(secretManifest(shop, "two"), ...apps.map(({ manifest }) => manifest));
    await runOn("two");
  });
});

test("what happened while keywake was down, or before it started, gets the same answer", async (context) => {
  const [staged, failing] = await Promise.all([
    given(ONE_BY_ONE, { canary: { gated: true }, rest: {} }),
    given({}, { web: {} }),
  ]);
  await Promise.all([staged.rotate("two"), failing.rotate("two")]);
  await failing.web.breakDown(await failing.web.runsOn("two"));
  const before = await waitFor(operator, failing.db);
  await staysAt(staged.db, 504, "canary Pending RolloutSlow", "rest Pending WaitingForSlot");

  await operator.kill();
  await admin.request("PUT", await admin.path(staged.rest), staged.rest.manifest);
  await operator.start();

  await context.step("a workload that was ready and then failed was not unhealthy before", async () => {
    const replies = await Promise.all([
      waitFor(operator, failing.db),
      waitByCommand(node, failing.db, "--system-namespace", SYSTEM),
    ]);
    for (const { body } of [before, ...replies]) {
      assert.deepEqual(answer(body), { outstanding: ["web Blocked Crashing"], advisories: [] });
    }
  });

  await context.step("a workload that lost its baseline while it waited is restarted in its turn", async () => {
    const { db, canary, rest } = staged;
    assert.equal((await waitFor(operator, db, "wait=3s")).status, 504);
    assert.equal(await rest.restarts(), 0);
    await canary.runsOn("two");
    await lands(db, "two", canary, rest);
    assert.deepEqual(await restarts(canary, rest), [1, 1]);
  });
});
