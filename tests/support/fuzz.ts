// Valid input with random damage, for the tests in tests/unit/fuzz. FUZZ_SEED and FUZZ_SCALE make a longer run.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import * as v from "valibot";
import { UserError } from "../../src/errors.ts";

const SEED = Number(Deno.env.get("FUZZ_SEED") || 1);
const SCALE = Number(Deno.env.get("FUZZ_SCALE") || 1);
assert.ok(
  Number.isInteger(SEED) && Number.isInteger(SCALE) && SCALE > 0,
  "Give whole numbers in FUZZ_SEED and FUZZ_SCALE",
);

/** An Event's message is cut here, and the fix comes last. */
const LONGEST_MESSAGE = 1024;

/**
 * Checks a property, and shrinks an input that fails it. The property returns whether the input got far enough to be
 * judged. One input in 20 must, so that a generator whose text is all refused cannot pass.
 */
export async function fuzz(runs, ...arbitraries) {
  const property = arbitraries.pop();
  const numRuns = runs * SCALE;
  let judged = 0;
  await fc.assert(fc.property(...arbitraries, (...input) => void (judged += Number(Boolean(property(...input))))), {
    seed: SEED,
    numRuns,
  });
  assert.ok(judged >= numRuns / 20, `Only ${judged} of ${numRuns} inputs were judged`);
}

const PIECES = [
  ...`,;:.-_/\\|!?*+=<>()[]{}^$#@&%'"\` \t\r\n\0aZ019`,
  ...["  ", "\r\n", "\u00a0", "\u200b", "\u2028", "\ufeff", "\u201c", "é", "İ", "\u212a", "٣", "🔑", "\ud83d"],
  ...["-1", "1e999", "0x10", "9007199254740993", "NaN", "Infinity", "null", "__proto__", "constructor", "toString"],
];

/** Each makes the text that takes the place of a short stretch. */
const EDITS = [
  (stretch, piece) => piece + stretch,
  (stretch, piece) => piece + stretch,
  (_, piece) => piece,
  () => "",
  (stretch) => stretch + stretch,
  (stretch) => stretch.toUpperCase(),
  (stretch) => stretch.replace(/\d/g, "9"),
  (stretch, piece, times) => piece.repeat(times) + stretch,
];

/** Text from `valid`, a list or an arbitrary, after up to three edits. `words` are pieces of its own grammar. */
export function mutated(valid, words = []) {
  const pieces = fc.constantFrom(...PIECES);
  const edit = fc.tuple(
    fc.noBias(fc.nat(1 << 20)),
    fc.nat(4),
    fc.constantFrom(...EDITS, undefined),
    words.length > 0 ? fc.oneof(pieces, fc.constantFrom(...words)) : pieces,
    fc.constantFrom(2, 3, 70, 400, 2000),
  );
  return fc.tuple(Array.isArray(valid) ? fc.constantFrom(...valid) : valid, fc.array(edit, { maxLength: 3 }))
    .map(([original, edits]) =>
      edits.reduce((text, [place, length, change, piece, times]) => {
        const at = place % (text.length + 1);
        // With no change to make, the text is cut short.
        return text.slice(0, at) +
          (change ? change(text.substr(at, length), piece, times) + text.slice(at + length) : "");
      }, original)
    );
}

const ODD_VALUES = [undefined, null, true, false, 0, -1, 0.5, 1e13, 1e300, "", "x", [], {}, [null], { toString: 1 }];

const pathsIn = (value) =>
  Object.entries(typeof value === "object" ? value ?? {} : {})
    .flatMap(([key, part]) => [[key], ...pathsIn(part).map((path) => [key, ...path])]);

/** One of these JSON values, with one field removed, of another type, or mutated as text. */
export function damaged(values) {
  const fields = values.flatMap((value) =>
    pathsIn(value).map((path) => {
      const present = path.reduce((part, key) => part[key], value);
      const odd = fc.constantFrom(...ODD_VALUES);
      return { value, path, replacement: typeof present === "string" ? fc.oneof(odd, mutated([present])) : odd };
    })
  );
  return fc.noBias(fc.nat(fields.length - 1)).chain((at) => {
    const { value, path, replacement } = fields[at];
    return replacement.map((part) => {
      const copy = structuredClone(value);
      path.slice(0, -1).reduce((parent, key) => parent[key], copy)[path.at(-1)] = part;
      return JSON.parse(JSON.stringify(copy));
    });
  });
}

export function assertReadable(message) {
  assert.ok(message.length <= LONGEST_MESSAGE, `A message has ${message.length} characters: ${message.slice(0, 200)}`);
  assert.doesNotMatch(message, /[\0\r\n]|\[object |Cannot read prop|is not a function|call stack/);
}

/** What `parse` returns, or `undefined` if it refuses with a readable error of its own. Any other error is thrown. */
export function attempted(parse, OwnError = UserError) {
  try {
    return parse();
  } catch (error) {
    if (!(error instanceof OwnError)) throw error;
    assertReadable(error.message);
  }
}

/** As `attempted`, for a valibot schema. */
export function parsedWith(schema, input) {
  const { success, output, issues } = v.safeParse(schema, input, { abortEarly: true });
  if (success) return output;
  assertReadable(issues[0].message);
}
