import { Buffer } from "node:buffer";
import { randomBytes, randomInt } from "node:crypto";
import type { StringMap } from "../../api/object.ts";
import type { Generator, RotatingSpec } from "../../api/resources/rotating_secret.ts";

const LETTERS_AND_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

function draw({ length, characters = LETTERS_AND_DIGITS, encoding }: Generator): string {
  if (encoding) return randomBytes(length).toString(encoding);
  return Array.from({ length }, () => characters[randomInt(characters.length)]).join("");
}

const encoded = (text: string) => Buffer.from(text).toString("base64");

/** The values that follow `present`, encoded as a Secret has them. Each differs from the one that it replaces. */
export function nextValues({ generate, alternate = {} }: RotatingSpec, present: StringMap, dryRun = false): StringMap {
  const generated = Object.entries(generate).map(([key, generator]) => {
    for (let tries = 0;; tries++) {
      // A plan's values never leave its memory.
      const value = encoded(dryRun ? `planned-${tries}` : draw(generator));
      if (value !== present[key]) return [key, value];
    }
  });
  const taken = Object.entries(alternate).map(([key, turns]) => {
    // An adopted value may end in the newline that `echo` leaves, and still name the user that is in use.
    const at = turns.indexOf(Buffer.from(present[key] ?? "", "base64").toString().trim());
    return [key, encoded(turns[(at + 1) % turns.length] ?? "")];
  });
  return Object.fromEntries([...generated, ...taken]);
}
