// A RotatingSecret's own Secret: what makes, keeps and changes it.
import assert from "node:assert/strict";
import { useCrds } from "../support/crds.ts";
import { startKubelet } from "../support/kubelet.ts";
import { eventually, native, secret, test, useCluster, useOperator } from "../support/mod.ts";
import { runPlan } from "../support/plan.ts";
import { hook, HOOKS, rotatingSecret } from "../support/rotating.ts";
import { healthyFleet, keywake, waitFor } from "../support/rotation.ts";
import { expectReason } from "../support/templates.ts";
import { deployment, FOLLOW_ALL, reads } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
useCrds(cluster, "RotatingSecret");
const operator = useOperator(cluster, { "restart-debounce": "0s" });

async function withValue(spec = {}) {
  const { a } = await admin.namespaces("a");
  const resource = await admin.create(rotatingSecret(a, "db", spec));
  await expectReason(admin, resource, "Published");
  return { a, resource, db: await admin.get(secret(a, "db")), store: secret(a, "keywake-store-db") };
}

test("a value is made once, and nothing but a request for this very resource makes another", async () => {
  const { a, resource, db, store } = await withValue({ schedule: "0 4 1 1 *", timeZone: "Asia/Tokyo" });
  assert.match(db.data.password, /^[A-Za-z0-9]{32}$/);
  assert.match((await admin.get(resource)).status.nextRotation, /-12-31T19:00:00Z$/);
  await admin.apply(rotatingSecret(a, "db", { generate: { password: { length: 40 } } }), { force: true });
  await operator.trigger();
  assert.equal((await waitFor(operator, db)).status, 200);
  await operator.kill();
  await operator.start();
  await operator.settled();
  await expect.untouched(db);

  assert.equal((await waitFor(operator, resource)).status, 200);
  assert.match((await admin.data(db)).password, /^\w{40}$/);
  assert.deepEqual(Object.keys(await admin.data(store)), ["present.password"]);
  const { code, out } = await keywake(cluster.kubeconfig, "rotate", "db", "-n", a, "--wait");
  assert.deepEqual([code, /has landed/.test(out)], [0, true]);
  // As when Git brings an earlier request back.
  await admin.annotate(resource, native({ rotate: "2" }));
  await operator.settled();
  assert.partialDeepStrictEqual((await admin.get(resource)).status, { phase: "Ready", rotation: 3 });
});

test("a wait fails if its request is taken back before any leader has seen it", async () => {
  const { a, resource } = await withValue();
  await operator.kill();
  const waiting = keywake(cluster.kubeconfig, "rotate", "db", "-n", a, "--wait", "--timeout", "20s");
  await eventually(async () => "keywake.dev/rotate" in (await admin.get(resource)).metadata.annotations);
  await admin.annotate(resource, native({ rotate: null }));
  const { code, out } = await waiting;
  assert.deepEqual([code, /RequestWithdrawn/.test(out)], [1, true], out);
});

test("a schedule that fell due while keywake was down gives one rotation, which a plan shows", async () => {
  const { resource, db, store } = await withValue({ schedule: "0 4 1 1 *" });
  await operator.kill();
  const record = JSON.parse((await admin.get(store)).metadata.annotations["keywake.dev/store"]);
  record.schedule.after = "2020-06-01T00:00:00Z";
  await admin.annotate(store, native({ store: JSON.stringify(record) }));
  const { changes } = JSON.parse((await runPlan({ kubeconfig: cluster.kubeconfig, output: "json" })).stdout);
  assert.ok(changes.some(({ name, detail }) => name === "db" && detail.endsWith("sets password")));
  await expect.untouched(db);
  await operator.start();
  await eventually(async () =>
    assert.partialDeepStrictEqual((await admin.get(resource)).status, { phase: "Ready", rotation: 2 })
  );
  await operator.settled();
  assert.equal((await admin.get(resource)).status.rotation, 2);
});

test("a lost or edited Secret is put back whole, and with the store gone too nothing is made unasked", async () => {
  const { resource, db, store } = await withValue();
  const { data } = await admin.patch(db, { data: { host: "pg" } });
  await operator.settled();
  await admin.delete(db);
  await expect.data(db, data);
  await admin.patch(db, { data: { password: "edited" } });
  await expect.data(db, data);
  await admin.delete(store);
  await expect.data(store, { "present.password": data.password, "other.host": "pg" });

  await operator.kill();
  for (const each of [db, store]) await admin.delete(each);
  await operator.start();
  await expectReason(admin, resource, "ValuesLost");
  await expect.absent(db, store);
  assert.equal((await waitFor(operator, resource)).status, 200);
  assert.notEqual((await admin.data(db)).password, data.password);
});

test("a Secret that exists is taken over only with adopt, keeps its values, and outlives the resource", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const data = { password: "s3cr3t", username: "app_a\n", host: "pg" };
  const db = await admin.create(secret(a, "db", data, { annotations: native({ "mirror-to": b }) }));
  const spec = { alternate: { username: ["app_a", "app_b"] } };
  const resource = await admin.create(rotatingSecret(a, "db", spec));
  assert.match((await expectReason(admin, resource, "NameClash")).message, /adopt: true/);
  await expect.untouched(db);
  await admin.patch(resource, { spec: { adopt: true } });
  await expectReason(admin, resource, "Published");
  await expect.data(db, data);
  for (const [namespace, name, why] of [[b, "db", /is a copy/], [a, "twin", /is the RotatingSecret db's/]]) {
    const other = await admin.create(rotatingSecret(namespace, name, { adopt: true, target: { name: "db" } }));
    assert.match((await expectReason(admin, other, "NameClash")).message, why);
    await admin.delete(other);
  }

  assert.equal((await waitFor(operator, resource)).status, 200);
  const rotated = await admin.get(db);
  assert.partialDeepStrictEqual(rotated.data, { username: "app_b", host: "pg" });
  await admin.patch(resource, { spec: { target: { name: "moved" } } });
  await expectReason(admin, resource, "TargetChanged");
  await admin.delete(resource);
  await expect.gone(secret(a, "keywake-store-db"));
  await expectReason(admin, await admin.create(rotatingSecret(a, "db", spec)), "Published");
  await expect.untouched(rotated);
});

test("an adopted Secret that is created anew with another type keeps all its labels and annotations", async () => {
  const { a } = await admin.namespaces("a");
  const metadata = { labels: { team: "shop" }, annotations: { "example.com/owner": "shop" } };
  const db = await admin.create(secret(a, "db", { password: "s3cr3t" }, { metadata, type: "example.com/old" }));
  await admin.create(rotatingSecret(a, "db", { adopt: true, target: { type: "Opaque" } }));
  await eventually(async () => assert.equal((await admin.get(db))?.type, "Opaque"));
  assert.partialDeepStrictEqual((await admin.get(db)).metadata, metadata);
});

test("no rotation begins while an adopted Secret does not say which user is in use", async () => {
  const { a } = await admin.namespaces("a");
  const db = await admin.create(secret(a, "db", { password: "s3cr3t" }));
  await admin.createAll([hook(a, "create"), hook(a, "revoke")]);
  const resource = await admin.create(
    rotatingSecret(a, "db", { adopt: true, hooks: HOOKS, alternate: { user: ["x", "y"] } }),
  );
  await operator.trigger(resource);
  assert.match((await expectReason(admin, resource, "KeyMissing")).message, /which user is in use/);
  await admin.patch(db, { data: { user: "x" } });
  await eventually(async () => assert.equal((await admin.data(secret(a, "keywake-store-db")))["next.user"], "y"));
});

test("a key that the spec gains waits for a rotation, and one that it drops stays as it is", async () => {
  const { resource, db } = await withValue();
  await admin.patch(resource, { spec: { generate: { password: null, token: { encoding: "hex", length: 16 } } } });
  await expectReason(admin, resource, "KeyMissing");
  assert.equal((await waitFor(operator, resource)).status, 200);
  const { password, token } = await admin.data(db);
  assert.deepEqual([password, /^[\da-f]{32}$/.test(token)], [db.data.password, true]);
});

test("an announced key lands before the switch, and the previous one stays until that has landed", async () => {
  const { a, resource, db } = await withValue({ announce: true });
  const started = [];
  startKubelet(admin, a, async (_, pod) => {
    const others = (await admin.list("Pod", { namespace: a })).filter(({ metadata }) =>
      metadata.uid !== pod.metadata.uid
    );
    started.push({ keys: await admin.data(db), others: others.length });
    return "ready";
  });
  await healthyFleet(admin, operator, deployment(a, "signer", reads.volume(db), FOLLOW_ALL));
  assert.equal((await waitFor(operator, resource)).status, 200);
  const [old, fresh] = [db.data.password, (await admin.data(db)).password];
  assert.deepEqual(started, [
    { keys: { "password": old }, others: 0 },
    { keys: { "password": old, "password.next": fresh }, others: 1 },
    { keys: { "password": fresh, "password.previous": old }, others: 1 },
    { keys: { "password": fresh }, others: 1 },
  ]);
});

test("no rotation begins unless both hooks exist, consent and are suspended, and keywake may create Jobs", async () => {
  const { a } = await admin.namespaces("a");
  const resource = await admin.create(rotatingSecret(a, "db", { hooks: HOOKS }));
  await expectReason(admin, resource, "HookMissing");
  await admin.create(hook(a, "create"));
  const revoke = await admin.create(hook(a, "revoke", native({ "hook-for": "other" }), {}));
  assert.match((await expectReason(admin, resource, "HookNotAllowed")).message, /revoke.*does not consent/);
  await admin.annotate(revoke, native({ "hook-for": "other, DB" }));
  await expect.warning(resource, "spec.suspend");

  await operator.kill();
  await admin.patch(revoke, { spec: { suspend: true } });
  await operator.start({ "rotation-hooks": false });
  await expectReason(admin, resource, "HooksOff");
  assert.deepEqual([await admin.list("Job", { namespace: a }), await admin.list("Secret", { namespace: a })], [[], []]);
  await operator.kill();
});
