import * as v from "valibot";
import { list, text } from "./kinds/fields.ts";

/** Who last wrote which fields of an object, and when by the API server's clock. */
export const ManagedFieldsSchema = list(
  v.object({ manager: text, time: text, subresource: text, fieldsV1: v.optional(v.unknown()) }),
);

export type ManagedFields = v.InferOutput<typeof ManagedFieldsSchema>;

const DATA_FIELDS = ["f:data", "f:binaryData", "f:stringData"];

/** The entries of the managers that own some of a Secret's or ConfigMap's data. */
export function dataWrites(entries: ManagedFields): ManagedFields {
  return entries.filter(({ fieldsV1 }) => DATA_FIELDS.some((field) => field in Object(fieldsV1)));
}

/** How many data keys these managers own. One that two of them own counts twice. */
export function countOwnedKeys(entries: ManagedFields): number {
  const maps = entries.flatMap(({ fieldsV1 }) => DATA_FIELDS.map((field) => Object(fieldsV1)[field] ?? {}));
  return maps.reduce((sum, map) => sum + Object.keys(map).length, 0);
}

/** Whether an entry's manager owns this data key. */
export function ownsKey({ fieldsV1 }: ManagedFields[number], key: string): boolean {
  return DATA_FIELDS.some((field) => `f:${key}` in Object(Object(fieldsV1)[field]));
}
