// How the tools that keywake replaces read lists and selectors, and text that tries those rules. It shares no code with
// keywake. Kubernetes' selectors need no model: the API server reads them with the library that replicator and kubed use.
import * as fc from "fast-check";
import { RE2JS } from "re2js";

export const NAMES = ["dev", "dev-2", "prod", "team-a", "a-dev", "q", "2"];
export const LABEL_SETS = [{}, { env: "dev" }, { env: "prod", n: "7" }, { env: "", true: "" }, { n: "10", in: "dev" }];

/** Valid text with a few of the slips that people and templates make. */
function slipped(valid, slips) {
  const edit = fc.tuple(fc.nat(), fc.constantFrom(0, 0, 1, 2), fc.constantFrom("", ...slips));
  return fc.tuple(fc.array(fc.constantFrom(...valid), { maxLength: 3 }), fc.array(edit, { maxLength: 3 }))
    .map(([entries, edits]) =>
      edits.reduce((text, [place, cut, slip]) => {
        // A third each at the start, at the end and anywhere.
        const at = [0, text.length, place % (text.length + 1)][place % 3];
        return text.slice(0, at) + slip + text.slice(at + cut);
      }, entries.join(","))
    );
}

const SEPARATORS = [",", ",,", " ", ";", "\n", "\r\n", "\t", '"', "'", "\uFEFF", "\u00A0"];

export const lists = slipped(
  [...NAMES, "team-.*", "*", ".*", "*-dev", "^dev$", "(?i)PROD", "[a-z]+", "dev|prod"],
  [...SEPARATORS, ..."*+?|()[]{}^$\\!.", "\\Q", "\\E", "[^]", "{1"],
);

export const selectors = slipped(
  ["env", "!env", "env=dev", "env==prod", "env!=dev", "env=", "env in (dev,prod)", "env notin (dev)", "n>8", "true"]
    .concat("env IN (dev)", "env NotIn (dev)", "env in (dev,)", "env in ()", "env notin ()"),
  [...SEPARATORS, ..."!=()<>*:-"],
);

const trim = (text) => text.replace(/^\p{White_Space}+|\p{White_Space}+$/gu, "");

/** replicator and Reloader put "^" and "$" around each entry, and skip one that does not compile. */
export function goListMatches(list, name) {
  return list.split(",").map(trim).some((entry) => {
    try {
      return RE2JS.compile(`^${entry.replace(/^\^/, "").replace(/\$$/, "")}$`).matcher(name).find();
    } catch {
      return false;
    }
  });
}

/** The entry as a JavaScript pattern, or nothing where .NET refuses it or reads it as what no name holds. */
function asDotNet(text) {
  const entry = text.replace(/\[[^\]]*\]|\\./g, (token) => token === "\\z" ? "$" : token);
  if (/\\[^\WdDwWsSbBtrv]|\[\^?\]/.test(entry.replaceAll("\\\\", ""))) return undefined;
  const source = entry.replace(/^(\^?)\(\?i\)/, "$1");
  try {
    return new RegExp(source, source === entry ? "" : "i");
  } catch {
    return undefined;
  }
}

/** Reflector's first match has to span the name. `firstOnly: false` takes any, which is the one documented difference. */
export function reflectorListMatches(list, name, { firstOnly = true } = {}) {
  if (trim(list) === "") return true;
  for (const pattern of list.split(",").map(trim).filter(Boolean).map(asDotNet)) {
    if (pattern === undefined) return false;
    const whole = firstOnly ? pattern : new RegExp(`^(?:${pattern.source})$`, pattern.flags);
    if (whole.exec(name)?.[0] === name) return true;
  }
  return false;
}

const WORD = /^[a-z\d]([-\w.]{0,61}[a-z\d])?$/i;

function reflectorTerm(term, labels) {
  const [, key, operator = "", operand = ""] = /^(\S+)\s+(in|notin)\s*\(([^)]*)\)$/.exec(term) ??
    /^(.*?)(!=)(.*)$/s.exec(term) ?? /^(.*?)(==)(.*)$/s.exec(term) ?? /^(.*?)(=)(.*)$/s.exec(term) ??
    [term, term.replace(/^!/, ""), term.startsWith("!") ? "!" : ""];
  const values = (/in/.test(operator) ? operand.split(",").filter(Boolean) : [operand]).map(trim);
  if (!WORD.test(trim(key)) || values.length === 0 || !values.every((value) => value === "" || WORD.test(value))) {
    return false;
  }
  const holds = operator.length > 0 && operator !== "!"
    ? values.includes(labels[trim(key)])
    : Object.hasOwn(labels, trim(key));
  return holds !== /^(!|not)/.test(operator);
}

/** Reflector has a parser of its own, which skips empty terms, and matches nothing once one term is wrong. */
export function reflectorSelectorMatches(selector, labels) {
  if (trim(selector) === "") return true;
  const terms = selector.split(/,(?![^(]*\))/).map(trim).filter(Boolean);
  return terms.length > 0 && terms.every((term) => reflectorTerm(term, labels));
}
