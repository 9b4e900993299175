// Run by scripts/record-release. It writes cluster.yaml for upgrade_test.ts.
import assert from "node:assert/strict";
import { certificate, installCertificates, issue, keyPair } from "../support/cert_manager.ts";
import { installCrds } from "../support/crds.ts";
import { startKubelet } from "../support/kubelet.ts";
import {
  configMap,
  eventually,
  native,
  reflector,
  reloader,
  replicator,
  secret,
  startOperator,
  test,
  useCluster,
} from "../support/mod.ts";
import { account, pullExpectations, registry } from "../support/pull_secrets.ts";
import { skipToFirstRevision, writeDump } from "../support/releases/etcd_dump.ts";
import { recording } from "../support/releases/fixtures.ts";
import { CLUSTER_FLAGS, CLUSTER_NAMESPACES, DIALECTS } from "../support/releases/scenes.ts";
import { healthyFleet } from "../support/rotation.ts";
import { cronJob, deployment, FOLLOW_ALL, reads, statefulSet } from "../support/workloads.ts";

const { folder } = recording();
const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;

/** Kubernetes' value for none. With a deadline, the unfinished rollout would have failed when it is restored. */
const NO_DEADLINE = { progressDeadlineSeconds: 2 ** 31 - 1 };

/** A source in each dialect, with a copy in team-b and a pull target in team-a. */
async function mirrorInEachDialect() {
  const sources = {
    keywake: native({ "mirror-to": "team-b", "allow-pull": "team-a", "mirror-labels": "tier" }),
    reflector: reflector({
      "reflection-allowed": "true",
      "reflection-auto-enabled": "true",
      "reflection-auto-namespaces": "team-b",
    }),
    replicator: replicator({
      "replicate-to": "team-b",
      "replication-allowed": "true",
      "replication-allowed-namespaces": "team-a",
    }),
  };
  const targets = {
    keywake: native({ "mirror-from": "platform/keywake" }),
    reflector: reflector({ reflects: "platform/reflector" }),
    replicator: replicator({ "replicate-from": "platform/replicator" }),
  };
  for (const name of DIALECTS) {
    const data = { user: name, token: "one" };
    await admin.create(secret("platform", name, data, { annotations: sources[name], labels: { tier: "shared" } }));
    await admin.create(secret("team-a", `pulled-${name}`, {}, { annotations: targets[name] }));
    await expect.data(secret("team-b", name), data);
    await expect.data(secret("team-a", `pulled-${name}`), data);
  }
}

async function issueCertificate() {
  const web = await admin.create(certificate("platform", "web", native({ "mirror-to": "team-a" })));
  await issue(admin, web, keyPair(1));
  await expect.data(secret("team-a", "web-tls"), keyPair(1));
}

async function publishPullSecret() {
  await admin.create(secret("platform", "harbor-login", { username: "robot", password: "one" }));
  const builder = await admin.create(account("team-a", "builder", "users-own"));
  await admin.create(registry("platform", "harbor", {
    server: "registry.invalid",
    credentialsSecretRef: { name: "harbor-login" },
    namespaces: ["team-a"],
    serviceAccounts: ["default", "builder"],
  }));
  await pullExpectations(admin).entries(builder, "users-own", "harbor");
  await pullExpectations(admin).entries(account("team-a", "default"), "harbor");
}

/** Workloads that are on their present values, one of them after a restart. */
async function recordBaselines(operator) {
  const annotations = native({ "mirror-to": "team-*" });
  const settings = await admin.create(configMap("platform", "settings", { colour: "red" }, { annotations }));
  await expect.data(configMap("team-a", "settings"), settings.data);
  const fleet = await healthyFleet(
    admin,
    operator,
    deployment("team-b", "by-key", reads.key(secret("team-b", "keywake"), "token")),
    deployment("team-a", "by-reloader", reads.all(secret("team-a", "pulled-reflector")), reloader({ auto: "true" })),
    statefulSet("team-a", "by-volume", reads.volume(settings)),
  );
  await admin.create(cronJob("team-b", "nightly", reads.all(settings), FOLLOW_ALL, { suspend: true }));
  await admin.patch(settings, { data: { colour: "blue" } });
  await fleet.expectRollouts({ "by-volume": 1 });
  await fleet.rolledOut();
}

/** `first` is done, `second` holds the only slot while its new pod starts, and the other two wait. */
async function stopRotationHalfWay(operator) {
  const annotations = native({ "mirror-to": "team-*", "rollout-batch": "1", "rollout-soak": "0s" });
  const db = await admin.create(secret("platform", "db", { password: "one" }, { annotations }));
  for (const namespace of CLUSTER_NAMESPACES) await expect.data(secret(namespace, "db"), db.data);
  const inTurn = (order) => native({ "restart": "true", "rollout-order": `${order}` });
  const password = reads.key(db, "password");
  // The order is neither that of the names nor that of the namespaces.
  const fleet = await healthyFleet(
    admin,
    operator,
    deployment("team-b", "first", password, inTurn(1)),
    deployment("platform", "second", password, inTurn(2), NO_DEADLINE),
    deployment("team-b", "third", password, inTurn(3)),
    deployment("team-a", "fourth", password, inTurn(4)),
  );
  await admin.patch(db, { data: { password: "two" } });
  await fleet.expectRollouts({ first: 1, second: 1 });
  await eventually(async () => {
    const pods = await admin.list("Pod", { namespace: "platform" });
    assert.deepEqual(pods.map(({ status }) => status.startTime && status.phase).sort(), ["Pending", "Running"]);
  });
}

test("record copies, baselines, a Registry and a rotation", async () => {
  await Promise.all([installCertificates(admin), installCrds(cluster, "Registry")]);
  await skipToFirstRevision(cluster);
  const namespaces = [...CLUSTER_NAMESPACES, "team-sandbox", "keywake-system"];
  for (const name of namespaces) await admin.namespace(name);
  const isStuck = ([value], { metadata }) => metadata.labels.app === "second" && value === "two";
  startKubelet(admin, CLUSTER_NAMESPACES, (values, pod) => isStuck(values, pod) ? "starting" : "ready");
  await using leader = await startOperator(cluster, CLUSTER_FLAGS);
  await leader.logged(({ message }) => message === "Leading");

  await mirrorInEachDialect();
  await issueCertificate();
  await publishPullSecret();
  await recordBaselines(leader);
  await stopRotationHalfWay(leader);

  // The leader dies with its Lease, and the standby leaves a trigger for whoever leads next.
  await using standby = await startOperator(cluster, CLUSTER_FLAGS);
  await leader.settled();
  await leader.kill();
  await standby.trigger(secret("platform", "db"));
  await standby.kill();
  assert.equal((await admin.list("Lease", { namespace: "keywake-system" })).length, 2);

  await writeDump(admin, `${folder}/cluster.yaml`, {
    namespaces,
    kinds: [
      ...["Registry", { apiVersion: "cert-manager.io/v1", kind: "Certificate" }, "Lease"],
      ...["Secret", "ConfigMap", "ServiceAccount", "CronJob", "Deployment", "StatefulSet", "ReplicaSet"],
      ...[{ apiVersion: "apps/v1", kind: "ControllerRevision" }, "Pod"],
    ],
  });
});
