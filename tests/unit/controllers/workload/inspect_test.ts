import assert from "node:assert/strict";
import { inspect } from "../../../../src/controllers/workload/inspect.ts";
import { daemonSet, deployment, deploymentConfig, reads, rollout, statefulSet } from "../../../support/workloads.ts";
import { consumerOf, contentOf, DB, HEALTHY, NOON, podAt, STUCK } from "./fixtures.ts";

const STAMP = "2026-01-01T12:00:00.000Z";
const OLD_PODS = { ...HEALTHY, updatedReplicas: 0 };
const UNOBSERVED = { ...HEALTHY, observedGeneration: 0 };

const CRASHING = { reason: "Crashing", detail: "it crashes" };

/** A pod of the restart at noon that is not ready. */
const pod = (more?, second = NOON) =>
  podAt(second, { stamp: STAMP, ready: false, unreadySince: second, trouble: CRASHING, ...more });
const waiting = (reason) => pod({ holdsValues: false, trouble: { reason, detail: "it waits", mayPass: true } });
const unready = (second = NOON) => pod({ trouble: undefined }, second);
const OLD = podAt(NOON - 3600);

/** `after`: seconds since noon, when it was restarted if `restarting`. */
function healthOf(given) {
  const { build = deployment, spec, status = STUCK, data = { a: "1" }, pods = [], phase, selector, served } = given;
  const { restarting, after = 0, timeout, allProven = false } = given;
  const onTemplate = { "keywake.dev/restarted-at": STAMP };
  const { workload } = consumerOf(build("a", "web", reads.key(DB, "a"), undefined, { onTemplate, ...spec }), {
    status,
  });
  return inspect(workload, workload.template, {
    contentOf: () => data && contentOf(data),
    pods: () => pods,
    claimPhase: () => phase,
    services: () => selector ? [{ metadata: { name: "front" }, spec: { selector } }] : [],
    hasReadyPod: () => served,
  }, {
    now: (NOON + after) * 1000,
    restartedAt: restarting ? NOON * 1000 : undefined,
    timeout,
    isOld: ({ createdAt }) => createdAt < NOON,
    allProven,
  });
}

function conditionOf(given) {
  const { state, reason } = healthOf(given);
  return `${state} ${reason}`;
}

const CASES = {
  "Current Healthy": [
    { status: HEALTHY },
    { status: UNOBSERVED },
    { status: UNOBSERVED, restarting: true, pods: [podAt(NOON + 1, { stamp: STAMP, ready: true })] },
    { status: HEALTHY, spec: { paused: true } },
    { status: OLD_PODS, spec: { paused: true }, pods: [podAt(NOON + 1)], allProven: true },
    { status: {}, spec: { replicas: 0 }, restarting: true },
    { build: rollout, status: { ...HEALTHY, observedGeneration: "1" }, restarting: true },
    { build: rollout, spec: { restartAt: STAMP }, status: { ...HEALTHY, restartedAt: STAMP } },
  ],
  "Pending RollingOut": [
    {},
    { status: UNOBSERVED, restarting: true },
    { status: UNOBSERVED, restarting: true, pods: [unready()] },
    { status: { ...HEALTHY, availableReplicas: 0 } },
    { pods: [pod({ stamp: undefined }), pod({ stamp: "earlier" }), pod({ leaving: true })] },
    { pods: [pod({ trouble: undefined, claims: ["data"] })], phase: "Bound" },
    { selector: { app: "other" } },
    { selector: {} },
    { selector: { app: "web" }, served: true },
    { status: { ...STUCK, observedGeneration: 0, conditions: [{ reason: "ProgressDeadlineExceeded" }] } },
    { build: daemonSet, status: { desiredNumberScheduled: 2, currentNumberScheduled: 2, numberAvailable: 2 } },
    { build: rollout, spec: { restartAt: STAMP }, status: HEALTHY },
    { status: HEALTHY, pods: [OLD] },
    { build: statefulSet, status: OLD_PODS, pods: [pod({ stamp: undefined }, NOON - 5)], restarting: true },
    { build: statefulSet, spec: { podManagementPolicy: "Parallel" }, pods: [pod({ stamp: undefined }, NOON - 60)] },
  ],
  "Pending ServiceWithoutPods": [{ selector: { app: "web" } }],
  "Blocked MissingSecret": [{ status: HEALTHY, data: null }],
  "Blocked MissingKey": [{ data: { b: "1" }, pods: [pod()] }],
  "Blocked Crashing": [{ pods: [pod()] }, { status: HEALTHY, pods: [pod()] }],
  "Pending UnboundClaim": ["Pending", null].map((phase) => ({ pods: [pod({ claims: ["data"] })], phase })),
  "Blocked UnboundClaim": [{ pods: [pod({ claims: ["data"] })], phase: "Pending", after: 601 }],
  "Blocked RolloutAborted": [{ build: rollout, status: { ...HEALTHY, abort: true } }],
  "Blocked StuckPod": [
    { build: statefulSet, status: OLD_PODS, pods: [pod({ stamp: undefined }, NOON - 60)], restarting: true },
  ],
  "Blocked ProgressDeadlineExceeded": [{ status: { ...STUCK, conditions: [{ reason: "ProgressDeadlineExceeded" }] } }],
  "Blocked Paused": [
    { spec: { paused: true }, status: OLD_PODS },
    { build: deploymentConfig, spec: { paused: true }, status: HEALTHY, pods: [OLD] },
    { build: rollout, status: { ...STUCK, pauseConditions: [{ reason: "BlueGreenPause" }] } },
  ],
  "Blocked ManualUpdate": [
    { build: statefulSet, spec: { updateStrategy: { type: "OnDelete" } }, status: OLD_PODS },
    { build: statefulSet, spec: { updateStrategy: { rollingUpdate: { partition: 1 } } }, status: OLD_PODS },
    { build: deploymentConfig, spec: { triggers: [] }, status: UNOBSERVED, restarting: true },
    { build: deploymentConfig, spec: { triggers: [] }, status: HEALTHY, pods: [OLD] },
  ],
};

for (const [wanted, cases] of Object.entries(CASES)) {
  Deno.test(`the condition is ${wanted} where it should be`, () => {
    for (const each of cases) assert.equal(conditionOf(each), wanted, JSON.stringify(each));
  });
}

Deno.test("a rollout is Pending until its timeout, says when that is, and is Blocked from then on", () => {
  const deadline = { spec: { progressDeadlineSeconds: 100 } };
  const progressing = [OLD, podAt(NOON + 20, { stamp: STAMP })];
  // A pod's times are cut to the second, so it gets one more.
  for (
    const [name, given, seconds, reason] of [
      [
        "by default",
        { build: daemonSet, status: { desiredNumberScheduled: 1 }, pods: [unready()] },
        601,
        "RolloutTimedOut",
      ],
      ["its progress deadline", { ...deadline, pods: [unready()] }, 101, "ProgressDeadlineExceeded"],
      ["a shorter timeout", { ...deadline, timeout: 30_000, pods: [unready()] }, 31, "RolloutTimedOut"],
      ["a longer timeout", { ...deadline, timeout: 900_000, pods: [unready()] }, 901, "RolloutTimedOut"],
      ["a deadline counts from the newest pod", { ...deadline, pods: progressing }, 121, "ProgressDeadlineExceeded"],
      ["a timeout counts from the restart", { timeout: 30_000, pods: progressing }, 30, "RolloutTimedOut"],
      ["a replica that is added later", { timeout: 30_000, pods: [unready(NOON + 500)] }, 531, "RolloutTimedOut"],
      ["no node", { timeout: 30_000, pods: [waiting("Unschedulable")] }, 31, "Unschedulable"],
      ["no image", { timeout: 30_000, pods: [waiting("CannotPull")] }, 31, "CannotPull"],
    ]
  ) {
    const [before, then] = [seconds - 1, seconds].map((after) => healthOf({ ...given, restarting: true, after }));
    assert.deepEqual([before.state, before.dueIn, then.state, then.reason], ["Pending", 1000, "Blocked", reason], name);
  }
});

Deno.test("the advice fits the cause, and the value is suspected only where it may be at fault", () => {
  for (
    const [given, advice, suspectsValue] of [
      [{ pods: [pod()] }, /see its logs$/, true],
      [{ pods: [pod({ trouble: { reason: "CannotStart" } })] }, /check its command/, true],
      [{ pods: [unready()] }, /its readiness probe$/, true],
      [{ data: {} }, /has no key a, .* add it$/, true],
      [{ pods: [pod({ trouble: undefined, holdsValues: false })] }, /it has not started; describe it$/, false],
      [{ pods: [waiting("Unschedulable")] }, /resources and constraints$/, false],
      [{ pods: [waiting("CannotPull")] }, /the image name/, false],
      [{ pods: [pod({ claims: ["data"] })], phase: null }, /PersistentVolumeClaim data, which does not exist/, false],
      [{ pods: [OLD], spec: { paused: true } }, /resume or promote/, false],
      [{ build: statefulSet, pods: [pod({ name: "web-0" }, NOON - 60)] }, /kubectl -n a delete pod web-0$/, false],
    ]
  ) {
    const health = healthOf({ ...given, restarting: true, after: 3600 });
    assert.match(health.message, advice);
    assert.deepEqual([health.state, Boolean(health.suspectsValue)], ["Blocked", suspectsValue], health.message);
  }
});
