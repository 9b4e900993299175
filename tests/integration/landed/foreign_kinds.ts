import { markRolledOut } from "../../support/kubelet.ts";
import { eventually } from "../../support/mod.ts";
import { sideBySide } from "../../support/side_by_side.ts";
import { BASELINE, deploymentConfig, rollout } from "../../support/workloads.ts";
import { admin, staysAt, withSource } from "./scene.ts";

/** A workload of a kind whose controller does not run here, with the one pod that it would have made. */
async function withForeignWorkload(build, spec = {}) {
  const source = await withSource({});
  const workload = await admin.create(build(source.a, "web", source.password, undefined, spec));
  const { template } = workload.spec;
  const labels = { ...template.metadata.labels, ...build === rollout && { "rollouts-pod-template-hash": "1" } };
  await admin.create({
    apiVersion: build === rollout ? "apps/v1" : "v1",
    kind: build === rollout ? "ReplicaSet" : "ReplicationController",
    metadata: { namespace: source.a, name: "web-1" },
    spec: {
      selector: build === rollout ? { matchLabels: labels } : labels,
      template: { ...template, metadata: { labels } },
    },
  });
  await markRolledOut(admin, workload);
  await eventually(async () => (await admin.list("Pod", { namespace: source.a }))[0]?.status.phase === "Running");
  await eventually(async () => BASELINE in (await admin.get(workload)).metadata.annotations);
  await source.lands("s3cr3t-one");
  await source.rotate("s3cr3t-two");
  await eventually(async () => (await admin.get(workload)).metadata.generation > workload.metadata.generation);
  return { db: source.db, workload };
}

/** OpenShift counts the pods of the latest ReplicationController as updated, whatever the template says. */
const keepsOldPods = (spec, reason) => async () => {
  const { db, workload } = await withForeignWorkload(deploymentConfig, spec);
  await markRolledOut(admin, workload);
  await staysAt(db, 409, `web Blocked ${reason}`);
};

const stopsAt = (status, reason) => async () => {
  const { db, workload } = await withForeignWorkload(rollout);
  const observedGeneration = String((await admin.get(workload)).metadata.generation);
  await admin.patch(workload, { status: { observedGeneration, ...status } }, { subresource: "status" });
  await staysAt(db, 409, `web Blocked ${reason}`);
};

sideBySide("a workload that will not replace its pods by itself is Blocked", {
  "a paused DeploymentConfig": keepsOldPods({ paused: true }, "Paused"),
  "a DeploymentConfig with no ConfigChange trigger": keepsOldPods({ triggers: [] }, "ManualUpdate"),
  "an aborted Rollout": stopsAt({
    updatedReplicas: 0,
    abort: true,
    phase: "Degraded",
    conditions: [{ type: "Progressing", status: "False", reason: "RolloutAborted" }],
  }, "RolloutAborted"),
  "a Rollout that waits for promotion": stopsAt({
    replicas: 2,
    phase: "Paused",
    pauseConditions: [{ reason: "CanaryPauseStep", startTime: new Date().toISOString() }],
  }, "Paused"),
});
