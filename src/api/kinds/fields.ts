// Schemas for fields that the API server may leave out, with Go's zero values as defaults.
import * as v from "valibot";

export const text = v.nullish(v.string(), "");
export const count = v.nullish(v.number(), 0);
export const flag = v.nullish(v.boolean(), false);
export const list = <Item extends v.GenericSchema>(item: Item) => v.nullish(v.array(item), []);

/** Every entry must itself have a default, or be optional. */
export function struct<Entries extends v.ObjectEntries>(entries: Entries) {
  const schema = v.object(entries);
  return v.nullish(schema, {} as v.InferInput<typeof schema>);
}
