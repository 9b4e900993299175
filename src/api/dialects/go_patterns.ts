import { RE2JS } from "re2js";
import { quote } from "../text.ts";
import { hasBareAlternation, splitPatterns } from "./patterns.ts";

/** A pattern list as replicator and Reloader read it. */
export interface GoPatterns {
  entries: readonly string[];
  matches(name: string): boolean;
  /** A sentence for each entry that is not valid or was meant otherwise. As in those tools, the others still apply. */
  mistakes: string[];
  /** A sentence for each entry that matches other names than it did in those tools. */
  differences: string[];
}

/** RE2 takes linear time, so no pattern can stall. */
export function parseGoPatterns(text: string): GoPatterns {
  const { entries, names, patterns, mistakes } = splitPatterns(text);
  const compiled: RE2JS[] = [];
  const skipped: string[] = [];
  for (const entry of patterns) {
    // An open \Q quoted the "$" that those tools append, and then matched no name.
    if (entry.lastIndexOf("\\Q") > entry.lastIndexOf("\\E")) {
      skipped.push(`${quote(entry)} has a \\Q without \\E and is skipped; correct or remove it`);
      continue;
    }
    try {
      // Those tools prepend "^", and "^*" is legal in RE2: a leading star then matches any beginning.
      compiled.push(RE2JS.compile(entry.replace(/^\^?\*/, ".*")));
    } catch {
      skipped.push(`${quote(entry)} is not a valid RE2 pattern and is skipped; correct or remove it`);
    }
  }
  const differences = patterns.filter((entry) => hasBareAlternation(entry) && !/^\^.*\$\|\^.*\$$/.test(entry))
    .map((entry) => `${quote(entry)} now matches whole names only, not those that merely begin or end with a branch`);
  const matches = (name: string) => names.has(name) || compiled.some((pattern) => pattern.matches(name));
  return { entries, matches, mistakes: [...skipped, ...mistakes], differences };
}

/** As Go's `strconv.ParseBool`. */
export function isGoTrue(text: string | undefined): boolean {
  return text !== undefined && ["1", "t", "T", "true", "True", "TRUE"].includes(text);
}
