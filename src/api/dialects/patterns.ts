import { UserError } from "../../errors.ts";
import { MOST_GLOBS, MOST_LIST_ENTRIES } from "../names.ts";
import { quote } from "../text.ts";

/** The limit for all of a list's patterns together, since the time to compile and match grows with their length. */
export const MOST_PATTERN_CHARACTERS = 10_000;
export const MOST_PATTERNS = MOST_GLOBS;

export const BYTE_ORDER_MARK = "\uFEFF";
const ESCAPE_OR_CLASS = /\\.|\[[^\]]*\]/gs;
const TOKEN = new RegExp(String.raw`\{(\d+)\}|${ESCAPE_OR_CLASS.source}|.`, "gs");

/** Another tool's list of regular expressions. */
export interface PatternList {
  entries: readonly string[];
  /** The entries that match only themselves. */
  names: ReadonlySet<string>;
  /** The other entries. */
  patterns: readonly string[];
  /** A sentence for each entry that was most likely meant otherwise. */
  mistakes: readonly string[];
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
  return { entries, names: new Set(entries.filter(isPlainName)), patterns, mistakes: patterns.flatMap(mistakesIn) };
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
