// A kubelet stops watching a Secret or ConfigMap once it is immutable, and serves what it has for as long as any pod on
// its node refers to that name. After the object is deleted and created again, new pods there get the old values.
import { isDeepStrictEqual } from "node:util";
import type { CachedObject } from "../../api/annotations/restart.ts";
import type { Pod } from "../../api/kinds/pods.ts";
import { listSome } from "../../api/text.ts";
import type { Id } from "../../model/workload/consumer.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import { blocked, pending } from "../../runtime/result.ts";
import { named } from "./baseline.ts";
import type { Health } from "./inspect.ts";

/** With more stale nodes than this, a baseline names none, and every node counts as stale. */
export const MOST_NODES = 50;
/** In milliseconds: the leader gets this long to record that a new pod's node had let go of the object. */
const TIME_TO_CLEAR = 10_000;

type Content = Pick<Fingerprint, "immutable" | "entries">;
type Replaced = NonNullable<CachedObject["replaced"]>;

/** What the leader's watches have shown of one node's use of an object, since the node was last without it. */
export interface Use {
  /** The creation time of the pod with which it began, and the object's UID then. */
  began?: { at: number; uid: string | undefined };
  /** The object was deleted meanwhile. `content` is absent if nobody had read it. */
  outlived?: { content: Content | undefined };
}

/** A node with pods that refer to an object. */
export interface NodeUse extends Use {
  node: string;
  pods: Pod[];
}

/** An object as it is now, with the digest of the values that one workload follows. */
export interface Present {
  id: Id;
  uid: string;
  createdAt: number;
  content: Content;
  digest: string;
}

export interface NodeEvidence {
  /** The workload's own record of the object. */
  own: CachedObject | undefined;
  /** The digest in its baseline, if that has one. */
  baselined: string | null | undefined;
  /** The records of the object's other consumers. A workload that is new begins with theirs. */
  peers(): CachedObject[];
  /** The leader has seen an object of this name go that pods still refer to. */
  wasOutlived: boolean;
  /** Absent if keywake may not read pods. */
  uses(): NodeUse[] | undefined;
}

/** What to record of an object; nothing for one that is mutable and has replaced none that was not. */
export function recordOf(present: Present, evidence: NodeEvidence): CachedObject | undefined {
  const { uid, content: { immutable }, digest } = present;
  const suspected = evidence.own ? carried(evidence.own, present) : firstSuspicion(present, evidence);
  const uses = suspected && evidence.uses();
  const nodes = suspected && uses?.filter((use) => isStale(use, suspected, uid)).map(({ node }) => node).sort();
  const replaced = nodes ? { ...suspected, nodes: nodes.length > MOST_NODES ? undefined : nodes } : suspected;
  return immutable || replaced ? { immutable: immutable ? { uid, digest } : undefined, replaced } : undefined;
}

/** Brings a record up to date with the object. Any node may have cached an immutable object that has been replaced. */
function carried({ immutable, replaced }: CachedObject, present: Present): Replaced | undefined {
  if (immutable === undefined || immutable.uid === present.uid) return replaced;
  return { at: present.createdAt, digest: servesOther(replaced, immutable.digest) ? undefined : immutable.digest };
}

function firstSuspicion(present: Present, evidence: NodeEvidence): Replaced | undefined {
  const { id, createdAt, content: { immutable, entries } } = present;
  const { baselined, peers, wasOutlived, uses } = evidence;
  const told = baselined ? [] : peers().flatMap(({ replaced }) => replaced ?? []);
  // Pods cannot have run without the object, so those that did had an earlier one, which was probably like this one.
  const ranBefore = ({ startedBy = Infinity, reads }: Pod) => startedBy < createdAt && reads[id]?.required;
  const mayDiffer = (old: Content | undefined) =>
    old ? old.immutable && !isDeepStrictEqual(old.entries, entries) : immutable;
  const seen = ((immutable || wasOutlived) && uses() || []).filter(({ outlived, pods }) =>
    outlived ? mayDiffer(outlived.content) : immutable && pods.some(ranBefore)
  );
  if (told.length === 0 && seen.length === 0) return undefined;
  const lists = [...told.map(({ nodes }) => nodes), seen.map(({ node }) => node)];
  return {
    at: seen.length > 0 ? createdAt : Math.max(...told.map(({ at }) => at)),
    nodes: lists.includes(undefined) ? undefined : lists.flatMap((nodes) => nodes ?? []),
    digest: baselined || undefined,
  };
}

/** Only a use that was seen to begin after the new object came clears a node. Within one second, the UID tells. */
function isStale({ node, pods, began }: NodeUse, { at, nodes }: Replaced, uid: string): boolean {
  if (pods.some(({ createdAt }) => createdAt < at)) return true;
  const beganLater = began !== undefined && (began.at > at || (began.at === at && began.uid === uid));
  return !beganLater && (nodes?.includes(node) ?? true);
}

/** Whether some node may serve other values than those with this digest. */
export function servesOther(replaced: Replaced | undefined, digest: Present["digest"] | null | undefined): boolean {
  return replaced !== undefined && replaced.nodes?.length !== 0 && (!digest || replaced.digest !== digest);
}

/** The pods whose kubelets may serve other values than the present ones. */
export function onStaleNodes(pods: Pod[], { id, digest }: Present, record: CachedObject | undefined): Pod[] {
  if (!servesOther(record?.replaced, digest)) return [];
  const nodes = record?.replaced?.nodes;
  return pods.filter(({ node, reads }) => node !== "" && id in reads && (nodes?.includes(node) ?? true));
}

/** The condition of a workload with these pods on stale nodes, if it has any. */
export function staleCondition(
  id: Id,
  pods: Pod[],
  uses: () => NodeUse[] | undefined,
  now: number,
): Health | undefined {
  const [pod] = pods.toSorted((a, b) => Number(a.leaving) - Number(b.leaving) || a.createdAt - b.createdAt);
  if (pod === undefined) return undefined;
  const { node, leaving, createdAt, metadata: { name } } = pod;
  const users = uses()?.find((use) => use.node === node)?.pods.map(({ metadata }) => metadata.name).sort() ?? [name];
  const message = `Pod ${name} may have the earlier ${named(id)}: that was immutable, so node ${node} serves it for ` +
    `as long as any pod there refers to it (${listSome(users)}). Remove all of those before another starts, by ` +
    `scaling to 0 or with "kubectl drain ${node}", or give the new object another name`;
  const dueIn = leaving ? Infinity : createdAt * 1000 + TIME_TO_CLEAR - now;
  return dueIn > 0 ? { ...pending("StaleNodeCache", message), dueIn } : blocked("StaleNodeCache", message);
}
