import assert from "node:assert/strict";
import { run } from "../support/command.ts";
import { differs } from "../support/differences.ts";
import { nextSecond } from "../support/eventually.ts";
import { startKubelet } from "../support/kubelet.ts";
import {
  configMap,
  eventually,
  inRepository,
  secret,
  startOperator,
  startProxy,
  test,
  useCluster,
} from "../support/mod.ts";
import { scratch } from "../support/scratch.ts";
import { BASELINE, deployment, Fleet, reads, rolloutsOf } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;

const AT_ONCE = { "restart-debounce": "0s" };
const set = (source, password) => admin.patch(source, { data: { password } });

function kubectl(...args) {
  const own = ["--kubeconfig", cluster.kubeconfig, "--cache-dir", `${cluster.dir}/kubectl-cache`];
  return run(inRepository(".tools/bin/kubectl"), [...own, ...args]);
}

async function withSecret() {
  const { a } = await admin.namespaces("a");
  return { a, db: await admin.create(secret(a, "db", { password: "one" })) };
}

/** One healthy Deployment, "web", that reads one Secret. */
async function withWeb(operator) {
  const { a, db } = await withSecret();
  startKubelet(admin, a);
  const fleet = await Fleet.create(admin, operator, [deployment(a, "web", reads.key(db, "password"))]);
  await fleet.rolledOut();
  return { a, db, fleet, web: fleet.named("web") };
}

const setImage = (web, image) => kubectl("-n", web.metadata.namespace, "set", "image", "deploy/web", `app=${image}`);

test("installing, restarting and failing over restart nothing, whatever stamps Reloader left", async () => {
  const { a, db } = await withSecret();
  const stamp = (_pod, container) => container.env = [{ name: "STAKATER_DB_SECRET", value: "0".repeat(40) }];
  const auto = { "reloader.stakater.com/auto": "true" };
  const onTemplate = { "reloader.stakater.com/last-reloaded-from": '{"type":"SECRET","name":"db","hash":"0"}' };
  const workloads = await admin.createAll(Array.from({ length: 20 }, (_, at) =>
    [
      deployment(a, `native-${at}`, reads.all(db)),
      deployment(a, `env-${at}`, [reads.all(db), stamp], auto),
      deployment(a, `annotated-${at}`, reads.all(db), auto, { onTemplate }),
    ][at % 3]));
  const flags = { ...AT_ONCE, "leader-elect": true };
  await using first = await startOperator(cluster, flags);
  await using second = await startOperator(cluster, flags);
  for (const [leader, standby] of [[first, second], [second, first]]) {
    await leader.logged(/"Leading"/);
    await leader.settled();
    if (!standby.running) await standby.start();
    await new Fleet(admin, leader, workloads).expectRollouts({});
    await leader.stop();
  }
  await first.logged(/"Leading"/);
  await first.settled();
  assert.equal((await first.metrics()).sum("api_requests_total", { resource: "deployments", verb: "patch" }), 0);
  assert.equal((await admin.list("ReplicaSet", { namespace: a })).length, 20);

  const fleet = new Fleet(admin, first, workloads);
  await set(db, "two");
  await fleet.expectRollouts(fleet.each(1));
  await eventually(async () => assert.equal((await admin.list("ReplicaSet", { namespace: a })).length, 40));
  await first.stop();
});

test("changes made while keywake is down restart their consumers once, in the patch that moves the baseline", async () => {
  differs("Reloader", "A change while the tool is down");
  await using operator = await startOperator(cluster, AT_ONCE);
  const { a, db } = await withSecret();
  const [calm, undone] = await admin.createAll(["calm", "undone"].map((name) => secret(a, name, { password: "one" })));
  const workloads = [db, calm, undone].map((source) => deployment(a, source.metadata.name, reads.all(source)));
  const fleet = await Fleet.create(admin, operator, workloads);
  await operator.kill();
  for (const [source, value] of [[db, "two"], [db, "three"], [undone, "two"], [undone, "one"]]) {
    await set(source, value);
  }
  await operator.start();
  await fleet.expectRollouts({ db: 1 });

  const versions = await admin.history(fleet.named("db"));
  const at = versions.findIndex(({ spec }) => spec.template.metadata.annotations?.["keywake.dev/restarted-at"]);
  const baselines = versions.map(({ metadata }) => metadata.annotations[BASELINE]);
  assert.notEqual(baselines[at], baselines[at - 1]);
  assert.equal(baselines[at], baselines.at(-1));
});

test("a lost reply, a refusal and a kill in mid-rotation still give each of 30 consumers one rollout", async () => {
  await using proxy = await startProxy(cluster);
  await using operator = await startOperator(cluster, { ...AT_ONCE, kubeconfig: proxy.kubeconfig, concurrency: 16 });
  const { a, db } = await withSecret();
  const workloads = Array.from(
    { length: 30 },
    (_, at) => deployment(a, `w${at}`, reads.all(db), undefined, { replicas: 0 }),
  );
  const fleet = await Fleet.create(admin, operator, workloads);
  const patches = { verb: "patch", resource: "deployments" };
  proxy.fail(patches, 500, { times: 2 });
  proxy.fail(patches, 409, { times: 3 });
  proxy.intercept(patches, async (_request, forward) => {
    await forward();
    return new Response("lost", { status: 504 });
  }, { times: 8 });
  const held = proxy.hold(patches);
  await set(db, "two");
  await eventually(() => held.hits === 4);
  await operator.kill();
  held.release();
  await operator.start();
  await fleet.expectRollouts(fleet.each(1));
});

test("edits inside the debounce give one restart, and a steady stream cannot put it off for ever", async () => {
  differs("Reloader", "Changes in quick succession");
  await using operator = await startOperator(cluster, { "restart-debounce": "1s" });
  const { a, db } = await withSecret();
  const app = await admin.create(configMap(a, "app", { password: "one" }));
  const fleet = await Fleet.create(admin, operator, [deployment(a, "web", [reads.all(db), reads.all(app)])]);
  for (const [at, source] of [db, app, db, app, db].entries()) await set(source, `edit-${at}`);
  await fleet.expectRollouts({ web: 1 });

  let edits = 0;
  await eventually(async () => {
    await set(db, `stream-${edits++}`);
    return (await rolloutsOf(admin, fleet.named("web"))).length > 1;
  });
  assert.ok(edits > 3, `It restarted after ${edits} edits, without waiting for the stream to end`);
});

test("a template change spares the restart only if its pods started after the value", async (context) => {
  await using operator = await startOperator(cluster, AT_ONCE);
  const [late, early, same] = [await withWeb(operator), await withWeb(operator), await withWeb(operator)];
  await operator.kill();
  await set(late.db, "two");
  await setImage(early.web, "app:2");
  await early.fleet.rolledOut();
  await nextSecond();
  await setImage(late.web, "app:2");
  await late.fleet.rolledOut();
  await set(early.db, "two");
  await set(same.db, "two");
  await admin.patch(same.web, { spec: { replicas: 2 } });
  await same.fleet.rolledOut();
  await operator.start();
  await operator.settled();

  await context.step("new pods after the value", () => late.fleet.expectRollouts({ web: 1 }));
  await context.step("new pods before the value", () => early.fleet.expectRollouts({ web: 2 }));
  await context.step("one new pod beside an old one", () => same.fleet.expectRollouts({ web: 1 }));
  await set(late.db, "three");
  await late.fleet.expectRollouts({ web: 2 });
});

test("kubectl rollout undo is not undone when its pods start on the present value, and the next change counts", async () => {
  await using operator = await startOperator(cluster, AT_ONCE);
  const { a, db, fleet } = await withWeb(operator);
  await set(db, "two");
  await fleet.expectRollouts({ web: 1 });
  await fleet.rolledOut();
  await operator.settled();
  await kubectl("-n", a, "rollout", "undo", "deploy/web");
  await fleet.rolledOut();
  await operator.settled();
  await fleet.expectRollouts({ web: 2 });
  await set(db, "one");
  await fleet.expectRollouts({ web: 3 });
});

test("an undo to pods that still run on the old value gets its restart", async () => {
  await using operator = await startOperator(cluster, AT_ONCE);
  const { a, db, fleet } = await withWeb(operator);
  await set(db, "wrong");
  await fleet.expectRollouts({ web: 1 });
  await eventually(async () => (await admin.list("Pod", { namespace: a })).length === 2);
  await kubectl("-n", a, "rollout", "undo", "deploy/web");
  await fleet.expectRollouts({ web: 3 });
});

test("applying the original manifest again causes neither a conflict nor a rollout", async () => {
  using folder = scratch();
  await using operator = await startOperator(cluster, AT_ONCE);
  const { a, db } = await withSecret();
  const apply = async () => {
    for (const [name, ...flags] of [["client"], ["server", "--server-side"]]) {
      await kubectl("apply", ...flags, "-f", folder.write(name, JSON.stringify(deployment(a, name, reads.all(db)))));
    }
    await operator.settled();
  };
  await apply();
  const fleet = new Fleet(admin, operator, await admin.list("Deployment", { namespace: a }));
  await set(db, "two");
  await fleet.expectRollouts(fleet.each(1));
  await apply();
  await fleet.expectRollouts(fleet.each(1));
  for (const workload of fleet.workloads) await admin.delete(workload);
});

test("a lost HMAC key is a Warning and a metric, and gives a new baseline without a restart", async () => {
  await using operator = await startOperator(cluster, AT_ONCE);
  const { db, fleet, web } = await withWeb(operator);
  await operator.kill();
  await admin.delete(secret("keywake-system", "keywake-hmac-key"));
  await operator.start();
  await expect.warning(web, /key/i);
  await fleet.expectRollouts({});
  assert.equal((await operator.metrics()).sum("baselines_reset_total"), 1);

  await admin.delete(secret("keywake-system", "keywake-hmac-key"));
  await eventually(() => admin.get(secret("keywake-system", "keywake-hmac-key")));
  await operator.settled();
  await fleet.expectRollouts({});
  await set(db, "two");
  await fleet.expectRollouts({ web: 1 });
});
