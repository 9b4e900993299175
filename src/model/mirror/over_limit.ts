// The copies and pull targets in a namespace that is over its memory limit. They stay as they are, and since nobody
// can tell what they or their consumers hold, they hold up the waits for their sources.
import { type Ref, sameRef } from "../../api/ref.ts";
import type { ObjectCondition } from "../../runtime/result.ts";
import { assign } from "./assign.ts";
import type { MirrorCache } from "./cache.ts";
import { copyIn, type MirrorObject } from "./policy.ts";
import { unsharedOf } from "./unshared.ts";

/** A target's condition with respect to each source that fills it or would. A stranger still holds up no source. */
export function linksOverLimit(cache: MirrorCache, ref: Ref): ObjectCondition[] {
  const condition = cache.informers.quota.conditionIn(ref.namespace);
  if (!condition || !cache.mirrors(ref)) return [];
  const object = cache.informers.find(ref);
  const target = cache.target(ref, undefined, object && cache.read(ref.kind, object));
  const { task, conditions } = assign(target);
  const holder = task.do === "sync" ? task.source.ref : "from" in task ? task.from : undefined;
  const links = [...conditions, ...holder ? [{ object: ref, source: holder, ...condition }] : []];
  const stranger = unsharedOf(target);
  return links.map((link): ObjectCondition => {
    if ("disconnected" in link && link.disconnected) return link;
    const unshared = stranger !== "before" && sameRef(link.source, target.named?.ref) ? stranger : undefined;
    return { object: ref, source: link.source, ...condition, unshared };
  });
}

/** The targets of a source that lie in such namespaces. */
export function targetsOverLimit(cache: MirrorCache, source: MirrorObject): Ref[] {
  const { exceeded } = cache.informers.quota;
  if (exceeded.size === 0) return [];
  const pushed = source.policy.pushes.length > 0 ? [...exceeded].map((namespace) => copyIn(namespace, source)) : [];
  return [...pushed, ...cache.dependents("copy", source.ref), ...cache.dependents("pull", source.ref)].filter((ref) =>
    linksOverLimit(cache, ref).some((link) => sameRef(link.source, source.ref) && !link.unshared)
  );
}
