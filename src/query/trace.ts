import { isAccessKind } from "../api/kinds/access.ts";
import { describe, keyOf, type Ref, sameRef } from "../api/ref.ts";
import { isHeldBack, ROLLED_BACK } from "../model/staging/conditions.ts";
import type { Manager } from "../runtime/manager.ts";
import { countOf, countsInStatus, type ObjectCondition, pending, worst } from "../runtime/result.ts";
import { ConditionReader } from "./conditions.ts";
import { addExposures } from "./exposure.ts";
import { flatten, gravest, gravestBy, holdsData, inOrder, isMirrorable, itemOf, mergedPods } from "./items.ts";
import type { Item, Trace, TraceNode } from "./schema.ts";
import { stalenessOf } from "./staleness.ts";

const MISSING = pending("Missing", "It does not exist, or is outside the namespaces that keywake serves");
export const UNREACHABLE = pending(
  "Unreachable",
  "This answer is not complete, since the rest needs a read from the API server",
);

export interface TraceOptions {
  /** Lists each workload's pods that are not proven. */
  pods?: boolean;
  /** Says when each soak ends, which differs from one replica to the next. */
  soaks?: boolean;
}

const objectKey = ({ object }: ObjectCondition) => keyOf(object);

/** What an object comes from and all that depends on it, from the edges that the controllers report. */
export async function trace(manager: Manager, ref: Ref, options: TraceOptions): Promise<Trace> {
  const reader = new ConditionReader(manager);
  const object = await downstream(reader, ref, options);
  const sources = await upstream(reader, ref);
  if (object.state === "Current" && !manager.informers.find(ref)) Object.assign(object, itemOf(ref, MISSING));
  if (object.state === "Current" && reader.incomplete) Object.assign(object, itemOf(ref, UNREACHABLE));
  addExposures(manager, object);
  // Several paths may lead to one object, which counts once.
  const managed = gravestBy(flatten(object), keyOf).filter(({ advisory }) => advisory === undefined);
  return { state: worst(managed), counts: countOf(managed), sources, object, stale: stalenessOf(manager) };
}

/** For an object that does not exist: whether a controller has anything to say about it. */
export function isExpected({ sources, object }: Trace): boolean {
  return sources.length + object.dependents.length > 0 || object.reason !== MISSING.reason;
}

/**
 * Walks breadth first from the root. An object is read only after its source, so if a whole path is Current, its last
 * object has the value that the root had when the walk began, or a later one.
 */
async function downstream(
  reader: ConditionReader,
  ref: Ref,
  { pods, soaks }: TraceOptions,
  isAbove = (_key: string) => false,
): Promise<TraceNode> {
  const root: TraceNode = { ...itemOf(ref), dependents: [] };
  const seen = new Set([keyOf(ref)]);
  const isSeen = (key: string) => seen.has(key) || isAbove(key);
  /** The nodes whose source does not share with them. */
  const refused: Refused[] = [];
  /** For each node that lacks the root's value: the first object on the way down that lacks it. */
  const heldUpBy = new Map<TraceNode, Item>();
  for (let level = [root]; level.length > 0;) {
    const conditions = await reader.dependingOn(level);
    const bySource = Map.groupBy(conditions, ({ source }) => source ? keyOf(source) : "");
    // The root has its state in the status. Further down, an object's other sources are not part of this chain.
    const own = Map.groupBy(level[0] === root ? conditions.filter(showsAtRoot) : bySource.get("") ?? [], objectKey);

    const next: TraceNode[] = [];
    for (const node of level) {
      const ownConditions = own.get(keyOf(node)) ?? [];
      const itself = gravest(ownConditions);
      if (itself && node.state === "Current" && (itself.state !== "Current" || node.message === undefined)) {
        Object.assign(node, itemOf(node, itself));
        if (pods) node.pods = mergedPods([node, ...ownConditions]);
      }
      const cause = heldUpBy.get(node);
      const links = bySource.get(keyOf(node)) ?? [];
      const withPods = Map.groupBy(links.filter((link) => pods && link.pods), objectKey);
      for (const link of gravestBy(links, objectKey)) {
        if (link.unshared) {
          if (link.unshared !== "never") refused.push({ link, source: node });
          continue;
        }
        // Below a copy that is held back, a staged copy or a consumer that awaits its turn knows best how it stands.
        const isOwn = !cause || (isHeldBack(cause) && (holdsData(link.object) || link.state !== "Current"));
        const dependent: TraceNode = { ...itemOf(link.object, isOwn ? link : behind(cause, link)), dependents: [] };
        if (withPods.size > 0) dependent.pods = mergedPods(withPods.get(objectKey(link)) ?? []);
        if (soaks && isOwn && link.soakEnds) dependent.soakEnds = link.soakEnds;
        node.dependents.push(dependent);
        // The copies of a ServiceAccount list the Secrets of their own namespaces, and not this one.
        const ends = link.disconnected || (holdsData(node) && isAccessKind(dependent));
        if (ends || isSeen(keyOf(dependent))) continue;
        seen.add(keyOf(dependent));
        next.push(dependent);
        if (dependent.state !== "Current" && !dependent.advisory) heldUpBy.set(dependent, isOwn ? dependent : cause);
      }
      node.dependents.sort(inOrder);
    }
    level = next;
  }
  for (const each of refused) {
    const { object } = each.link;
    if (!isSeen(keyOf(object))) addRefused(each, (await downstream(reader, object, { pods }, isSeen)).dependents);
  }
  return root;
}

export function showsAtRoot(condition: ObjectCondition): boolean {
  return !isMirrorable(condition.object) || (countsInStatus(condition) && !condition.unsolicited);
}

interface Refused {
  link: ObjectCondition;
  source: TraceNode;
}

/**
 * Lists an object that may still hold a source's old value, though the source does not share with it any more. It holds
 * up a wait if it provably was filled and has dependents. If only one of the two is so, it is left behind.
 */
function addRefused({ link, source }: Refused, dependents: TraceNode[]): void {
  // A Role, binding or account is in force with no dependent that a trace could show.
  const [isProven, isUsed] = [link.unshared === "before", dependents.length > 0 || isAccessKind(link.object)];
  if (!isProven && !isUsed) return;
  const item = itemOf(link.object, isProven && isUsed ? link : { ...link, state: "Pending", advisory: "unmanaged" });
  const holdUp = (node: TraceNode): TraceNode => ({
    ...node,
    ...itemOf(node, { ...behind(item, { ...node, object: node }), advisory: item.advisory ?? leftOut(node) }),
    dependents: node.dependents.map(holdUp),
  });
  source.dependents.push({ ...item, dependents: dependents.map(holdUp) });
  source.dependents.sort(inOrder);
}

const leftOut = ({ advisory }: Item) => advisory === "unmanaged" ? advisory : undefined;

/** An object that matches its source is not current while that source is behind. */
export function behind(cause: Item, link: ObjectCondition): Omit<Item, keyof Ref> {
  if (link.disconnected || link.advisory === "unmanaged") return link;
  const why = cause.reason === ROLLED_BACK ? ", whose new value was rolled back" : "";
  return { state: cause.state, reason: "WaitingUpstream", message: `It waits for ${describe(cause)}${why}` };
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
      // What a source comes from is no business of a namespace that it does not share with.
      if (link.unshared) continue;
      if (!seen.has(keyOf(source))) level.push(source);
      seen.add(keyOf(source));
    }
  }
  return sources;
}
