// Schemas that several custom resources, and the HTTP API, are built from.
import * as v from "valibot";
import { isObjectName } from "../names.ts";
import { unquote } from "../text.ts";
import { parsing } from "../values.ts";

type Described<S extends v.GenericSchema> = v.GenericSchema<v.InferInput<S>, v.InferOutput<S>>;

/** Gives a field its text for `kubectl explain`. */
export function described<S extends v.GenericSchema>(text: string, schema: S): Described<S> {
  return v.pipe(schema, v.description(text));
}

export function optional<S extends v.GenericSchema, Default extends v.InferInput<S> | undefined = undefined>(
  text: string,
  schema: S,
  fallback?: Default,
): v.OptionalSchema<Described<S>, Default> {
  return v.optional(described(text, schema), fallback as Default);
}

/** Copies OpenAPI keywords that valibot lacks, such as `x-kubernetes-list-type`, into the CRD's schema. */
export function openApi<T>(fields: Record<string, unknown>): v.MetadataAction<T, { openApi: Record<string, unknown> }> {
  return v.metadata({ openApi: fields });
}

/** CEL rules, which only the API server checks. A `v.check` is checked only by keywake. */
export function cel<T>(...rules: { rule: string; message: string }[]): ReturnType<typeof openApi<T>> {
  return openApi({ "x-kubernetes-validations": rules });
}

export const flag = (text: string) => optional(text, v.boolean(), false);
export const nonEmpty = (longest: number) => v.pipe(v.string(), v.minLength(1), v.maxLength(longest));
export const whole = v.pipe(v.number(), v.integer());
export const time = v.pipe(v.string(), openApi({ format: "date-time" }));
export const reason = described("The cause, in one word.", v.string());
export const message = described("The cause, and what to do about it.", v.string());

/** Another object's name, in lower case and without the newline that a YAML block scalar adds. */
export const referredName = v.pipe(nonEmpty(253), v.trim(), v.toLowerCase());

export const objectName = v.pipe(
  v.string(),
  v.trim(),
  v.toLowerCase(),
  v.check(isObjectName, "give the name of an object in this namespace, without the namespace"),
);

/** A string that `parse` reads. A `UserError` from `parse` makes the spec invalid, with that message. */
export function parsedBy<T>(parse: (text: string) => T): v.GenericSchema<string, T> {
  return v.pipe(v.string(), v.maxLength(2048), parsing((text) => parse(unquote(text))));
}

/** Validates with `parse`, and keeps the input as it is. */
export function parsable<T>(parse: (input: T) => unknown): v.RawTransformAction<T, T> {
  return parsing((input) => {
    parse(input);
    return input;
  });
}
