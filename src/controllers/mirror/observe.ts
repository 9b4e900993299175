import { isAccessKind, mirroredKindNamed } from "../../api/kinds/access.ts";
import { dataKindNamed, NAMESPACE } from "../../api/kinds/core.ts";
import { isNamespaceName } from "../../api/names.ts";
import { type Ref, refOf } from "../../api/ref.ts";
import { getLogger } from "../../log.ts";
import { assign, type Sync } from "../../model/mirror/assign.ts";
import { mirrorCacheOf } from "../../model/mirror/cache.ts";
import { linksOverLimit } from "../../model/mirror/over_limit.ts";
import { canPush, type MirrorObject } from "../../model/mirror/policy.ts";
import { TOO_LARGE } from "../../model/mirror/room.ts";
import { mirrorStep } from "../../model/mirror/step.ts";
import { ownedKeys } from "../../model/mirror/sync.ts";
import { unsharedOf } from "../../model/mirror/unshared.ts";
import { outlookFor } from "../../model/outlook.ts";
import { withContent } from "../../model/step.ts";
import { namedBy } from "../../runtime/keys.ts";
import type { Context, Reconciler, View } from "../../runtime/reconciler.ts";
import { Semaphore } from "../../semaphore.ts";
import { TimeSlice } from "../../time.ts";
import { observeAccess } from "./access_observe.ts";
import { decide, type Observed, type ObservedSync } from "./decide.ts";
import { isKeeperKey, observeKeeper } from "./last_good.ts";
import { watchesOf } from "./watches.ts";

/** In milliseconds. */
const MATCHING_SLICE = 5;

/**
 * A queue key is one target, so that each copy fails and retries on its own; or one source's last good value; or a
 * Namespace with a mistake.
 */
export function reconciler(context: Context): Reconciler<Observed> {
  const { settings, informers, contents } = context;
  const cache = mirrorCacheOf(context);
  const { lineage } = cache;
  const read = ({ ref, object }: MirrorObject) => contents.fingerprint(dataKindNamed(ref.kind), object);

  const [matching, slice] = [new Semaphore(1), new TimeSlice(context.clock, MATCHING_SLICE)];

  /** Costly policies remember their answers. Workers start in batches, and would otherwise all match without a break. */
  function matchInTurn(ref: Ref): Promise<void> {
    return matching.run(1, async () => {
      if (slice.over) await slice.yield();
      cache.target(ref);
    });
  }

  function listedBy(source: MirrorObject) {
    const own = source.policy.pushes.filter(({ dialect }) => dialect === "keywake").flatMap(({ listed }) => listed);
    const informer = informers.of(mirroredKindNamed(source.ref.kind));
    const isMissing = (name: string) =>
      isNamespaceName(name) && informer.watches(name) && informers.of(NAMESPACE).inScope(name) &&
      !lineage.namespace(name);
    return { unserved: cache.unservedTargets(source), missing: own.filter(isMissing) };
  }

  async function observeSync(
    ref: Ref,
    task: Sync,
    existing: MirrorObject | undefined,
    view: View,
  ): Promise<ObservedSync> {
    if (isAccessKind(ref)) return await observeAccess(cache, ref, task, existing, view);
    const step = mirrorStep(context, ref, task, existing && await withContent(context, existing));
    const outlook = await outlookFor(context, step);
    // A copy that is too large to be made has no Events of its own.
    const warn = outlook.condition?.reason === TOO_LARGE && task.role === "copy" ? task.source.ref : undefined;
    return { ...task, ...outlook, warn };
  }

  if (settings.sourceNamespaces === undefined) {
    getLogger("mirror").info(
      "Any namespace may push: whoever can write a Secret or ConfigMap can create copies of it in other namespaces, " +
        "except kube-* and keywake's own; --source-namespaces narrows that",
    );
  }
  return {
    watches: watchesOf(context),
    async observe(key, view) {
      if (isKeeperKey(key)) return await observeKeeper(context, namedBy(key), view);
      const ref = refOf(key);
      if (ref.kind === NAMESPACE.kind) {
        const namespace = lineage.namespace(ref.name);
        return namespace && { ref, namespace };
      }
      if (!cache.inScope(ref)) return undefined;
      if (cache.isCostlyTarget(ref)) await matchInTurn(ref);
      const target = cache.target(ref, view);
      const { existing } = target;
      // Reading content costs a request, so the metadata first settles which content is needed.
      const { task, conditions, grace } = assign(target);
      // The trace of a source evaluates the keys of all who name it, so a stranger's key must need no read.
      const isSource = existing !== undefined && existing.policy.pushes.length > 0 && !unsharedOf(target);
      const needsContent = existing && !isAccessKind(ref) &&
        ((isSource && canPush(existing, settings)) || (task.do === "remove" && ownedKeys(existing)));
      return {
        target,
        task: task.do === "sync" ? await observeSync(ref, task, existing, view) : task,
        conditions,
        grace,
        content: needsContent ? await read(existing) : undefined,
        listed: isSource ? listedBy(existing) : undefined,
        forbidden: view.forbidden,
      };
    },
    decide,
    linksOverLimit: (key) => isKeeperKey(key) ? [] : linksOverLimit(cache, refOf(key)),
  };
}
