import { NAMESPACE } from "../../api/kinds/core.ts";
import { type Ref, sameRef } from "../../api/ref.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { upstreamOf } from "../lineage.ts";
import { assign } from "./assign.ts";
import { mirrorCacheOf } from "./cache.ts";
import { copyIn } from "./policy.ts";

export interface MissingCopy {
  ref: Ref;
  /** keywake means to create it. If not, its name is taken or its namespace refuses it. */
  isDue: boolean;
}

/** A copy that one of these sources pushes and that is not there, so that no chain shows its consumers. */
export function findMissingCopy(caches: Caches, sources: Ref[]): MissingCopy | undefined {
  const cache = mirrorCacheOf(caches);
  let refused: MissingCopy | undefined;
  for (const source of sources.flatMap((ref) => cache.find(ref) ?? []).filter(({ policy }) => policy.pushes.length)) {
    for (const { metadata } of caches.informers.of(NAMESPACE).store.all()) {
      if (!source.policy.pushes.some(({ reaches }) => reaches(metadata))) continue;
      const ref = copyIn(metadata.name, source);
      const existing = cache.lineage.find(ref);
      const upstream = existing && upstreamOf(existing);
      if (!cache.lineage.inScope(ref) || (upstream && sameRef({ ...upstream, kind: ref.kind }, source.ref))) continue;
      const { task, conditions } = assign(cache.target(ref));
      if (task.do === "sync" && sameRef(task.source.ref, source.ref)) return { ref, isDue: true };
      if (conditions.some((each) => sameRef(each.source, source.ref))) refused ??= { ref, isDue: false };
    }
  }
  return refused;
}
