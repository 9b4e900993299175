import type { HistoryEntry } from "./rotation_schema.ts";
import type { Item } from "./schema.ts";

/** What the terminal and the page show in place of a state, for an object that keywake leaves alone. */
export const ADVISORY_LABELS: Partial<Record<NonNullable<Item["advisory"]>, string>> = {
  unmanaged: "Left behind",
  unproven: "Unproven",
};

/** Who steered a rotation, and how many readers it left behind. */
export function notesOf({ promotedBy, abortedBy, retriedBy, leftBehind }: HistoryEntry): string[] {
  const actions = Object.entries({ retried: retriedBy, promoted: promotedBy, aborted: abortedBy });
  return [
    ...actions.flatMap(([action, by]) => by ? `${action} by ${by}` : []),
    ...leftBehind ? [`${leftBehind} left behind`] : [],
  ];
}
