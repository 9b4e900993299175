import * as v from "valibot";
import { suggestion } from "../api/suggest.ts";
import { quote } from "../api/text.ts";
import { readUpTo } from "../streams.ts";
import { hungUp, invalidParameter } from "./http_error.ts";

/** A longer body is not checked: it is another tool's webhook payload, which may have a field of any name. */
const LONGEST_FORM = 1024;

export type QuerySchema = v.ObjectSchema<v.ObjectEntries, undefined>;

/** An unknown parameter is refused: a misspelt `wait` would otherwise answer at once, and look like success. */
export function parseQuery<S extends QuerySchema>(schema: S, url: string): v.InferOutput<S> {
  const known = Object.keys(schema.entries);
  const given: Record<string, string> = {};
  for (const [key, value] of new URL(url).searchParams) {
    const name = key.trim().toLowerCase();
    if (!known.includes(name)) {
      const hint = suggestion(name, known, `this path takes ${known.join(", ") || "none"}`);
      throw invalidParameter(`${quote(key)} is not a parameter here; ${hint}`);
    }
    given[name] = name in given ? `${given[name]},${value}` : value;
  }
  const result = v.safeParse(schema, given, { abortEarly: true });
  if (result.success) return result.output;
  throw invalidParameter(`Invalid ${v.getDotPath(result.issues[0])}: ${result.issues[0].message}`);
}

/** A body is ignored, so that any tool's webhook can trigger. But `curl -d wait=2m` must not look like success. */
export async function refuseParametersInBody(schema: QuerySchema, { body }: Request): Promise<void> {
  const bytes = body && await readUpTo(body.values({ preventCancel: true }), LONGEST_FORM).catch(() => {
    throw hungUp();
  });
  const text = String(bytes ?? "");
  // As a form, as JSON, or as the parts that `curl -F` sends.
  const isGiven = (key: string) => new RegExp(`(^|&)${key}=|"${key}"\\s*:|; name="${key}"`).test(text);
  const name = Object.keys(schema.entries).find(isGiven);
  if (name === undefined) return;
  throw invalidParameter(`${name} is not read from the body; put it in the URL, as ?${name}=…`);
}
