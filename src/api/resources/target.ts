// The fields with which a SecretTemplate and a RotatingSecret describe the object that they keep.
import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { checkAnnotations, RECORD_KEYS } from "../annotations/read.ts";
import { isDataKey, isLabelKey, isLabelValue } from "../names.ts";
import { NO_STRINGS, type StringMap, StringMapSchema } from "../object.ts";
import { quote } from "../text.ts";
import { nonEmpty, objectName, openApi, optional, parsable } from "./fields.ts";

/** These Secret types are an identity in the cluster, or another tool's private state. */
export const RESERVED_TYPES = /^(kubernetes\.io\/service-account-token$|bootstrap\.kubernetes\.io\/token$|helm\.sh\/)/;

/** Annotations that make an object a copy, so that another writer would compete for it. */
const FILLED_OTHERWISE = /^keywake\.dev\/mirror-from$|\/(reflects|replicate-from)$/i;

/** Not `v.record`, which drops a key such as "constructor". `check` throws a `UserError` to refuse a map. */
export function stringMap(check: (map: StringMap) => void): v.GenericSchema<unknown, StringMap> {
  return v.pipe(
    v.unknown(),
    v.check((input) => v.is(StringMapSchema, input), "each value must be text; put numbers and booleans in quotes"),
    v.transform((input) => input as StringMap | null ?? NO_STRINGS),
    parsable(check),
    openApi({ type: "object", additionalProperties: { type: "string" } }),
  ) as v.GenericSchema<unknown, StringMap>;
}

export function requireDataKeys(keys: string[]): void {
  const wrong = keys.find((key) => !isDataKey(key));
  if (wrong !== undefined) throw new UserError(`${quote(wrong)} cannot be a key; use letters, digits, -, _ and .`);
}

function checkLabels(labels: StringMap): void {
  for (const [key, value] of Object.entries(labels)) {
    if (!isLabelKey(key) || !isLabelValue(value)) throw new UserError(`${quote(key)} is not a valid label; correct it`);
    if (key.startsWith("keywake.dev/")) {
      throw new UserError(`${quote(key)} is no label to set; did you mean annotations?`);
    }
  }
}

function checkTargetAnnotations(annotations: StringMap): void {
  for (const key of Object.keys(annotations)) {
    if (!isLabelKey(key.toLowerCase())) throw new UserError(`${quote(key)} is not a valid annotation key; correct it`);
    if (RECORD_KEYS.includes(key.toLowerCase())) throw new UserError(`keywake itself writes ${key}; remove it`);
    if (FILLED_OTHERWISE.test(key)) throw new UserError(`${key} would fill the target from elsewhere; remove it`);
  }
  const { malformed, unknown } = checkAnnotations("Secret or ConfigMap", annotations);
  for (const problem of [...malformed, ...unknown]) throw new UserError(problem);
}

export const TARGET_FIELDS = {
  name: optional("Its name; by default this resource's.", objectName),
  type: optional(
    "A Secret's type.",
    v.pipe(
      nonEmpty(253),
      v.trim(),
      v.check((type) => !RESERVED_TYPES.test(type), "keywake makes no Secret of this type; choose another"),
    ),
  ),
  labels: optional("Its labels.", stringMap(checkLabels)),
  annotations: optional("Its annotations, such as keywake.dev/mirror-to.", stringMap(checkTargetAnnotations)),
};

export type TargetSpec = v.InferOutput<v.ObjectSchema<typeof TARGET_FIELDS, undefined>>;
