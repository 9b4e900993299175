import assert from "node:assert/strict";
import { startKubelet } from "../support/kubelet.ts";
import { afterThisTest, configMap, eventually, native, secret, startProxy, test } from "../support/mod.ts";
import { useCluster, useOperator } from "../support/mod.ts";
import { brief, call, healthyFleet, keywake, pathOf, waitFor } from "../support/rotation.ts";
import { inPlace, ONE, withStagedSource } from "../support/staging.ts";
import { deployment, reads, rolloutsOf } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
const operator = useOperator(cluster, { "restart-debounce": "0s", "delete-grace": "2s" });

const staged = (annotations?, decide?) => withStagedSource(cluster, operator, annotations, decide);

async function stalled(annotations?) {
  const scene = await staged(annotations);
  await scene.rotate("wrong");
  await expect.warning(scene.db, /^RolloutStalled/, "canary");
  await scene.expectCopies("wrong", ONE, ONE);
  return scene;
}

test("each copy gets the value in its first consumer's turn, with one write, and the idle one last", async () => {
  await using proxy = await startProxy(cluster);
  await operator.kill();
  await operator.start({ kubeconfig: proxy.kubeconfig });
  afterThisTest(() => operator.kill());
  const { db, prefix, lastGood, rotate, expectCopies, expectHistory } = await staged();
  const since = proxy.record();
  await rotate("s3cr3t-two");
  assert.equal((await waitFor(operator, db)).status, 200);
  assert.deepEqual(await admin.data(lastGood), { password: "s3cr3t-two" });
  await expectCopies("s3cr3t-two", "s3cr3t-two", "s3cr3t-two");
  const steps = since(({ write, resource, body }) => write && (resource === "secrets" || body.includes("restarted-at")))
    .map(({ namespace, name }) => `${namespace.replace(`${prefix}-`, "")}/${name}`);
  assert.deepEqual(steps.slice(0, 5), ["a/db", "a/canary", "b/db", "b/last", "a/neighbour"]);
  assert.deepEqual(steps.slice(5).sort(), ["home/keywake-last-good-db", "idle/db"]);
  const [{ manager, keys, consumers }] = await expectHistory("Landed");
  assert.deepEqual([manager, keys, consumers.total], ["admin", ["password"], 3]);
});

test("while a wrong value stands, a copy is repaired, recreated and created with the last good one", async () => {
  const { db, a, b, idle, prefix, fleet, rotate, expectCopies, expectHistory } = await stalled();
  const { status, body } = await waitFor(operator, db);
  assert.equal(status, 409);
  for (const item of ["canary Blocked RolloutStalled", "last Blocked RolloutStopped", "db Pending Staged"]) {
    assert.ok(brief(body.outstanding).includes(item), item);
  }
  assert.equal((await waitFor(operator, secret(b, "db"), `wait=1s&namespaces=${idle}`)).body.status, "timeout");

  await admin.patch(secret(b, "db"), { data: { password: "edited" } });
  await admin.patch(secret(a, "db"), { data: { password: "edited" } });
  await admin.delete(secret(idle, "db"));
  await expect.data(secret(await admin.namespace(`${prefix}-late`), "db"), { password: ONE });
  await expectCopies("wrong", ONE, ONE);
  await operator.kill();
  await operator.start();
  await expectCopies("wrong", ONE, ONE);
  assert.ok(!(await fleet.order()).includes("last"));
  assert.equal((await expectHistory("Stalled"))[0].workload.name, "canary");

  await rotate("s3cr3t-two");
  assert.equal((await waitFor(operator, db)).status, 200);
  await expect.data(secret(`${prefix}-late`, "db"), { password: "s3cr3t-two" });
  await expectHistory("Landed", "Superseded");
});

test("a revert restarts the canary alone, and a second edit leaves a copy that had its turn as it is", async () => {
  const fussy = ([value], pod) => value.startsWith(`not-for-${pod.metadata.labels.app}`) ? "crashing" : "ready";
  const { db, a, fleet, rotate, expectCopies } = await staged({}, fussy);
  await rotate("not-for-canary");
  await expect.warning(db, /^RolloutStalled/, "canary");
  await rotate(ONE);
  assert.equal((await waitFor(operator, db)).status, 200);
  await fleet.expectRollouts({ canary: 2 });

  const copy = await admin.get(secret(a, "db"));
  await rotate("not-for-last-1");
  await expect.warning(db, /^RolloutStalled/, "last");
  await rotate("not-for-last-2");
  await expectCopies("not-for-last-1", "not-for-last-2", ONE);
  await rotate("s3cr3t-two");
  assert.equal((await waitFor(operator, db)).status, 200);
  assert.deepEqual((await admin.history(copy)).map(({ data }) => data.password), [ONE, "not-for-last-1", "s3cr3t-two"]);
});

test("a change of targets or keys in mid-rotation takes effect on the last good value", async () => {
  const { db, a, b, idle, prefix, rotate } = await staged();
  await admin.patch(db, { data: { admin: "s3cr3t-root" } });
  assert.equal((await waitFor(operator, db)).status, 200);
  await rotate("wrong");
  await expect.warning(db, /^RolloutStalled/, "canary");
  await admin.annotate(db, native({ "mirror-keys": "password", "mirror-to": `${prefix}-*, !${idle}` }));
  await expect.gone(secret(idle, "db"));
  await expect.data(secret(a, "db"), { password: "wrong" });
  await expect.data(secret(b, "db"), { password: ONE });
});

test("a value without a key that pods need reaches no copy", async () => {
  const { db, expectCopies } = await staged();
  await admin.patch(db, { data: { password: null, pasword: "s3cr3t-two" } });
  await expect.warning(db, /^MissingKey/, "password");
  assert.equal((await waitFor(operator, db)).status, 409);
  await expectCopies(ONE, ONE, ONE);
});

test("a chain carries the staging on, past a link whose own turn comes later", async () => {
  const { home, middle, leaf, end } = await admin.namespaces("home", "middle", "leaf", "end");
  const annotations = native({ "allow-pull": middle, "rollout-copies": "staged", "rollout-soak": "0s" });
  const db = await admin.create(configMap(home, "db", { password: ONE }, { annotations }));
  const onward = native({ "mirror-from": `${home}/db`, "mirror-to": `${leaf}, ${end}` });
  await admin.create(configMap(middle, "db", { own: "mine" }, { annotations: onward }));
  const expectIn = (namespace, password) => expect.data(configMap(namespace, "db"), { password, own: "mine" });
  await expectIn(leaf, ONE);
  startKubelet(admin, [middle, leaf]);
  const password = reads.key(db, "password");
  await healthyFleet(
    admin,
    operator,
    deployment(leaf, "first", password, inPlace(1)),
    deployment(middle, "then", password),
  );

  await admin.patch(db, { data: { password: "wrong" } });
  const { status, body } = await waitFor(operator, db);
  assert.deepEqual([status, brief(body.outstanding)[0]], [409, "first Blocked RolloutStalled"]);
  await operator.settled();
  await Promise.all([expectIn(leaf, "wrong"), expectIn(middle, ONE), expectIn(end, ONE)]);
  await admin.patch(db, { data: { password: "two" } });
  assert.equal((await waitFor(operator, db)).status, 200);
  await Promise.all([leaf, middle, end].map((namespace) => expectIn(namespace, "two")));

  await admin.annotate(configMap(middle, "db"), native({ "rollout-copies": "staged" }));
  await admin.annotate(db, native({ "rollout-copies": "all" }));
  await expect.warning(configMap(middle, "db"), "only the first source", `${home}/db`);
});

test("with no consumer all copies go at once, and the last good value lasts as long as the staging", async () => {
  const { home, a } = await admin.namespaces("home", "a");
  const annotations = native({ "mirror-to": a, "allow-pull": "*", "rollout-copies": "Staged " });
  const create = (password) => admin.create(secret(home, "db", { password }, { annotations, immutable: true }));
  const lastGood = secret(home, "keywake-last-good-db");
  const db = await create(ONE);
  await expect.data(secret(a, "db"), db.data);
  await admin.delete(db);
  await create("s3cr3t-two");
  await expect.data(secret(a, "db"), { password: "s3cr3t-two" });
  await expect.data(lastGood, { password: "s3cr3t-two" });

  await admin.annotate(lastGood, native({ "mirror-to": a, "mirror-as": "leaked" }));
  await expect.warning(lastGood, "never mirrored");
  await operator.settled();
  await expect.absent(secret(a, "leaked"));

  await admin.annotate(db, native({ "rollout-copies": null }));
  await expect.gone(lastGood);
  await admin.annotate(db, annotations);
  await expect.data(lastGood, { password: "s3cr3t-two" });
  await admin.delete(db);
  await expect.gone(lastGood);
});

test("if the last good value is lost or forged, copies stay as they are and the source says so", async () => {
  const { db, prefix, lastGood, rotate, expectCopies, steer } = await stalled();
  await admin.patch(lastGood, { data: { password: "forged" } });
  await expect.warning(db, /^LastGoodLost/);
  await admin.delete(lastGood);
  const late = secret(await admin.namespace(`${prefix}-late`), "db");
  await expectCopies("wrong", ONE, ONE);
  await expect.absent(late, lastGood);
  assert.equal((await steer("abort")).body.reason, "LastGoodLost");

  await rotate("s3cr3t-two");
  assert.equal((await waitFor(operator, db)).status, 200);
  for (const object of [late, lastGood]) await expect.data(object, { password: "s3cr3t-two" });
});

test("a mistake in the annotation, and a failed canary that is deleted, let nothing through", async () => {
  const { db, fleet, rotate, expectCopies } = await staged();
  await admin.annotate(db, native({ "rollout-copies": "stage" }));
  await rotate("wrong");
  await expect.warning(db, /^InvalidAnnotation/, 'did you mean "staged"');
  await expectCopies(ONE, ONE, ONE);

  for (const name of ["last", "neighbour"]) await admin.delete(fleet.named(name));
  await admin.annotate(db, native({ "rollout-copies": "staged" }));
  await expect.warning(db, /^RolloutStalled/, "canary");
  await operator.settled();
  await admin.delete(fleet.named("canary"));
  await expect.warning(db, /^RolloutStalled/, "was then deleted");
  await expectCopies("wrong", ONE, ONE);
});

test("a workload that takes no slot does not get its namespace the value before a canary has passed", async () => {
  const { db, idle, password, fleet, rotate, expectCopies } = await staged({ "rollout-batch": "2" });
  for (const name of ["last", "neighbour"]) await admin.delete(fleet.named(name));
  await healthyFleet(admin, operator, deployment(idle, "asleep", password, inPlace(0), { replicas: 0 }));
  await rotate("wrong");
  await expect.warning(db, /^RolloutStalled/, "canary");
  await expectCopies("wrong", ONE, ONE);
});

test("the trace and the plan name who cannot be shielded, and the plan what comes in its turn", async () => {
  const { db, home, prefix, password, rotate } = await staged();
  await healthyFleet(admin, operator, deployment(home, "direct", password, inPlace(9)));
  const exposed = (
    { name, exposure, dependents },
  ) => [...exposure ? [`${name} ${exposure.reason}`] : [], ...dependents.flatMap(exposed)];
  const { body } = await call(operator, "GET", `/v1/trace/${pathOf(db)}`);
  assert.deepEqual(exposed(body.object).sort(), ["direct ReadsSource", "neighbour SharesCopy"]);
  const { out } = await keywake(cluster.kubeconfig, "trace", "secret/db", "-n", home);
  assert.match(out, /Not shielded.*itself.*mirror-from/);

  await operator.kill();
  await rotate("s3cr3t-two");
  const plan = await keywake(cluster.kubeconfig, "plan");
  assert.match(plan.out, new RegExp(`${prefix}-idle/db: .*sets password; in its turn`));
  assert.match(plan.out, new RegExp(`${prefix}-b/last: Secret db changed; in a later stage`));
  assert.match(plan.out, /Not shielded \(2\)\n.*neighbour: It shares its copy with .*canary.*\n.*direct: It reads/);
});

test("a second edit goes to the canary, and not to the workload that is soaking on the first", async () => {
  const { db, fleet, rotate, expectCopies } = await staged({ "rollout-soak": "3s" });
  await admin.delete(fleet.named("neighbour"));
  await rotate("s3cr3t-two");
  await eventually(async () => (await rolloutsOf(admin, fleet.named("last"))).length > 0);
  await rotate("wrong");
  await expect.warning(db, /^RolloutStalled/, "canary");
  await expectCopies("wrong", "s3cr3t-two", ONE);
});
