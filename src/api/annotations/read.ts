import * as v from "valibot";
import { MOST_UNKNOWN_KEYS } from "../dialects/unknown_keys.ts";
import type { StringMap } from "../object.ts";
import { nearest } from "../suggest.ts";
import { CONSENT_FIELDS } from "./backup.ts";
import { WEBHOOK_FIELDS } from "./ca_bundle.ts";
import { CERTIFICATE_FIELDS, ISSUED_FIELDS } from "./certificate.ts";
import { type Fields, isStored, PREFIX } from "./field.ts";
import { ACCOUNT_MIRROR_FIELDS, BINDING_FIELDS, MIRROR_FIELDS, NAMESPACE_FIELDS, ROLE_FIELDS } from "./mirror.ts";
import { NOTIFICATION_FIELDS } from "./notification.ts";
import { ACCOUNT_FIELDS, ATTACH_FIELDS, REGISTRY_FIELDS } from "./pull_secret.ts";
import { STAGE_FIELDS, WORKLOAD_FIELDS } from "./restart.ts";
import { HOOK_FIELDS, REQUEST_FIELDS, ROTATING_FIELDS } from "./rotating.ts";
import { ROTATION_FIELDS } from "./rotation.ts";
import { STAGING_FIELDS } from "./staging.ts";
import { TEMPLATE_FIELDS } from "./template.ts";
import { TOPIC_FIELDS } from "./topic.ts";

/** Every `keywake.dev/` annotation, by the kind of object that carries it. */
export const CARRIERS = {
  "Secret or ConfigMap": {
    ...MIRROR_FIELDS,
    ...STAGE_FIELDS,
    ...ROTATION_FIELDS,
    ...STAGING_FIELDS,
    ...NOTIFICATION_FIELDS,
    ...ISSUED_FIELDS,
    ...ATTACH_FIELDS,
    ...REGISTRY_FIELDS,
    ...TEMPLATE_FIELDS,
    ...ROTATING_FIELDS,
  },
  "workload": { ...WORKLOAD_FIELDS, ...HOOK_FIELDS },
  "RotatingSecret": REQUEST_FIELDS,
  "BucketTopic": TOPIC_FIELDS,
  "Certificate": CERTIFICATE_FIELDS,
  "Namespace": NAMESPACE_FIELDS,
  "ServiceAccount": { ...ACCOUNT_FIELDS, ...CONSENT_FIELDS, ...ACCOUNT_MIRROR_FIELDS },
  "Role": ROLE_FIELDS,
  "RoleBinding": BINDING_FIELDS,
  "webhook configuration": WEBHOOK_FIELDS,
} satisfies Record<string, Fields>;

export type Carrier = keyof typeof CARRIERS;

/** The annotations that keywake itself writes. */
export const RECORD_KEYS = [
  ...new Set(
    Object.values(CARRIERS).flatMap((fields: Fields) =>
      Object.entries(fields).filter(([, schema]) => isStored(schema)).map(([name]) => PREFIX + name)
    ),
  ),
];

export interface Annotated<F extends Fields> {
  values: { [K in keyof F]?: v.InferOutput<F[K]> };
  /** One sentence for each mistake, with its fix. */
  problems: string[];
}

/**
 * Reads the annotations that `fields` describes. An unknown key is a problem whichever fields are asked for: it may
 * be a misspelling of any of them, and acting on the rest could share or delete what the user meant to keep.
 */
export function readAnnotations<F extends Fields>(carrier: Carrier, fields: F, annotations: StringMap): Annotated<F> {
  const values: Record<string, unknown> = {};
  const problems: string[] = [];
  let unknown = 0;
  for (const [key, text] of Object.entries(annotations)) {
    if (!key.toLowerCase().startsWith(PREFIX)) continue;
    const name = key.slice(PREFIX.length).toLowerCase();
    const schema = Object.hasOwn(fields, name) ? fields[name] : undefined;
    if (!Object.hasOwn(CARRIERS[carrier], name)) {
      if (unknown++ < MOST_UNKNOWN_KEYS) problems.push(unknownKey(carrier, key, name));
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

/** The problems in all of an object's `keywake.dev/` annotations. */
export function checkAnnotations(
  carrier: Carrier,
  annotations: StringMap,
): { malformed: string[]; unknown: string[] } {
  const unknown = readAnnotations(carrier, {}, annotations).problems;
  const { problems } = readAnnotations(carrier, CARRIERS[carrier], annotations);
  return { malformed: problems.filter((problem) => !unknown.includes(problem)), unknown };
}

function unknownKey(carrier: Carrier, key: string, name: string): string {
  const [home] = Object.entries(CARRIERS).find(([, fields]) => Object.hasOwn(fields, name)) ?? [];
  if (home !== undefined && name.startsWith("mirror-") && "mirror-from" in CARRIERS[carrier]) {
    return `${key} applies to a ${home}, and not to a ${carrier}; remove it`;
  }
  if (home !== undefined) return `${key} belongs on a ${home}; move it there`;
  const known = Object.keys(CARRIERS[carrier]).filter((each) => !RECORD_KEYS.includes(PREFIX + each));
  if (known.length === 0) return `${key} is not a keywake annotation; remove it`;
  const meant = nearest(name, known);
  return `${key} is not a keywake annotation; ` +
    (meant === undefined ? `remove it, or use one of ${known.join(", ")}` : `did you mean ${PREFIX}${meant}?`);
}
