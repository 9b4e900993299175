import { NAMESPACE } from "../api/kinds/core.ts";
import { isClass } from "../api/kinds/csi.ts";
import { type Ref, sameRef } from "../api/ref.ts";
import { targetOf } from "../api/resources/secret_template.ts";
import type { Caches } from "../runtime/reconciler.ts";
import { isStranger } from "./following.ts";
import { lineageOf, upstreamOf } from "./lineage.ts";
import { assign } from "./mirror/assign.ts";
import { mirrorCacheOf } from "./mirror/cache.ts";
import { targetsOverLimit } from "./mirror/over_limit.ts";
import { copyIn } from "./mirror/policy.ts";
import { templatesOf } from "./template/templates.ts";

export interface MissingCopy {
  ref: Ref;
  /**
   * keywake will create the copy. If false, its name is taken, or its namespace refuses it or is over the memory limit.
   */
  isDue: boolean;
}

/** Finds a copy or template target that should exist below a source but does not. No chain shows its consumers yet. */
export function findMissingCopy(caches: Caches, root: Ref): MissingCopy | undefined {
  const tree = lineageOf(caches).withDerived(root);
  const [hidden] = hiddenCopies(caches, root);
  let refused: MissingCopy | undefined = hidden && { ref: hidden, isDue: false };
  for (const found of [missingCopies(caches, tree, root), missingTargets(caches, tree, root)]) {
    for (const each of found) {
      if (each.isDue) return each;
      refused ??= each;
    }
  }
  return refused;
}

/** The copies below a source that lie in namespaces over the memory limit, where nothing tells who holds what. */
export function hiddenCopies(caches: Caches, root: Ref): Ref[] {
  if (caches.informers.quota.exceeded.size === 0 || !caches.settings.controllers.includes("mirror")) return [];
  const cache = mirrorCacheOf(caches);
  return cache.lineage.withDerived(root).flatMap((ref) => isClass(ref) ? [] : cache.find(ref) ?? [])
    .filter(({ ref }) => !isStranger(caches, ref, root)).flatMap((source) => targetsOverLimit(cache, source));
}

function* missingTargets(caches: Caches, tree: Ref[], root: Ref): Generator<MissingCopy> {
  const templates = templatesOf(caches);
  for (const input of tree) {
    for (const template of templates?.reading(input) ?? []) {
      const ref = targetOf(template);
      if (!ref || templates?.ownerOf(ref) === template || isStranger(caches, input, root)) continue;
      yield { ref, isDue: !templates?.clashes(template) };
    }
  }
}

function* missingCopies(caches: Caches, tree: Ref[], root: Ref): Generator<MissingCopy> {
  if (!caches.settings.controllers.includes("mirror")) return;
  const cache = mirrorCacheOf(caches);
  for (const source of tree.flatMap((ref) => isClass(ref) ? [] : cache.find(ref) ?? [])) {
    if (source.policy.pushes.length === 0 || isStranger(caches, source.ref, root)) continue;
    for (const { metadata } of caches.informers.of(NAMESPACE).store.all()) {
      if (!source.policy.pushes.some(({ reaches }) => reaches(metadata))) continue;
      const ref = copyIn(metadata.name, source);
      const existing = cache.lineage.find(ref);
      const upstream = existing && upstreamOf(existing);
      if (!cache.lineage.inScope(ref) || (upstream && sameRef({ ...upstream, kind: ref.kind }, source.ref))) continue;
      const { task, conditions } = assign(cache.target(ref));
      if (task.do === "sync" && sameRef(task.source.ref, source.ref)) yield { ref, isDue: true };
      else if (conditions.some((each) => sameRef(each.source, source.ref))) yield { ref, isDue: false };
    }
  }
}
