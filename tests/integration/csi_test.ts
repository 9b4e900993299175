import assert from "node:assert/strict";
import { messages, onceSynced, outcome, traced, waitByCommand, withoutLanding } from "../support/answers.ts";
import { installStandIn } from "../support/crds.ts";
import { Driver, installCsiKinds, providerClass, STATUS } from "../support/csi.ts";
import { differs } from "../support/differences.ts";
import { startEndpoint } from "../support/endpoint.ts";
import { nextSecond } from "../support/eventually.ts";
import { configMap, eventually, native, secret, test, useCluster, useOperator } from "../support/mod.ts";
import { runPlan } from "../support/plan.ts";
import { call, keywake, pathOf, waitFor } from "../support/rotation.ts";
import { sideBySide } from "../support/side_by_side.ts";
import {
  BASELINE,
  daemonSet,
  deployment,
  deploymentConfig,
  Fleet,
  FOLLOW_ALL,
  job,
  reads,
  rollout,
  statefulSet,
} from "../support/workloads.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
Deno.test.beforeAll(async () => {
  await Promise.all([installCsiKinds(admin), installStandIn(admin, rollout), installStandIn(admin, deploymentConfig)]);
  await cluster.startControllerManager();
});
const FLAGS = { "restart-debounce": "0s", "controllers": "workload,mirror" };
const operator = useOperator(cluster, { ...FLAGS, "enable-csi-integration": true });

const RELOADER = "reloader.stakater.com/";
const AUTO = { [`${RELOADER}auto`]: "true" };
const CLASS_AUTO = { [`secretproviderclass.${RELOADER}auto`]: "true" };
const named = (names) => ({ [`secretproviderclass.${RELOADER}reload`]: names });
const VAULT = reads.csi("vault");

const entryOf = async (workload, id = "SecretProviderClass/vault") =>
  JSON.parse((await admin.get(workload)).metadata.annotations?.[BASELINE] ?? "{}").objects?.[id];

/** A namespace with the class `vault`, and a driver. */
async function scene(options?) {
  const { a } = await admin.namespaces("a");
  const vault = await admin.create(providerClass(a, "vault", options));
  return { a, vault, driver: new Driver(admin, a) };
}

/** Creates Deployments, and waits until they run and keywake has recorded the versions for those that opt in. */
async function running(...workloads) {
  const fleet = new Fleet(admin, operator, await admin.createAll(workloads));
  await fleet.rolledOut();
  for (const each of fleet.workloads) {
    if (each.metadata.annotations) await eventually(async () => Boolean((await entryOf(each))?.digest));
  }
  return fleet;
}

const restarted = (fleet, names) => eventually(async () => assert.deepEqual(await fleet.order(), names));

/** Once a wait has answered 200, no restart is owed, so these are all that there will be. */
async function landed(subject, fleet, names) {
  const reply = await waitFor(operator, subject);
  assert.equal(reply.status, 200, reply.text);
  assert.deepEqual(await fleet.order(), names);
}

test("each way of following a class restarts once for each change, and nothing else does", async () => {
  const { a, vault, driver } = await scene();
  await admin.createAll([
    providerClass(a, "matching", { annotations: { [`${RELOADER}match`]: "true" } }),
    providerClass(a, "ignored", { annotations: { [`${RELOADER}ignore`]: "true" } }),
  ]);
  const settings = await admin.create(configMap(a, "settings", { level: "1" }));
  const both = [VAULT, reads.all(settings)];
  const excluding = (names) => ({ ...AUTO, [`secretproviderclasses.exclude.${RELOADER}reload`]: names });
  const search = { [`${RELOADER}search`]: "true" };
  const followers = [
    deployment(a, "named", VAULT, named("other,vault"), { replicas: 2 }),
    deployment(a, "pattern", VAULT, named("va.*")),
    deployment(a, "typed", both, CLASS_AUTO),
    deployment(a, "auto", both, AUTO),
    deployment(a, "named-on-template", VAULT, {}, { onTemplate: named("vault") }),
    deployment(a, "typed-on-template", VAULT, {}, { onTemplate: CLASS_AUTO }),
    deployment(a, "init-named", reads.inInit(VAULT), named("vault")),
    deployment(a, "init-auto", reads.inInit(VAULT), AUTO),
    deployment(a, "excludes-other", VAULT, excluding("other")),
    deployment(a, "search", reads.csi("matching"), search),
    deployment(a, "native", VAULT),
    deployment(a, "only-names", [], native({ "restart-on": "SecretProviderClass/vault" })),
    statefulSet(a, "stateful", VAULT, named("vault")),
    daemonSet(a, "daemon", VAULT, named("vault")),
    rollout(a, "argo", VAULT, named("vault")),
    deploymentConfig(a, "openshift", VAULT, named("vault")),
  ];
  const bystanders = [
    deployment(a, "excluded", VAULT, excluding("other, vault")),
    deployment(a, "excepted", VAULT, native({ "restart": "true", "restart-except": "spc/*" })),
    deployment(a, "unmatched", VAULT, search),
    deployment(a, "ignoring", reads.csi("ignored"), AUTO),
    deployment(a, "unmounted", reads.csi("vault", { mounted: false }), AUTO),
    deployment(a, "secrets-only", VAULT, { [`secret.${RELOADER}auto`]: "true" }),
  ];
  const once = await admin.create(job(a, "once", VAULT, named("vault")));
  const fleet = await Fleet.create(admin, operator, [...followers, ...bystanders]);
  const withPods = fleet.workloads.filter(({ kind }) => kind === "Deployment" || kind === "StatefulSet");
  const rolledOut = () => fleet.rolledOut(...withPods.map(({ metadata }) => metadata.name));
  const counts = (count) => Object.fromEntries(followers.map(({ metadata }) => [metadata.name, count]));
  await rolledOut();

  // A status that is relabelled or rewritten as it is, and another namespace's class of the same name.
  const other = await scene();
  await running(deployment(other.a, "stranger", VAULT, {}));
  await other.driver.rotate("vault", "7");
  for (const status of await driver.statuses()) await admin.label(status, { touched: "true" });
  await driver.poll();
  await fleet.expectRollouts({});

  Object.assign(driver.vault, { matching: "2", ignored: "2" });
  await driver.rotate("vault", "2");
  await fleet.expectRollouts(counts(1));
  await rolledOut();
  await admin.patch(settings, { data: { level: "2" } });
  await fleet.expectRollouts({ ...counts(1), auto: 2 });
  await rolledOut();
  await driver.rotate("vault", "3");
  await fleet.expectRollouts({ ...counts(2), auto: 3, search: 1 });
  await expect.warning(once, "JobNotRestarted");
  await expect.event(fleet.named("named"), "Restarted", "SecretProviderClass vault changed");
  assert.equal((await call(operator, "GET", `/v1/history/${pathOf(vault)}`)).body.rotations.length, 2);
});

sideBySide("one change gives one restart, and a wait tells the truth", {
  async "pods report one by one"() {
    const { a, vault, driver } = await scene();
    const fleet = await running(deployment(a, "web", VAULT, FOLLOW_ALL, { replicas: 2, minReadySeconds: 1 }));
    const [first, second] = await driver.pods();
    driver.vault.vault = "2";
    await driver.poll([first]);
    await restarted(fleet, ["web"]);
    await driver.poll([second]);
    await landed(vault, fleet, ["web"]);
    await eventually(async () => {
      const { body } = await call(operator, "GET", `/v1/history/${pathOf(vault)}`);
      const told = body.rotations.map(({ outcome, keys, manager }) => [outcome, keys, manager]);
      assert.deepEqual(told, [["Landed", ["secret/db"], "csi-secrets-store"]]);
    });
  },

  async "a new pod reports first, and goes again"() {
    const { a, vault, driver } = await scene();
    const fleet = await running(deployment(a, "web", VAULT));
    const naming = await running(deployment(a, "naming", [], named("vault")));
    await nextSecond();
    driver.vault.vault = "2";
    const early = (await running(deployment(a, "early", VAULT, {}))).named("early");
    const awaiting = [504, "naming Pending AwaitingDriver", "web Pending AwaitingDriver"];
    await withoutLanding(operator, vault, awaiting);
    await admin.delete(early);
    await eventually(async () => (await driver.statuses()).length === 1);
    assert.match(messages(await withoutLanding(operator, vault, awaiting)), /is gone/);
    assert.deepEqual(await fleet.order(), []);
    await driver.poll();
    await landed(vault, fleet, ["web"]);
    assert.deepEqual(await naming.order(), ["naming"]);
  },

  async "a deploy that brings the new versions is the one restart"() {
    const { a, vault, driver } = await scene();
    const fleet = await running(deployment(a, "web", VAULT));
    const [web, old] = [fleet.named("web"), await driver.pods()];
    driver.vault.vault = "2";
    await admin.patch(web, { spec: { minReadySeconds: 500, template: { metadata: { labels: { release: "2" } } } } });
    await eventually(async () =>
      (await driver.statuses()).length === 2 && (await admin.get(web)).status.replicas === 2
    );
    await withoutLanding(operator, vault, [504, "web Pending AwaitingDriver"]);
    await driver.poll(old);
    await withoutLanding(operator, vault, [504, "web Pending RollingOut"]);
    await admin.patch(web, { spec: { minReadySeconds: 0 } });
    await landed(vault, fleet, ["web"]);
  },

  async "the synced Secret comes later, and then earlier"() {
    differs("Reloader", "A SecretProviderClass syncs a Secret");
    const { a, vault, driver } = await scene({ syncs: "db" });
    const password = reads.key(await driver.sync("db", "s3cr3t-1"), "password");
    const fleet = await running(deployment(a, "web", [VAULT, password]));
    await nextSecond();
    await driver.rotate("vault", "2");
    await withoutLanding(operator, vault, [504, "web Pending RestartDue", "db Pending AwaitingDriver"]);
    await driver.sync("db", "s3cr3t-2");
    await landed(vault, fleet, ["web"]);

    await driver.sync("db", "s3cr3t-3");
    await withoutLanding(operator, vault, [504, "web Pending RestartDue"]);
    await driver.rotate("vault", "3");
    await traced(operator, vault, ["db Pending AwaitingDriver", "web Current Healthy"]);
    assert.deepEqual(await fleet.order(), ["web", "web"]);
  },

  async "a new pod's mount leaves the synced Secret old, and a write of its metadata proves nothing"() {
    const { a, vault, driver } = await scene({ syncs: "db" });
    const db = await driver.sync("db", "s3cr3t-1");
    const fleet = await running(deployment(a, "web", [VAULT, reads.key(db, "password")]));
    await nextSecond();
    driver.vault.vault = "2";
    await running(deployment(a, "newer", VAULT));
    await nextSecond();
    await admin.apply({
      ...secret(a, "db", db.data),
      metadata: { namespace: a, name: "db", labels: { ...db.metadata.labels, more: "x" } },
    }, { fieldManager: "csi-secrets-store" });
    const { outstanding } = await onceSynced(() => waitFor(operator, vault, "wait=3s"));
    assert.ok(outstanding.includes("db Pending AwaitingDriver"), outstanding.join());
    await driver.poll();
    await driver.sync("db", "s3cr3t-2");
    await landed(vault, fleet, ["web"]);
  },

  async "the status of a pod that has ended does not keep the others from agreeing"() {
    const { a, vault, driver } = await scene();
    const once = await admin.create(job(a, "once", VAULT, {}));
    const fleet = await running(deployment(a, "web", VAULT), deployment(a, "names", [], named("vault")));
    await eventually(async () => assert.equal((await driver.statuses()).length, 2));
    await driver.kubelet.mark(once, "succeeded");
    await nextSecond();
    driver.vault.vault = "2";
    await admin.delete((await driver.pods("web"))[0]);
    await restarted(fleet, ["names"]);
    await landed(vault, fleet, ["names"]);
  },

  async "a reader of the synced Secret alone holds up the class's wait"() {
    const { a, vault, driver } = await scene({ syncs: "db" });
    const db = await driver.sync("db", "s3cr3t-1");
    await running(deployment(a, "web", VAULT));
    const reader = await admin.create(deployment(a, "reader", reads.key(db, "password")));
    await eventually(async () => Boolean(await entryOf(reader, "Secret/db")));
    await new Fleet(admin, operator, [reader]).rolledOut();
    await driver.rotate("vault", "2");
    await driver.sync("db", "wrong");
    await withoutLanding(operator, vault, [409, "reader Blocked Crashing"]);
  },

  async "stages stop at a wrong version, and go on with the corrected one"() {
    const { a, vault, driver } = await scene({ annotations: native({ "rollout-batch": "1", "rollout-soak": "0s" }) });
    const canary = native({ "restart": "true", "rollout-order": "1" });
    const fleet = await running(deployment(a, "api", VAULT), deployment(a, "canary", VAULT, canary));
    driver.vault.vault = "wrong";
    await driver.poll(await driver.pods("api"));
    await withoutLanding(operator, vault, [409, "api Blocked RolloutStopped", "canary Blocked RolloutStalled"]);
    const abort = await call(operator, "POST", `/v1/rollout/${pathOf(vault)}/abort`);
    assert.equal(abort.status, 409, abort.text);
    assert.match(abort.text, /put the old value back in the vault/);
    await driver.rotate("vault", "2");
    await landed(vault, fleet, ["canary", "canary", "api"]);
  },

  async "staged copies are refused, and hold the restart"() {
    const { a, vault, driver } = await scene({ annotations: native({ "rollout-copies": "staged" }) });
    const fleet = await running(deployment(a, "web", VAULT));
    await expect.warning(vault, "InvalidAnnotation", "no copy to stage");
    await driver.rotate("vault", "2");
    await traced(operator, vault, ["web Blocked Held"]);
    await admin.annotate(vault, native({ "rollout-copies": null }));
    await landed(vault, fleet, ["web"]);
  },

  async "a pod without a status, or with one that came after its start, is not proven"() {
    const { a, vault, driver } = await scene();
    const fleet = await running(deployment(a, "web", VAULT));
    await admin.delete((await driver.statuses())[0]);
    await withoutLanding(operator, vault, [504, "web Pending NoMountStatus"]);
    await driver.rotate("vault", "2");
    await withoutLanding(operator, vault, [409, "web Blocked Unproven"]);
    assert.deepEqual(await fleet.order(), []);
  },

  async "versions of each pod's own, and a class in two volumes, start no loop"() {
    const { a, vault, driver } = await scene();
    await admin.create(providerClass(a, "dynamic"));
    driver.vault.dynamic = () => crypto.randomUUID();
    const fleet = await running(
      deployment(a, "web", [VAULT, VAULT, reads.csi("dynamic")], FOLLOW_ALL, { replicas: 2 }),
    );
    await landed(vault, fleet, []);
    driver.vault.vault = "2";
    await driver.poll(
      (await driver.pods()).slice(0, 1).map((pod) => (
        { ...pod, spec: { ...pod.spec, volumes: pod.spec.volumes.slice(0, 2) } }
      )),
    );
    await landed(vault, fleet, ["web"]);
  },

  async "after waits for versions that the driver has yet to poll"() {
    const { a, vault, driver } = await scene();
    const fleet = await running(deployment(a, "web", VAULT));
    const list = await admin.request(
      "GET",
      `/apis/${STATUS.apiVersion}/namespaces/${a}/secretproviderclasspodstatuses`,
    );
    const after = `after=${list.metadata.resourceVersion}`;
    for (const query of [after, `after=${vault.metadata.resourceVersion}`]) {
      assert.deepEqual(outcome(await waitFor(operator, vault, `wait=1s&${query}`)).slice(0, 1), [504]);
    }
    await driver.rotate("vault", "2");
    assert.equal((await waitFor(operator, vault, `wait=90s&${after}`)).status, 200);
    assert.deepEqual(await fleet.order(), ["web"]);
  },
});

test("--webhook-url posts each change of a class's versions", async () => {
  const hook = startEndpoint();
  await operator.kill();
  await operator.start({ "webhook-url": hook.url, "controllers": "workload,notification" });
  const { a, driver } = await scene();
  const { workloads: [web] } = await running(deployment(a, "web", VAULT));
  for (const [at, version] of ["2", "3"].entries()) {
    const before = (await entryOf(web)).digest;
    await nextSecond();
    await driver.rotate("vault", version);
    await eventually(async () => hook.posts.length > at && ![before, ""].includes((await entryOf(web)).digest));
  }
  await operator.kill();
  await operator.start();
});

test("a change during a kill restarts once, and turning --csi off or on restarts nothing", async () => {
  const { a, vault, driver } = await scene();
  const fleet = await running(deployment(a, "web", VAULT), deployment(a, "typed", VAULT, CLASS_AUTO));
  await operator.kill();
  await driver.rotate("vault", "2");
  await operator.start();
  await eventually(async () => (await fleet.order()).length > 0);
  await operator.kill();
  await operator.start();
  await fleet.expectRollouts(fleet.each(1));
  const { kubeconfig } = cluster;
  const commandFlags = ["--csi", `--controllers=${FLAGS.controllers}`];
  assert.equal((await waitByCommand(cluster, vault, ...commandFlags)).code, 0);
  const undo = await keywake(kubeconfig, "rollout", "undo", "spc/vault", "-n", a, "--yes", ...commandFlags);
  assert.match(undo.err, /cannot be rolled back/);

  await operator.kill();
  await operator.start({ "enable-csi-integration": false });
  await driver.rotate("vault", "3");
  await expect.warning(fleet.named("typed"), "FlagNeeded", "--csi");
  assert.match((await call(operator, "GET", `/v1/trace/${pathOf(vault)}`)).text, /only with --csi/);
  const plan = JSON.parse((await runPlan({ kubeconfig, namespaces: a, output: "json" })).stdout);
  const needing = plan.notes.filter(({ reason, message }) => reason === "FlagNeeded" && message.includes("--csi"));
  assert.deepEqual(needing.map(({ name }) => name), ["typed", "web"]);
  await fleet.expectRollouts(fleet.each(1));

  await operator.kill();
  await operator.start();
  await withoutLanding(operator, vault, [409, "typed Blocked Unproven", "web Blocked Unproven"]);
  await fleet.expectRollouts(fleet.each(1));
  await driver.rotate("vault", "4");
  await fleet.expectRollouts(fleet.each(2));
  assert.equal((await waitFor(operator, vault)).status, 200);

  await admin.delete({
    kind: "CustomResourceDefinition",
    metadata: { name: "secretproviderclasspodstatuses.secrets-store.csi.x-k8s.io" },
  });
  await withoutLanding(operator, vault, [
    409,
    ...["typed", "web", "vault"].map((name) => `${name} Blocked MountsUnseen`),
  ]);
  await fleet.expectRollouts(fleet.each(2));
});
