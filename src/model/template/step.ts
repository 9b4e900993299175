// A SecretTemplate's target as a link of the chain.
import { TEMPLATED } from "../../api/annotations/template.ts";
import { describe, refTo } from "../../api/ref.ts";
import { SECRET_TEMPLATE } from "../../api/resources/secret_template.ts";
import { RESERVED_TYPES } from "../../api/resources/target.ts";
import { type Content, type Fingerprint, sameEntries } from "../../runtime/cache/fingerprint.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import { lineageOf, templatedOf } from "../lineage.ts";
import { keysChangedBy, planEdit, writesFor } from "../owned_data.ts";
import { ownedBy } from "../ownership.ts";
import {
  applyMark,
  type Holder,
  type Offer,
  offerOf,
  type Reader,
  type Step,
  valuesFor,
  withContent,
} from "../step.ts";
import { targetMetadata } from "../target.ts";
import type { Input } from "./render.ts";
import type { Recipe } from "./templates.ts";

/** Enough for the new and the last good values of a few staged inputs. */
const MOST_REMEMBERED = 8;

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
    derive: (offers) => derive(caches, recipe, offers),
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

/** Renders the target, and caches only the fingerprint. The values are rendered again for each write. */
async function derive({ contents }: Caches, recipe: Recipe, offers: Offer[]): Promise<Offer | Condition> {
  const { rendered, template: { metadata: { generation } } } = recipe;
  const key = JSON.stringify(offers.map(({ offered }) => [offered.type, [...offered.entries]]));
  const fingerprintOf = (result: Content | Condition): Fingerprint | Condition =>
    "state" in result ? result : result.fingerprint;
  const result = rendered.get(key) ?? render(recipe, offers, contents).then(fingerprintOf);
  rendered.delete(key);
  rendered.set(key, result);
  if (rendered.size > MOST_REMEMBERED) rendered.delete(rendered.keys().next().value ?? "");
  const content = await result.catch((error) => {
    rendered.delete(key);
    throw error;
  });
  if ("state" in content) return content;
  const holder: Holder = {
    content,
    version: [generation, ...offers.map(({ holders }) => holders[0]?.version)].join(),
    async values(reader) {
      const again = await render(recipe, offers, reader);
      if ("state" in again) throw new Error(again.message);
      return again.values;
    },
  };
  return { offered: content, holders: [holder] };
}

async function render({ inputs, compiled }: Recipe, offers: Offer[], reader: Reader): Promise<Content | Condition> {
  const read = new Map<string, Input>();
  for (const [at, [name, { ref }]] of [...inputs].entries()) {
    const { offered, offered: { type, entries }, holders } = offers[at] as Offer;
    if (RESERVED_TYPES.test(type ?? "")) {
      return blocked("InputNotAllowed", `${describe(ref)} has the type ${type}, which keywake never passes on`);
    }
    read.set(name, { ref, type, values: await valuesFor(entries.keys(), offered, holders, reader) });
  }
  return compiled.render(read);
}
