// When a scheduled backup or a drill that has failed is tried again.
import { RETRIES_ANNOTATION, RETRY_OF_ANNOTATION } from "../../model/backup/names.ts";
import { conditionOf } from "../../model/status.ts";
import { doubling } from "../../time.ts";
import type { Session } from "./observed.ts";

/** The waits add up to five hours. After that the schedule's next run is the next try. */
const [MOST_RETRIES, FIRST_WAIT, LONGEST_WAIT] = [10, 60_000, 3600_000];

/** The transient causes: a backend or a database that is down, or a node that is drained. */
const PASSING = ["Unreachable", "Locked", "ResticFailed", "DumpFailed", "JobKilled", "JobDeleted", "CannotStart"];

const retriesBefore = ({ metadata }: Session) => Number(metadata.annotations[RETRIES_ANNOTATION]) || 0;

/** When to retry a failed session, in epoch milliseconds; `Infinity` if never. */
export function retryTime(session: Session): number {
  const { status, status: { phase, completionTime } } = session;
  const causes = [conditionOf(session), ..."volumes" in status ? status.volumes ?? [] : []];
  const mayPass = causes.some((cause) => PASSING.includes(cause?.reason ?? ""));
  if (phase !== "Failed" || !completionTime || !mayPass || retriesBefore(session) >= MOST_RETRIES) return Infinity;
  return Date.parse(completionTime) + doubling(retriesBefore(session) + 1, FIRST_WAIT, LONGEST_WAIT);
}

export function retryAnnotations(failed: Session): Record<string, string> {
  return { [RETRIES_ANNOTATION]: String(retriesBefore(failed) + 1), [RETRY_OF_ANNOTATION]: failed.metadata.name };
}
