import { createHash } from "node:crypto";
import * as v from "valibot";
import { dataWrites, ManagedFieldsSchema } from "../../api/managed_fields.ts";
import { type StringMap, StringMapSchema } from "../../api/object.ts";
import { perObject } from "../../per_object.ts";

const DATA_FIELDS = ["data", "binaryData"] as const;
export type DataField = typeof DATA_FIELDS[number];

/** A Secret's or ConfigMap's values, encoded as the API has them. */
export type Values = Record<DataField, StringMap>;

export interface Entry {
  field: DataField;
  /** A plain SHA-256, against which guesses could be tested, so it must never leave the process. */
  digest: string;
}

/** All that is kept of a Secret's or ConfigMap's content. */
export interface Fingerprint {
  /** Absent for a ConfigMap. */
  type?: string;
  immutable: boolean;
  entries: ReadonlyMap<string, Entry>;
  /** The field manager, other than keywake, that changed the object last. */
  editor?: string;
  /** Whether `editor` wrote after keywake's own last write, or in the same second. */
  edited?: boolean;
  /** The field manager that last set the data, unless keywake alone did. */
  writer?: string;
}

export const WholeSchema = v.object({
  metadata: v.object({ managedFields: ManagedFieldsSchema }),
  type: v.optional(v.string()),
  immutable: v.optional(v.boolean(), false),
  data: StringMapSchema,
  binaryData: StringMapSchema,
});

export interface Content {
  fingerprint: Fingerprint;
  values: Values;
}

export function parseContent(raw: unknown): Content {
  const result = v.safeParse(WholeSchema, raw);
  if (!result.success) throw new Error(`The API server sent an object with a bad ${v.getDotPath(result.issues[0])}`);
  const { metadata, type, immutable, data, binaryData } = result.output;
  const values = { data, binaryData };
  const entries = new Map<string, Entry>();
  for (const field of DATA_FIELDS) {
    for (const [key, value] of Object.entries(values[field])) {
      entries.set(key, { field, digest: createHash("sha256").update(value).digest("base64url") });
    }
  }
  const edits = metadata.managedFields.sort((a, b) => a.time.localeCompare(b.time));
  const foreign = edits.findLast(({ manager }) => manager !== "keywake");
  const edited = foreign !== undefined && foreign.time === edits.at(-1)?.time;
  const writes = dataWrites(edits);
  const writer = writes.findLast(({ manager, time }) => manager !== "keywake" && time === writes.at(-1)?.time)?.manager;
  return { fingerprint: { type, immutable, entries, editor: foreign?.manager, edited, writer }, values };
}

/** Past this many keys, sorting them for each reader would hold up other work. The memory limit allows for the list. */
const MANY_KEYS = 1024;

const sortedLines = (entries: Iterable<[string, Entry]>) =>
  Array.from(entries, ([key, { digest }]) => `${key}=${digest}`).sort();
const sortedOnce = perObject(sortedLines);

/** The form in which content is signed: one `key=digest` for each key, or for each of `keys` that it has, sorted. */
export function linesOf({ entries }: Pick<Fingerprint, "entries">, keys?: readonly string[]): readonly string[] {
  if (keys === undefined) return entries.size > MANY_KEYS ? sortedOnce(entries) : sortedLines(entries);
  return [...new Set(keys)].filter((key) => entries.has(key)).map((key) => `${key}=${entries.get(key)?.digest}`).sort();
}

/** How many data keys an object has, as the API server sent it. */
export function countKeys(raw: unknown): number {
  return DATA_FIELDS.reduce((sum, field) => sum + Object.keys(Object(raw)[field] ?? {}).length, 0);
}

/** The length of the values in an object, or in a patch of one. */
export function sizeOfValues(holder: Record<string, unknown>): number {
  let size = 0;
  for (const field of DATA_FIELDS) {
    for (const value of Object.values(holder[field] ?? {})) if (typeof value === "string") size += value.length;
  }
  return size;
}

export function sameEntries({ entries: a }: Fingerprint, { entries: b }: Fingerprint): boolean {
  return a.size === b.size && a.entries().every(([key, entry]) => sameEntry(entry, b.get(key)));
}

export function sameEntry(a: Entry | undefined, b: Entry | undefined): boolean {
  return a?.digest === b?.digest && a?.field === b?.field;
}
