// The words and colours for states. A tone is a CSS class; `current` is the only green one.
import type { Description } from "../../query/description_schema.ts";
import { ADVISORY_LABELS } from "../../query/labels.ts";
import type { HistoryEntry } from "../../query/rotation_schema.ts";
import type { Item } from "../../query/schema.ts";
import type { OverviewData } from "./load.ts";

export interface StateLabel {
  label: string;
  tone: "current" | "pending" | "blocked" | "unmanaged" | "unproven" | "waiting" | "past";
}

const TONES = { Current: "current", Pending: "pending", Blocked: "blocked" } as const;

export const ROLLING_BACK: StateLabel = { label: "Rolling back", tone: "pending" };
const OUTCOMES: Record<HistoryEntry["outcome"], StateLabel> = {
  Landed: { label: "Landed", tone: "current" },
  InProgress: { label: "In progress", tone: "pending" },
  Stalled: { label: "Stalled", tone: "blocked" },
  RolledBack: { label: "Rolled back", tone: "blocked" },
  Superseded: { label: "Superseded", tone: "past" },
};

/** A rollback also has the outcome InProgress. Only then does the entry name a workload at fault, or who aborted. */
export function outcomeOf({ outcome, workload, abortedBy }: HistoryEntry): StateLabel {
  return outcome === "InProgress" && (workload || abortedBy) ? ROLLING_BACK : OUTCOMES[outcome];
}

export const number = (count: number) => count.toLocaleString("en");
export const counted = (count: number, one: string, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

export function stateOf({ state, advisory }: Pick<Item, "state" | "advisory">): StateLabel {
  const label = advisory && ADVISORY_LABELS[advisory];
  return label && advisory !== "unhealthy" ? { label, tone: advisory } : { label: state, tone: TONES[state] };
}

/** A copy that outlives its source is Current, but is shown as left behind, since no new value will reach it. */
export function stepOf(step: Item): StateLabel {
  return stateOf(["Kept", "UnknownSource"].includes(step.reason ?? "") ? { ...step, advisory: "unmanaged" } : step);
}

/** A trace's `state` leaves out advisories and sources, and the page is green only if every card is. */
export function overallStateOf({ state, advisories, sources, object, source }: Description): StateLabel {
  const behind = sources.filter((each) => each.state !== "Current" && !each.advisory);
  if (state !== "Current") return stateOf({ state });
  if (advisories.unhealthy > 0) return { label: "Unhealthy", tone: "blocked" };
  if (behind.some((each) => each.state === "Blocked")) return { label: "Blocked upstream", tone: "blocked" };
  if (behind.length > 0) return { label: "Pending upstream", tone: "pending" };
  if (object.advisory) return stateOf(object);
  if (advisories.unproven > 0) return { label: "Partly unproven", tone: "unproven" };
  if (advisories.unmanaged > 0) return { label: "Partly left behind", tone: "unmanaged" };
  if (sources.some((each) => stepOf(each).tone !== "current")) {
    return { label: "Left behind upstream", tone: "unmanaged" };
  }
  // The leader can know of old pods that no card shows.
  const [rotation] = source?.rotations ?? [];
  return rotation && rotation.outcome !== "Landed" ? outcomeOf(rotation) : stateOf({ state });
}

export function headline({ status: { counts, namespace, unproven = [] }, rotations }: OverviewData): string {
  const here = namespace === undefined ? "" : ` in ${namespace}`;
  const objects = (count: number) => counted(count, "object is", "objects are");
  if (counts.Blocked > 0) return `${objects(counts.Blocked)} blocked${here}`;
  if (counts.Pending > 0) return `${objects(counts.Pending)} on the way${here}`;
  if (rotations.length > 0) return `${counted(rotations.length, "rotation has", "rotations have")} not landed${here}`;
  if (unproven.length > 0) return `${counted(unproven.length, "workload is", "workloads are")} unproven${here}`;
  // The status leaves out readers that are left behind, so it cannot say that everything is current.
  return counts.Current > 0 || here ? `Nothing is blocked or pending${here}` : "keywake manages nothing yet";
}
