import * as v from "valibot";
import { MOST_UNKNOWN_KEYS } from "../dialects/unknown_keys.ts";
import type { StringMap } from "../object.ts";
import { nearest } from "../suggest.ts";
import { WEBHOOK_FIELDS } from "./ca_bundle.ts";
import { CERTIFICATE_FIELDS, ISSUED_FIELDS } from "./certificate.ts";
import { type Fields, isStored, PREFIX } from "./field.ts";
import { MIRROR_FIELDS, NAMESPACE_FIELDS } from "./mirror.ts";
import { ACCOUNT_FIELDS, ATTACH_FIELDS, REGISTRY_FIELDS } from "./pull_secret.ts";
import { STAGE_FIELDS, WORKLOAD_FIELDS } from "./restart.ts";

/** Every `keywake.dev/` annotation, by where it belongs. */
const PLACES = {
  "Secret or ConfigMap": { ...MIRROR_FIELDS, ...STAGE_FIELDS, ...ISSUED_FIELDS, ...ATTACH_FIELDS, ...REGISTRY_FIELDS },
  "workload": WORKLOAD_FIELDS,
  "Certificate": CERTIFICATE_FIELDS,
  "Namespace": NAMESPACE_FIELDS,
  "ServiceAccount": ACCOUNT_FIELDS,
  "webhook configuration": WEBHOOK_FIELDS,
} satisfies Record<string, Fields>;

export type NamespacedName = keyof typeof PLACES;

export const PLACE_NAMES = Object.keys(PLACES);

/** The annotations that keywake itself writes. */
export const RECORD_KEYS = Object.values(PLACES).flatMap((fields: Fields) =>
  Object.entries(fields).filter(([, schema]) => isStored(schema)).map(([name]) => PREFIX + name)
);

export interface Annotated<F extends Fields> {
  values: { [K in keyof F]?: v.InferOutput<F[K]> };
  /** One sentence for each mistake, with its fix. */
  problems: string[];
}

/**
 * Reads the annotations that `fields` describes. A key that is unknown in this place is a problem for every reader,
 * since it may be a misspelling of any key: acting on the rest could share or delete what the user meant to keep.
 */
export function readAnnotations<F extends Fields>(
  place: NamespacedName,
  fields: F,
  annotations: StringMap,
): Annotated<F> {
  const values: Record<string, unknown> = {};
  const problems: string[] = [];
  let unknown = 0;
  for (const [key, text] of Object.entries(annotations)) {
    if (!key.toLowerCase().startsWith(PREFIX)) continue;
    const name = key.slice(PREFIX.length).toLowerCase();
    const schema = Object.hasOwn(fields, name) ? fields[name] : undefined;
    if (!Object.hasOwn(PLACES[place], name)) {
      if (unknown++ < MOST_UNKNOWN_KEYS) problems.push(unknownKey(place, key, name));
    } else if (Object.hasOwn(values, name)) {
      problems.push(`${key} is given twice, in different letter case; remove one`);
    } else if (schema !== undefined) {
      const result = v.safeParse(schema, text);
      if (result.success) values[name] = result.output;
      else problems.push(`${key}: ${result.issues[0].message}`);
    }
  }
  return { values: values as Annotated<F>["values"], problems };
}

/** Every problem that any reader in this place would report. */
export function checkAnnotations(
  place: NamespacedName,
  annotations: StringMap,
): { malformed: string[]; unknown: string[] } {
  const unknown = readAnnotations(place, {}, annotations).problems;
  const { problems } = readAnnotations(place, PLACES[place], annotations);
  return { malformed: problems.filter((problem) => !unknown.includes(problem)), unknown };
}

function unknownKey(place: NamespacedName, key: string, name: string): string {
  const [home] = Object.entries(PLACES).find(([, fields]) => Object.hasOwn(fields, name)) ?? [];
  if (home !== undefined) return `${key} belongs on a ${home}; move it there`;
  const known = Object.keys(PLACES[place]).filter((each) => !RECORD_KEYS.includes(PREFIX + each));
  if (known.length === 0) return `${key} is not a keywake annotation; remove it`;
  const meant = nearest(name, known);
  return `${key} is not a keywake annotation; ` +
    (meant === undefined ? `remove it, or use one of ${known.join(", ")}` : `did you mean ${PREFIX}${meant}?`);
}
