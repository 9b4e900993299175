import { LEASE } from "../api/kinds/lease.ts";
import { keyOf, type Ref, sameRef } from "../api/ref.ts";
import { upstreamOf } from "../model/lineage.ts";
import { isHeldBack } from "../model/staging/conditions.ts";
import { stageAt } from "../model/staging/staging.ts";
import { readStaging } from "../model/workload/rollout_policy.ts";
import type { Manager } from "../runtime/manager.ts";
import { pending } from "../runtime/result.ts";
import { type AnyWatcher, forbiddenKind, unknownNamespaces, unreadKinds } from "./blind_spots.ts";
import { holdsData, isMirrorable, itemOf } from "./items.ts";
import { isWorkload, type PodCensus } from "./pod_census.ts";
import type { Expectation } from "./progress.ts";
import type { Item, Trace, WithPods } from "./schema.ts";
import { stragglers } from "./stragglers.ts";

export interface Chain extends Pick<Expectation, "namespaces"> {
  root: Ref;
  /** What the trace has, and the same with what the wait has seen before. */
  traced: WithPods<Item>[];
  items: Item[];
  /** The watchers whose last list was forbidden. Their watches outlive the right, but may lag without showing it. */
  refused: AnyWatcher[];
}

/** What may keep a wait's trace from being complete. A right that is lost elsewhere does not hold up this chain. */
export function doubtsAbout(manager: Manager, pods: PodCensus, chain: Chain): Item[] {
  const { root, traced, items, namespaces, refused } = chain;
  const { informers } = manager;
  const awaited = (namespace: string) => namespace === root.namespace || (namespaces?.matches(namespace) ?? true);
  const inChain = new Set(items.map(({ namespace }) => namespace).filter(awaited));

  function concernsChain({ source: { kind, namespace } }: AnyWatcher): boolean {
    if (namespace === undefined || inChain.has(namespace)) return true;
    if (!awaited(namespace) || !isMirrorable(kind)) return false;
    // The trace lacks the copies in a namespace that cannot be read, but the cache still has them.
    const keys = new Set(items.map(keyOf));
    return informers.of(kind).store.within(namespace).flatMap((object) => upstreamOf(object) ?? [])
      .some((source) => keys.has(keyOf({ ...source, kind: kind.kind })));
  }

  /**
   * A replica that started without the right cannot tell who has opted in, but the pods can. A kind was not withheld
   * on purpose if keywake has restarted one of its workloads, or if no kind of workload is left to it.
   */
  function hasManagedPods({ source: { kind, namespace: scope } }: AnyWatcher): boolean {
    if (!isWorkload(kind)) return false;
    const builtIn = informers.all().filter((each) => isWorkload(each.kind) && each.kind.version !== undefined);
    return [...inChain].filter((namespace) => namespace === (scope ?? namespace)).some((namespace) => {
      const blind = !builtIn.some((informer) => informer.inScope(namespace));
      return pods.within(namespace).some(({ owner, stamp }) =>
        owner?.startsWith(`${kind.kind}/`) && (blind || stamp !== undefined)
      );
    });
  }

  return [
    ...unreadKinds(manager, (watcher) => watcher.hadSynced ? concernsChain(watcher) : hasManagedPods(watcher)),
    ...refused.filter((watcher) => watcher.source.kind !== LEASE && concernsChain(watcher)).map(forbiddenKind),
    ...unknownNamespaces(manager, namespaces),
    ...stragglers(manager, pods, root, [...traced, ...items.filter(isWorkload)])
      .filter(({ namespace }) => namespaces?.matches(namespace) ?? true),
  ];
}

/** What the root comes from, where that is itself behind: the root may match a copy that has an old value. */
export function laggingAbove(root: Ref, sources: Trace["sources"]): Item[] {
  const isReadByRoot = (ref: Ref) => sources.some((link) => sameRef(link, ref) && sameRef(link.feeds, root));
  return sources.filter((link) => link.state !== "Current" && !link.advisory && !sameRef(link.feeds, root))
    // Below a copy that is held back, a staged copy knows best how it stands.
    .filter((link) => !isHeldBack(link) || (!holdsData(root) && isReadByRoot(link.feeds)))
    .map((link) => itemOf(link.feeds, link));
}

/**
 * The sources among these whose value a failure elsewhere would still take back. That holds up even a wait for one copy
 * or some namespaces.
 */
export async function mayBeRolledBack(manager: Manager, sources: Ref[]): Promise<Item[]> {
  const found: Item[] = [];
  for (const ref of sources.filter(holdsData)) {
    const { source, phase } = await stageAt(manager, ref) ?? {};
    if (!source || phase === "open" || readStaging(source.object).values["on-failure"] !== "rollback") continue;
    found.push(
      itemOf(source.ref, pending("OnTrial", "Its value can still be rolled back, until every consumer has passed")),
    );
  }
  return found;
}
