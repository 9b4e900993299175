import { UserError } from "../../errors.ts";
import { quote } from "../text.ts";
import { Automaton } from "./automaton.ts";
import { nestingOf, splitPatterns } from "./patterns.ts";

/** For one name. Reflector would have hung on a slower pattern, so nobody knows yet what it shares. */
const MOST_BACKTRACKING = 100_000_000;
const DEEPEST_NESTING = 100;
const MOST_HARD_UNITS = 40;
const ANCHORS: Record<string, string> = { "\\A": "^", "\\z": "$", "\\Z": "$" };

/** What .NET refuses or reads otherwise than JavaScript, which takes an unknown escape for a plain letter. */
function isReadOtherwise(pattern: string): boolean {
  const bare = pattern.replace(/\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|[\WdDwWsSbtnrfv])/g, "e");
  if (/\\[^AzZB]|\[\^?\]/.test(bare)) return true;
  // An anchor or a subtraction in a class.
  return bare.match(/\[[^\]]*/g)?.some((inside) => /\\|-\[/.test(inside)) ?? false;
}

function translate(entry: string): { entry: string; source: string; ignoreCase: boolean } {
  const translated = entry.replace(/\\./g, (escape) => ANCHORS[escape] ?? escape);
  const source = translated.replace(/^(\^?)\(\?i\)/, "$1");
  if (nestingOf(source) > DEEPEST_NESTING) {
    throw new UserError(`${quote(entry)} has brackets more than ${DEEPEST_NESTING} deep; remove some`);
  }
  try {
    // Only checks the syntax: a RegExp is compiled when it is first run.
    new RegExp(source);
    if (!isReadOtherwise(entry)) return { entry, source, ignoreCase: source !== translated };
  } catch { /* Explained below. */ }
  const fix = entry.startsWith("*") ? `write ${quote(`.${entry}`)}` : `correct it (".*" matches any text)`;
  throw new UserError(`${quote(entry)} is not a valid regular expression; ${fix}`);
}

/** Legal namespace names on which a pattern with nested repetition is slowest. */
function hardNames(pattern: string): string[] {
  // With no group and at most two repetitions, no name is hard.
  if (!pattern.includes("(") && pattern.replace(/[^*+?{]/g, "").length <= 2) return [];
  const units = new Set(["a", "0", "a-", ...pattern.match(/[a-z0-9]+/g) ?? [], ...pattern.match(/[a-z0-9]/g) ?? []]);
  return [...units].slice(0, MOST_HARD_UNITS)
    .flatMap((unit) => ["q", "7"].map((last) => unit.slice(0, 62).repeat(62).slice(0, 62) + last));
}

/** A pattern list as Reflector reads it. It is compiled at its first use, so that a refused one costs nothing. */
export class DotNetPatterns {
  readonly entries: readonly string[];
  readonly mistakes: readonly string[];
  readonly steps: number;
  readonly #names: ReadonlySet<string>;
  readonly #patterns: ReturnType<typeof translate>[];
  #compiled?: { automata: Automaton[]; problem?: string };

  constructor(text: string) {
    const { entries, names, patterns, mistakes, steps } = splitPatterns(text);
    [this.entries, this.#names, this.mistakes, this.steps] = [entries, names, mistakes, steps];
    this.#patterns = patterns.map(translate);
  }

  /** If this is set, the list matches nothing and must not be acted on. */
  get problem(): string | undefined {
    return (this.#compiled ??= this.#compile()).problem;
  }

  matches(name: string): boolean {
    const { automata, problem } = this.#compiled ??= this.#compile();
    return problem === undefined && (this.#names.has(name) || automata.some((each) => each.matches(name)));
  }

  #compile(): { automata: Automaton[]; problem?: string } {
    const automata: Automaton[] = [];
    for (const { entry, source, ignoreCase } of this.#patterns) {
      const automaton = new Automaton(source, ignoreCase);
      if (hardNames(entry).some((name) => automaton.backtrackingSteps(name) > MOST_BACKTRACKING)) {
        const problem = `${quote(entry)} backtracks for too long; remove the nested or repeated "*" and "+"`;
        return { automata: [], problem };
      }
      automata.push(automaton);
    }
    return { automata };
  }
}

export function parseDotNetPatterns(text: string): DotNetPatterns {
  return new DotNetPatterns(text);
}
