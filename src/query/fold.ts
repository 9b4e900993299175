import { inOrder } from "./items.ts";
import type { Folded, Item, TraceNode, WithPods } from "./schema.ts";

/** Fewer objects of one name than this are shown one by one. */
const SMALLEST_FOLD = 4;
/** Similar objects with different names are folded too, once they would take more lines than this. */
const MOST_LINES = 12;
const MOST_MEMBERS = 20;

/** Folds similar dependents into one node with a count, so that a trace of thousands of copies stays a few lines. */
export function fold(node: TraceNode): TraceNode {
  const merged = (nodes: TraceNode[]) => ({ ...standIn(nodes), dependents: nodes.flatMap((each) => each.dependents) });
  return { ...node, dependents: alike(node.dependents).map(merged).map(fold) };
}

export function foldItems<T extends Item>(items: T[]): (T & Folded)[] {
  return alike(items).map(standIn);
}

/** The items that share each line, the most severe first. A workload that lists its pods keeps a line of its own. */
function alike<T extends WithPods<Item> & Pick<TraceNode, "exposure">>(items: T[]): T[][] {
  const groups = Map.groupBy(
    items,
    (item) => item.pods ? item : [item.kind, item.state, item.reason, item.advisory, item.exposure?.message].join(),
  );
  return [...groups.values()].flatMap((group) => {
    const byName = [...Map.groupBy(group, ({ name }) => name).values()].sort((a, b) => b.length - a.length);
    const lines = byName.flatMap((same) => same.length >= SMALLEST_FOLD ? [same] : same.map((item) => [item]));
    if (lines.length <= MOST_LINES) return lines;
    return [...lines.slice(0, MOST_LINES - 1), lines.slice(MOST_LINES - 1).flat()];
  }).sort(([a], [b]) => inOrder(a as T, b as T));
}

/** The first item stands for its whole group. */
function standIn<T extends Item>(items: T[]): T & Folded {
  const first = items[0] as T;
  if (items.length === 1) return first;
  return {
    ...first,
    name: items.every(({ name }) => name === first.name) ? first.name : "*",
    count: items.length,
    members: items.slice(0, MOST_MEMBERS).map(({ namespace, name }) => ({ namespace, name })),
  };
}
