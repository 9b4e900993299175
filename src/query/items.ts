import { isAccessKind } from "../api/kinds/access.ts";
import { DATA_KINDS } from "../api/kinds/core.ts";
import type { Ref } from "../api/ref.ts";
import { type ObjectCondition, STATES, type UnprovenPod } from "../runtime/result.ts";
import type { Item, TraceNode } from "./schema.ts";

type Graded = Pick<ObjectCondition, "state" | "advisory" | "message">;

export function holdsData({ kind }: Pick<Ref, "kind">): boolean {
  return DATA_KINDS.some((each) => each.kind === kind);
}

/** Whether objects of this kind can have copies. */
export function isMirrorable(ref: Pick<Ref, "kind">): boolean {
  return holdsData(ref) || isAccessKind(ref);
}

/** Ranks states. Any problem that keywake manages ranks above any advisory. */
function severity({ state, advisory }: Graded): number {
  return state === "Current" ? 0 : STATES.indexOf(state) + (advisory === undefined ? STATES.length : 0);
}

/** The most severe of an object's conditions. Of equals, the longest message wins, so that their order does not matter. */
export function gravest<T extends Graded>(conditions: readonly T[]): T | undefined {
  const said = ({ message = "" }: Graded) => message.length;
  let found: T | undefined;
  for (const each of conditions) {
    if (found === undefined || (severity(each) - severity(found) || said(each) - said(found)) > 0) found = each;
  }
  return found;
}

export function itemOf({ kind, namespace, name }: Ref, condition?: Omit<Item, keyof Ref>): Item {
  const { state = "Current", reason, message, advisory } = condition ?? {};
  return { kind, namespace, name, state, reason, message, advisory };
}

/** The most severe of each group. */
export function gravestBy<T extends Graded>(all: Iterable<T>, groupOf: (each: T) => string): T[] {
  return [...Map.groupBy(all, groupOf).values()].flatMap((group) => gravest(group) ?? []);
}

/** Merges the pods of an object's conditions. Each pod appears once, with its gravest reason and its earliest time. */
export function mergedPods(conditions: readonly Pick<ObjectCondition, "pods">[]): UnprovenPod[] | undefined {
  const byName = Map.groupBy(conditions.flatMap(({ pods = [] }) => pods), ({ name }) => name);
  const merged = [...byName.values()].map((same) =>
    same.reduce((a, b) => ({
      name: a.name,
      reason: a.reason === "OtherValue" ? a.reason : b.reason,
      terminating: a.terminating || b.terminating,
      since: Date.parse(b.since) < Date.parse(a.since) ? b.since : a.since,
    }))
  );
  return merged.length > 0 ? merged.sort((a, b) => compare(a.name, b.name)) : undefined;
}

export function* flatten(node: TraceNode): Generator<TraceNode> {
  yield node;
  for (const dependent of node.dependents) yield* flatten(dependent);
}

export function inOrder(a: Item, b: Item): number {
  return severity(b) - severity(a) || compare(a.kind, b.kind) || compare(a.namespace, b.namespace) ||
    compare(a.name, b.name);
}

export function compare(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}
