import { describe, keyOf, type Ref } from "../api/ref.ts";
import { inOrder } from "./items.ts";
import type { Folded, Item, TraceNode, WithPods } from "./schema.ts";

/** Fewer objects of one name than this are shown one by one. */
const SMALLEST_FOLD = 4;
/** Similar objects with different names are folded too, once they would take more lines than this. */
const MOST_LINES = 12;
/** How many of its members a fold names, unless all are asked for. */
export const MOST_MEMBERS = 20;

const MIXED = "Their causes differ; trace each for its own";
/** Such as `Pod web-1` and `pod web-1, web-2 and 3 more`. */
const POD_NAMES = /\b[Pp]od [a-z0-9.]*-[-a-z0-9.]+(, [-a-z0-9.]+)*( and \d+ more)?/g;

type Foldable = WithPods<Item> & Pick<TraceNode, "exposure" | "soakEnds"> & { source?: Ref };

/** Folds similar dependents into one node with a count, so that a trace of thousands of copies stays a few lines. */
export function fold(node: TraceNode, most = MOST_MEMBERS): TraceNode {
  const dependents = alike(node.dependents).map((nodes) =>
    fold({ ...standIn(nodes, most), dependents: nodes.flatMap((each) => each.dependents) }, most)
  );
  return { ...node, dependents };
}

export function foldItems<T extends Foldable>(items: T[], most = MOST_MEMBERS): (T & Folded)[] {
  return alike(items).map((group) => standIn(group, most));
}

/**
 * The message without object names, pod names and replica counts, so that objects with the same cause compare equal.
 */
function causeOf(item: Foldable): string {
  const { namespace, reason, message = "" } = item;
  if (message === "" || reason === "RollingOut") return "";
  return message.replaceAll(describe(item), "").replaceAll(` ${namespace}/`, " ").replace(POD_NAMES, "")
    .replaceAll(`-n ${namespace} `, "").replaceAll(`in ${namespace}`, "");
}

/** Groups the items into output lines, the most severe first. A workload that lists its pods gets a line of its own. */
function alike<T extends Foldable>(items: T[]): T[][] {
  const groups = Map.groupBy(
    items,
    (item) => item.pods ? item : [item.kind, item.state, item.reason, item.advisory, item.exposure?.message].join(),
  );
  return [...groups.values()].flatMap((group) => {
    const byName = [...Map.groupBy(group, (item) => `${item.name} ${causeOf(item)}`).values()]
      .sort((a, b) => b.length - a.length);
    const lines = byName.flatMap((same) => same.length >= SMALLEST_FOLD ? [same] : same.map((item) => [item]));
    if (lines.length <= MOST_LINES) return lines;
    const byCause = [...Map.groupBy(group, causeOf).values()].sort((a, b) => b.length - a.length);
    const longest = byCause.length === 1 ? lines : byCause;
    return longest.length <= MOST_LINES
      ? longest
      : [...longest.slice(0, MOST_LINES - 1), longest.slice(MOST_LINES - 1).flat()];
  }).sort(([a], [b]) => inOrder(a as T, b as T));
}

/** One item that represents a group: the first, without the fields in which the members differ. */
function standIn<T extends Foldable>(items: T[], most: number): T & Folded {
  const first = items[0] as T;
  if (items.length === 1) return first;
  const isShared = (partOf: (item: T) => unknown) => new Set(items.map(partOf)).size === 1;
  const isMixed = !isShared(causeOf);
  return {
    ...first,
    ...isMixed && { message: MIXED },
    ...first.source && !isShared(({ source }) => source && keyOf(source)) && { source: undefined },
    ...items.some(({ soakEnds }) => soakEnds) &&
      { soakEnds: items.flatMap(({ soakEnds }) => soakEnds ?? []).sort().at(-1) },
    name: isShared(({ name }) => name) ? first.name : "*",
    count: items.length,
    members: items.slice(0, most).map(({ namespace, name, message }) => ({
      namespace,
      name,
      ...isMixed && { message },
    })),
  };
}
