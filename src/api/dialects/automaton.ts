// Reflector's patterns can look ahead, which RE2 cannot, and RegExp can take exponential time on them. This matcher
// tries each state at each position once, so its work is at most the pattern's length times the name's.
import { type AST, RegExpParser } from "@eslint-community/regexpp";

const ASCII = String.fromCharCode(...Array(128).keys());

interface State {
  id: number;
  /** The state takes one of these characters. */
  takes: string | undefined;
  /** The state is passed only where this holds. */
  holds: ((name: string, at: number) => boolean) | undefined;
  /** In the order in which RegExp would try them. */
  next: State[];
}

interface Mode {
  step: 1 | -1;
  ignoreCase: boolean;
}

/** For each state and position: 0 until it is tried, and then how many steps backtracking takes to fail from there. */
let tried = new Float32Array(0);

/** A regular expression without backreferences, for whole ASCII names. */
export class Automaton {
  readonly #start: State;
  readonly #end: State;
  /** Inner ones first. Each is searched from all positions at once, against its own direction. */
  readonly #lookarounds: { start: State; end: State; step: Mode["step"] }[] = [];
  #size = 0;

  constructor(source: string, ignoreCase: boolean) {
    this.#end = this.#state([]);
    this.#start = this.#either(new RegExpParser().parsePattern(source), this.#end, { step: 1, ignoreCase });
  }

  matches(name: string): boolean {
    const cells = this.#size * (name.length + 1);
    if (tried.length < cells) tried = new Float32Array(cells);
    else tried.fill(0, 0, cells);
    for (const { start, step } of this.#lookarounds) {
      for (let at = 0; at <= name.length; at++) search(name, start, at, step);
    }
    return search(name, this.#start, 0, 1, this.#end);
  }

  /** About how many steps an engine that backtracks would take for this name, outside lookarounds. */
  backtrackingSteps(name: string): number {
    return this.matches(name) ? 0 : tried[cellOf(this.#start, name, 0)] ?? 0;
  }

  #state(next: State[], takes?: string, holds?: State["holds"]): State {
    return { id: this.#size++, takes, holds, next };
  }

  #either({ alternatives }: { alternatives: AST.Alternative[] }, next: State, mode: Mode): State {
    return this.#state(
      alternatives.map(({ elements }) =>
        (mode.step === 1 ? elements.toReversed() : elements).reduce(
          (rest, each) => this.#element(each, rest, mode),
          next,
        )
      ),
    );
  }

  #element(node: AST.Element, next: State, mode: Mode): State {
    switch (node.type) {
      case "Quantifier":
        return this.#repetition(node, next, mode);
      case "Assertion":
        return this.#state([next], undefined, this.#assertion(node, mode));
      case "CapturingGroup":
        return this.#either(node, next, mode);
      case "Group": {
        const { add, remove } = node.modifiers ?? {};
        const ignoreCase = add?.ignoreCase || (mode.ignoreCase && !remove?.ignoreCase);
        return this.#either(node, next, { ...mode, ignoreCase });
      }
      default:
        return this.#state([next], charactersOf(node, mode));
    }
  }

  #repetition({ element, min, max, greedy }: AST.Quantifier, next: State, mode: Mode): State {
    const choice = (again: State) => greedy ? [again, next] : [next, again];
    let start = next;
    if (max === Infinity) {
      const loop = this.#state([]);
      const body = this.#element(element, loop, mode);
      loop.next = choice(body);
      [start, min] = min === 0 ? [loop, 0] : [body, min - 1];
    } else for (let count = min; count < max; count++) start = this.#state(choice(this.#element(element, start, mode)));
    for (let count = 0; count < min; count++) start = this.#element(element, start, mode);
    return start;
  }

  #assertion(node: AST.Assertion, mode: Mode): State["holds"] {
    switch (node.kind) {
      case "start":
        return (_, at) => at === 0;
      case "end":
        return (name, at) => at === name.length;
      case "word":
        return isBoundary(node.negate);
      default: {
        const [end, step] = [this.#state([]), node.kind === "lookahead" ? -1 : 1] as const;
        this.#lookarounds.push({ start: this.#either(node, end, { ...mode, step }), end, step });
        return isReached(end, node.negate);
      }
    }
  }
}

function isBoundary(negate: boolean): State["holds"] {
  return (name, at) => (/\w/.test(name.charAt(at - 1)) !== /\w/.test(name.charAt(at))) !== negate;
}

function isReached(state: State, negate: boolean): State["holds"] {
  return (name, at) => (tried[cellOf(state, name, at)] !== 0) !== negate;
}

function charactersOf(node: AST.Element, { ignoreCase }: Mode): string {
  if (node.type === "Character" && !ignoreCase) return String.fromCharCode(node.value);
  return ASCII.match(new RegExp(node.raw, ignoreCase ? "gi" : "g"))?.join("") ?? "";
}

function cellOf({ id }: State, name: string, at: number): number {
  return id * (name.length + 1) + at;
}

/** Depth first, on a stack of its own, since a path can be longer than the call stack. Stops once `goal` ends the name. */
function search(name: string, start: State, from: number, step: Mode["step"], goal?: State): boolean {
  const [states, positions, branches] = [[start], [from], [0]];
  for (let depth = 0; depth >= 0;) {
    const state = states[depth] as State;
    const at = positions[depth] as number;
    const branch = (branches[depth] as number)++;
    const cell = cellOf(state, name, at);
    if (state === goal && at === name.length) return true;
    let next = state.next[branch];
    if (branch === 0) {
      if (tried[cell] !== 0) next = undefined;
      else {
        tried[cell] = 1;
        if (!passes(state, name, at, step)) next = undefined;
      }
    }
    if (next !== undefined) {
      states[++depth] = next;
      positions[depth] = state.takes === undefined ? at : at + step;
      branches[depth] = 0;
    } else if (--depth >= 0) {
      (tried[cellOf(states[depth] as State, name, positions[depth] as number)] as number) += tried[cell] as number;
    }
  }
  return false;
}

function passes({ takes, holds }: State, name: string, at: number, step: Mode["step"]): boolean {
  if (takes === undefined) return holds?.(name, at) ?? true;
  const character = name.charAt(step === 1 ? at : at - 1);
  return character !== "" && takes.includes(character);
}
