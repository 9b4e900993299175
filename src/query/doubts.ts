import { LEASE } from "../api/kinds/lease.ts";
import { keyOf, type Ref, sameRef } from "../api/ref.ts";
import { upstreamOf } from "../model/lineage.ts";
import { afterRollback, isHeldBack, ROLLED_BACK } from "../model/staging/conditions.ts";
import { stageAt } from "../model/staging/staging.ts";
import { readStaging } from "../model/workload/rollout_policy.ts";
import type { Manager } from "../runtime/manager.ts";
import { pending } from "../runtime/result.ts";
import { type AnyWatcher, forbiddenKind, unknownNamespaces, unreadKinds, unservedCopies } from "./blind_spots.ts";
import { holdsData, isMirrorable, itemOf } from "./items.ts";
import { isWorkload, type PodCensus } from "./pod_census.ts";
import type { Expectation } from "./progress.ts";
import type { Item, Trace, WithPods } from "./schema.ts";
import { stragglers } from "./stragglers.ts";

export interface Chain extends Pick<Expectation, "namespaces"> {
  root: Ref;
  /** `traced` is the latest trace. `items` adds what earlier traces of the same wait left outstanding. */
  traced: WithPods<Item>[];
  items: Item[];
  /**
   * The watchers whose last list was forbidden. An open watch survives the loss of the right, but may lag unnoticed.
   */
  refused: AnyWatcher[];
}

/** Reasons why a wait's trace may be incomplete. A right that is lost outside this chain does not hold up the wait. */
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
   * Whether a forbidden workload kind may hide consumers. Without the right, only the pods can tell who has opted in.
   * The kind counts if keywake has restarted one of its pods, or if keywake can read no workload kind at all.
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
    ...unservedCopies(manager, traced).filter(({ namespace }) => awaited(namespace)),
    ...stragglers(manager, pods, root, [...traced, ...items.filter(isWorkload)])
      .filter(({ namespace }) => namespaces?.matches(namespace) ?? true),
  ];
}

/**
 * The copies above the root that are behind their own source. The root may look Current against such a copy's old
 * value.
 */
export function laggingAbove(root: Ref, sources: Trace["sources"]): Item[] {
  const isReadByRoot = (ref: Ref) => sources.some((link) => sameRef(link, ref) && sameRef(link.feeds, root));
  return sources.filter((link) => link.state !== "Current" && !link.advisory && !sameRef(link.feeds, root))
    // A staged copy takes its value from the top of the chain, so a held-back copy above it does not count.
    .filter((link) => !isHeldBack(link) || (!holdsData(root) && isReadByRoot(link.feeds)))
    .map((link) => itemOf(link.feeds, link));
}

/**
 * The sources whose value may still be rolled back. They hold up even a wait for one copy or a few namespaces, since a
 * failure anywhere takes the value back everywhere.
 */
export async function mayBeRolledBack(manager: Manager, sources: Ref[]): Promise<Item[]> {
  const found: Item[] = [];
  for (const ref of sources.filter(holdsData)) {
    const { source, phase, rotation } = await stageAt(manager, ref) ?? {};
    if (!source || phase === "open" || readStaging(source.object).values["on-failure"] !== "rollback") continue;
    const condition = rotation?.rollback?.done
      ? pending(ROLLED_BACK, `Its value was rolled back. ${afterRollback(source.ref)}`)
      : pending("OnTrial", "Its value can still be rolled back, until every consumer has passed");
    found.push(itemOf(source.ref, condition));
  }
  return found;
}
