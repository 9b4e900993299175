import { Buffer } from "node:buffer";
import { SECRET } from "../../api/kinds/core.ts";
import type { StringMap } from "../../api/object.ts";
import { pemBlocks } from "../../api/pem.ts";
import type { Ref } from "../../api/ref.ts";
import { missingKey, missingSecret, textIn, unusableKey } from "../../model/secret_text.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { ConditionError } from "./condition_error.ts";

const LONGEST_LINE = 4096;

export interface S3Keys {
  accessKey: string;
  secretKey: string;
}

export interface StoreKeys extends S3Keys {
  ca?: string;
}

/** keywake's names, Rook's and AWS's, whatever their letter case and separators. */
const SPELLINGS = {
  accessKey: /^(aws)?accesskey(id)?$/,
  secretKey: /^(aws)?secret(access)?key$/,
  "ca.crt": /^ca(crt|bundle)$/,
};

export async function dataOf({ informers, contents }: Caches, ref: Ref): Promise<StringMap> {
  const secret = informers.find(ref);
  if (secret === undefined) throw ConditionError.from(missingSecret(ref));
  return (await contents.values(SECRET, secret)).data;
}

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

function findKey(data: StringMap, name: keyof typeof SPELLINGS): string | undefined {
  if (Object.hasOwn(data, name)) return name;
  return Object.keys(data).sort().find((key) => SPELLINGS[name].test(key.toLowerCase().replace(/[-_.]/g, "")));
}

export function s3KeysIn(secret: Ref, data: StringMap): S3Keys {
  const read = (name: keyof S3Keys) => {
    const key = findKey(data, name);
    if (key === undefined) throw ConditionError.from(missingKey(secret, data, name));
    const value = lineIn(secret, data, key).trim();
    if (!/[^!-~]/.test(value)) return value;
    throw ConditionError.from(unusableKey(secret, key, "is no S3 key: it holds a space or a character outside ASCII"));
  };
  return { accessKey: read("accessKey"), secretKey: read("secretKey") };
}

/** The S3 keys and the CA in an ObjectStore's Secret. */
export function keysIn(secret: Ref, data: StringMap): StoreKeys {
  const keys = s3KeysIn(secret, data);
  const caKey = findKey(data, "ca.crt");
  const text = caKey && Buffer.from(data[caKey] ?? "", "base64").toString().trim();
  if (!caKey || !text) return keys;
  const ca = pemBlocks(text, "certificate").join("");
  if (ca === "") throw ConditionError.from(unusableKey(secret, caKey, "holds no certificate in PEM form"));
  return { ...keys, ca };
}
