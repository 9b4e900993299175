import process from "node:process";
import vm from "node:vm";
import { UserError } from "../../errors.ts";
import { quote } from "../text.ts";
import { splitPatterns } from "./patterns.ts";

/** In milliseconds. A match is retried with longer limits, since on a busy machine a harmless one can time out. */
const TIME_LIMITS = [20, 150, 600, 2400];
/** In microseconds. A match that timed out after using this much CPU is slow itself, and is not retried. */
const ENOUGH_CPU = 75_000;
const ANCHORS: Record<string, string> = { "\\A": "^", "\\z": "$", "\\Z": "$" };
const MOST_CACHED = { lists: 200, names: 20_000 };

let sandbox: { context: vm.Context; script: vm.Script } | undefined;

/** Runs a function, but gives up with `undefined` if it takes too long. */
export function withinTimeLimit(run: () => boolean): boolean | undefined {
  const { context, script } = sandbox ??= { context: vm.createContext({}), script: new vm.Script("run()") };
  context.run = run;
  for (const timeout of TIME_LIMITS) {
    const before = process.threadCpuUsage();
    try {
      return script.runInContext(context, { timeout }) === true;
    } catch {
      if (process.threadCpuUsage(before).user >= ENOUGH_CPU) return undefined;
    }
  }
}

/** What .NET refuses or reads otherwise than JavaScript, which takes an unknown escape for a plain letter. */
function isReadOtherwise(pattern: string): boolean {
  const bare = pattern.replace(/\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|[\WdDwWsSbtnrfv])/g, "e");
  const [unknownEscape, emptyClass, anchorOrSubtractionInClass] = [/\\[^AzZB]/, /\[\^?\]/, /\[[^\]]*(\\|-\[)/];
  return [unknownEscape, emptyClass, anchorOrSubtractionInClass].some((each) => each.test(bare));
}

function compile(pattern: string): RegExp {
  const translated = pattern.replace(/\\./g, (escape) => ANCHORS[escape] ?? escape);
  const source = translated.replace(/^(\^?)\(\?i\)/, "$1");
  try {
    if (!isReadOtherwise(pattern)) {
      return new RegExp(`^(?:${new RegExp(source).source})$`, source === translated ? "" : "i");
    }
  } catch { /* Explained below. */ }
  const fix = pattern.startsWith("*") ? `write ${quote(`.${pattern}`)}` : `correct it (".*" matches any text)`;
  throw new UserError(`${quote(pattern)} is not a valid regular expression; ${fix}`);
}

/** With no group and at most two repetitions, a pattern cannot take long on a 63-character name. */
function isHarmless(pattern: string): boolean {
  return !pattern.includes("(") && pattern.replace(/[^*+?{]/g, "").length <= 2;
}

/** Legal namespace names on which a pattern with nested repetition is slowest. */
function hardNames(pattern: string): string[] {
  const units = new Set([...pattern.match(/[a-z0-9]+/g) ?? [], ...pattern.match(/[a-z0-9]/g) ?? [], "a", "0", "a-"]);
  return [...units].flatMap((unit) => ["q", "7"].map((last) => unit.repeat(62).slice(0, 62) + last));
}

/** A pattern list as Reflector reads it. Lookahead needs a backtracking engine, so matches have a time limit. */
export class DotNetPatterns {
  readonly entries: readonly string[];
  readonly mistakes: readonly string[];
  /** Set once a pattern has run out of time. The list then matches nothing and must not be acted on. */
  problem?: string;
  readonly #names: ReadonlySet<string>;
  readonly #harmless: RegExp[];
  readonly #risky: Map<string, RegExp>;
  readonly #answers = new Map<string, boolean>();

  constructor(text: string) {
    const { entries, names, patterns, mistakes } = splitPatterns(text);
    [this.entries, this.#names, this.mistakes] = [entries, names, mistakes];
    this.#harmless = patterns.filter(isHarmless).map(compile);
    this.#risky = new Map(patterns.filter((pattern) => !isHarmless(pattern)).map((each) => [each, compile(each)]));
    if (this.#risky.size === 0) return;
    this.#tryRisky((pattern, entry) => {
      for (const name of hardNames(entry)) pattern.test(name);
      return false;
    });
  }

  matches(name: string): boolean {
    if (this.problem !== undefined) return false;
    if (this.#names.has(name) || this.#harmless.some((pattern) => pattern.test(name))) return true;
    if (this.#risky.size === 0) return false;
    if (this.#answers.size > MOST_CACHED.names) this.#answers.clear();
    const answer = this.#answers.get(name) ?? this.#tryRisky((pattern) => pattern.test(name));
    this.#answers.set(name, answer);
    return answer;
  }

  /** Whether any risky pattern passes the test. */
  #tryRisky(test: (pattern: RegExp, entry: string) => boolean): boolean {
    let running = "";
    const answer = withinTimeLimit(() => [...this.#risky].some(([entry, pattern]) => test(pattern, running = entry)));
    if (answer !== undefined) return answer;
    this.problem = `${quote(running)} backtracks for too long; remove the nested or repeated "*" and "+"`;
    return false;
  }
}

const lists = new Map<string, DotNetPatterns>();

/** Caches lists by their text, so that a slow pattern does not run into the time limit at every reconcile. */
export function parseDotNetPatterns(text: string): DotNetPatterns {
  if (lists.size > MOST_CACHED.lists) lists.clear();
  const list = lists.get(text) ?? new DotNetPatterns(text);
  lists.set(text, list);
  return list;
}
