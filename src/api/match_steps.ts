// The most work that it can take to match one namespace, in steps of about 10 ns. It is counted from the text alone and
// never measured, so that every replica and the command line refuse the same objects.

/** For one list, and for all of a namespace's sources of one kind together. */
export const MOST_STEPS = 1_000_000;

const PER_PATTERN = 50;
/** Covers parsing too. */
const PER_FIXED_CHARACTER = 4;
/** After a repetition, a character can be tried at every position of a 63-character name. */
const PER_FLOATING_CHARACTER = 64;
/** A longer piece of a glob fits at fewer positions, and so takes no longer. */
const SLOWEST_GLOB_TAIL = 32;

/** `fixed` counts the characters before the first repetition, and `floating` the rest. */
export function patternSteps(fixed: number, floating: number): number {
  return PER_PATTERN + fixed * PER_FIXED_CHARACTER + floating * PER_FLOATING_CHARACTER;
}

/** A plain name is looked up, and takes no steps. */
export function globSteps(entries: readonly string[] = []): number {
  return entries.filter((entry) => /[*?]/.test(entry)).reduce((sum, glob) => {
    const floating = glob.includes("*") ? Math.min(glob.length - glob.indexOf("*"), SLOWEST_GLOB_TAIL) : 0;
    return sum + patternSteps(glob.length - floating, floating);
  }, 0);
}

/** For one list of globs against one object's keys: the keys' characters times those from each glob's first `*` on. */
const MOST_KEY_COMPARISONS = 20_000_000;

/** Why these globs may not be matched against these keys, if they may not. */
export function keyGlobsProblem(entries: readonly string[], keys: Iterable<string>): string | undefined {
  const perCharacter = entries.reduce(
    (sum, entry) => sum + (/\*.*/.exec(entry)?.[0].length ?? Number(entry.includes("?"))),
    0,
  );
  let comparisons = 0;
  for (const { length } of perCharacter > 0 ? keys : []) comparisons += length * perCharacter;
  if (comparisons <= MOST_KEY_COMPARISONS) return undefined;
  return `its globs take more than ${MOST_KEY_COMPARISONS} comparisons for so many keys; use fewer or shorter globs`;
}
