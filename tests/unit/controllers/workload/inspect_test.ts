import assert from "node:assert/strict";
import { inspect } from "../../../../src/controllers/workload/inspect.ts";
import { daemonSet, deployment, deploymentConfig, reads, rollout, statefulSet } from "../../../support/workloads.ts";
import { consumerOf, contentOf, DB, HEALTHY, STUCK } from "./fixtures.ts";

const STAMP = "2026-01-01T12:00:00.000Z";
const OLD_PODS = { ...HEALTHY, updatedReplicas: 0 };
const UNOBSERVED = { ...HEALTHY, observedGeneration: 0 };

const pod = (more?) => ({
  metadata: { name: "web-1", labels: {}, creationTimestamp: "2026-01-01T11:00:00Z" },
  stamp: STAMP,
  claims: [],
  trouble: { reason: "Crashing", detail: "it crashes" },
  ...more,
});

function conditionOf(
  { build = deployment, spec, status = STUCK, data = { a: "1" }, pods = [], phase, selector, served, restarting },
) {
  const onTemplate = { "keywake.dev/restarted-at": STAMP };
  const { workload } = consumerOf(build("a", "web", reads.key(DB, "a"), undefined, { onTemplate, ...spec }), {
    status,
  });
  const { state, reason } = inspect(workload, workload.template, {
    contentOf: () => data && contentOf(data),
    pods: () => pods,
    claimPhase: () => phase,
    services: () => selector ? [{ metadata: { name: "front" }, spec: { selector } }] : [],
    hasReadyPod: () => served,
  }, restarting);
  return `${state} ${reason}`;
}

const CASES = {
  "Current Healthy": [
    { status: HEALTHY },
    { status: UNOBSERVED },
    { status: HEALTHY, spec: { paused: true } },
    { status: {}, spec: { replicas: 0 }, restarting: true },
    { build: rollout, status: { ...HEALTHY, observedGeneration: "1" }, restarting: true },
    { build: rollout, spec: { restartAt: STAMP }, status: { ...HEALTHY, restartedAt: STAMP } },
  ],
  "Pending RollingOut": [
    {},
    { status: UNOBSERVED, restarting: true },
    { status: { ...HEALTHY, availableReplicas: 0 } },
    { pods: [pod({ stamp: undefined }), pod({ stamp: "earlier" }), pod({ leaving: true })] },
    { pods: [pod({ trouble: undefined, claims: ["data"] })], phase: "Bound" },
    { selector: { app: "other" } },
    { selector: {} },
    { selector: { app: "web" }, served: true },
    { status: { ...STUCK, observedGeneration: 0, conditions: [{ reason: "ProgressDeadlineExceeded" }] } },
    { build: daemonSet, status: { desiredNumberScheduled: 2, currentNumberScheduled: 2, numberAvailable: 2 } },
    { build: rollout, spec: { restartAt: STAMP }, status: HEALTHY },
  ],
  "Pending ServiceWithoutPods": [{ selector: { app: "web" } }],
  "Blocked MissingSecret": [{ status: HEALTHY, data: null }],
  "Blocked MissingKey": [{ data: { b: "1" }, pods: [pod()] }],
  "Blocked Crashing": [{ pods: [pod()] }, { status: HEALTHY, pods: [pod()] }],
  "Blocked UnboundClaim": ["Pending", null].map((phase) => ({ pods: [pod({ claims: ["data"] })], phase })),
  "Blocked ProgressDeadlineExceeded": [{ status: { ...STUCK, conditions: [{ reason: "ProgressDeadlineExceeded" }] } }],
  "Blocked Paused": [{ spec: { paused: true }, status: OLD_PODS }],
  "Blocked ManualUpdate": [
    { build: statefulSet, spec: { updateStrategy: { type: "OnDelete" } }, status: OLD_PODS },
    { build: statefulSet, spec: { updateStrategy: { rollingUpdate: { partition: 1 } } }, status: OLD_PODS },
    { build: deploymentConfig, spec: { triggers: [] }, status: UNOBSERVED, restarting: true },
  ],
};

for (const [wanted, cases] of Object.entries(CASES)) {
  Deno.test(`the condition is ${wanted} where it should be`, () => {
    for (const each of cases) assert.equal(conditionOf(each), wanted, JSON.stringify(each));
  });
}
