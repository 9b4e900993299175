import type { ValidationIssue } from "../issue.ts";
import type { StringMap } from "../object.ts";
import { nearest } from "../suggest.ts";

/** The most unknown keys that are reported for one object. */
export const MOST_UNKNOWN_KEYS = 20;

/** Reports the keys under another tool's prefix that keywake does not read. That tool ignored them silently. */
export function unknownKeys(annotations: StringMap, prefix: string, known: readonly string[]): ValidationIssue[] {
  return Object.keys(annotations)
    .filter((key) => key.toLowerCase().startsWith(prefix) && !known.some((name) => key === prefix + name))
    .slice(0, MOST_UNKNOWN_KEYS)
    .map((key) => {
      const meant = nearest(key.slice(prefix.length), known);
      const fix = meant === undefined ? "remove it" : `remove it, or write ${prefix}${meant} instead`;
      return { level: "ignored", message: `${key} has no effect here; ${fix}` };
    });
}
