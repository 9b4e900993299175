import { createHash } from "node:crypto";
import { perRecentText } from "./per_object.ts";

/** Each change of a workload's status brings its template again. */
const hashes = perRecentText<string>();

/** Tells values apart. It has no key, so it must not be stored for a secret one. */
export function shortHash(value: unknown): string {
  return hashes(
    JSON.stringify(value) ?? "",
    (text) => createHash("sha256").update(text).digest("base64url").slice(0, 11),
  );
}
