import assert from "node:assert/strict";
import { transform } from "../../../../src/api/kind.ts";
import { POD } from "../../../../src/api/kinds/pods.ts";

const trimmed = (metadata, rest?) =>
  transform(POD, { metadata: { name: "pod", uid: "1", resourceVersion: "1", ...metadata }, ...rest });

Deno.test("a pod belongs to the workload behind its owner", () => {
  for (
    const [kind, name, wanted, labels] of [
      ["ReplicaSet", "my-web-5d8f7c", "Deployment/my-web", { "pod-template-hash": "5d8f7c" }],
      ["ReplicaSet", "my-web-5d8f7c", "Rollout/my-web", { "rollouts-pod-template-hash": "5d8f7c" }],
      ["ReplicationController", "my-web-12", "DeploymentConfig/my-web"],
      ["StatefulSet", "my-db", "StatefulSet/my-db"],
      ["DaemonSet", "my-agent", "DaemonSet/my-agent"],
      ["Job", "my-job", undefined],
    ]
  ) assert.equal(trimmed({ labels, ownerReferences: [{ kind, name, uid: "2" }] }).owner, wanted);
});

Deno.test("a container's state gives the trouble, in init containers too", () => {
  for (
    const [state, wanted] of [
      [{ waiting: { reason: "ContainerCreating" } }, undefined],
      [{ terminated: { exitCode: 0 } }, undefined],
      [{ terminated: { exitCode: 137, reason: "OOMKilled" } }, "Crashing"],
      [{ waiting: { reason: "CrashLoopBackOff" } }, "Crashing"],
      [{ waiting: { reason: "ErrImagePull" } }, "CannotPull"],
      [{ waiting: { reason: "InvalidImageName" } }, "CannotPull"],
      [{ waiting: { reason: "CreateContainerConfigError" } }, "CannotStart"],
    ]
  ) {
    for (const field of ["containerStatuses", "initContainerStatuses"]) {
      assert.equal(trimmed({}, { status: { [field]: [{ name: "app", state }] } }).trouble?.reason, wanted);
    }
  }
});

Deno.test("a cached pod keeps no variable, annotation or message of a container", () => {
  const pod = trimmed({ annotations: { note: "tell-tale" } }, {
    spec: { containers: [{ env: [{ name: "A", value: "tell-tale" }] }] },
    status: { containerStatuses: [{ state: { terminated: { exitCode: 1, message: "tell-tale" } } }] },
  });
  assert.equal(pod.trouble.reason, "Crashing");
  assert.doesNotMatch(JSON.stringify(pod), /tell-tale/);
});
