import { NAMESPACE } from "../api/kinds/core.ts";
import { keyOf, type Ref } from "../api/ref.ts";
import { serves } from "../api/settings.ts";
import { ignoring } from "../kube/errors.ts";
import { isHeldBack } from "../model/staging/conditions.ts";
import type { Manager } from "../runtime/manager.ts";
import { countOf, countsInStatus, type ObjectCondition, pending } from "../runtime/result.ts";
import { overLimit, unreadKinds } from "./blind_spots.ts";
import { ConditionReader } from "./conditions.ts";
import { gravestBy, inOrder, itemOf } from "./items.ts";
import type { Item, Status } from "./schema.ts";
import { stalenessOf } from "./staleness.ts";
import { behind, showsAtRoot, UNREACHABLE } from "./trace.ts";

const EVERYTHING = { kind: "*", namespace: "", name: "*" };
const UNSEEN = pending(
  "UnknownNamespace",
  "keywake sees nothing in it, and may not read Namespaces to tell whether it exists; check the spelling",
);
/** This message names no pod and no source, so anyone who may see the status may see it. */
const UNPROVEN = {
  ...pending(
    "Unproven",
    "It may have pods on an earlier value; keywake trace names them, and a restart ends the doubt",
  ),
  advisory: "unproven",
} as const;

/** Everything that keywake manages, by state. */
export function status(manager: Manager): Promise<Status> {
  return summarise(manager, (all) => all, [...unreadKinds(manager), ...overLimit(manager)]);
}

/** The same for the objects of one namespace. Resolves to `undefined` if it does not exist, or is not served. */
export async function namespaceStatus(manager: Manager, namespace: string): Promise<Status | undefined> {
  if (!serves(manager.settings, namespace)) return undefined;
  const exists = await namespaceExists(manager, namespace);
  if (exists === false) return undefined;
  const doubts = unreadKinds(manager).filter((item) => item.namespace === "" || item.namespace === namespace);
  doubts.push(...overLimit(manager).filter(({ name }) => name === namespace));
  if (exists === undefined) doubts.push(itemOf({ kind: NAMESPACE.kind, namespace: "", name: namespace }, UNSEEN));
  return { namespace, ...await summarise(manager, (all) => within(namespace, all), doubts) };
}

export function notServed(namespace: string): string {
  return `The namespace ${namespace} does not exist, or keywake does not serve it`;
}

async function summarise(
  manager: Manager,
  select: (all: ObjectCondition[]) => ObjectCondition[],
  doubts: Item[],
): Promise<Status> {
  const reader = new ConditionReader(manager);
  const isUnproven = ({ advisory, past }: ObjectCondition) => advisory === "unproven" && !past;
  const selected = select((await reader.everything()).filter((each) => countsInStatus(each) || isUnproven(each)));
  const conditions = selected.filter(countsInStatus);
  if (reader.incomplete) conditions.push({ object: EVERYTHING, ...UNREACHABLE });
  // Of two equal conditions keep the one with a source, which the page links to.
  conditions.sort((a, b) => Number(b.source !== undefined) - Number(a.source !== undefined));
  const items = conditions.map((each) => ({ ...itemOf(each.object, each), advisory: undefined, source: each.source }));
  const all = gravestBy([...items, ...doubts.filter(({ advisory }) => advisory === undefined)], keyOf);
  const notCurrent = all.filter(({ state }) => state !== "Current").sort(inOrder);
  const doubted = new Set(selected.filter(isUnproven).map(({ object }) => keyOf(object)));
  const isDoubted = (item: Item) => item.state === "Current" && doubted.has(keyOf(item));
  const unproven = all.filter(isDoubted).map((item) => itemOf(item, UNPROVEN)).sort(inOrder);
  const counts = countOf(all.filter((item) => !isDoubted(item)));
  return { counts, items: notCurrent, ...unproven.length > 0 && { unproven }, stale: stalenessOf(manager) };
}

/** `undefined` if keywake cannot tell: only some controllers give it the right to read Namespaces. */
async function namespaceExists({ informers, api }: Manager, name: string): Promise<boolean | undefined> {
  const isCached = informers.find({ kind: NAMESPACE.kind, namespace: "", name }) !== undefined ||
    informers.all().some(({ store }) => store.within(name).length > 0);
  return isCached || await api.get(NAMESPACE, "", name).then((found) => found !== undefined, ignoring(403));
}

/**
 * The conditions of one namespace's objects. They reveal no more of other namespaces than those objects' traces do. A
 * copy is not Current while its source is behind, since nothing else in this namespace's status would show that.
 */
function within(namespace: string, all: ObjectCondition[]): ObjectCondition[] {
  const isHere = (ref: Ref) => (ref.kind === NAMESPACE.kind ? ref.name : ref.namespace) === namespace;
  const links = Map.groupBy(all.filter((each) => each.source && !each.disconnected), ({ object }) => keyOf(object));

  function causeAbove({ source, unshared, disconnected }: ObjectCondition, seen = new Set<string>()): Item | undefined {
    if (!source || unshared || disconnected || isHere(source) || seen.has(keyOf(source))) return undefined;
    seen.add(keyOf(source));
    for (const link of links.get(keyOf(source)) ?? []) {
      // A staged copy takes its value from the top of the chain, so a held-back copy above it does not count.
      const cause = link.state === "Current" || isHeldBack(link) ? causeAbove(link, seen) : itemOf(source, link);
      if (cause) return cause;
    }
  }

  return all.filter((each) => isHere(each.object) && showsAtRoot(each)).map((each) => {
    if (each.disconnected) return { ...each, source: undefined };
    const cause = each.state === "Current" ? causeAbove(each) : undefined;
    return cause ? { ...each, ...behind(cause, each) } : each;
  });
}
