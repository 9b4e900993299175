// Where notifications go, as an administrator writes it in the file that --notify-file names.
import { FAILSAFE_SCHEMA, load, nullCoreTag, YAMLException } from "js-yaml";
import * as v from "valibot";
import { UserError } from "../errors.ts";
import { isNamespaceName, isObjectName, parseNameFilter, splitList } from "./names.ts";
import { suggestion } from "./suggest.ts";
import { quote } from "./text.ts";
import { choose, oneOf, parsing, typed } from "./values.ts";

export const EVENTS = ["landed", "stalled", "rolled-back", "backup-failed", "restore-failed"] as const;
export type EventName = typeof EVENTS[number];

export const FORMATS = ["slack", "teams", "google-chat", "webhook"] as const;
export type Format = typeof FORMATS[number];

export const MOST_DESTINATIONS = 50;

const URL_FIX = "a URL is a credential; put it in the key url of a Secret, and name that in secret";

/** A YAML list, or one line with commas. */
const entries = v.pipe(
  v.union([v.string(), v.array(v.string())], "give a list of names"),
  v.transform((given) => [given].flat().join(",")),
  v.check((text) => splitList(text).length > 0, "it is empty; leave it out for all"),
);

/** Event names are accepted as history spells them too: `RolledBack`. */
function parseEvents(text: string): EventName[] {
  return splitList(text).map((word) => choose(word.replace(/(?<=[a-z])(?=[A-Z])/g, "-"), EVENTS));
}

/** The error does not quote the text, which may be the URL itself. */
const named = (isValid: (text: string) => boolean, what: string) =>
  typed((text) => {
    if (isValid(text.toLowerCase())) return text.toLowerCase();
    throw new UserError(`give ${what}`);
  });

const DestinationSchema = v.strictObject({
  name: named(isNamespaceName, 'a name of letters, digits and "-"'),
  type: oneOf(FORMATS, { gchat: "google-chat", googlechat: "google-chat", msteams: "teams" }),
  secret: named(isObjectName, "the name of a Secret in keywake's namespace, whose key url holds the URL"),
  events: v.optional(v.pipe(entries, parsing(parseEvents))),
  namespaces: v.optional(v.pipe(entries, parsing(parseNameFilter))),
});

const FileSchema = v.strictObject({
  destinations: v.pipe(
    v.nullish(v.array(DestinationSchema), []),
    v.maxLength(MOST_DESTINATIONS, `the most is ${MOST_DESTINATIONS}`),
    v.check((all) => new Set(all.map(({ name }) => name)).size === all.length, "two have one name; rename one"),
  ),
});

export type Destination = v.InferOutput<typeof DestinationSchema>;

export function wants({ events, namespaces }: Destination, event: EventName, namespace: string): boolean {
  return (events?.includes(event) ?? true) && (namespaces?.matches(namespace) ?? true);
}

/** `file` names the text's origin in an error. */
export function parseDestinations(text: string, file: string): Destination[] {
  const result = v.safeParse(FileSchema, parseYaml(text, file), { abortEarly: true });
  if (result.success) return result.output.destinations;
  const [issue] = result.issues;
  const [path, cause] = [issue.path?.map(({ key }) => String(key)) ?? [], explain(issue)];
  // An unknown key can be any text, and the cause quotes it.
  const place = path.filter((key) => /^\w{1,64}$/.test(key)).join(".") || "the top level";
  // A URL that was pasted in the wrong place is quoted by the error about that place.
  const quotesUrl = [...path, cause].some((text) => text.includes("://"));
  throw new UserError(`In ${file}, ${place}: ${quotesUrl ? URL_FIX : cause}`);
}

function parseYaml(text: string, file: string): unknown {
  try {
    // Every scalar is text, so that a namespace named 123 or "no" stays one.
    return load(text, { schema: FAILSAFE_SCHEMA.withTags(nullCoreTag) });
  } catch (error) {
    // The parser's message quotes the lines around the fault, into which someone may have pasted a URL.
    const at = error instanceof YAMLException && error.mark ? ` at line ${error.mark.line + 1}` : "";
    throw new UserError(`${file} is not one valid YAML document${at}; it needs a list named destinations`);
  }
}

/** Valibot's own wording quotes the input. */
function explain({ type, expected, message, path = [] as never }: v.BaseIssue<unknown>): string {
  if (!message.startsWith("Invalid ")) return message;
  const key = String(path.at(-1)?.key);
  if (type !== "strict_object" || expected === "Object") return `expected ${expected ?? "another value"}`;
  if (expected !== "never") return "it is missing";
  if (key === "url") return URL_FIX;
  const known = Object.keys((path.length > 1 ? DestinationSchema : FileSchema).entries);
  return `${quote(key)} is not a field here; ${suggestion(key, known, `use ${known.join(", ")}`)}`;
}
