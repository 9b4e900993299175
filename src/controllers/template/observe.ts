import { DATA_KINDS } from "../../api/kinds/core.ts";
import type { KubeObject } from "../../api/object.ts";
import { describe, keyOf, type Ref, refOf, refTo } from "../../api/ref.ts";
import { SECRET_TEMPLATE, type SecretTemplate, targetOf } from "../../api/resources/secret_template.ts";
import { descendants, lineageOf, type Link, templatedOf } from "../../model/lineage.ts";
import { withDisplacedIn } from "../../model/mirror/cache.ts";
import { type Outlook, outlookFor } from "../../model/outlook.ts";
import { awaitsRepair } from "../../model/repair.ts";
import { sourceKeptBy } from "../../model/staging/last_good.ts";
import { stageWatches } from "../../model/staging/watches.ts";
import { withContent } from "../../model/step.ts";
import { templateStep } from "../../model/template/step.ts";
import { type Templates, templatesOf } from "../../model/template/templates.ts";
import { keyFor } from "../../runtime/keys.ts";
import { type Context, type Reconciler, watch } from "../../runtime/reconciler.ts";
import { pending } from "../../runtime/result.ts";
import { decide, type Observed } from "./decide.ts";

/** A queue key is one SecretTemplate, which may be gone. */
export function reconciler(context: Context): Reconciler<Observed> {
  const { informers } = context;
  const [templates, lineage] = [templatesOf(context) as Templates, lineageOf(context)];
  const indexes = DATA_KINDS.map((kind) => ({ kind: kind.kind, madeFor: informers.of(kind).store.index(makerKeys) }));
  const withDisplaced = withDisplacedIn(context);
  const keysOf = (found: SecretTemplate[]) => found.map((each) => keyFor(SECRET_TEMPLATE, each));

  /**
   * The templates at any depth below an object. A staged target takes its value from the top, so any change above
   * matters.
   */
  function keysBelow(top: Ref): string[] {
    if (templates.isEmpty) return [];
    const keys: string[] = [];
    descendants(top, (ref) => {
      const dependents = lineage.dependentsOf(ref);
      // A target may still hold the value of an input that its template no longer names.
      keys.push(...keysOf(templates.reading(ref)), ...dependents.flatMap(({ object }) => makerKeys(object)));
      return [...dependents.map((link) => link.ref), ...templates.reading(ref).flatMap((each) => targetOf(each) ?? [])];
    });
    return keys;
  }

  function keysForData(link: Link): string[] {
    return [
      ...makerKeys(link.object),
      ...keysOf(templates.making(link.ref)),
      ...keysBelow(sourceKeptBy(link) ?? link.ref),
    ];
  }

  async function outlookOf(template: SecretTemplate): Promise<Outlook> {
    const recipe = await templates.recipeOf(template);
    if ("state" in recipe) return { failure: recipe };
    if (lineage.find(recipe.target)?.metadata.deletionTimestamp) {
      return { failure: pending("Terminating", `${describe(recipe.target)} waits for its finalizers`) };
    }
    for (const input of recipe.inputs.values()) {
      if (!await awaitsRepair(context, input.ref, (await withContent(context, input)).content)) continue;
      return {
        held: pending("WaitingUpstream", `It waits for ${describe(input.ref)}, which keywake is about to repair`),
      };
    }
    return await outlookFor(context, await templateStep(context, recipe));
  }

  async function observe(key: string): Promise<Observed | undefined> {
    const ref = refOf(key);
    if (
      ![templates.informer, ...DATA_KINDS.map((kind) => informers.of(kind))].every((each) =>
        each.inScope(ref.namespace)
      )
    ) {
      return undefined;
    }
    const template = templates.informer.get(ref.namespace, ref.name);
    const outlook = template && await outlookOf(template);
    const made = indexes.flatMap(({ kind, madeFor }) =>
      madeFor(key).map((object) => ({ ref: refTo(kind, object), object }))
    );
    return {
      ref,
      made,
      found: template && outlook &&
        { template, outlook, clashes: templates.clashes(template), failedWrites: context.failedWrites(key) },
    };
  }

  return {
    watches: [
      watch({
        informer: templates.informer,
        required: true,
        // A change of one template can close or open a cycle with those below it.
        keys: (template) => [...keysOf([template]), ...[targetOf(template) ?? []].flat().flatMap(keysBelow)],
      }),
      ...DATA_KINDS.map((kind) =>
        watch({
          informer: informers.of(kind),
          keys: (object) => withDisplaced(kind.kind, object).flatMap(keysForData),
        })
      ),
      ...stageWatches(context, keysBelow),
    ],
    observe,
    decide,
  };
}

function makerKeys(object: KubeObject): string[] {
  const name = templatedOf(object)?.name;
  return name === undefined ? [] : [keyOf({ kind: SECRET_TEMPLATE.kind, namespace: object.metadata.namespace, name })];
}
