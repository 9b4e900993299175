// A SecretTemplate's target as a link of the chain.
import { TEMPLATED } from "../../api/annotations/template.ts";
import { describe, refTo } from "../../api/ref.ts";
import { SECRET_TEMPLATE } from "../../api/resources/secret_template.ts";
import { sameEntries } from "../../runtime/cache/fingerprint.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { lineageOf, templatedOf } from "../lineage.ts";
import { keysChangedBy, planEdit, writesFor } from "../owned_data.ts";
import { ownedBy } from "../ownership.ts";
import { applyMark, offerOf, type Step, valuesFor, withContent } from "../step.ts";
import { targetMetadata } from "../target.ts";
import { renderedOffer } from "./offer.ts";
import type { Recipe } from "./templates.ts";

export async function templateStep(caches: Caches, recipe: Recipe): Promise<Step> {
  const { template, spec, target: ref, inputs, compiled } = recipe;
  const object = lineageOf(caches).find(ref);
  const existing = object && await withContent(caches, { ref, object });
  const source = refTo(SECRET_TEMPLATE.kind, template);
  return {
    ref,
    existing,
    sources: [...inputs.values()],
    isTemplate: true,
    derive: (offers) => renderedOffer(recipe, offers, caches.contents),
    own: () => existing && offerOf(existing),

    plan({ offered, mark }) {
      const fields = { name: source.name, inputs: compiled.inputs };
      const metadata = targetMetadata(ref, spec.target, object && templatedOf(object), TEMPLATED, fields);
      applyMark(metadata.annotations, mark, object, existing !== undefined && sameEntries(existing.content, offered));
      return {
        edit: planEdit(existing, offered, { ...metadata, ownerReferences: ownedBy(SECRET_TEMPLATE, template) }),
      };
    },

    change: ({ holders }, edit) => ({
      action: edit.action,
      object: ref,
      source,
      detail: [`from ${describe(source)}`, ...keysChangedBy(edit)].join("; "),
      writes: async (applier) => writesFor(ref, edit, await valuesFor(edit.set, edit.content, holders, applier)),
      desiredHash: `${template.metadata.uid} ${template.metadata.generation} ${holders[0]?.version}`,
      conflictingManager: existing?.content.editor,
      warn: source,
    }),
  };
}
