import { Buffer } from "node:buffer";
import type { StringMap } from "../../api/object.ts";
import { pemBlocks } from "../../api/pem.ts";
import type { Ref } from "../../api/ref.ts";
import { missingKey, textIn, unusableKey } from "../../model/secret_text.ts";
import { ConditionError } from "./condition_error.ts";

const LONGEST_LINE = 4096;

export interface StoreKeys {
  accessKey: string;
  secretKey: string;
  ca?: string;
}

/** keywake's names, Rook's and AWS's, whatever their letter case and separators. */
const SPELLINGS = {
  accessKey: /^(aws)?accesskey(id)?$/,
  secretKey: /^(aws)?secret(access)?key$/,
  "ca.crt": /^ca(crt|bundle)$/,
};

/** One line of text from a Secret. */
export function lineIn(secret: Ref, data: StringMap, key: string): string {
  const read = textIn(secret, data, key);
  if ("state" in read) throw ConditionError.from(read);
  const refuse = (why: string) =>
    ConditionError.from(unusableKey(secret, key, `${why}; check that it is the right key`));
  if (read.text.trim() === "") throw refuse("is blank");
  if (read.text.length > LONGEST_LINE) throw refuse(`is longer than ${LONGEST_LINE} characters`);
  if (/\p{Cc}/u.test(read.text)) throw refuse("is not one line of text");
  return read.text;
}

/** The S3 keys and the CA in an ObjectStore's Secret. */
export function keysIn(secret: Ref, data: StringMap): StoreKeys {
  const find = (name: keyof typeof SPELLINGS) =>
    Object.hasOwn(data, name)
      ? name
      : Object.keys(data).sort().find((key) => SPELLINGS[name].test(key.toLowerCase().replace(/[-_.]/g, "")));
  const refuse = (key: string, why: string) => ConditionError.from(unusableKey(secret, key, why));
  const read = (name: "accessKey" | "secretKey") => {
    const key = find(name);
    if (key === undefined) throw ConditionError.from(missingKey(secret, data, name));
    const value = lineIn(secret, data, key).trim();
    if (/[^!-~]/.test(value)) throw refuse(key, "is no S3 key: it holds a space or a character outside ASCII");
    return value;
  };
  const keys = { accessKey: read("accessKey"), secretKey: read("secretKey") };
  const caKey = find("ca.crt");
  const text = caKey && Buffer.from(data[caKey] ?? "", "base64").toString().trim();
  if (!caKey || !text) return keys;
  const ca = pemBlocks(text, "certificate").join("");
  if (ca === "") throw refuse(caKey, "holds no certificate in PEM form");
  return { ...keys, ca };
}
