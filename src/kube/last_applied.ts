import { LAST_APPLIED } from "../api/object.ts";
import { endOfString } from "./json_stream.ts";

const OPENING = new TextEncoder().encode(`"${LAST_APPLIED}":"`);
const [QUOTE] = OPENING;
/** Below this size, the search costs more than the garbage that it saves. */
const WORTH_A_SEARCH = 8 << 10;
const decoder = new TextDecoder();

/**
 * Decodes an object's JSON with kubectl's last-applied annotation left empty. The cache's transform would drop the
 * annotation anyway, but only after two large strings had been allocated for it.
 */
export function decodeWithoutLastApplied(json: Uint8Array): string {
  const start = json.length < WORTH_A_SEARCH ? -1 : endOfOpening(json);
  if (start === -1) return decoder.decode(json);
  return decoder.decode(json.subarray(0, start)) + decoder.decode(json.subarray(endOfString(json, start)));
}

function endOfOpening(json: Uint8Array): number {
  for (let at = json.indexOf(QUOTE as number); at !== -1; at = json.indexOf(QUOTE as number, at + 1)) {
    if (OPENING.every((byte, offset) => json[at + offset] === byte)) return at + OPENING.length;
  }
  return -1;
}
