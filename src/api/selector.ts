import { UserError } from "../errors.ts";
import { patternSteps } from "./match_steps.ts";
import { isLabelKey, isLabelValue } from "./names.ts";
import type { StringMap } from "./object.ts";
import { quote } from "./text.ts";

type Test = (labels: StringMap) => boolean;

export interface Selector extends Test {
  /** The most that one match takes. */
  steps: number;
}

export const LONGEST_SELECTOR = 4096;
/** Kubernetes compares 64-bit integers, and takes a larger label for no number. */
const LARGEST_NUMBER = 2n ** 63n - 1n;

/** A comma or a new line ends a term, except between brackets. */
const TERM = /(?:\([^()]*\)|[^,\n])+/g;
const KEY = String.raw`([-\w./]+)`;
const EXISTS = new RegExp(String.raw`^(!?)\s*${KEY}$`);
const COMPARISON = new RegExp(String.raw`^${KEY}\s*(==?|!=|<|>)\s*(\S*)$`);
const MEMBERSHIP = new RegExp(String.raw`^${KEY}\s+(in|notin)\s*\(([^()]*)\)$`, "i");

/**
 * Parses a label selector as kubectl takes it. New lines separate terms as commas do. Blank text matches all, but
 * commas alone are a mistake: a template leaves them when its values are missing.
 */
export function parseSelector(text: string): Selector {
  checkSelectorLength(text);
  const terms = (text.match(TERM) ?? []).map((term) => term.trim()).filter((term) => term !== "");
  if (terms.length === 0 && text.includes(",")) {
    throw new UserError(`it has commas but no term; name a label, as in "env=prod"`);
  }
  const tests = terms.map(parseTerm);
  const matches: Test = (labels) => tests.every((test) => test(labels));
  return Object.assign(matches, { steps: patternSteps(text.length, 0) });
}

export function checkSelectorLength({ length }: string): void {
  if (length > LONGEST_SELECTOR) throw new UserError(`a selector may have ${LONGEST_SELECTOR} characters; shorten it`);
}

function parseTerm(term: string): Test {
  const [, negation, present] = EXISTS.exec(term) ?? [];
  if (present !== undefined && isLabelKey(present)) return (labels) => Object.hasOwn(labels, present) === !negation;

  const [, key = "", operator = "", operand = ""] = COMPARISON.exec(term) ?? MEMBERSHIP.exec(term) ?? [];
  const values = operand.split(",").map((value) => value.trim());
  const isOrder = operator === "<" || operator === ">";
  if (!isLabelKey(key) || !(isOrder ? /^\d+$/.test(operand) : values.every(isLabelValue))) {
    throw new UserError(
      `${quote(term)} is not a label selector; write terms such as "env=prod, tier in (web, api), !legacy"`,
    );
  }
  if (isOrder) {
    const bound = BigInt(operand);
    return ({ [key]: text = "" }) => {
      if (!/^\d+$/.test(text)) return false;
      const number = BigInt(text);
      return number <= LARGEST_NUMBER && (operator === ">" ? number > bound : number < bound);
    };
  }
  const wanted = operator !== "!=" && operator.toLowerCase() !== "notin";
  return (labels) => values.some((value) => labels[key] === value) === wanted;
}
