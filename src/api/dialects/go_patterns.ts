import { RE2JS } from "re2js";
import { quote } from "../text.ts";
import { hasBareAlternation, splitPatterns } from "./patterns.ts";

/** A pattern list as replicator and Reloader read it. */
export interface GoPatterns {
  entries: readonly string[];
  steps: number;
  matches(name: string): boolean;
  /** A sentence for each entry that is not valid or was meant otherwise. As in those tools, the others still apply. */
  readonly mistakes: string[];
  /** A sentence for each entry that matches other names than it did in those tools. */
  differences: string[];
}

/** RE2 takes linear time. The list is compiled at its first use, so that a refused one costs nothing. */
export function parseGoPatterns(text: string): GoPatterns {
  const { entries, names, patterns, mistakes, steps } = splitPatterns(text);
  let built: ReturnType<typeof compile> | undefined;
  const differences = patterns.filter((entry) => hasBareAlternation(entry) && !/^\^.*\$\|\^.*\$$/.test(entry))
    .map((entry) => `${quote(entry)} now matches whole names only, not those that merely begin or end with a branch`);
  return {
    entries,
    steps,
    // A matcher keeps nothing, whereas `pattern.matches` fills a cache of up to 8 MiB for each pattern.
    matches: (name) =>
      names.has(name) || (built ??= compile(patterns)).compiled.some((each) => each.matcher(name).matches()),
    get mistakes() {
      return [...(built ??= compile(patterns)).skipped, ...mistakes];
    },
    differences,
  };
}

function compile(patterns: readonly string[]): { compiled: RE2JS[]; skipped: string[] } {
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
  return { compiled, skipped };
}

/** As Go's `strconv.ParseBool`. */
export function isGoTrue(text: string | undefined): boolean {
  return text !== undefined && ["1", "t", "T", "true", "True", "TRUE"].includes(text);
}
