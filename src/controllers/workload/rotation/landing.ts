// What is left of a rotation once its consumers are done. People revoke the old value on this, as on a wait.
import { dataKindNamed } from "../../../api/kinds/core.ts";
import { isClass, MOUNT_STATUS } from "../../../api/kinds/csi.ts";
import { workloadKindsOf } from "../../../api/kinds/declared.ts";
import { mayHoldValues, POD } from "../../../api/kinds/pods.ts";
import { wants } from "../../../api/notifications.ts";
import { keyOf, type Ref, refOf } from "../../../api/ref.ts";
import { idOf, refIn } from "../../../model/workload/consumer.ts";
import { valuesWrittenAt } from "../../../model/workload/mounts.ts";
import type { Caches } from "../../../runtime/reconciler.ts";
import type { LiveRead } from "../../../runtime/result.ts";
import type { StateObserver } from "../observe_state.ts";
import type { Tree } from "./members.ts";

export interface Remains {
  /** A pod may still run on the old value, and is on its way out: its workload is deleted, or has stopped reading it. */
  hasStragglers: boolean;
  /** The readers, as `keyOf` gives them, that keywake does not restart. */
  leftBehind: string[];
}

/** A watch can lag without showing it, and a list cannot. Lists are costly, so they are made only before a message. */
export function relistsFor({ settings, informers }: Caches, source: Ref): LiveRead[] {
  if (!settings.destinations?.some((each) => wants(each, "landed", source.namespace))) return [];
  return [isClass(source) ? MOUNT_STATUS : dataKindNamed(source.kind), ...workloadKindsOf(settings), POD].filter((
    kind,
  ) => informers.named(kind.kind)?.complete)
    .map((kind) => ({ kind }));
}

/** `judged` has the consumers that answer for their own pods. */
export function remainsOf(
  caches: Caches,
  { sources, consumers, pods }: StateObserver,
  tree: Tree,
  judged: Set<string>,
): Remains {
  const leftBehind = new Set<string>();
  // A cache that is still filling may lack one.
  let hasStragglers = !pods.informer.hasSynced;
  for (const data of [...tree.objects].map(refOf)) {
    const [id, writtenAt] = [idOf(data), valuesWrittenAt(caches, data, sources.lineage.find(data)) ?? Infinity];
    const readers = new Set(consumers.readersOf(data).filter(({ workload }) => workload).map(({ ref }) => keyOf(ref)));
    for (const reader of readers) if (!judged.has(reader)) leftBehind.add(reader);
    for (const pod of pods.informer.inScope(data.namespace) ? pods.informer.store.within(data.namespace) : []) {
      if (!mayHoldValues(pod) || pod.createdAt > writtenAt || !pod.reads[id] || pod.reads[id].keys?.length === 0) {
        continue;
      }
      const [owner = refIn(data.namespace, `Pod/${pod.metadata.name}`)]: Ref[] = pods.ownersOf(pod);
      if (readers.has(keyOf(owner))) continue;
      if (pod.leaving || consumers.optedIn.has(keyOf(owner))) hasStragglers = true;
      else leftBehind.add(keyOf(owner));
    }
  }
  // The readers of a Secret that is synced from a class have their own rotation, so the class's cannot vouch for them.
  const synced = [...tree.objects].map(refOf).filter(isClass).flatMap((ref) => sources.mounts?.syncedFrom(ref) ?? []);
  for (const data of synced.flatMap(({ ref }) => sources.lineage.withDerived(ref))) {
    for (const { ref, workload } of consumers.readersOf(data)) {
      if (workload && !judged.has(keyOf(ref))) leftBehind.add(keyOf(ref));
    }
  }
  return { hasStragglers, leftBehind: [...leftBehind].sort() };
}
