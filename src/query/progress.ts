import type { NameFilter } from "../api/names.ts";
import { describe, keyOf, type Ref, sameRef } from "../api/ref.ts";
import { countOf, isLeftAlone } from "../runtime/result.ts";
import { gravestBy, holdsData, inOrder } from "./items.ts";
import type { Item, Progress } from "./schema.ts";

export interface Expectation {
  /** Advisory items count too. */
  strict?: boolean;
  /** Only these namespaces are waited for. */
  namespaces?: NameFilter;
}

/**
 * Judges the items of one trace, and `doubts` about whether the trace is complete. The status is `blocked` only once no
 * copy is pending, since that copy may bring the corrected value.
 */
export function progressOf(
  root: Ref,
  traced: Item[],
  { strict, namespaces }: Expectation,
  doubts: Item[] = [],
): Progress {
  // A problem in the source's own namespace can hide dependents in any other.
  const matters = (item: Item) =>
    (namespaces?.matches(item.namespace) ?? true) || sameRef(item, root) ||
    (item.namespace === root.namespace && holdsData(item));
  const items = gravestBy([...traced.filter(matters), ...doubts], keyOf).sort(inOrder);
  const advisories = items.filter(({ advisory }) => advisory !== undefined);
  const counted = items.filter(({ advisory }) => strict || advisory === undefined)
    .map((item): Item => isLeftAlone(item) ? { ...item, state: "Blocked" } : item);
  const outstanding = counted.filter(({ state }) => state !== "Current");
  const stuck = outstanding.some(({ state }) => state === "Blocked") &&
    !outstanding.some((item) => item.state === "Pending" && holdsData(item) && !sameRef(item, root));
  const status = outstanding.length === 0 ? "done" : stuck ? "blocked" : "waiting";
  return { status, object: root, counts: countOf(counted), outstanding, advisories };
}

/** The end of a wait in one sentence. */
export function summaryOf({ status, object, counts, outstanding }: Progress): string {
  const tally = `${counts.Current} of ${counts.Current + outstanding.length} objects are current`;
  if (status === "done") return `${describe(object)} has landed: ${tally}`;
  return status === "blocked"
    ? `${describe(object)} is blocked: ${tally}`
    : `Time ran out for ${describe(object)}: ${tally}`;
}
