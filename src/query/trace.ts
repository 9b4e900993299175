import { describe, keyOf, type Ref, sameRef } from "../api/ref.ts";
import type { Manager } from "../runtime/manager.ts";
import { countOf, countsInStatus, type ObjectCondition, pending, worst } from "../runtime/result.ts";
import { unreadKinds } from "./blind_spots.ts";
import { ConditionReader } from "./conditions.ts";
import { flatten, gravest, gravestBy, holdsData, inOrder, itemOf } from "./items.ts";
import type { Item, Status, Trace, TraceNode } from "./schema.ts";

const MISSING = pending("Missing", "It does not exist, or is outside the namespaces that keywake serves");

const objectKey = ({ object }: ObjectCondition) => keyOf(object);

/** What an object comes from and all that depends on it, from the edges that the controllers report. */
export async function trace(manager: Manager, ref: Ref): Promise<Trace> {
  const reader = new ConditionReader(manager);
  const object = await downstream(reader, ref);
  if (manager.informers.find(ref) === undefined) Object.assign(object, itemOf(ref, MISSING));
  // Several paths may lead to one object, which counts once.
  const managed = gravestBy(flatten(object), keyOf).filter(({ advisory }) => advisory === undefined);
  return { state: worst(managed), counts: countOf(managed), sources: await upstream(reader, ref), object };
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
    // A resource's trace includes its own sources' problems. A Secret's does not: its present value is what counts.
    const includesSources = level[0] === root && !holdsData(root);
    const own = Map.groupBy(includesSources ? conditions : bySource.get("") ?? [], objectKey);

    const next: TraceNode[] = [];
    for (const node of level) {
      const itself = gravest(own.get(keyOf(node)) ?? []);
      if (itself && node.state === "Current" && (itself.state !== "Current" || node.message === undefined)) {
        Object.assign(node, itemOf(node, itself));
      }
      const cause = heldUpBy.get(node);
      for (const link of gravestBy(bySource.get(keyOf(node)) ?? [], objectKey)) {
        const dependent = { ...itemOf(link.object, cause ? behind(cause, link) : link), dependents: [] };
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
  if (link.disconnected || link.advisory === "unmanaged") return link;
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
    for (const link of gravestBy(links, ({ object, source = object }) => `${keyOf(source)} ${keyOf(object)}`)) {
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
  const items = conditions.map((each) => ({ ...itemOf(each.object, each), advisory: undefined, source: each.source }));
  const all = gravestBy([...items, ...unreadKinds(manager).filter(({ advisory }) => advisory === undefined)], keyOf);
  return { counts: countOf(all), items: all.filter(({ state }) => state !== "Current").sort(inOrder) };
}
