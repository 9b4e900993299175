import type { Item } from "./schema.ts";

/** What the terminal and the page show in place of a state, for an object that keywake leaves alone. */
export const ADVISORY_LABELS: Partial<Record<NonNullable<Item["advisory"]>, string>> = {
  unmanaged: "Left behind",
  unproven: "Unproven",
};
