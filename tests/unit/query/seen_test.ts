import assert from "node:assert/strict";
import { workload } from "../../../src/controllers/workload/controller.ts";
import { mergedPods } from "../../../src/query/items.ts";
import { PodCensus } from "../../../src/query/pod_census.ts";
import { Seen } from "../../../src/query/seen.ts";
import { loadReconciler } from "../../support/caches.ts";
import { statefulSet } from "../../support/workloads.ts";

const WEB = { kind: "StatefulSet", namespace: "a", name: "web" };
const web = (annotations?) => statefulSet("a", "web", [], annotations);
const pod = (name, ownerReferences = [{ apiVersion: "apps/v1", ...WEB, uid: "web" }]) => (
  { kind: "Pod", metadata: { namespace: "a", name, ownerReferences } }
);
const OLD = { name: "web-0", reason: "OtherValue", terminating: false, since: "2026-01-01T00:00:02Z" };

/** Each step is the workload's line in a trace, as "Pending RollingOut", or a change to the cluster. */
async function lastAnswer(steps) {
  const caches = await loadReconciler(workload, { objects: [web(), pod("web-0")] });
  const pods = new PodCensus(caches.informers, {});
  const seen = new Seen({ informers: caches.informers, settings: { compat: new Set() } }, pods);
  let items;
  for (const step of steps) {
    if (typeof step === "function") step(caches);
    const [state, reason, extra] = typeof step === "string" ? step.split(" ") : [];
    pods.renew();
    items = seen.review(
      state ? [{ ...WEB, state, reason, ...extra === "old" ? { pods: [OLD] } : { advisory: extra } }] : [],
    );
  }
  return items.map(({ state, reason, advisory }) => [state, reason, advisory].filter(Boolean).join(" ")).join();
}

const DUE = "Pending RestartDue";
const ILL = "Blocked Crashing unhealthy";
const vanish = () => {};
const deleteWorkload = ({ remove }) => remove(web());
const deletePod = ({ remove }) => remove(pod("web-0"));
const addPod = ({ put }) => put(pod("web-1"));
const orphanPod = ({ put }) => put(pod("web-0", []));
const skip = ({ put }) => put(web({ "keywake.dev/restart": "true", "keywake.dev/rollout-skip": "true" }));
const forbid = (kind) => ({ informers }) => informers.named(kind).watchers[0].status = "forbidden";

for (
  const [name, steps, wanted] of [
    ["became Current", [DUE, "Current"], "Current"],
    ["became Current and was then deleted", [DUE, "Current", deleteWorkload], ""],
    ["was unproven all along", ["Pending Unproven unproven", "Pending Unproven unproven"], "Pending Unproven unproven"],
    ["turned unproven", [DUE, "Pending Unproven unproven"], "Blocked Unproven"],
    ["opted out", [DUE, "Pending NotOptedIn unmanaged"], "Blocked NotOptedIn"],
    ["opted out and in again", [DUE, "Pending NotOptedIn unmanaged", "Current"], "Current"],
    ["was restarted, and is as unhealthy as before", [DUE, "Blocked Crashing old", ILL], ILL],
    ["was Current before it fell ill", ["Current", ILL], "Blocked Crashing"],
    ["failed on the value before it was called unhealthy", ["Blocked Crashing", ILL], "Blocked Crashing"],
    ["fell ill in its soak", ["Pending Soaking", ILL], "Blocked Crashing"],
    ["failed on the value and got rollout-skip", ["Blocked Crashing", skip, ILL], ILL],
    ["is of a kind that became forbidden", [DUE, forbid(WEB.kind), deletePod], "Blocked OutOfSight"],
    ["was deleted, and has a pod left", [DUE, deleteWorkload], "Pending PodsRemain"],
    ["was deleted, and has a pod that came late", [DUE, deleteWorkload, deletePod, addPod], "Pending PodsRemain"],
    ["was deleted, and orphaned its pod", [DUE, orphanPod, deleteWorkload], "Pending PodsRemain"],
    ["was deleted once pods had become forbidden", [DUE, forbid("Pod"), deleteWorkload], "Blocked OutOfSight"],
    ["was deleted with its pod", [DUE, deleteWorkload, deletePod], ""],
    [
      "was deleted and came back unproven",
      [DUE, deleteWorkload, deletePod, "Pending Unproven unproven"],
      "Blocked Unproven",
    ],
    ["left the chain with its old pod", [DUE, vanish], "Pending PodsRemain"],
    ["left the chain and has only a new pod", [DUE, addPod, deletePod], ""],
  ]
) {
  Deno.test(`to a wait, a workload that ${name} is ${wanted || "no longer listed"}`, async () => {
    assert.equal(await lastAnswer(steps), wanted);
  });
}

Deno.test("a pod that several conditions list has the graver reason and the earliest time, in either order", () => {
  const earlier = { ...OLD, reason: "Unproven", terminating: true, since: "2026-01-01T00:00:01Z" };
  const other = { ...OLD, name: "web-1" };
  const conditions = [{ pods: [other, OLD] }, {}, { pods: [earlier] }];
  const wanted = [{ ...earlier, reason: "OtherValue" }, other];
  assert.deepEqual([mergedPods(conditions), mergedPods(conditions.toReversed())], [wanted, wanted]);
  assert.equal(mergedPods([{}, { pods: [] }]), undefined);
});
