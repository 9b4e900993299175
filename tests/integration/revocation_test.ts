// When a RotatingSecret's hooks run, and above all when revoke does not.
import assert from "node:assert/strict";
import { useCrds } from "../support/crds.ts";
import { startEndpoint } from "../support/endpoint.ts";
import {
  afterThisTest,
  configMap,
  eventually,
  native,
  secret,
  startOperator,
  startProxy,
  test,
  useCluster,
} from "../support/mod.ts";
import { HOOKS, withRotation } from "../support/rotating.ts";
import { call, healthyFleet, keywake, pathOf, waitFor } from "../support/rotation.ts";
import { scratch } from "../support/scratch.ts";
import { inPlace } from "../support/staging.ts";
import { expectReason, urlTemplate } from "../support/templates.ts";
import { deployment, reads } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
useCrds(cluster, "RotatingSecret", "SecretTemplate");

const ROTATED = ["create app_a", "create app_b", "revoke app_a"];
const ROLLED_BACK = ["create app_a", "create app_b", "revoke app_b"];

/** With an operator of its own, and a destination. */
async function withHooks(spec?, flags = {}) {
  const system = await admin.namespace(`system-${admin.prefix()}`);
  const [endpoint, folder] = [startEndpoint(), scratch()];
  afterThisTest(() => folder[Symbol.dispose]());
  await admin.create(secret(system, "chat", { url: endpoint.url }));
  const file = folder.write("to.yaml", {
    destinations: [{ name: "chat", type: "slack", secret: "chat" }],
  });
  const operator = await startOperator(cluster, {
    "restart-debounce": "0s",
    "system-namespace": system,
    "notify-file": file,
    ...flags,
  });
  const world = await withRotation(cluster, operator, spec);
  const { resource, database, home } = world;
  return {
    ...world,
    operator,
    endpoint,
    told: (pattern) =>
      eventually(() => endpoint.posts.some(({ text }) => /RotatingSecret/.test(text) && pattern.test(text))),

    /** Waits for the end, and checks what the hooks did and that no value has gone where it must not. */
    async expectEnd(reason, calls) {
      await world.expectReason(reason);
      assert.deepEqual(database.calls, calls);
      database.assertNoLoginFailed();
      const { password } = await admin.data(world.db);
      assert.deepEqual([...database.users.values()], [password]);
      const jobs = await admin.list("Job", { namespace: home });
      const said = JSON.stringify([
        operator.logs,
        endpoint.posts,
        jobs,
        await admin.get(resource),
        await admin.list("Event"),
      ]);
      assert.ok(!database.passwords.some((each) => said.includes(each) || said.includes(btoa(each))));
      const kept = (await admin.list("Secret", { namespace: home })).flatMap(({ data }) => Object.values(data));
      assert.deepEqual(database.passwords.filter((each) => kept.includes(each)), [password]);
    },
  };
}

test("a wait covers both hooks and the overlap, and a request in mid-rotation gives one more, afterwards", async () => {
  const { operator, resource, database, fleet, store, endpoint, expectPhase, expectEnd } = await withHooks({
    overlap: "2s",
  });
  await operator.trigger(resource);
  await expectPhase("Overlapping");
  const { landed } = JSON.parse((await admin.get(store)).metadata.annotations["keywake.dev/store"]).run;
  await operator.trigger(resource);
  await eventually(async () =>
    /"requested":3/.test((await admin.get(store)).metadata.annotations["keywake.dev/store"])
  );
  await admin.annotate(resource, native({ rotate: "2" }));
  const waiting = keywake(
    cluster.kubeconfig,
    "wait",
    "rotatingsecret/db",
    "-n",
    resource.metadata.namespace,
    `--system-namespace=${operator.flags["system-namespace"]}`,
  );
  await eventually(() => database.calls.length > 2);
  assert.ok(Date.now() >= Date.parse(landed.at) + 2000);
  assert.equal((await waiting).code, 0);
  assert.deepEqual(database.calls, [...ROTATED, "create app_a", "revoke app_b"]);
  await expectEnd("Published", database.calls);
  assert.deepEqual(await fleet.order(), ["canary", "last", "canary", "last"]);
  for (const { text } of await endpoint.received(2)) {
    assert.match(text, /RotatingSecret.*has landed.*Its hook has revoked/);
  }
});

test("a failed hook is reported and retried, and nothing is published or forgotten meanwhile", async () => {
  const { operator, resource, database, db, hooks, store, told, expectEnd, expectPhase } = await withHooks();
  database.broken = new Set(["create", "revoke"]);
  const { status, body } = await waitFor(operator, resource);
  assert.deepEqual([status, body.outstanding[0].reason], [409, "HookFailed"]);
  await told(/hook create has failed.*logs job\/db-create-2-/);
  await expect.untouched(db);

  database.broken.delete("create");
  await operator.trigger(resource);
  await expectPhase("Revoking");
  await told(/hook revoke has failed/);
  assert.equal((await admin.data(store))["previous.password"], db.data.password);
  const refused = await keywake(cluster.kubeconfig, "rotate", "db", "-n", db.metadata.namespace, "--abort");
  assert.match(refused.err, /may have been revoked/);
  database.broken.clear();
  await admin.patch(hooks[1], { spec: { schedule: "@monthly" } });
  await expectEnd("Published", ROTATED);
});

test("only a hook that has succeeded counts as a revocation, whatever the spec says by then", async () => {
  const { operator, home, resource, database, db, store, told, expectReason } = await withHooks({ announce: true });
  const expectRecord = async (revoked, pattern) => {
    const { lastRotation, message } = await expectReason("Published");
    assert.equal(lastRotation.revoked, revoked);
    assert.match(message, pattern);
  };
  const flags = ["-n", home, "--timeout=60s", `--system-namespace=${operator.flags["system-namespace"]}`];
  const outputOf = async (...args) => (await keywake(cluster.kubeconfig, ...args, ...flags)).out;
  assert.match(
    await outputOf("rotate", "db", "--wait"),
    /has landed.*\nIts hook has revoked the value that rotation 2 replaced/,
  );
  await admin.patch(resource, { spec: { announce: false, hooks: { revoke: null } } });
  await expectRecord(true, /Its hook has revoked/);

  await admin.patch(resource, { spec: { hooks: HOOKS } });
  const { password } = await admin.data(db);
  database.broken.add("revoke");
  await admin.annotate(resource, native({ rotate: "3" }));
  await expectReason("HookFailed");
  await admin.patch(resource, { spec: { hooks: { revoke: null } } });
  const unrevoked = /No hook has revoked the value that rotation 3 replaced/;
  await expectRecord(false, unrevoked);
  await admin.patch(resource, { spec: { hooks: HOOKS } });
  await expectRecord(false, unrevoked);
  await told(unrevoked);
  assert.match(await outputOf("wait", "rotatingsecret/db"), unrevoked);
  assert.ok(database.accepts(password));

  // A store that was written without the field.
  const record = JSON.parse((await admin.get(store)).metadata.annotations["keywake.dev/store"]);
  delete record.last.revoked;
  await admin.annotate(store, native({ store: JSON.stringify(record) }));
  await eventually(() => expectRecord(undefined, /It is not recorded whether/));
});

test("a reader that has not opted in, a bare Pod and a pod whose copy is gone each hold revoke up, by name", async () => {
  const { operator, a, b, resource, database, password, told, expectEnd } = await withHooks();
  const legacy = (await healthyFleet(admin, operator, deployment(b, "legacy", password, {}))).named("legacy");
  const { spec } = legacy.spec.template;
  const [bare, stranded] = await admin.createAll(
    [[b, "bare"], [a, "stranded"]].map(([namespace, name]) => ({ kind: "Pod", metadata: { namespace, name }, spec })),
  );
  for (const pod of [bare, stranded]) await eventually(async () => (await admin.get(pod)).status.phase === "Running");
  const expectHeld = async (pattern) => {
    await told(pattern);
    assert.match((await admin.get(resource)).status.stall.message, pattern);
    assert.deepEqual(database.calls, ROTATED.slice(0, 2));
  };
  await operator.trigger(resource);
  await expectHeld(/Deployment \S+legacy \(NotOptedIn\)/);
  const { code, out } = await keywake(
    cluster.kubeconfig,
    "wait",
    "rotatingsecret/db",
    "-n",
    resource.metadata.namespace,
  );
  assert.deepEqual([code, /HeldUp/.test(out)], [1, true]);

  await admin.delete(legacy);
  await admin.patch(resource, { spec: { target: { annotations: native({ "mirror-to": b }) } } });
  await expect.gone(secret(a, "db"));
  await operator.kill();
  await operator.start();
  await expectHeld(/Pod \S+bare \(PodRemains\)/);
  await admin.delete(bare);
  await admin.delete(deployment(a, "canary"));
  await expectHeld(/Pod \S+stranded \(PodRemains\).*no longer follows/);
  await admin.delete(stranded);
  await expectEnd("Published", ROTATED);
});

test("a pod whose copy is gone holds revoke up even if the watch has yet to show it", async () => {
  await using proxy = await startProxy(cluster);
  const flags = { kubeconfig: proxy.kubeconfig, "watch-timeout": "10m" };
  const { operator, a, b, resource, db, database, fleet, told, expectEnd } = await withHooks({}, flags);
  const { spec } = fleet.named("canary").spec.template;
  const pod = (namespace, name) => ({ kind: "Pod", metadata: { namespace, name }, spec });
  // With these, a wait lists only the pods in its chain's namespaces.
  await admin.createAll(Array.from({ length: 110 }, (_, at) => pod("default", `crowd-${at}`)));
  const bare = await admin.create(pod(b, "bare"));
  await operator.settled();
  await operator.trigger(resource);
  await told(/Pod \S+bare/);
  await admin.delete(fleet.named("canary"));
  await eventually(async () => (await admin.list("Pod", { namespace: a })).length === 0);
  await operator.settled();

  const watching = proxy.hold({ verb: "watch", resource: "pods" });
  for (const watch of proxy.watches({ resource: "pods" })) watch.mute();
  const stranded = await admin.create(pod(a, "stranded"));
  await admin.patch(resource, { spec: { target: { annotations: native({ "mirror-to": b }) } } });
  await expect.gone(secret(a, "db"));
  await admin.delete(bare);
  assert.equal((await waitFor(operator, db)).status, 200);
  await told(/Pod \S+stranded/);
  assert.deepEqual(database.calls, ROTATED.slice(0, 2));
  watching.release();
  await admin.delete(stranded);
  await expectEnd("Published", ROTATED);
});

test("after a rollback the new value is revoked, and the wait says that nothing was rotated", async () => {
  const annotations = { "rollout-copies": "staged", "on-failure": "rollback" };
  const { operator, resource, database, db, fleet, expectEnd } = await withHooks({ annotations });
  database.broken.add("login");
  const { status, body } = await waitFor(operator, resource);
  assert.deepEqual([status, /rolled back/.test(body.error + JSON.stringify(body.outstanding))], [409, true]);
  await expectEnd("RolledBack", ROLLED_BACK);
  assert.match(
    (await expectReason(admin, resource, "RolledBack")).message,
    /Its hook has revoked the value .* gave up/,
  );
  await expect.data(db, db.data);
  assert.deepEqual(await fleet.order(), ["canary", "canary"]);

  database.broken.clear();
  assert.equal((await waitFor(operator, resource)).status, 200);
  await expectEnd("Published", [...ROLLED_BACK, "create app_b", "revoke app_a"]);
});

test("a failed canary holds revoke up until the rotation is aborted, even if the resource was deleted meanwhile", async () => {
  const { operator, home, b, resource, database, db, told, expectEnd, expectPhase } = await withHooks();
  const mounting = deployment(b, "mounting", [reads.key(db, "password"), reads.volume(db)], inPlace(3));
  await healthyFleet(admin, operator, mounting);
  database.broken.add("login");
  await operator.trigger(resource);
  await told(/Nothing is revoked, because of Deployment \S+canary.*--abort/);
  assert.ok(database.accepts(db.data.password));

  await admin.delete(resource);
  await operator.settled();
  await admin.create({ kind: resource.kind, metadata: { namespace: home, name: "db" }, spec: resource.spec });
  await eventually(() => expectPhase("Landing"));
  assert.equal((await keywake(cluster.kubeconfig, "rotate", "rotatingsecret/db", "-n", home, "--abort")).code, 0);
  // It never restarted, but its kubelet may have put the new value into its file.
  await eventually(async () =>
    assert.match((await admin.get(resource)).status.conditions[0].message, /mounting.*FileMayLag/)
  );
  assert.deepEqual(database.calls, ROLLED_BACK.slice(0, 2));
  await admin.delete(mounting);
  await expectEnd("RolledBack", ROLLED_BACK);
  await expect.data(db, db.data);
});

test("a store that is lost in mid-rotation is reported, and the user in use gets no new password meanwhile", async () => {
  const { operator, resource, database, db, store, expectPhase, expectReason } = await withHooks({
    annotations: { hold: "true" },
  });
  await operator.trigger(resource);
  await expectPhase("Landing");
  await eventually(async () => (await admin.data(db)).username === "app_b");
  await admin.delete(resource);
  await admin.delete(store);
  await admin.create({ ...resource, metadata: { namespace: db.metadata.namespace, name: "db" } });
  await eventually(() => expectReason("HeldUp"));
  assert.equal((await call(operator, "GET", `/v1/trace/${pathOf(resource)}`)).body.state, "Blocked");
  await admin.patch(resource, { spec: { target: { annotations: native({ hold: null }) } } });
  assert.match((await expectReason("ValuesLost")).message, /revoke it by hand/);
  assert.deepEqual(database.calls, ROTATED.slice(0, 2));
  database.assertNoLoginFailed();
});

test("with both Secrets lost, a rotation on request spares the user in use, and says what it could not revoke", async () => {
  const { operator, resource, database, db, store, expectReason } = await withHooks();
  await operator.kill();
  for (const each of [db, store]) await admin.delete(each);
  await operator.start();
  await expectReason("ValuesLost");
  const { status, body } = await waitFor(operator, resource);
  assert.deepEqual([status, /revoke it by hand/.test(body.outstanding[0].message)], [409, true]);
  assert.deepEqual(database.calls, ROTATED.slice(0, 2));
  database.assertNoLoginFailed();
});

test("a template holds revoke up while it lacks an input, and so does a pod that read a key which it has dropped", async () => {
  const { operator, a, resource, database, told, expectEnd } = await withHooks();
  const template = await admin.create(urlTemplate(a));
  await expectReason(admin, template, "Rendered");
  const { spec } = deployment(a, "bare", reads.key(secret(a, "url"), "URL")).spec.template;
  const bare = await admin.create({ kind: "Pod", metadata: { namespace: a, name: "bare" }, spec });
  await eventually(async () => (await admin.get(bare)).status.phase === "Running");
  await admin.patch(template, {
    spec: { inputs: { more: { configMap: "none" } }, data: { URL: null, DSN: "{{ db.password }}" } },
  });
  await operator.trigger(resource);
  await told(/url \(InputMissing\)/);
  await admin.patch(template, { spec: { inputs: { more: null } } });
  await told(/Pod \S+bare \(PodRemains\)/);
  assert.deepEqual(database.calls, ROTATED.slice(0, 2));
  await admin.delete(bare);
  await expectEnd("Published", ROTATED);
});

test("a staged template below rolls the rotation back if it rejects the new value, and not for another input", async () => {
  const { operator, home, a, resource, database, expectEnd, expectPhase } = await withHooks({ overlap: "1h" });
  const settings = await admin.create(configMap(home, "settings", { prefix: "" }));
  const staged = native({ "mirror-to": a, "rollout-copies": "staged", "on-failure": "rollback", "rollout-soak": "0s" });
  const data = { URL: "{{ app.prefix }}{{ db.password }}@db" };
  await admin.create(
    urlTemplate(home, { inputs: { app: { configMap: "settings" } }, data, target: { annotations: staged } }),
  );
  await eventually(() => admin.get(secret(a, "url")));
  await healthyFleet(admin, operator, deployment(a, "by-url", reads.key(secret(a, "url"), "URL"), inPlace(0)));
  database.broken.add("login");
  await operator.trigger(resource);
  await eventually(async () =>
    assert.match((await admin.get(resource)).status.conditions[0].message, /rolled back.*stays valid/)
  );
  await admin.patch(resource, { spec: { overlap: "0s" } });
  await expectEnd("RolledBack", ROLLED_BACK);

  database.broken.clear();
  await admin.patch(resource, { spec: { overlap: "1h" } });
  await operator.trigger(resource);
  await expectPhase("Overlapping");
  await admin.patch(settings, { data: { prefix: "wrong" } });
  await expectReason(admin, resource, "HeldUp");
  await admin.patch(settings, { data: { prefix: "" } });
  await admin.patch(resource, { spec: { overlap: "0s" } });
  await expectEnd("Published", [...ROLLED_BACK, "create app_b", "revoke app_a"]);
});

test("a misspelt user is corrected in the spec", async () => {
  const { operator, resource, database, expectReason, expectEnd } = await withHooks({
    alternate: { username: ["app_a", "typo"] },
  });
  database.broken.add("create");
  await operator.trigger(resource);
  await expectReason("HookFailed");
  database.broken.clear();
  await admin.patch(resource, { spec: { alternate: { username: ["app_a", "app_b"] } } });
  await expectEnd("Published", ROTATED);
});

test("killed after each of its writes, before the reply, keywake loses no value and runs each hook once", async () => {
  await using proxy = await startProxy(cluster);
  const staged = { annotations: { "rollout-copies": "staged" } };
  const { operator, home, resource, expectEnd } = await withHooks(staged, { kubeconfig: proxy.kubeconfig });
  let kills = 0;
  const isStep = ({ write, resource, path }) =>
    write && /secrets|jobs/.test(resource) && path.includes(home) && !/rotatingsecrets/.test(path);
  proxy.intercept(isStep, async (_request, forward) => {
    const reply = await forward();
    if (!reply.ok) return reply;
    await operator.kill();
    kills++;
    return new Response("killed", { status: 502 });
  });
  await admin.annotate(resource, native({ rotate: "2" }));
  await eventually(async () => {
    if (!operator.running) operator.spawn();
    assert.partialDeepStrictEqual((await admin.get(resource)).status, { phase: "Ready", rotation: 2 });
  }, { timeout: 90_000 });
  await expectEnd("Published", ROTATED);
  // Four steps in the store, the target twice, and for each hook a Job and the life of its Secret.
  assert.ok(kills >= 12, `only ${kills} kills`);
});
