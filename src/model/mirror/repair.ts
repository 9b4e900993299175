import { dataKindNamed } from "../../api/kinds/core.ts";
import type { Ref } from "../../api/ref.ts";
import { type Fingerprint, sameEntry } from "../../runtime/cache/fingerprint.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { assign } from "./assign.ts";
import { mirrorCacheOf } from "./cache.ts";
import { ownedKeys, planFill } from "./sync.ts";

/**
 * Whether `content` is someone's edit of a copy, such as a placeholder from Git, that the mirror controller will write
 * over. The answer comes from the caches, so it is the same however busy that controller is.
 */
export async function awaitsRepair(caches: Caches, ref: Ref, content: Fingerprint): Promise<boolean> {
  if (!content.edited || !caches.settings.controllers.includes("mirror")) return false;
  const cache = mirrorCacheOf(caches);
  const existing = cache.inScope(ref) ? cache.find(ref) : undefined;
  if (existing === undefined) return false;
  const { task } = assign(cache, ref);
  if (task.do !== "fill" && task.do !== "remove") return false;
  const source = task.do === "fill" ? task.source : cache.find(task.source);
  if (source && cache.certificates.willAnnotate(source)) return false;

  const keys = [...content.entries.keys()];
  if (task.do === "remove") {
    // A copy that holds someone else's keys too is not deleted, and loses keywake's keys only.
    const owned = ownedKeys(existing);
    return owned !== undefined && keys.some((key) => owned.has(key)) && keys.some((key) => !owned.has(key));
  }
  const offered = await caches.contents.fingerprint(dataKindNamed(ref.kind), task.source.object);
  const repaired = planFill(task, ref, offered, { ...existing, content }).edit?.result.entries;
  return repaired !== undefined &&
    [...keys, ...repaired.keys()].some((key) => !sameEntry(content.entries.get(key), repaired.get(key)));
}
