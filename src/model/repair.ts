import type { Ref } from "../api/ref.ts";
import { inputsOf, type SecretTemplate } from "../api/resources/secret_template.ts";
import { type Fingerprint, sameEntry } from "../runtime/cache/fingerprint.ts";
import type { Caches } from "../runtime/reconciler.ts";
import { lineageOf } from "./lineage.ts";
import { assign, awaitsCertificate } from "./mirror/assign.ts";
import { mirrorCacheOf } from "./mirror/cache.ts";
import { mirrorStep } from "./mirror/step.ts";
import { ownedKeys } from "./mirror/sync.ts";
import { offerTo, stepAt } from "./staging/supply.ts";
import { isOffer, type Step } from "./step.ts";
import { templatesOf } from "./template/templates.ts";

/**
 * Whether `content` is a foreign edit of a copy or template target, such as a placeholder from Git, that keywake will
 * overwrite. The answer comes from the caches alone, so it does not depend on how far the controllers have come.
 */
export async function awaitsRepair(caches: Caches, ref: Ref, content: Fingerprint): Promise<boolean> {
  if (!content.edited) return false;
  const template = templatesOf(caches)?.ownerOf(ref);
  if (template) {
    const step = await stepAt(caches, ref);
    return await (step ? willChange(caches, step, content) : awaitsCopies(caches, template));
  }
  if (!caches.settings.controllers.includes("mirror")) return false;
  const target = mirrorCacheOf(caches).target(ref);
  const [{ existing }, { task }] = [target, assign(target)];
  if (!existing || !("source" in task) || awaitsCertificate(task.source, caches.settings)) return false;

  if (task.do === "remove") {
    const keys = [...content.entries.keys()];
    // A copy that holds someone else's keys too is not deleted, and loses keywake's keys only.
    const owned = ownedKeys(existing);
    return owned !== undefined && keys.some((key) => owned.has(key)) && keys.some((key) => !owned.has(key));
  }
  return await willChange(caches, mirrorStep(caches, ref, task, { ...existing, content }), content);
}

/** Whether all that keeps a template from rendering are inputs which keywake is about to create as copies. */
async function awaitsCopies(caches: Caches, template: SecretTemplate): Promise<boolean> {
  const recipe = await templatesOf(caches)?.recipeOf(template);
  const lacksInput = recipe && "state" in recipe && recipe.reason === "InputMissing";
  if (!lacksInput || !caches.settings.controllers.includes("mirror")) return false;
  for (const ref of [...inputsOf(template).values()].filter((each) => !lineageOf(caches).find(each))) {
    const { task } = assign(mirrorCacheOf(caches).target(ref));
    const step = task.do === "sync" ? mirrorStep(caches, ref, task, undefined) : undefined;
    if (!await willChange(caches, step, { entries: new Map() })) return false;
  }
  return true;
}

async function willChange(
  caches: Caches,
  step: Step | undefined,
  content: Pick<Fingerprint, "entries">,
): Promise<boolean> {
  const offer = step && (await offerTo(caches, step)).offer;
  const edit = isOffer(offer) ? step?.plan(offer).edit : undefined;
  const differs = (key: string) => !sameEntry(content.entries.get(key), edit?.content.entries.get(key));
  return edit !== undefined && [...content.entries.keys(), ...edit.set].some(differs);
}
