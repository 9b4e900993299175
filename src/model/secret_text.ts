import { Buffer } from "node:buffer";
import type { StringMap } from "../api/object.ts";
import { describe, type Ref } from "../api/ref.ts";
import { listSome, quote } from "../api/text.ts";
import { blocked, type Condition, pending } from "../runtime/result.ts";

// Reading a Secret that a resource names. No message quotes a value.

export function missingSecret(secret: Ref): Condition {
  return pending("SecretMissing", `${describe(secret)} does not exist; create it, or correct the name`);
}

/** `setting` is the field with which a resource chooses another key. */
export function missingKey(secret: Ref, data: StringMap, key: string, setting?: string): Condition {
  const present = listSome(Object.keys(data).sort()) || "no keys";
  const fix = setting === undefined ? "" : `; add it, or set ${setting}`;
  return blocked("SecretKeyMissing", `${describe(secret)} has no key ${quote(key)}; it has ${present}${fix}`);
}

export function unusableKey(secret: Ref, key: string, why: string): Condition {
  return blocked("InvalidSecret", `The key ${quote(key)} of ${describe(secret)} ${why}`);
}

/** A key's text, without the byte order mark and the final line ends that an editor or `echo` leaves. */
export function textIn(
  secret: Ref,
  data: StringMap,
  key: string,
  setting?: string,
): { text: string; hadLineEnd: boolean } | Condition {
  if (!Object.hasOwn(data, key)) return missingKey(secret, data, key, setting);
  const whole = decodeValue(data[key] ?? "");
  if (whole === undefined) return unusableKey(secret, key, "is not text in UTF-8; save it in that encoding");
  // Without the lookbehind, a value that is full of line ends takes quadratic time.
  const text = whole.replace(/(?<![\r\n])[\r\n]+$/, "");
  return text === "" ? unusableKey(secret, key, "is empty; fill it in") : { text, hadLineEnd: text !== whole };
}

/** Decodes a Secret's base64 value as UTF-8; `undefined` if it is not that. */
export function decodeValue(encoded: string): string | undefined {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.from(encoded, "base64"));
  } catch {
    return undefined;
  }
}
