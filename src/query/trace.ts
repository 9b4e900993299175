import { describe, keyOf, type Ref, sameRef } from "../api/ref.ts";
import type { Manager } from "../runtime/manager.ts";
import { countsInStatus, type ObjectCondition, pending, worst } from "../runtime/result.ts";
import { unreadKinds } from "./blind_spots.ts";
import { ConditionReader } from "./conditions.ts";
import { countOf, distinct, flatten, gravest, holdsData, inOrder, itemOf } from "./items.ts";
import type { Item, Status, Trace, TraceNode } from "./schema.ts";

const MISSING = pending("Missing", "It does not exist, or is outside the namespaces that keywake serves");

/** What an object comes from and all that depends on it, from the edges that the controllers report. */
export async function trace(manager: Manager, ref: Ref): Promise<Trace> {
  const reader = new ConditionReader(manager);
  const object = await downstream(reader, ref);
  if (manager.informers.find(ref) === undefined) Object.assign(object, itemOf(ref, MISSING));
  const managed = distinct(flatten(object)).filter(({ advisory }) => advisory === undefined);
  return {
    state: worst(managed.map(({ state }) => state)),
    counts: countOf(managed),
    sources: await upstream(reader, ref),
    object,
  };
}

/**
 * Walks breadth first from the root. An object is read only after its source, so if a whole path is Current, its last
 * object has the value that the root had when the walk began, or a later one.
 */
async function downstream(reader: ConditionReader, ref: Ref): Promise<TraceNode> {
  const root: TraceNode = { ...itemOf(ref), dependents: [] };
  const seen = new Set([keyOf(ref)]);
  /** For each node that lacks the root's value: the first object on the way down that lacks it. */
  const heldUpBy = new Map<TraceNode, Item>();
  for (let level = [root]; level.length > 0;) {
    const conditions = await reader.dependingOn(level);
    const bySource = Map.groupBy(conditions, ({ source }) => source ? keyOf(source) : "");
    const own = Map.groupBy(bySource.get("") ?? [], ({ object }) => keyOf(object));
    // A resource's trace includes its own sources' problems. A Secret's does not: its present value is what counts.
    if (level[0] === root && !holdsData(root)) {
      own.set(
        keyOf(root),
        conditions.filter(({ object }) => sameRef(object, root)),
      );
    }

    const next: TraceNode[] = [];
    for (const node of level) {
      const itself = gravest(own.get(keyOf(node)) ?? []);
      if (itself && node.state === "Current" && (itself.state !== "Current" || node.message === undefined)) {
        Object.assign(node, itemOf(node, itself));
      }
      for (const links of Map.groupBy(bySource.get(keyOf(node)) ?? [], ({ object }) => keyOf(object)).values()) {
        const link = gravest(links) as ObjectCondition;
        const cause = heldUpBy.get(node);
        const dependent = {
          ...itemOf(link.object, cause && !link.disconnected ? behind(cause, link) : link),
          dependents: [],
        };
        node.dependents.push(dependent);
        if (link.disconnected || seen.has(keyOf(dependent))) continue;
        seen.add(keyOf(dependent));
        next.push(dependent);
        if (dependent.state !== "Current" && !dependent.advisory) heldUpBy.set(dependent, cause ?? dependent);
      }
      node.dependents.sort(inOrder);
    }
    level = next;
  }
  return root;
}

/** An object that matches its source is not current while that source is behind. */
function behind(cause: Item, link: ObjectCondition): Omit<Item, keyof Ref> {
  if (link.advisory === "unmanaged") return link;
  return { state: cause.state, reason: "WaitingUpstream", message: `It waits for ${describe(cause)}` };
}

async function upstream(reader: ConditionReader, ref: Ref): Promise<Trace["sources"]> {
  const sources: Trace["sources"] = [];
  const seen = new Set([keyOf(ref)]);
  for (let level = [ref]; level.length > 0;) {
    const links = (await reader.dependingOn(level)).filter(({ object, source, disconnected }) =>
      source && !disconnected && level.some((each) => sameRef(each, object))
    );
    level = [];
    for (
      const same of Map.groupBy(links, ({ object, source = object }) => `${keyOf(source)} ${keyOf(object)}`).values()
    ) {
      const link = gravest(same) as ObjectCondition;
      const { object: feeds, source = feeds } = link;
      sources.push({ ...itemOf(source, link), feeds });
      if (!seen.has(keyOf(source))) level.push(source);
      seen.add(keyOf(source));
    }
  }
  return sources;
}

/** Everything that keywake manages, by state. */
export async function status(manager: Manager): Promise<Status> {
  const conditions = (await new ConditionReader(manager).everything()).filter(countsInStatus);
  // Of two equal conditions keep the one with a source, which the page links to.
  conditions.sort((a, b) => Number(b.source !== undefined) - Number(a.source !== undefined));
  const all = distinct([
    ...conditions.map(({ object, source, ...condition }) => ({
      ...itemOf(object, { ...condition, advisory: undefined }),
      source,
    })),
    ...unreadKinds(manager).filter(({ advisory }) => advisory === undefined),
  ]);
  return { counts: countOf(all), items: all.filter(({ state }) => state !== "Current").sort(inOrder) };
}
