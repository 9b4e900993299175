import { UserError } from "../../errors.ts";
import { MOST_STEPS, patternSteps } from "../match_steps.ts";
import { MOST_GLOBS, MOST_LIST_ENTRIES } from "../names.ts";
import { quote } from "../text.ts";

/** The limit for all of a list's patterns together, since the time to compile and match grows with their length. */
export const MOST_PATTERN_CHARACTERS = 10_000;
export const MOST_PATTERNS = MOST_GLOBS;

export const BYTE_ORDER_MARK = "\uFEFF";
const ESCAPE_OR_CLASS = /\\.|\[[^\]]*\]?/gs;
const TOKEN = new RegExp(String.raw`\{(\d+)\}|${ESCAPE_OR_CLASS.source}|.`, "gs");
/** Syntax in which `TOKEN` cannot tell a bracket from a letter, or what a `{n}` repeats. */
const HARD_TO_READ = /\\Q|\[:|\[\^?\]|\\\]|\(\?[-a-zA-Z]*\)[*+?{]/;
/** RE2 builds a table of Unicode for each of these, which can take milliseconds. */
const UNICODE = /\\[pP]|\\x\{|[^\0-\x7f]/gu;
const STEPS_FOR_UNICODE = 5000;

/** Another tool's list of regular expressions. */
export interface PatternList {
  entries: readonly string[];
  /** The entries that match only themselves. */
  names: ReadonlySet<string>;
  /** The other entries. */
  patterns: readonly string[];
  /** A sentence for each entry that was most likely meant otherwise. */
  mistakes: readonly string[];
  /** The most that matching one namespace takes. */
  steps: number;
}

/** JavaScript trims a byte order mark too. Go and .NET do not, and to them a value with one names nothing. */
export function trimmed(text: string): string {
  return text.includes(BYTE_ORDER_MARK) ? text : text.trim();
}

/** Only commas separate the entries, since a pattern may hold anything else. */
export function splitPatterns(text: string): PatternList {
  const entries = text.split(",").map(trimmed).filter((entry) => entry !== "");
  const patterns = entries.filter((entry) => !isPlainName(entry));
  if (entries.length > MOST_LIST_ENTRIES || patterns.length > MOST_PATTERNS) {
    throw new UserError(`a list may hold ${MOST_LIST_ENTRIES} entries, of which ${MOST_PATTERNS} patterns; shorten it`);
  }
  const fits = (lengthOf: (pattern: string) => number) =>
    patterns.reduce((sum, pattern) => sum + lengthOf(pattern), 0) <= MOST_PATTERN_CHARACTERS;
  if (!fits(({ length }) => length) || !fits(writtenOutLength)) {
    throw new UserError(
      `a list's patterns may have ${MOST_PATTERN_CHARACTERS} characters in all, with each {n} written out; ` +
        'shorten them, or repeat with "*"',
    );
  }
  const steps = patterns.reduce((sum, pattern) => sum + stepsOf(pattern), 0);
  if (steps > MOST_STEPS) {
    throw new UserError(
      `a list's patterns may count as ${MOST_STEPS} steps in all; use fewer {n}, and only characters that a name can have`,
    );
  }
  const names = new Set(entries.filter(isPlainName));
  return { entries, names, patterns, mistakes: patterns.flatMap(mistakesIn), steps };
}

function stepsOf(pattern: string): number {
  // A group that is repeated floats from its start.
  const fixed = pattern.search(/\)[*+?{]/.test(pattern) ? /[*+?{(]|$/ : /[*+?{)]|$/);
  const length = HARD_TO_READ.test(pattern) ? lengthAtWorst(pattern) : writtenOutLength(pattern);
  return patternSteps(fixed, length - fixed) + (pattern.match(UNICODE)?.length ?? 0) * STEPS_FOR_UNICODE;
}

/** As if each `{n}` repeated all that is before it. */
function lengthAtWorst(pattern: string): number {
  return pattern.split(/\{(\d+)\}/)
    .reduce((length, part, at) => at % 2 === 0 ? length + part.length : length * Math.max(1, Number(part)), 0);
}

function mistakesIn(pattern: string): string[] {
  const bare = pattern.replace(ESCAPE_OR_CLASS, "");
  if (/\{\d+$/.test(bare)) return [`${quote(pattern)} is cut off, since every comma ends an entry; repeat with "+"`];
  if (bare.includes(BYTE_ORDER_MARK)) return [`${quote(pattern.trim())} has an unseen byte order mark; type it again`];
  if (!/[\s;"']/.test(bare)) return [];
  return [`${quote(pattern)} holds a space, a semicolon or a quote, which no name does; separate with commas alone`];
}

/** `(ab){3}` counts as `(ab)(ab)(ab)`, which is how RE2 compiles it. */
function writtenOutLength(pattern: string): number {
  const groupStarts: number[] = [];
  let [length, last] = [0, 0];
  for (const [token, times] of pattern.matchAll(TOKEN)) {
    const start = token === ")" ? groupStarts.pop() ?? length : times === undefined ? length : length - last;
    if (token === "(") groupStarts.push(length);
    length += times === undefined ? token.length : last * Math.max(0, Number(times) - 1);
    last = length - start;
  }
  return length;
}

/** How deep a pattern's round brackets go, at most. */
export function nestingOf(pattern: string): number {
  let [depth, deepest] = [0, 0];
  for (const character of pattern.replace(/\\.|\[(\\.|[^\]])*\]?/gs, "")) {
    depth += Number(character === "(") - Number(character === ")");
    deepest = Math.max(deepest, depth);
  }
  return deepest;
}

/** Whether a pattern matches only itself. */
export function isPlainName(pattern: string): boolean {
  return /^[-a-z0-9]+$/.test(pattern);
}

/** Whether a pattern has a `|` outside all brackets, which the other tools anchor wrongly. */
export function hasBareAlternation(pattern: string): boolean {
  let depth = 0;
  for (const character of pattern.replace(ESCAPE_OR_CLASS, "")) {
    depth += Number(character === "(") - Number(character === ")");
    if (character === "|" && depth === 0) return true;
  }
  return false;
}
