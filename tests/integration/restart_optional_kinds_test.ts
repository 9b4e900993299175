import assert from "node:assert/strict";
import { installStandIn } from "../support/crds.ts";
import { markRolledOut } from "../support/kubelet.ts";
import { afterThisTest, eventually, native, secret, test, useCluster, useOperator } from "../support/mod.ts";
import {
  BASELINE,
  daemonSet,
  deployment,
  deploymentConfig,
  Fleet,
  FOLLOW_ALL,
  reads,
  rollout,
  statefulSet,
} from "../support/workloads.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
const operator = useOperator(cluster, { "restart-debounce": "0s" });

const set = (source, password) => admin.patch(source, { data: { password } });

async function install(build) {
  const definition = await installStandIn(admin, build);
  afterThisTest(() => uninstall(definition));
  return definition;
}

async function uninstall(definition) {
  await admin.delete(definition);
  await expect.gone(definition);
}

async function given(...workloads) {
  const fleet = await Fleet.create(admin, operator, workloads);
  for (const workload of fleet.workloads) {
    await eventually(async () => assert.ok((await admin.get(workload)).metadata.annotations[BASELINE]));
  }
  return fleet;
}

async function withSecret(annotations?) {
  const { a } = await admin.namespaces("a");
  return { a, db: await admin.create(secret(a, "db", { password: "one" }, { annotations })) };
}

async function followed() {
  return (await operator.metrics()).sum("objects", { controller: "workload" });
}

test("Rollouts and DeploymentConfigs are followed while they are served, with no restart of keywake", async () => {
  const { a, db } = await withSecret();
  const plain = await given(deployment(a, "plain", reads.all(db)));
  const definitions = await Promise.all([install(rollout), install(deploymentConfig)]);
  const fleet = await given(rollout(a, "argo", reads.all(db)), deploymentConfig(a, "openshift", reads.all(db)));
  await eventually(async () => assert.equal(await followed(), 3));
  await set(db, "two");
  await fleet.expectRollouts(fleet.each(1));

  await Promise.all(definitions.map(uninstall));
  await eventually(async () => assert.equal(await followed(), 1));
  await set(db, "three");
  await plain.expectRollouts({ plain: 2 });
  assert.deepEqual(operator.logs.filter(({ level }) => level === "error"), []);
});

const LENDERS = {
  Deployment: (manifest) => manifest,
  ReplicaSet: (manifest) => ({ ...manifest, kind: "ReplicaSet" }),
  PodTemplate: ({ metadata, spec: { template } }) => ({ apiVersion: "v1", kind: "PodTemplate", metadata, template }),
};

function borrower({ apiVersion, kind, metadata }, name, annotations?) {
  const workloadRef = { apiVersion, kind, name: metadata.name };
  return rollout(metadata.namespace, name, [], annotations, { template: undefined, workloadRef });
}

/** How many different values a field has had. */
async function valuesOf(object, pick) {
  return new Set((await admin.history(object)).flatMap((version) => pick(version) ?? [])).size;
}

test("a Rollout with a workloadRef restarts once, by its lender's template unless that would restart others", async () => {
  await install(rollout);
  const IN_PLACE = { ...FOLLOW_ALL, "reloader.stakater.com/rollout-strategy": "restart" };
  // The lender's kind, annotations and replicas; each Rollout's annotations; the stamps, and each one's restartAts.
  const cases = [
    ["Deployment", FOLLOW_ALL, 0, [FOLLOW_ALL], [1, 0]],
    ["Deployment", FOLLOW_ALL, 1, [FOLLOW_ALL], [1, 0]],
    ["Deployment", FOLLOW_ALL, 1, [IN_PLACE], [1, 0]],
    ["Deployment", {}, 0, [FOLLOW_ALL], [1, 0]],
    ["ReplicaSet", {}, 0, [FOLLOW_ALL], [1, 0]],
    ["PodTemplate", {}, 0, [FOLLOW_ALL], [1, 0]],
    ["Deployment", {}, 1, [FOLLOW_ALL], [0, 1]],
    ["Deployment", FOLLOW_ALL, 0, [IN_PLACE], [0, 1]],
    ["PodTemplate", {}, 0, [FOLLOW_ALL, {}], [0, 1, 0]],
  ];
  const { a, db } = await withSecret();
  const scenes = await Promise.all(cases.map(async ([kind, annotations, replicas, borrowers], at) => {
    const lender = await admin.create(
      LENDERS[kind](deployment(a, `lender-${at}`, reads.all(db), annotations, { replicas })),
    );
    const rollouts = await admin.createAll(borrowers.map((own, each) => borrower(lender, `argo-${at}-${each}`, own)));
    await eventually(async () => assert.ok((await admin.get(rollouts[0])).metadata.annotations[BASELINE]));
    return { lender, rollouts };
  }));
  await operator.settled();
  await set(db, "two");
  const stampOf = ({ spec, template = spec.template }) => template.metadata.annotations?.["keywake.dev/restarted-at"];
  const countsOf = ({ lender, rollouts }) =>
    Promise.all([valuesOf(lender, stampOf), ...rollouts.map((each) => valuesOf(each, ({ spec }) => spec.restartAt))]);
  const check = async () => assert.deepEqual(await Promise.all(scenes.map(countsOf)), cases.map((each) => each.at(-1)));
  await eventually(check);
  await operator.settled();
  await check();
});

test("a Rollout whose lender is missing is Blocked, and follows it once it exists", async () => {
  await install(rollout);
  const { a, db } = await withSecret();
  const lender = LENDERS.PodTemplate(deployment(a, "lender", reads.all(db), {}));
  const argo = await admin.create(borrower(lender, "argo"));
  await expect.warning(argo, "MissingTemplate", /PodTemplate lender, which does not exist/);
  await admin.create(lender);
  await eventually(async () => assert.match((await admin.get(argo)).metadata.annotations[BASELINE], /Secret\/db/));
});

test("rollout-strategy restart sets a Rollout's restartAt, and means nothing on another kind", async () => {
  await install(rollout);
  const { a, db } = await withSecret();
  const annotations = { "reloader.stakater.com/auto": "true", "reloader.stakater.com/rollout-strategy": "restart" };
  const fleet = await given(
    rollout(a, "argo", reads.all(db), annotations),
    deployment(a, "plain", reads.all(db), annotations),
  );
  await set(db, "two");
  await eventually(async () => assert.ok(Date.parse((await admin.get(fleet.named("argo"))).spec.restartAt)));
  await fleet.expectRollouts({ plain: 1 });
  const times = (await admin.history(fleet.named("argo"))).flatMap(({ spec }) => spec.restartAt ?? []);
  assert.equal(new Set(times).size, 1);
});

test("each kind's own status frees its slot", async () => {
  await Promise.all([install(rollout), install(deploymentConfig)]);
  const { a, db } = await withSecret(native({ "rollout-batch": "1", "rollout-soak": "0s" }));
  const builders = [rollout, deploymentConfig, daemonSet, statefulSet, deployment];
  const fleet = await given(
    ...builders.map((build, at) =>
      build(a, `w${at}`, reads.all(db), native({ "restart": "true", "rollout-order": `${at}` }))
    ),
  );
  for (const workload of fleet.workloads) await markRolledOut(admin, workload);
  await eventually(async () => {
    assert.equal((await operator.metrics()).sum("objects", { controller: "workload", state: "Current" }), 5);
  });
  await set(db, "two");
  const wanted = {};
  for (const workload of fleet.workloads) {
    wanted[workload.metadata.name] = 1;
    await fleet.expectRollouts(wanted);
    await markRolledOut(admin, workload, { available: false });
    await operator.settled();
    await fleet.expectRollouts(wanted);
    await markRolledOut(admin, workload);
  }
});
