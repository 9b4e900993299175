import { CLAIM, CONFIG_MAP, DATA_KINDS, NAMESPACE, SECRET, SERVICE } from "../../api/kinds/core.ts";
import { MOUNT_STATUS, PROVIDER_CLASS } from "../../api/kinds/csi.ts";
import { CRON_JOB, JOB } from "../../api/kinds/jobs.ts";
import { LENDER_KINDS } from "../../api/kinds/lenders.ts";
import { POD } from "../../api/kinds/pods.ts";
import { WORKLOAD_KINDS } from "../../api/kinds/workloads.ts";
import { type ControllerDefinition, type PolicyRule, READ } from "../../runtime/reconciler.ts";

export const workload: ControllerDefinition = {
  name: "workload",
  // Baselines come before any copy is repaired, so that a repair at takeover restarts its consumers.
  goesFirst: true,
  weight: 4,
  // The chart adds the same rule for each kind of --workload-kinds.
  rbac: (settings) => [
    ...[...WORKLOAD_KINDS, ...LENDER_KINDS].map((kind): PolicyRule => ({ kind, verbs: [...READ, "patch"] })),
    ...[...DATA_KINDS, POD, CLAIM, SERVICE].map((kind) => ({ kind, verbs: READ })),
    ...settings.evictPods ? [{ kind: POD, subresource: "eviction", verbs: ["create"] } as const] : [],
    { kind: CRON_JOB, verbs: settings.triggerCronjobs ? [...READ, "patch"] : READ },
    { kind: JOB, verbs: settings.triggerCronjobs ? [...READ, "create"] : READ },
    ...settings.namespaceSelector ? [{ kind: NAMESPACE, verbs: settings.namespaces ? ["get"] as const : READ }] : [],
    ...(settings.csi ? [PROVIDER_CLASS, MOUNT_STATUS] : []).map((kind) => ({ kind, verbs: READ })),
    { kind: SECRET, verbs: [...READ, "create"], ownNamespace: true },
    // For the records of rotations.
    { kind: CONFIG_MAP, verbs: [...READ, "create", "patch", "delete"], ownNamespace: true },
  ],
  load: async (context) => (await import("./observe.ts")).reconciler(context),
};
