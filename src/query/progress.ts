import type { NameFilter } from "../api/names.ts";
import { describe, keyOf, type Ref, sameRef } from "../api/ref.ts";
import { REPOSITORY } from "../api/resources/repository.ts";
import {
  isHeldBack,
  isOnTrial,
  ROLLBACK_FAILED,
  ROLLBACK_STALLED,
  ROLLED_BACK,
  ROLLING_BACK,
} from "../model/staging/conditions.ts";
import { countOf, isLeftAlone } from "../runtime/result.ts";
import { gravestBy, holdsData, inOrder, isMirrorable } from "./items.ts";
import type { Item, Progress } from "./schema.ts";

const ROLLBACK_REASONS = [ROLLING_BACK, ROLLED_BACK, ROLLBACK_STALLED, ROLLBACK_FAILED];

export interface Expectation {
  /** Advisory items count too. */
  strict?: boolean;
  /** Only these namespaces are waited for. */
  namespaces?: NameFilter;
}

/**
 * Sums up a trace and the `doubts` about its completeness. The status is not `blocked` while a rollback runs, or while
 * a copy is pending, since that copy may bring the corrected value.
 */
export function progressOf(
  root: Ref,
  traced: Item[],
  { strict, namespaces }: Expectation,
  doubts: Item[] = [],
): Progress {
  // A problem in the source's own namespace can hide dependents in any other.
  const matters = (item: Item) =>
    sameRef(item, root)
      ? !(namespaces && holdsData(item) && isOnTrial(item))
      : (namespaces?.matches(item.namespace) ?? true) ||
        (item.namespace === root.namespace && (holdsData(item) || item.kind === root.kind && isMirrorable(item)) &&
          !isHeldBack(item));
  const items = gravestBy([...traced.filter(matters), ...doubts], keyOf).sort(inOrder);
  const advisories = items.filter(({ advisory }) => advisory !== undefined);
  // Damage is an advisory in a wait for the password, but a wait for the Repository itself must not pass over it.
  const isDamagedRoot = (item: Item) =>
    item.kind === REPOSITORY.kind && item.reason === "Damaged" && sameRef(item, root);
  const counted = items.filter((item) => strict || item.advisory === undefined || isDamagedRoot(item))
    .map((item): Item => isLeftAlone(item) ? { ...item, state: "Blocked" } : item);
  const outstanding = counted.filter(({ state }) => state !== "Current");
  const isMoving = (item: Item) =>
    item.state === "Pending" && holdsData(item) &&
    (sameRef(item, root) ? item.reason === ROLLING_BACK : !isHeldBack(item) && !isOnTrial(item));
  const blocked = outstanding.filter(({ state }) => state === "Blocked");
  // A blocked custom resource at the root ends the wait, since no pending copy can fix it.
  const stuck = blocked.some((item) => sameRef(item, root) && !holdsData(item)) ||
    (blocked.length > 0 && !outstanding.some(isMoving));
  const status = outstanding.length === 0 ? "done" : stuck ? "blocked" : "waiting";
  return { status, object: root, counts: countOf(counted), outstanding, advisories };
}

/** The end of a wait in one sentence. */
export function summaryOf(progress: Progress): string {
  const { status, object, outstanding } = progress;
  const tally = tallyOf(progress);
  if (status === "done") return `${describe(object)} has landed: ${tally}`;
  const rollback = outstanding.find((item) => sameRef(item, object) && ROLLBACK_REASONS.includes(item.reason ?? ""));
  if (rollback) return `${describe(object)} has not landed. ${rollback.message}`;
  return status === "blocked"
    ? `${describe(object)} is blocked: ${tally}`
    : `Time ran out for ${describe(object)}: ${tally}`;
}

export function tallyOf({ counts, outstanding }: Pick<Progress, "counts" | "outstanding">): string {
  const total = counts.Current + outstanding.length;
  return total === 0 ? "there is nothing to wait for" : `${counts.Current} of ${total} objects are current`;
}
