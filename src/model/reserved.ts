// The objects that keywake keeps for itself in its users' namespaces.
import { createHash } from "node:crypto";
import { HOOK_FOR, STORE } from "../api/annotations/rotating.ts";
import { LAST_GOOD } from "../api/annotations/staging.ts";
import type { KubeObject } from "../api/object.ts";

const PREFIXES = { lastGood: "keywake-last-good-", store: "keywake-store-" };
/** A longer name is cut, to stay within the API server's limit. */
const LONGEST_STEM = 200;

/** The name of the object that keywake keeps for the one of this name. */
export function reservedName(what: keyof typeof PREFIXES, name: string): string {
  const stem = name.length <= LONGEST_STEM
    ? name
    : name.slice(0, LONGEST_STEM) + createHash("sha256").update(name).digest("hex").slice(0, 10);
  return PREFIXES[what] + stem;
}

/**
 * No copy or target may have a reserved name. Otherwise any namespace could push an object in place of keywake's own.
 */
export function isReservedName(name: string): boolean {
  return Object.values(PREFIXES).some((prefix) => name.startsWith(prefix));
}

/** Whether an object is labelled as keywake's own storage, whose values are not meant for pods. */
export function isReserved({ metadata: { labels, annotations } }: KubeObject): boolean {
  return LAST_GOOD in labels || LAST_GOOD in annotations || STORE in labels || HOOK_FOR in labels;
}
