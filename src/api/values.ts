import * as v from "valibot";
import { UserError } from "../errors.ts";
import { isNamespaceName } from "./names.ts";
import { nearest } from "./suggest.ts";
import { quote, unquote } from "./text.ts";

/** The schema of a value that is typed as text: an annotation, a flag, a variable or a query parameter. */
export type TextSchema<T = unknown> = v.GenericSchema<string, T>;

/** A time that keywake or one of its Jobs has written. Any comparison with an invalid one would be false. */
export const timestamp = v.pipe(v.string(), v.isoTimestamp(), v.check((text) => !Number.isNaN(Date.parse(text))));

/** JSON.parse reads too many digits as Infinity, which would be written back as `null`. */
export const finite = v.pipe(v.number(), v.finite());

/** A count that keywake or one of its Jobs has written. */
export const count = v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(Number.MAX_SAFE_INTEGER));

/** A valibot action that runs a parser, and turns its `UserError` into an issue. */
export function parsing<Input, Output>(parse: (input: Input) => Output): v.RawTransformAction<Input, Output> {
  return v.rawTransform(({ dataset, addIssue, NEVER }) => {
    try {
      return parse(dataset.value);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      addIssue({ message: error.message });
      return NEVER;
    }
  });
}

/** The parser sees the text without the spaces and quotes around it. */
export function typed<T>(parse: (text: string) => T): TextSchema<T> {
  return v.pipe(v.string(), parsing((text) => parse(unquote(text))));
}

export const boolean: TextSchema<boolean> = typed((text) => {
  if (/^(true|t|yes|y|on|1)$/i.test(text)) return true;
  if (/^(false|f|no|n|off|0)$/i.test(text)) return false;
  throw new UserError(`${quote(text)} is neither true nor false`);
});

export function integer(least: number, most: number): TextSchema<number> {
  return typed((text) => {
    if (/^[-+]?\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new UserError(`${quote(text)} is not a whole number from ${least} to ${most}`);
  });
}

const WordsSchema = v.object({ choices: v.array(v.string()), aliases: v.array(v.string()) });

export function oneOf<const Choice extends string>(
  choices: readonly Choice[],
  aliases: Record<string, NoInfer<Choice>> = {},
): TextSchema<Choice> {
  return v.pipe(
    typed((word) => choose(new Map(Object.entries(aliases)).get(word.toLowerCase()) ?? word, choices)),
    v.metadata({ choices, aliases: Object.keys(aliases) }),
  );
}

/** The words that a `oneOf` takes. The chart refuses any other, and a shell offers the choices. */
export function wordsOf(schema: TextSchema): v.InferOutput<typeof WordsSchema> | undefined {
  const metadata = v.getMetadata(schema);
  return v.is(WordsSchema, metadata) ? metadata : undefined;
}

export function choose<Choice extends string>(word: string, choices: readonly Choice[]): Choice {
  const choice = choices.find((choice) => choice === word.toLowerCase().replaceAll("_", "-"));
  if (choice !== undefined) return choice;
  const guess = nearest(word, choices);
  throw new UserError(`${quote(word)} is not one of ${choices.join(", ")}${guess ? `; did you mean "${guess}"?` : ""}`);
}

export function toNamespaceName(word: string): string {
  if (isNamespaceName(word.toLowerCase())) return word.toLowerCase();
  throw new UserError(`${quote(word)} is not a namespace name; use letters, digits and "-" (globs do not work here)`);
}

export const namespaceName = typed(toNamespaceName);
