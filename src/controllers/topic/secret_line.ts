import type { StringMap } from "../../api/object.ts";
import type { Ref } from "../../api/ref.ts";
import { textIn, unusableKey } from "../../model/secret_text.ts";
import { ConditionError } from "./condition_error.ts";

const LONGEST_LINE = 4096;

/** One line of text from a Secret. */
export function lineIn(secret: Ref, data: StringMap, key: string): string {
  const read = textIn(secret, data, key);
  if ("state" in read) throw ConditionError.from(read);
  const fault = faultIn(read.text);
  if (fault) throw ConditionError.from(unusableKey(secret, key, `${fault}; check that it is the right key`));
  return read.text;
}

function faultIn(text: string): string | undefined {
  if (text.trim() === "") return "is blank";
  if (text.length > LONGEST_LINE) return `is longer than ${LONGEST_LINE} characters`;
  return /\p{Cc}/u.test(text) ? "is not one line of text" : undefined;
}
