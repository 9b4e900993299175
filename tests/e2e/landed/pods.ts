import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { messages, outcome, traced } from "../../support/answers.ts";
import { audited, briefly } from "../../support/audit.ts";
import { PATIENCE } from "../../support/installed.ts";
import { eventually, native, secret } from "../../support/mod.ts";
import { waitFor } from "../../support/rotation.ts";
import { sideBySide } from "../../support/side_by_side.ts";
import { RESTARTED_AT } from "../service_app.ts";
import {
  admin,
  expect,
  given,
  lands,
  landsAfter,
  node,
  ONE_BY_ONE,
  operator,
  restarts,
  secondsSince,
  startOf,
  staysAt,
  withLostImage,
} from "./scene.ts";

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
