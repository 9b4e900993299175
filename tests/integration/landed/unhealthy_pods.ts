import assert from "node:assert/strict";
import { messages } from "../../support/answers.ts";
import { eventually } from "../../support/mod.ts";
import { waitFor } from "../../support/rotation.ts";
import { sideBySide } from "../../support/side_by_side.ts";
import { deployment, reads } from "../../support/workloads.ts";
import { admin, expect, leader, ONE_BY_ONE, staysAt, withSource } from "./scene.ts";

/** The database has changed first, so every consumer crashes. Then the Secret gets a typo, and later the right value. */
const provesNothing = (annotations) => async () => {
  const { a, db, password, rotate, healthy, lands, kubelet } = await withSource(annotations);
  const fleet = await healthy(deployment(a, "api", password), deployment(a, "web", password));
  for (const workload of fleet.workloads) await kubelet.mark(workload, "crashing");
  for (const workload of fleet.workloads) await expect.warning(workload, /^Crashing/);
  await rotate("wrong-s3cr3t");
  const reply = await waitFor(leader, db, "wait=30s");
  assert.equal(reply.status, 409, reply.text);
  await rotate("s3cr3t-two");
  await fleet.rolledOut();
  await lands("s3cr3t-two");
};

sideBySide("a value on which no consumer is healthy has not landed", {
  "without stages": provesNothing({}),
  "in stages": provesNothing(ONE_BY_ONE),
});

const unschedulableOnNewValue = ([value]) => value === "s3cr3t-one" ? "ready" : "unschedulable";

/** A consumer whose new pod waits for a node, or with `claim` for a volume. */
async function withWaitingPod(annotations, { claim = false } = {}) {
  const source = await withSource(annotations, { decide: unschedulableOnNewValue });
  const { a, password, rotate, healthy } = source;
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } }, storageClassName: a };
  if (claim) await admin.create({ kind: "PersistentVolumeClaim", metadata: { namespace: a, name: "data" }, spec });
  const fleet = await healthy(deployment(a, "web", [password, ...claim ? [reads.claim("data")] : []]));
  await rotate("s3cr3t-two");
  return { ...source, web: fleet.named("web") };
}

const landsOnceScheduled = (annotations, reason, cause, options?) => async () => {
  const { db, web, kubelet, lands } = await withWaitingPod(annotations, options);
  await eventually(async () => assert.match(messages(await staysAt(db, 504, `web Pending ${reason}`)), cause));
  await kubelet.mark(web, "ready");
  await lands("s3cr3t-two");
};

const failsAtTimeout = (annotations, reason, cause, options?) => async () => {
  const { db } = await withWaitingPod({ ...annotations, "rollout-timeout": "3s" }, options);
  await eventually(async () => {
    const told = messages(await staysAt(db, 409, `web Blocked ${reason}`));
    assert.match(told, cause);
    assert.doesNotMatch(told, /correct the value/i);
  });
};

sideBySide("a pod that waits is Pending until rollout-timeout, and the value is not blamed", {
  "for a node that comes": landsOnceScheduled({}, "Unschedulable", /schedul/),
  "for a node that comes, in stages": landsOnceScheduled(ONE_BY_ONE, "RolloutSlow", /schedul/),
  "for a volume that comes": landsOnceScheduled({}, "UnboundClaim", /data/, { claim: true }),
  "for a node that never comes": failsAtTimeout({}, "Unschedulable", /schedul/),
  "for a node that never comes, in stages": failsAtTimeout(ONE_BY_ONE, "RolloutStalled", /schedul/),
  "for a volume that never comes": failsAtTimeout({}, "UnboundClaim", /data/, { claim: true }),

  async "for its readiness probe, where the progress deadline is the default timeout"() {
    const decide = ([value]) => value === "s3cr3t-one" ? "ready" : "unready";
    const { a, db, password, rotate, healthy } = await withSource(ONE_BY_ONE, { decide });
    await healthy(deployment(a, "web", password, undefined, { progressDeadlineSeconds: 5 }));
    await rotate("s3cr3t-two");
    await staysAt(db, 409, "web Blocked RolloutStalled");
  },
});
