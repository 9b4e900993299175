import type { ValidationIssue } from "../api/issue.ts";
import type { Ref } from "../api/ref.ts";
import type { Write } from "../kube/api.ts";
import type { Fingerprint } from "./cache/fingerprint.ts";

export const STATES = ["Current", "Pending", "Blocked"] as const;
export type State = typeof STATES[number];

/** Where one object stands with respect to one thing that it depends on, or on its own. */
export interface ObjectCondition {
  object: Ref;
  source?: Ref;
  state: State;
  /** One word, as in an Event. */
  reason?: string;
  /** The cause and what to do about it. Never a value. */
  message?: string;
  /** The object that gets a Warning Event when this condition appears. */
  warn?: Ref | undefined;
  /** When its state or reason changes, the object gets an Event even without `warn`. */
  announce?: boolean;
  /** The source wants the object but does not get it, so what lies behind the object does not depend on the source. */
  disconnected?: boolean;
  /**
   * It is listed, but holds up no rotation: keywake was not asked to manage the object, or the object was unhealthy
   * for reasons of its own.
   */
  advisory?: "unmanaged" | "unhealthy" | undefined;
  /** It is how a run ended. A trace of that run shows it, but it is no part of how things stand now. */
  past?: boolean;
}

/** Whether a condition counts towards the state of the whole installation. */
export function isStanding({ advisory, past }: ObjectCondition): boolean {
  return advisory !== "unmanaged" && !past;
}

export type PlannedWrite = Write & {
  /** What a Secret or ConfigMap holds after the write, so that it need not be read back. */
  content?: Fingerprint;
  /** For a create under a name that stands for one occasion: if the object exists, the work is done. */
  mayExist?: boolean;
};

/** One step towards the wanted state, as a user would name it. */
export interface Change {
  action: "create" | "update" | "adopt" | "replace" | "release" | "delete" | "restart" | "record";
  object: Ref;
  source?: Ref;
  /** What changes, by key names and never by values. */
  detail: string;
  /** Made in order; the first failure ends them. */
  writes: PlannedWrite[];
  /**
   * Work outside the cluster, done after the writes and never by `plan`. It holds up its own key and no other, and
   * stops when the signal aborts.
   */
  perform?(signal: AbortSignal): Promise<void>;
  /** Identifies the wanted result. When the same one has to be made again and again, someone is undoing it. */
  desiredHash: string;
  /** The field manager that last changed the object, if it is not keywake. */
  conflictingManager?: string | undefined;
  /** The object that gets the Warning if the change is refused; by default the one changed. */
  warn?: Ref;
  /** The Event that the object gets once the change is made. */
  event?: { type: "Normal" | "Warning"; reason: string; message: string } | undefined;
}

export interface Result {
  /** One that fails holds up only the later ones to the same object. */
  changes: Change[];
  conditions: ObjectCondition[];
  /** The changes are all there is to do, so looking at the result can wait for other keys' writes. */
  final?: boolean;
  /**
   * A read outside the cluster, after which the key is evaluated again. It runs as `perform` does, once no change is
   * left to make, but it is no change itself: neither `plan` nor the log shows it.
   */
  look?: ((signal: AbortSignal) => Promise<void>) | undefined;
  /** Milliseconds until the result may differ with no event at all. */
  requeueAfter?: number | undefined;
}

export const NOTHING: Result = { changes: [], conditions: [] };

/** A live read showed that the cache was behind. It has caught up, so deciding again will do. */
export class Stale extends Error {
  override name = "Stale";
  override message = "it keeps changing";
}

export function worst(states: Iterable<State>): State {
  let rank = 0;
  for (const state of states) rank = Math.max(rank, STATES.indexOf(state));
  return STATES[rank] ?? "Current";
}

export type Condition = Pick<ObjectCondition, "state" | "reason" | "message">;

export const CURRENT: Condition = { state: "Current" };

export function blocked(reason: string, message: string): Condition {
  return { state: "Blocked", reason, message };
}

export function pending(reason: string, message: string): Condition {
  return { state: "Pending", reason, message };
}

/** Nothing is outstanding, but there is something to say. */
export function noted(reason: string, message: string): Condition {
  return { state: "Current", reason, message };
}

const VERDICTS: Record<ValidationIssue["level"], (message: string) => Condition> = {
  invalid: (message) => blocked("InvalidAnnotation", message),
  doubtful: (message) => blocked("InvalidAnnotation", message),
  ignored: (message) => noted("IgnoredAnnotation", message),
  different: (message) => noted("BehavesDifferently", message),
};

export function issueConditions(object: Ref, issues: readonly ValidationIssue[]): ObjectCondition[] {
  return issues.map(({ level, message }) => (
    { object, ...VERDICTS[level](message), warn: level === "different" ? undefined : object }
  ));
}
