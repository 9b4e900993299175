// The readers that staged copies cannot shield from a wrong value.
import { PREFIX } from "../api/annotations/field.ts";
import { CRON_JOB } from "../api/kinds/jobs.ts";
import type { Workload } from "../api/kinds/workloads.ts";
import { describe, namespacedName } from "../api/ref.ts";
import { stagingOf } from "../model/staging/staging.ts";
import { batchOf } from "../model/workload/rollout_policy.ts";
import { readRules } from "../model/workload/rules.ts";
import type { Manager } from "../runtime/manager.ts";
import { compare, flatten, holdsData } from "./items.ts";
import { isWorkload } from "./pod_census.ts";
import type { TraceNode } from "./schema.ts";

/** A consumer with one of these reasons is being rolled out now, whatever its place in the order. */
const IN_TURN = ["RollingOut", "Soaking", "RolloutSlow", "RolloutStalled"];

/** In a staged source's trace, flags the workloads that read the source directly or share a copy with a canary. */
export function addExposures(manager: Manager, root: TraceNode): void {
  const source = holdsData(root) ? stagingOf(manager)?.find(root) : undefined;
  if (source === undefined) return;
  const wayOut = `let it read a ${root.kind} of its own, annotated ${PREFIX}mirror-from: ${namespacedName(root)}, ` +
    `and name its namespace in the source's ${PREFIX}allow-pull`;
  for (const reader of readersOf(root)) {
    const message = `It reads ${describe(root)} itself, so a new pod or a mounted file gets a new value at once, and ` +
      `no rollback can help it; ${wayOut}`;
    reader.exposure = { reason: "ReadsSource", message };
  }

  const copies = [...flatten(root)].filter((node) => node !== root && holdsData(node));
  const first = new Set(inTurn(manager, [root, ...copies].flatMap(readersOf)).slice(0, batchOf(source.object)));
  for (const readers of copies.map(readersOf)) {
    const canary = readers.find(({ reason = "" }) => IN_TURN.includes(reason) && root.state !== "Current") ??
      readers.find((each) => first.has(each));
    for (const reader of canary ? readers.filter((each) => each !== canary) : []) {
      const message = `It shares its copy with ${describe(canary ?? reader)}, and so meets a new value while that ` +
        `workload is still testing it; ${wayOut}`;
      reader.exposure = { reason: "SharesCopy", message };
    }
  }
}

function readersOf({ dependents }: TraceNode): TraceNode[] {
  return dependents.filter((each) => isWorkload(each) || each.kind === CRON_JOB.kind);
}

/** The readers that can take a slot, in the order of their turns. */
function inTurn({ informers, settings }: Manager, readers: TraceNode[]): TraceNode[] {
  return readers.filter((node) => isWorkload(node) && node.advisory === undefined).flatMap((node) => {
    const workload = informers.find(node) as Workload | undefined;
    const rules = workload && readRules(node.kind, workload, settings);
    const takesSlot = workload && rules?.optedIn && !rules.skip && !workload.paused && workload.pods.desired > 0;
    return takesSlot ? [{ node, order: rules.order, name: `${node.namespace} ${node.name} ${node.kind}` }] : [];
  }).sort((a, b) => a.order - b.order || compare(a.name, b.name)).map(({ node }) => node);
}
