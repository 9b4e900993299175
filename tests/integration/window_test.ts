import assert from "node:assert/strict";
import { startKubelet } from "../support/kubelet.ts";
import { eventually, native, secret, test } from "../support/mod.ts";
import { useCluster, useOperator } from "../support/mod.ts";
import { healthyFleet, waitFor } from "../support/rotation.ts";
import { closedWindow, ONE, withStagedSource } from "../support/staging.ts";
import { deployment, reads } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
const operator = useOperator(cluster, { "restart-debounce": "0s", "delete-grace": "2s" });

const staged = (annotations?, decide?) => withStagedSource(cluster, operator, annotations, decide);

test("a source's window keeps its copies and restarts, the trace says when it opens, and promote overrides it", async () => {
  const { window, opens } = closedWindow();
  const { db, fleet, rotate, expectCopies, steer } = await staged({ "restart-window": window });
  await rotate("s3cr3t-two");
  const { status, body } = await waitFor(operator, db, "wait=2s");
  assert.equal(status, 504);
  for (const name of ["canary", "last"]) {
    assert.ok(body.outstanding.find((item) => item.name === name).message.endsWith(`opens at ${opens}`));
  }
  await expectCopies(ONE, ONE, ONE);
  await fleet.expectRollouts({});
  assert.equal((await steer("promote")).status, 202);
  assert.equal((await waitFor(operator, db)).status, 200);
  await fleet.expectRollouts(fleet.each(1));
});

test("a workload's window keeps its staged copy on the last good value, and those behind it", async () => {
  const { db, fleet, rotate, expectCopies } = await staged();
  await admin.annotate(fleet.named("last"), native({ "restart-window": closedWindow().window }));
  await rotate("s3cr3t-two");
  await fleet.expectRollouts({ canary: 1 });
  await expectCopies("s3cr3t-two", ONE, ONE);
  await admin.annotate(fleet.named("last"), native({ "restart-window": null }));
  assert.equal((await waitFor(operator, db)).status, 200);
});

test("a workload's window holds its restart alone, until it opens", async () => {
  const { home } = await admin.namespaces("home");
  const db = await admin.create(secret(home, "db", { password: ONE }));
  startKubelet(admin, home);
  // The window is open for the first five seconds of each minute, and the change comes outside that.
  const windowed = native({ "restart": "true", "restart-window": "* * * * * for 5s in Asia/Kolkata" });
  const fleet = await healthyFleet(
    admin,
    operator,
    deployment(home, "free", reads.key(db, "password")),
    deployment(home, "nightly", reads.key(db, "password"), windowed),
  );
  await eventually(() => new Date().getUTCSeconds() > 5 && new Date().getUTCSeconds() < 50);
  await admin.patch(db, { data: { password: "s3cr3t-two" } });
  await fleet.expectRollouts({ free: 1 });
  assert.equal((await waitFor(operator, db)).status, 200);
  const { annotations } = (await admin.get(fleet.named("nightly"))).spec.template.metadata;
  assert.ok(new Date(annotations["keywake.dev/restarted-at"]).getUTCSeconds() < 5);
});

/** `neighbour` also reads `api`, whose new value is outside its window. */
async function besideClosedWindow(apiAnnotations) {
  const scene = await staged();
  const { home, a, fleet } = scene;
  const all = native({ "mirror-to": a, "restart-window": closedWindow().window, ...apiAnnotations });
  const api = await admin.create(secret(home, "api", { token: ONE }, { annotations: all }));
  const { metadata } = await expect.data(secret(a, "api"), api.data);
  await admin.annotate(fleet.named("neighbour"), native({ "restart-on": "secret/api" }));
  await operator.settled();
  // A change within the second of the copy's creation would be taken to have reached it.
  await eventually(() => Date.now() > Date.parse(metadata.creationTimestamp) + 1000);
  return { ...scene, api, changeApi: () => admin.patch(api, { data: { token: "wrong" } }) };
}

test("another Secret's staged value stays outside its window through a rotation, a promotion and a rollback", async () => {
  const { db, a, rotate, steer, changeApi, expectHistory } = await besideClosedWindow({
    "rollout-copies": "staged",
  });
  await changeApi();
  await rotate("s3cr3t-two");
  assert.equal((await waitFor(operator, db)).status, 200);
  await expectHistory("Landed");
  await rotate("wrong");
  await expectHistory("Stalled", "Landed");
  await steer("abort");
  await expectHistory("RolledBack", "Landed");
  await rotate("s3cr3t-three");
  await steer("promote");
  assert.equal((await waitFor(operator, db)).status, 200);
  assert.deepEqual(await admin.data(secret(a, "api")), { token: ONE });
});

test("a consumer that waits for a slot of another source alone holds up nobody here", async () => {
  const { db, fleet, rotate, changeApi } = await besideClosedWindow({ "rollout-batch": "1" });
  await admin.annotate(fleet.named("neighbour"), native({ "rollout-order": "0" }));
  await admin.annotate(db, native({ "rollout-soak": "2s" }));
  await rotate("s3cr3t-two");
  await eventually(async () => (await fleet.order()).includes("neighbour"));
  await changeApi();
  assert.equal((await waitFor(operator, db, "wait=40s")).status, 200);
});
