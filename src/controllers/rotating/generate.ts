import { Buffer } from "node:buffer";
import { randomBytes, randomInt } from "node:crypto";
import type { StringMap } from "../../api/object.ts";
import type { Generator, RotatingSpec } from "../../api/resources/rotating_secret.ts";
import { type Entry, parseContent } from "../../runtime/cache/fingerprint.ts";

const LETTERS_AND_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

function draw({ length, characters = LETTERS_AND_DIGITS, encoding }: Generator): string {
  if (encoding) return randomBytes(length).toString(encoding);
  return Array.from({ length }, () => characters[randomInt(characters.length)]).join("");
}

const encoded = (text: string) => Buffer.from(text).toString("base64");

/**
 * For each alternating key, the index of this value in the spec's list. A key whose value is not listed is left out.
 */
export function turnsOf({ alternate = {} }: RotatingSpec, entries: ReadonlyMap<string, Entry>): Record<string, number> {
  const digestOf = (text: string) =>
    parseContent({ metadata: {}, data: { text: encoded(text) } }).fingerprint.entries.get("text")?.digest;
  const indexes = Object.entries(alternate).map(([key, turns]) =>
    [key, turns.map(digestOf).indexOf(entries.get(key)?.digest)] as const
  );
  return Object.fromEntries(indexes.filter(([, at]) => at >= 0));
}

/**
 * The values that follow `present`, encoded as a Secret has them. Each differs from the one that it replaces.
 * `lostTurns` stands in for present values that are lost.
 */
export function nextValues(
  { generate, alternate = {} }: RotatingSpec,
  present: StringMap,
  dryRun = false,
  lostTurns: Record<string, number> = {},
): StringMap {
  const generated = Object.entries(generate).map(([key, generator]) => {
    for (let tries = 0;; tries++) {
      // A plan's values never leave its memory.
      const value = encoded(dryRun ? `planned-${tries}` : draw(generator));
      if (value !== present[key]) return [key, value];
    }
  });
  const taken = Object.entries(alternate).map(([key, turns]) => {
    // An adopted value may end in the newline that `echo` leaves, and still name the user that is in use.
    const value = present[key];
    const at = value === undefined
      ? lostTurns[key] ?? -1
      : turns.indexOf(Buffer.from(value, "base64").toString().trim());
    return [key, encoded(turns[(at + 1) % turns.length] ?? "")];
  });
  return Object.fromEntries([...generated, ...taken]);
}
