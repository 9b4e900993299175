import { ROTATION } from "../api/annotations/rotation.ts";
import { CONFIG_MAP } from "../api/kinds/core.ts";
import { isClass } from "../api/kinds/csi.ts";
import { mayHoldValues, POD, type Pod } from "../api/kinds/pods.ts";
import { describe, keyOf, type Ref } from "../api/ref.ts";
import { listSome } from "../api/text.ts";
import { idOf, refIn } from "../model/workload/consumer.ts";
import { valuesWrittenAt } from "../model/workload/mounts.ts";
import { namespaceLeftOut } from "../model/workload/narrowing.ts";
import { readRules, type Templated } from "../model/workload/rules.ts";
import type { Manager } from "../runtime/manager.ts";
import { pending } from "../runtime/result.ts";
import { holdsData, itemOf } from "./items.ts";
import type { PodCensus } from "./pod_census.ts";
import type { Item, WithPods } from "./schema.ts";

/**
 * The workloads that are not in a trace, though their pods still run on an earlier value of an object in it: they were
 * deleted, or their templates no longer name the object.
 */
export function stragglers(manager: Manager, census: PodCensus, root: Ref, items: WithPods<Item>[]): Item[] {
  const { informers, settings } = manager;
  // A cluster that only mirrors has no Pod cache, and a wait there starts none.
  if (!informers.named(POD.kind)?.held && !hasRotated(manager, root)) return [];
  const listed = new Set(items.map(keyOf));
  // An adopted pod has the name of the workload that is gone.
  const named = new Set(items.flatMap(({ namespace, pods = [] }) => pods.map(({ name }) => `${namespace}/${name}`)));
  return items.filter((item) =>
    (holdsData(item) || isClass(item)) && (item.state === "Current" || item.advisory === "unproven")
  ).flatMap((item) => {
    const [id, writtenAt] = [idOf(item), valuesWrittenAt(manager, item, informers.find(item)) ?? Infinity];
    const isOld = ({ metadata: { namespace, name }, reads, createdAt }: Pod) =>
      createdAt <= writtenAt && id in reads && reads[id]?.keys?.length !== 0 &&
      !named.has(`${namespace}/${name}`);
    return [...census.byOwner(census.within(item.namespace).filter(mayHoldValues).filter(isOld))]
      .flatMap(
        ([owner, old]) => {
          const ref = refIn(item.namespace, owner ?? "");
          // A workload of a kind that cannot be read is not known to be gone.
          if (listed.has(keyOf(ref)) || !informers.named(ref.kind)?.inScope(ref.namespace)) return [];
          const workload = informers.find(ref) as Templated | undefined;
          const pods = old.filter(({ leaving }) =>
            workload
              ? readRules(ref.kind, workload, settings).optedIn && !namespaceLeftOut(manager, ref.namespace)
              : leaving
          );
          const names = listSome(pods.map(({ metadata }) => metadata.name).sort());
          const [what, fix] = workload?.malformed
            ? ["has no pod template that keywake can read", "see its Events"]
            : workload && !workload.metadata.deletionTimestamp
            ? ["no longer names it", "finish its rollout"]
            : ["was deleted", "wait for them to end"];
          const message = `Pod ${names} may still run on the earlier ${describe(item)}, though this ${what}; ${fix}`;
          return pods.length > 0 ? [itemOf(ref, pending("PodsRemain", message))] : [];
        },
      );
  });
}

/** A source has a record only if it has had consumers. */
function hasRotated({ informers, settings }: Manager, source: Ref): boolean {
  if (!settings.controllers.includes("workload")) return false;
  return informers.reachingOwn(CONFIG_MAP).store.within(settings.systemNamespace)
    .some(({ metadata }) => metadata.annotations[ROTATION]?.includes(JSON.stringify(keyOf(source))));
}
