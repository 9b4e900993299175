import assert from "node:assert/strict";
import { certificate, installCertificates } from "../support/cert_manager.ts";
import { startCluster } from "../support/cluster.ts";
import { installCrds } from "../support/crds.ts";
import { startKubelet } from "../support/kubelet.ts";
import { configMap, eventually, native, ref, secret, startOperator, startProxy, test } from "../support/mod.ts";
import { runPlan } from "../support/plan.ts";
import { account, pullExpectations } from "../support/pull_secrets.ts";
import { readDump, restoreExactly } from "../support/releases/etcd_dump.ts";
import { releases } from "../support/releases/fixtures.ts";
import {
  BACKUP_KINDS,
  BACKUP_NAMESPACE,
  CLUSTER_FLAGS,
  CLUSTER_NAMESPACES,
  DIALECTS,
  expectNoWrites,
  RESTIC_IMAGE,
} from "../support/releases/scenes.ts";
import { call, waitFor } from "../support/rotation.ts";
import { Fleet } from "../support/workloads.ts";

/** How long a released leader may go on writing after it last renewed its Lease. */
const WRITE_WINDOW = 10_000;

const ofKinds = (objects, ...kinds) => objects.filter(({ kind }) => kinds.includes(kind));
const namesOf = (objects) => [...new Set(objects.map(({ name }) => name))].sort();

for (const { name: release, folder } of releases()) {
  test(`copies, baselines, a Registry and a rotation of ${release} are taken over`, async (context) => {
    const cluster = await startCluster();
    const { admin, expect } = cluster;
    await Promise.all([installCertificates(admin), installCrds(cluster, "Registry")]);
    const objects = await restoreExactly(cluster, readDump(`${folder}/cluster.yaml`));
    await using proxy = await startProxy(cluster);
    const startedAt = Date.now();
    await using operator = await startOperator(cluster, { ...CLUSTER_FLAGS, kubeconfig: proxy.kubeconfig });
    const fleet = new Fleet(admin, operator, ofKinds(objects, "Deployment", "StatefulSet"));
    const db = secret("platform", "db");

    await context.step("plan takes the flags from the Lease, and shows only the rest of the rotation", async () => {
      const { stdout, stderr } = await runPlan({ kubeconfig: cluster.kubeconfig, output: "json" });
      assert.notEqual(stdout, "", stderr);
      const changes = JSON.parse(stdout).changes.map(({ action, name }) => `${action} ${name}`);
      assert.deepEqual(changes.sort(), ["restart fourth", "restart third"]);
    });

    await context.step("the Lease is waited out, and the standby's trigger is taken", async () => {
      await operator.logged(({ message }) => message === "Leading", { timeout: 60_000 });
      assert.ok(proxy.requests.find(({ write }) => write).at - startedAt >= WRITE_WINDOW);
      await expect.gone(ofKinds(objects, "Lease").find(({ metadata }) => metadata.name !== "keywake"));
    });

    await context.step("nothing is written, and only the rotation is unfinished", async () => {
      await expectNoWrites(cluster, proxy, operator, objects.filter(({ kind }) => kind !== "Lease"));
      const { body: { items } } = await call(operator, "GET", "/v1/status");
      assert.deepEqual(namesOf(items), ["fourth", "second", "third"]);
      assert.deepEqual(items.filter(({ state }) => state !== "Pending"), []);
    });

    await cluster.startControllerManager();
    const restored = new Set(objects.map(({ metadata }) => metadata.uid));
    const isRestored = ({ metadata }) => restored.has(metadata.uid);
    const kubelet = startKubelet(admin, CLUSTER_NAMESPACES, (_, pod) => isRestored(pod) ? undefined : "starting");
    const becomeHealthy = (name) =>
      eventually(async () => {
        await kubelet.mark(fleet.named(name), "ready");
        const { metadata, status } = await admin.get(fleet.named(name));
        assert.equal(status.observedGeneration, metadata.generation);
        assert.deepEqual([status.replicas, status.updatedReplicas, status.availableReplicas], [1, 1, 1]);
      });

    await context.step("the rotation goes on in order, one at a time, and lands", async () => {
      await fleet.expectRollouts({});
      await becomeHealthy("second");
      await fleet.expectRollouts({ third: 1 });
      await becomeHealthy("third");
      await fleet.expectRollouts({ third: 1, fourth: 1 });
      assert.equal((await waitFor(operator, db, "wait=1s")).status, 504);
      await becomeHealthy("fourth");
      const { status, text } = await waitFor(operator, db, "wait=20s");
      assert.equal(status, 200, text);
      await fleet.expectRollouts({ third: 1, fourth: 1 });
      await expect.untouched(...ofKinds(objects, "Secret", "ConfigMap", "ServiceAccount", "Registry", "CronJob"));
    });

    await context.step("a new value reaches each copy and pull target, and restarts its readers once", async () => {
      for (const name of DIALECTS) {
        const { data } = await admin.patch(secret("platform", name), { data: { token: "two" } });
        await expect.data(secret("team-b", name), data);
        await expect.data(secret("team-a", `pulled-${name}`), data);
      }
      await admin.patch(configMap("platform", "settings"), { data: { colour: "green" } });
      await admin.patch(secret("platform", "harbor-login"), { data: { password: "two" } });
      await pullExpectations(admin).password(secret("team-a", "harbor"), "two");
      await fleet.expectRollouts({ "third": 1, "fourth": 1, "by-key": 1, "by-reloader": 1, "by-volume": 1 });
    });

    await context.step(
      "what the release added goes when it is no longer wanted, and the user's own stays",
      async () => {
        await admin.annotate(secret("platform", "keywake"), native({ "mirror-to": null }));
        await expect.gone(secret("team-b", "keywake"));
        await admin.annotate(certificate("platform", "web"), native({ "mirror-to": null }));
        await expect.gone(secret("team-a", "web-tls"));
        await admin.patch(ref("Registry", "platform", "harbor"), { spec: { serviceAccounts: ["default"] } });
        await pullExpectations(admin).entries(account("team-a", "builder"), "users-own");
      },
    );
  });

  // tests/e2e/upgrade_test.ts restores the snapshots. Its node cannot keep the resourceVersions, as this test needs.
  test(`a Repository of ${release} is taken over with no Job and no write`, async () => {
    const cluster = await startCluster();
    await installCrds(cluster, ...BACKUP_KINDS);
    const objects = await restoreExactly(cluster, readDump(`${folder}/backups.yaml`));
    await cluster.admin.namespace("keywake-system");
    await using proxy = await startProxy(cluster);
    await using operator = await startOperator(cluster, {
      "kubeconfig": proxy.kubeconfig,
      "restic-image": RESTIC_IMAGE,
    });
    await expectNoWrites(cluster, proxy, operator, objects);

    const { body } = await call(operator, "GET", `/v1/trace/secret/${BACKUP_NAMESPACE}/restic`);
    assert.deepEqual(body.object.dependents.map(({ kind, state }) => [kind, state]), [["Repository", "Current"]]);
  });
}
