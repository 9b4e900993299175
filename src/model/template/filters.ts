// The filters that keywake adds to Liquid. Each takes and gives byte strings.
import { Buffer, isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { toValue } from "liquidjs";
import { UserError } from "../../errors.ts";

/** Gives each byte above ASCII a private-use character, which no filter takes for a letter or a space. */
const BYTES = new TextDecoder("x-user-defined");

/** Text with one character for each byte, so that any value passes through a template unchanged. */
export function byteString(bytes: Uint8Array): string {
  return BYTES.decode(bytes);
}

export function bytesOf(value: unknown): Buffer {
  const text = textOf(value);
  if (/[^\0-\x7f\uf780-\uf7ff]/.test(text)) {
    throw new UserError("it has an escape beyond ASCII; write the character itself");
  }
  return Buffer.from(text, "latin1");
}

/** A value as text. It refuses an object or a list, for which Liquid would write "[object Object]". */
export function textOf(value: unknown): string {
  const plain = toValue(value) ?? "";
  if (typeof plain !== "object") return String(plain);
  throw new UserError("it gives a whole input or a list; name one key, or use the filter json or join");
}

function json(value: unknown): string {
  const plain = toValue(value) ?? null;
  if (Array.isArray(plain)) return `[${plain.map(json).join(",")}]`;
  if (plain !== null && typeof plain === "object") {
    return `{${Object.entries(plain).map(([key, each]) => `${json(key)}:${json(each)}`).join(",")}}`;
  }
  if (typeof plain === "string" && !isUtf8(bytesOf(plain))) {
    throw new UserError("JSON cannot hold a value that is not UTF-8 text; pass it through base64 first");
  }
  return JSON.stringify(plain);
}

/** YAML forbids these in a document, or reads them as line ends. */
const UNPRINTABLE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** On one line, so that it fits at any indentation. */
function yaml(value: unknown): string {
  if (typeof value === "string" && !isUtf8(bytesOf(value))) return `!!binary "${base64(value)}"`;
  const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return byteString(Buffer.from(bytesOf(json(value)).toString().replace(UNPRINTABLE, escape)));
}

/** For any part of a URL. A space is %20, since only a query reads + as one. */
function url(value: unknown): string {
  const escape = (byte: string) => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
  return bytesOf(value).toString("latin1").replace(/[^-\w.~]/g, escape);
}

function shell(value: unknown): string {
  const text = textOf(value);
  if (text.includes("\0")) {
    throw new UserError("a shell cannot hold a value with a zero byte; pass it through base64 first");
  }
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

function base64(value: unknown): string {
  return bytesOf(value).toString("base64");
}

/** Validates first, since `Buffer` skips invalid characters and would turn a wrong input into a wrong value. */
function base64Decode(value: unknown): string {
  const text = textOf(value).replace(/\s/g, "").replace(/==?$/, "");
  if (/[^-\w+/]/.test(text) || text.length % 4 === 1) {
    throw new UserError("base64_decode got a value that is not base64");
  }
  return byteString(Buffer.from(text, "base64"));
}

function sha256(value: unknown): string {
  return createHash("sha256").update(bytesOf(value)).digest("hex");
}

export const FILTERS: Record<string, (value: unknown) => string> = {
  url,
  json,
  yaml,
  shell,
  base64,
  base64_decode: base64Decode,
  sha256,
};
