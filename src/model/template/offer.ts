// What a SecretTemplate makes of its inputs' offers.
import { describe } from "../../api/ref.ts";
import { RESERVED_TYPES } from "../../api/resources/target.ts";
import type { Content, Fingerprint } from "../../runtime/cache/fingerprint.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import { type Holder, type Offer, type Reader, valuesFor } from "../step.ts";
import type { Input } from "./render.ts";
import type { Recipe } from "./templates.ts";

/** Enough for the new and the last good values of a few staged inputs. */
const MOST_REMEMBERED = 8;

/** Renders the target, and caches only the fingerprint. The values are rendered again for each write. */
export async function renderedOffer(recipe: Recipe, offers: Offer[], reader: Reader): Promise<Offer | Condition> {
  const { rendered, template: { metadata: { generation } } } = recipe;
  const key = JSON.stringify(offers.map(({ offered }) => [offered.type, [...offered.entries]]));
  let content = rendered.get(key);
  if (content === undefined) {
    // Each caller reads for itself: a worker gives up on a slow read, and a query must not fail with it.
    const render = await readInputs(recipe, offers, reader);
    content = rendered.get(key) ?? withoutValues(render());
  }
  rendered.delete(key);
  rendered.set(key, content);
  if (rendered.size > MOST_REMEMBERED) rendered.delete(rendered.keys().next().value ?? "");
  if ("state" in content) return content;
  const holder: Holder = {
    content,
    version: [generation, ...offers.map(({ holders }) => holders[0]?.version)].join(),
    async values(writer) {
      const again = (await readInputs(recipe, offers, writer))();
      if ("state" in again) throw new Error(again.message);
      return again.values;
    },
  };
  return { offered: content, holders: [holder] };
}

function withoutValues(result: Content | Condition): Fingerprint | Condition {
  return "state" in result ? result : result.fingerprint;
}

/** Fetches the inputs' values, and resolves to the function that renders them. */
async function readInputs(
  { inputs, compiled }: Recipe,
  offers: Offer[],
  reader: Reader,
): Promise<() => Content | Condition> {
  const read = new Map<string, Input>();
  for (const [at, [name, { ref }]] of [...inputs].entries()) {
    const { offered, offered: { type, entries }, holders } = offers[at] as Offer;
    if (RESERVED_TYPES.test(type ?? "")) {
      return () => blocked("InputNotAllowed", `${describe(ref)} has the type ${type}, which keywake never passes on`);
    }
    read.set(name, { ref, type, values: await valuesFor(entries.keys(), offered, holders, reader) });
  }
  return () => compiled.render(read);
}
