// deploy/argocd-health.yaml under Argo CD's own Lua engine. sync_test.ts has it judge what a running keywake reports.
import assert from "node:assert/strict";
import { load } from "js-yaml";
import { CRDS } from "../../src/api/resources/all.ts";
import { crdOf } from "../../src/api/resources/crd.ts";
import { run } from "../support/command.ts";
import { inRepository } from "../support/paths.ts";
import { scratch } from "../support/scratch.ts";

const CHECKS = inRepository("deploy/argocd-health.yaml");

/** The health of each phase of each kind. Ready is true in those that are Healthy or Suspended. */
const SESSION = { Healthy: "Succeeded", Progressing: "Pending Running", Degraded: "Failed" };
const ON_GATEWAY = { Healthy: "Ready", Progressing: "Pending Reconciling", Degraded: "Failed" };
const PHASES = {
  SecretTemplate: { Healthy: "Ready", Progressing: "Pending", Degraded: "Blocked" },
  RotatingSecret: {
    Healthy: "Ready",
    Progressing: "Pending Creating Announcing Landing Overlapping Revoking Retiring",
    Degraded: "RolledBack Blocked",
  },
  Registry: { Healthy: "Ready", Progressing: "Pending", Degraded: "Blocked" },
  ObjectStore: { Healthy: "Ready", Degraded: "Failed" },
  BucketTopic: ON_GATEWAY,
  BucketNotification: ON_GATEWAY,
  Repository: { Healthy: "Ready", Progressing: "Opening Rotating", Degraded: "Damaged Blocked Invalid" },
  BackupConfiguration: {
    Healthy: "Ready",
    Suspended: "Paused",
    Progressing: "Pending",
    Degraded: "Failing Blocked Invalid",
  },
  BackupSession: SESSION,
  RestoreSession: SESSION,
};

/** `others` are conditions, as "Type Status Reason". */
function statusOf(phase, ready, ...others) {
  const conditions = [`Ready ${ready} ${phase}`, ...others].map((text) => text.split(" "))
    .map(([type, status, reason]) => ({ type, status, reason, message: `about ${type}` }));
  return { phase, observedGeneration: 2, conditions };
}

const readyWith = (...others) => statusOf("Ready", "True", ...others);

async function judge(kind, status) {
  using folder = scratch();
  const metadata = { name: "one", generation: 2 };
  const file = folder.write("object.json", { apiVersion: "keywake.dev/v1alpha1", kind, metadata, status });
  const args = ["admin", "settings", "resource-overrides", "health", file, "--argocd-cm-path", CHECKS];
  const env = { HOME: folder.dir, KUBECONFIG: "/dev/null" };
  const printed = await run(inRepository(".tools/bin/argocd"), args, { env });
  const [, health, message] = /^STATUS: (\w+)\nMESSAGE: (.*)$/m.exec(printed) ?? assert.fail(printed);
  return { health, message };
}

Deno.test("every phase of every kind has its health, with the cause", async () => {
  for (const resource of CRDS) {
    const { kind } = resource;
    const wanted = Object.entries(PHASES[kind] ?? {})
      .flatMap(([health, phases]) => phases.split(" ").map((phase) => [phase, health]));
    const { description } = crdOf(resource).spec.versions[0].schema.openAPIV3Schema.properties.status.properties.phase;
    const declared = description.replace(/^One of |\.$/g, "").split(", ");
    assert.deepEqual(wanted.map(([phase]) => phase).sort(), declared.sort(), `The phases of ${kind} have changed`);
    for (const [phase, health] of wanted) {
      const status = statusOf(phase, ["Healthy", "Suspended"].includes(health) ? "True" : "False");
      assert.deepEqual({ kind, ...await judge(kind, status) }, { kind, health, message: `${phase}: about Ready` });
    }
  }
});

Deno.test("a status that is absent, stale, stalled or has a failed condition is never Healthy", async () => {
  const cases = [
    ["SecretTemplate", undefined, "Progressing"],
    ["SecretTemplate", { phase: "Ready", observedGeneration: 2 }, "Progressing"],
    ["SecretTemplate", { ...readyWith(), observedGeneration: undefined }, "Progressing"],
    ["SecretTemplate", { ...readyWith(), observedGeneration: 1 }, "Progressing"],
    // As when a backup tool restores the status with the object, whose generation starts again.
    ["SecretTemplate", { ...readyWith(), observedGeneration: 3 }, "Progressing"],
    ["SecretTemplate", { ...statusOf("Blocked", "False"), observedGeneration: 1 }, "Progressing"],
    ["SecretTemplate", statusOf("Ready", "Unknown"), "Degraded"],
    ["SecretTemplate", statusOf("OfALaterRelease", "False"), "Degraded"],
    ["RotatingSecret", { ...statusOf("Landing", "False"), stall: { reason: "Crashing" } }, "Degraded"],
    ["BucketTopic", readyWith("AttachmentsCurrent True Current", "LoginCurrent True Confirmed"), "Healthy"],
    ["BucketTopic", readyWith("AttachmentsCurrent Unknown AttachmentsUnknown"), "Healthy"],
    ["BucketTopic", readyWith("AttachmentsCurrent False Reattaching"), "Progressing"],
    ["BucketTopic", readyWith("AttachmentsCurrent False Detaching"), "Progressing"],
    ["BucketTopic", readyWith("AttachmentsCurrent False ConnectionShared"), "Degraded"],
    ["BucketTopic", readyWith("LoginCurrent Unknown RestartRequired"), "Progressing"],
    ["BucketTopic", readyWith("AttachmentsCurrent False Reattaching", "LoginCurrent False DrainRequired"), "Degraded"],
    ["Repository", readyWith("Maintained True Maintained", "Shared True AnotherWriter"), "Healthy"],
    ["Repository", readyWith("Maintained False Locked"), "Degraded"],
    ["BackupConfiguration", readyWith("RestoreProven Unknown NotProven", "Overdue False OnTime"), "Healthy"],
    ["BackupConfiguration", readyWith("Overdue True Overdue"), "Degraded"],
    ["BackupConfiguration", statusOf("Paused", "True", "RetentionApplied False Shrunk"), "Degraded"],
  ];
  for (const [kind, status, health] of cases) {
    assert.equal((await judge(kind, status)).health, health, `${kind} ${JSON.stringify(status)}`);
  }
});

Deno.test("Kustomize takes the file as a patch, and keeps the other settings", async () => {
  using folder = scratch();
  const text = Deno.readTextFileSync(CHECKS);
  const data = { "timeout.reconciliation": "60s" };
  folder.write("argocd.json", { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "argocd-cm" }, data });
  folder.write("health.yaml", text);
  folder.write("kustomization.yaml", { resources: ["argocd.json"], patches: [{ path: "health.yaml" }] });
  const env = { KUBECONFIG: "/dev/null", KUBERC: "off" };
  const built = await run(inRepository(".tools/bin/kubectl"), ["kustomize", folder.dir], { env });
  assert.deepEqual(load(built).data, { ...data, ...load(text).data });
});
