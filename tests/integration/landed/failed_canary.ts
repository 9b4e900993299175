import assert from "node:assert/strict";
import { messages, outcome } from "../../support/answers.ts";
import { eventually, native, secret, test } from "../../support/mod.ts";
import { waitFor } from "../../support/rotation.ts";
import { sideBySide } from "../../support/side_by_side.ts";
import { deployment, Fleet, reads } from "../../support/workloads.ts";
import { admin, expect, inPlace, leader, MINUTES, ONE_BY_ONE, staysAt, withFailedCanary, withSource } from "./scene.ts";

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
