// A source's consumers, in the order of their turns.
import type { Workload } from "../api/kinds/workloads.ts";
import { LAST, readRules } from "../model/workload/rules.ts";
import type { Manager } from "../runtime/manager.ts";
import { countOf } from "../runtime/result.ts";
import type { RolloutStage } from "./description_schema.ts";
import { foldItems } from "./fold.ts";
import { itemOf } from "./items.ts";
import { isWorkload } from "./pod_census.ts";
import type { TraceNode } from "./schema.ts";

const MOST_STAGES = 5;

/** One stage for each `rollout-order`, which counts only where the workloads take turns. */
export function stagesOf(
  { informers, settings }: Pick<Manager, "informers" | "settings">,
  nodes: TraceNode[],
  takesTurns: boolean,
  most: number,
): RolloutStage[] {
  const consumers = nodes.filter((node) => isWorkload(node) && node.advisory !== "unmanaged").map((node) => {
    const workload = takesTurns ? informers.find(node) as Workload | undefined : undefined;
    const order = workload ? readRules(node.kind, workload, settings).order : LAST;
    return { order, item: { ...itemOf(node, node), soakEnds: node.soakEnds } };
  }).sort((a, b) => a.order - b.order);
  const groups = [...Map.groupBy(consumers, ({ order }) => order).values()];
  const open = groups.findIndex((group) => group.some(({ item }) => item.state !== "Current" && !item.advisory));
  return around(groups, open).map((group) => {
    const items = group.map(({ item }) => item);
    const [from, to] = [group[0], group.at(-1)].map((each) => each?.order === LAST ? undefined : each?.order);
    return { from, to, counts: countOf(items), items: foldItems(items, most) };
  });
}

/** Limits the number of groups: keeps the one at `at` and its neighbours, and merges those before and those after. */
function around<T>(groups: T[][], at: number): T[][] {
  if (groups.length <= MOST_STAGES) return groups;
  const apart = MOST_STAGES - 2;
  const from = Math.min(Math.max(at, 1), groups.length - 1 - apart);
  return [groups.slice(0, from).flat(), ...groups.slice(from, from + apart), groups.slice(from + apart).flat()];
}
