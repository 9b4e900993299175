import assert from "node:assert/strict";
import { PATIENT, useArgoCd } from "../support/argocd.ts";
import { installCertificates } from "../support/cert_manager.ts";
import { installCrds, installStandIn } from "../support/crds.ts";
import { guide } from "../support/guide.ts";
import { crashOnWrongValue, startKubelet } from "../support/kubelet.ts";
import { eventually, inRepository, useCluster, useOperator, useProxy } from "../support/mod.ts";
import { waitFor } from "../support/rotation.ts";
import { BASELINE, rollout, rolloutsOf } from "../support/workloads.ts";
import { useVersions } from "./versions.ts";

const isWork = ({ write, resource }) => write && !["events", "leases"].includes(resource);

/** A control plane with Argo CD, keywake and a stand-in kubelet. A pod on a value that starts with "slow" is not ready. */
export function useStage() {
  const cluster = useCluster();
  const { admin } = cluster;
  /** The values that each pod started on, by its UID. keywake's answers are held against these. */
  const started = new Map();
  /** The last count that was expected of each workload. */
  const counts = new Map();
  let kubelet;

  Deno.test.beforeAll(async () => {
    await installCrds(cluster, "SecretTemplate", "RotatingSecret", "Registry", "BucketTopic");
    await installCertificates(admin);
    await installStandIn(admin, rollout);
    await cluster.startControllerManager();
    // One list of all pods is cheaper than one for each namespace.
    kubelet = startKubelet(admin, [undefined], (values, { metadata }) => {
      started.set(metadata.uid, values);
      return values[0]?.startsWith("slow") ? "unready" : crashOnWrongValue(values);
    }, { interval: 400 });
  });
  Deno.test.afterAll(() => kubelet.stop());
  const deploymentVersions = useVersions(cluster, "/apis/apps/v1/deployments");
  const secretVersions = useVersions(cluster, "/api/v1/secrets");
  const argocd = useArgoCd(cluster);
  Deno.test.beforeAll(() =>
    guide("docs/gitops.md", cluster, [["deploy/", inRepository("deploy/")]]).step("patch configmap argocd-cm")
  );
  const proxy = useProxy(cluster);
  const operator = useOperator(cluster, () => ({
    "kubeconfig": proxy.kubeconfig,
    "controllers": "mirror,certificate,template,rotating-secret,workload,registry,pull-secret,ca-bundle",
  }));

  const podsOf = ({ metadata: { namespace, name } }) => admin.list("Pod", { namespace, labelSelector: `app=${name}` });
  const valuesOf = async (workload) => (await podsOf(workload)).map(({ metadata }) => started.get(metadata.uid)?.[0]);

  const countsOf = (fleet) =>
    Promise.all(fleet.map(async (workload) => (await rolloutsOf({ history: deploymentVersions }, workload)).length));

  /** Waits until each of these workloads has one pod, which is ready and started on this value. */
  const expectPods = (workloads, value) =>
    eventually(async () => {
      for (const workload of workloads) {
        const { metadata, status } = await admin.get(workload);
        assert.equal(status.observedGeneration, metadata.generation);
        assert.deepEqual([status.replicas, status.updatedReplicas, status.availableReplicas], [1, 1, 1]);
        assert.deepEqual(await valuesOf(workload), [value], metadata.name);
      }
    }, PATIENT);

  return {
    ...{ cluster, admin, argocd, proxy, operator, valuesOf, expectPods, deploymentVersions },
    /** The distinct passwords that a Secret has held since this version of it. */
    passwordsSince: async (first) => [...new Set((await secretVersions(first)).map(({ data }) => atob(data.password)))],
    markReady: (workload) => kubelet.mark(workload, "ready"),
    expectData: (object, data) => cluster.expect.data(object, data, PATIENT),

    /** Waits until keywake has taken note of these workloads and they run on `value`. Rollouts count from then on. */
    async fleetOf(workloads, value) {
      await expectPods(workloads, value);
      const noted = async (workload) => {
        const live = await admin.get(workload);
        return live.metadata.annotations[BASELINE] !== undefined && live;
      };
      return await Promise.all(workloads.map((each) => eventually(() => noted(each), PATIENT)));
    },

    /** Asks keywake for a strict wait. When that says "landed", no pod of these workloads may have another value. */
    async expectLanded(source, workloads, value) {
      const { status, text } = await waitFor(operator, source, "wait=110s&strict=true");
      assert.equal(status, 200, text);
      for (const workload of workloads) {
        assert.deepEqual(
          new Set(await valuesOf(workload)),
          new Set([value]),
          `${workload.metadata.name} has not landed`,
        );
      }
    },

    /** How often each workload has rolled by now. `expectPeace` checks again that it was left at that. */
    async expectRollouts(fleet, ...wanted) {
      assert.deepEqual(await countsOf(fleet), wanted);
      counts.set(fleet, wanted);
    },

    /** For where timing decides between a few counts. Each workload's stays as it is now. */
    async expectRolloutsUpTo(fleet, most) {
      const found = await countsOf(fleet);
      assert.ok(Math.max(...found) <= most, `They rolled ${found} times`);
      counts.set(fleet, found);
    },

    /** Returns a function that names the objects in these namespaces that keywake has written from now on. */
    recordWrites(...namespaces) {
      const requests = proxy.record();
      return () =>
        requests((each) => isWork(each) && each.status < 300 && namespaces.includes(each.namespace))
          .map(({ resource, name }) => `${resource}/${name}`).sort();
    },

    /** Every Application is Synced. Comparing them all again makes Argo CD sync nothing, and keywake write nothing. */
    async expectPeace() {
      const lastSyncs = () => Promise.all(argocd.applications.map((each) => each.expectSynced()));
      const before = await lastSyncs();
      await eventually(() => operator.settled(), PATIENT);
      const requests = proxy.record();
      assert.deepEqual(await lastSyncs(), before);
      await eventually(() => operator.settled(), PATIENT);
      assert.deepEqual(requests(isWork).map(({ path }) => path), []);
      for (const [fleet, wanted] of counts) assert.deepEqual(await countsOf(fleet), wanted);
    },
  };
}
