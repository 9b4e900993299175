import type { Ref } from "../../api/ref.ts";
import { type Fingerprint, sameEntry } from "../../runtime/cache/fingerprint.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { offerTo } from "../staging/copies.ts";
import { assign, awaitsCertificate } from "./assign.ts";
import { mirrorCacheOf } from "./cache.ts";
import { ownedKeys, planSync } from "./sync.ts";

/**
 * Whether `content` is someone's edit of a copy, such as a placeholder from Git, that the mirror controller will write
 * over. The answer comes from the caches, so it is the same however busy that controller is.
 */
export async function awaitsRepair(caches: Caches, ref: Ref, content: Fingerprint): Promise<boolean> {
  if (!content.edited || !caches.settings.controllers.includes("mirror")) return false;
  const target = mirrorCacheOf(caches).target(ref);
  const [{ existing }, { task }] = [target, assign(target)];
  if (!existing || !("source" in task) || awaitsCertificate(task.source, caches.settings)) return false;

  const keys = [...content.entries.keys()];
  if (task.do === "remove") {
    // A copy that holds someone else's keys too is not deleted, and loses keywake's keys only.
    const owned = ownedKeys(existing);
    return owned !== undefined && keys.some((key) => owned.has(key)) && keys.some((key) => !owned.has(key));
  }
  const step = { ref, task, existing: { ...existing, content } };
  const { offer } = await offerTo(caches, step);
  const edit = offer && planSync(ref, { ...task, ...offer, existing: step.existing }).edit;
  const differs = (key: string) => !sameEntry(content.entries.get(key), edit?.content.entries.get(key));
  return edit !== undefined && [...keys, ...edit.set].some(differs);
}

/** Whether the mirror controller leaves this copy as it is until a person acts, as for a pull that is not allowed. */
export function isFrozen(caches: Caches, ref: Ref): boolean {
  if (!caches.settings.controllers.includes("mirror")) return false;
  const { task, conditions } = assign(mirrorCacheOf(caches).target(ref));
  return task.do === "nothing" && conditions.some(({ state, disconnected }) => state === "Blocked" && !disconnected);
}
