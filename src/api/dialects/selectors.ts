// Label selectors as other tools read them. What such a tool refused selected no namespace, so it is refused here too:
// keywake's own, more lenient reading would start to share a Secret on the day of the takeover.
import { UserError } from "../../errors.ts";
import { checkSelectorLength, parseSelector, type Selector } from "../selector.ts";
import { BYTE_ORDER_MARK } from "./patterns.ts";

function inOneLine(text: string): string {
  checkSelectorLength(text);
  if (text.includes(BYTE_ORDER_MARK)) throw new UserError("it has an unseen byte order mark; type it again");
  const [operator] = /(?<=\s)(?!in|notin)([iI][nN]|[nN][oO][tT][iI][nN])(?=\s*\()/.exec(text) ?? [];
  if (operator) throw new UserError(`write "${operator.toLowerCase()}" in lower case`);
  return text.replace(/[\r\n]/g, " ");
}

/** Parses a selector as Kubernetes does. replicator and kubed use its parser. */
export function parseGoSelector(text: string): Selector {
  const line = inOneLine(text);
  if (/[^\t -~]/.test(line)) {
    throw new UserError("it holds a character that no selector may, perhaps unseen; type it again");
  }
  if (/(^|,)\s*,|,\s*$/.test(line)) throw new UserError("it has a comma too many; remove that");
  if (/[<>]\s*\d{19}/.test(line)) throw new UserError("its number is too large; use at most 18 digits");
  return parseSelector(line);
}

export function parseReflectorSelector(text: string): Selector {
  const line = inOneLine(text);
  if (/[<>]/.test(line)) throw new UserError(`Reflector's selectors have no "<" or ">"; list the values with "in"`);
  // Reflector skips an empty value, which Kubernetes takes for a label that is set to "".
  const tidy = line.replace(/\(,+/g, "(").replace(/,+([,)])/g, "$1");
  if (tidy.includes("()")) throw new UserError("its brackets hold no value; list some");
  return parseSelector(tidy);
}
