// The control plane, the operator and the set-up that the modules of this folder share.
import assert from "node:assert/strict";
import { outcome, withoutLanding } from "../../support/answers.ts";
import { installStandIn } from "../../support/crds.ts";
import { crashOnWrongValue, startKubelet } from "../../support/kubelet.ts";
import { eventually, native, secret, useCluster, useOperator } from "../../support/mod.ts";
import { waitFor } from "../../support/rotation.ts";
import { BASELINE, deployment, deploymentConfig, Fleet, reads, rollout } from "../../support/workloads.ts";

export const cluster = useCluster({ controllerManager: true });
export const { admin, expect } = cluster;
Deno.test.beforeAll(() => Promise.all([rollout, deploymentConfig].map((build) => installStandIn(admin, build))));
export const FLAGS = { "restart-debounce": "0s", "leader-elect": true };
export const leader = useOperator(cluster, FLAGS);

export const ONE_BY_ONE = { "rollout-batch": "1", "rollout-soak": "0s" };
export const MINUTES = 60_000;
export const inPlace = (order, more = {}) => ({
  ...native({ "restart": "true", "rollout-order": `${order}` }),
  ...more,
});
export const leads = () => eventually(async () => (await leader.metrics()).sum("leader") === 1);
export const staysAt = (db, ...wanted) => withoutLanding(leader, db, wanted, { timeout: 60_000 });

/** A Secret `db` in a namespace of its own, which has a stand-in kubelet. `on` is another cluster with its operator. */
export async function withSource(
  annotations,
  { decide = crashOnWrongValue, skew, on = { admin, operator: leader } } = {},
) {
  const { admin, operator } = on;
  const { a } = await admin.namespaces("a");
  const db = await admin.create(secret(a, "db", { password: "s3cr3t-one" }, { annotations: native(annotations) }));
  const startedWith = new Map();
  const kubelet = startKubelet(admin, a, (values, pod) => {
    startedWith.set(pod.metadata.uid, values[0]);
    return decide(values, pod);
  }, { skew });
  return {
    a,
    db,
    kubelet,
    password: reads.key(db, "password"),
    rotate: (password) => admin.patch(db, { data: { password } }),

    /** Creates the workloads, and returns once keywake finds them healthy. */
    async healthy(...workloads) {
      const fleet = new Fleet(admin, operator, await admin.createAll(workloads));
      await fleet.rolledOut();
      for (const workload of fleet.workloads) {
        await eventually(async () => BASELINE in (await admin.get(workload)).metadata.annotations);
      }
      assert.deepEqual(outcome(await waitFor(operator, db, "wait=30s")), [200]);
      return fleet;
    },

    /** Expects a strict 200, and that every pod in the namespace started on this password. */
    async lands(password) {
      const reply = await waitFor(operator, db, "wait=30s&strict=true");
      assert.equal(reply.status, 200, reply.text);
      const held = (await admin.list("Pod", { namespace: a })).map(({ metadata }) => startedWith.get(metadata.uid));
      assert.deepEqual([...new Set(held)], [password], "It has landed, while a pod holds another value");
    },
  };
}

/** A rotation in stages that has stopped, since its canary crashes on the new value. */
export async function withFailedCanary() {
  const source = await withSource(ONE_BY_ONE);
  const { a, db, password, rotate, healthy } = source;
  const manifest = deployment(a, "canary", password, inPlace(1));
  const fleet = await healthy(manifest, deployment(a, "rest", password, inPlace(2)));
  await rotate("wrong-s3cr3t");
  await staysAt(db, 409, "canary Blocked RolloutStalled", "rest Blocked RolloutStopped");
  return { ...source, fleet, manifest, canary: fleet.named("canary") };
}
