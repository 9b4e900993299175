import { isWarning, type ValidationIssue } from "../api/issue.ts";
import type { Kind } from "../api/kind.ts";
import type { KubeObject } from "../api/object.ts";
import { describe, type NamespacedName, type Ref } from "../api/ref.ts";
import type { Write } from "../kube/api.ts";
import type { Fingerprint, Values } from "./cache/fingerprint.ts";

export const STATES = ["Current", "Pending", "Blocked"] as const;
export type State = typeof STATES[number];

export interface Condition {
  state: State;
  /** One word, as in an Event. */
  reason?: string;
  /** The cause and what to do about it. Never a value. */
  message?: string;
}

/** A pod that has not been shown to run on a source's present content. */
export interface UnprovenPod {
  name: string;
  /** `OtherValue` if it is known to hold another value, and `Unproven` if nobody can tell. */
  reason: "OtherValue" | "Unproven";
  terminating: boolean;
  /** The ISO time from which the pod has not been proven. */
  since: string;
}

/** An object's condition with respect to one source that it depends on, or on its own. */
export interface ObjectCondition extends Condition {
  object: Ref;
  source?: Ref;
  /** The object that gets a Warning Event when this condition appears. */
  warn?: Ref;
  /** When the state or reason changes, the object gets an Event even without `warn`. */
  announce?: boolean;
  /** The copy was refused (a name clash, say), so its consumers are not in this source's chain. */
  disconnected?: boolean;
  /**
   * The object names a source that does not share with its namespace. It was `never` filled from there, has a record
   * that `claims` so but that anyone could have written, or provably was filled `before`.
   */
  unshared?: "never" | "claims" | "before";
  /** The source pushes at an object that has turned it down, so the object's own trace leaves this out. */
  unsolicited?: boolean;
  /**
   * Traces list it, but only a strict wait is held up. The object has not opted in (`unmanaged`), is unhealthy for
   * reasons of its own (`unhealthy`), or has pods from before keywake's records, whose value nobody can tell (`unproven`).
   */
  advisory?: "unmanaged" | "unhealthy" | "unproven";
  /** A workload's pods that are not proven. A trace shows them on request. */
  pods?: UnprovenPod[];
  /** The ISO time at which a workload's soak will be over. A standby times it from its own first look. */
  soakEnds?: string;
  /** It says only that a change is to come. If that change is `postponed`, `plan` lists the change instead. */
  awaitsChange?: boolean;
  /** The end of a finished run, such as a backup. A trace of that run shows it; the status and metrics do not. */
  past?: boolean;
}

export type PlannedWrite = Write & {
  /** What a Secret or ConfigMap holds after the write, so that it need not be read back. */
  content?: Fingerprint;
  /** For a create under a deterministic name: if the object exists, the work is done. */
  mayExist?: boolean;
};

/** What a change can ask for at the moment that it is applied. */
export interface Applier {
  /** True in `keywake plan`, which must generate no key. */
  dryRun: boolean;
  /** Throws `Stale` if the object is no longer at this version. */
  values(kind: Kind, object: KubeObject): Promise<Values>;
  /** The whole object, with the fields that the cache drops. Throws `Stale` if it is gone. */
  read(kind: Kind, name: NamespacedName): Promise<unknown>;
}

/**
 * A call outside the cluster, which the leader hands to the reconciler's `prober`, and `plan` never does. It holds up
 * its own key and no other. `View.lastCall` then shows what came of it.
 */
export interface Call<Input = unknown> {
  name: string;
  /** The call's output is used only while its input has this version. */
  inputVersion: string;
  /** Names the Secrets to use, and holds no value of theirs. */
  input: Input;
}

export const ACTIONS = [
  "create",
  "update",
  "adopt",
  "replace",
  "release",
  "delete",
  "restart",
  "evict",
  "record",
] as const;

/** A change as `plan` and the log describe it. */
export interface ChangeSummary {
  action: typeof ACTIONS[number];
  object: Ref;
  source?: Ref;
  /** What changes, by key names and never by values. */
  detail: string;
}

/** One step towards the desired state. */
export interface Change extends ChangeSummary {
  /**
   * Made in order; the first failure ends them. Writes that hold a Secret's values or a new key are a function, which
   * only the leader calls, so that deciding and tracing neither fetch nor generate one.
   */
  writes: PlannedWrite[] | ((applier: Applier) => Promise<PlannedWrite[]>);
  /** A write outside the cluster, made after `writes`. Its own backoff paces it, not the revert limiter. */
  effect?: Call;
  /** Identifies the desired state. When the same one has to be applied again and again, someone is reverting it. */
  desiredHash: string;
  /** It can only follow a change with the same `desiredHash`, so the revert limiter does not count it again. */
  completes?: boolean;
  /** keywake's own note of what happened, which `plan` neither makes nor lists. */
  unplanned?: boolean;
  /** The field manager that last changed the object, if it is not keywake. */
  conflictingManager?: string;
  /** The object that gets the Warning if the change is refused or keeps failing; by default the one changed. */
  warn?: Ref;
  /**
   * For an error that is an answer to expect, such as a PodDisruptionBudget's: what to report in place of the result's
   * conditions, and when to try again. It counts as no failure, and so earns no backoff.
   */
  whenRefused?(error: unknown): { conditions: ObjectCondition[]; requeueAfter: number } | undefined;
  /** The Event that the object gets once the change is applied. */
  event?: { type: "Normal" | "Warning"; reason: string; message: string } | undefined;
}

/** A read from the API server that brings the cache up to date. */
export interface LiveRead {
  kind: Kind;
  /** Absent to relist the whole kind, which is done after the single reads. */
  object?: NamespacedName;
  /** Narrows that list to one namespace. */
  namespace?: string;
  /** Skips the read if it was made before for this version of this cached object. */
  oncePer?: KubeObject;
}

/** What other keys of the same controller read of a result, with `View.summaryOf`. */
export interface Summary<Data = unknown> {
  data: Data;
  /** When `version` changes, these keys are reconciled: at once if it is `urgent`, else when nothing else waits. */
  readers: string[];
  version: string;
  urgent: boolean;
}

/** A restart's place in a rotation, if every workload before it turns healthy. */
export interface Place {
  object: Ref;
  /** From 1. A workload has its turn once a slot is freed by one of the stage before. */
  stage: number;
  /** The sources in which it needs a slot. `soak` is in milliseconds. */
  slots: { source: Ref; batch?: number; soak: number }[];
}

/** What a controller has decided for one key. */
export interface Result {
  /** A change that fails holds up only the later ones to the same object. */
  changes: Change[];
  conditions: ObjectCondition[];
  /** Further conditions, which make no Event. They can be thousands, so they are worded only when a query asks. */
  moreConditions?(): ObjectCondition[];
  /** A cache can lag, and a deletion cannot be undone. The runtime makes these reads first, and decides again. */
  confirm?: LiveRead[];
  /** Names for what is true now. A timer runs for as long as the last result of any key lists it; see `View`. */
  timers?: string[];
  /** Milliseconds until the result may differ with no event at all. */
  requeueAfter?: number;
  /** Other keys of this controller that have work to do. */
  enqueue?: string[];
  summary?: Summary;
  /** The key cannot be judged yet, so its last conditions stand. It must be sure to be woken again. */
  undecided?: boolean;
  /** Changes that only wait for a time or for their turn. `plan` lists them. */
  postponed?: ChangeSummary[];
  /** The restarts that need a slot, first to last. A function, since only `plan` asks. */
  order?(): Place[];
  /** Since when the key has been waiting for something that makes no progress, in epoch milliseconds. */
  stalledSince?: number;
  /** The changes are all there is to do, so the reconcile that checks them can wait for other keys' writes. */
  final?: boolean;
  /** A read outside the cluster, made once no change is left to apply. Neither `plan` nor the log shows it. */
  probe?: Call;
}

export const NOTHING: Result = { changes: [], conditions: [] };

/** A live read showed that the cache was behind. The cache has caught up, so deciding again will do. */
export class Stale extends Error {
  override name = "Stale";
  override message = "it keeps changing";
}

export function worst(conditions: readonly Pick<Condition, "state">[]): State {
  return STATES.findLast((state) => conditions.some((each) => each.state === state)) ?? "Current";
}

export function countOf(conditions: readonly Pick<Condition, "state">[]): Record<State, number> {
  const counts = { Current: 0, Pending: 0, Blocked: 0 };
  for (const { state } of conditions) counts[state]++;
  return counts;
}

/** Whether keywake only lists the object, and will do nothing that makes it Current. */
export function isLeftAlone({ advisory }: Pick<ObjectCondition, "advisory">): boolean {
  return advisory === "unmanaged" || advisory === "unproven";
}

/** Whether a condition counts towards the state of the whole installation. */
export function countsInStatus(condition: ObjectCondition): boolean {
  return !isLeftAlone(condition) && !condition.past;
}

export const CURRENT: Condition = { state: "Current" };

export function blocked(reason: string, message: string): Condition {
  return { state: "Blocked", reason, message };
}

export function pending(reason: string, message: string): Condition {
  return { state: "Pending", reason, message };
}

/** A `Current` condition with a reason and a message. */
export function noted(reason: string, message: string): Condition {
  return { state: "Current", reason, message };
}

/** The condition of an object whose change is yet to be applied. */
export function changing({ action, object, detail }: ChangeSummary): Condition {
  return pending("Changing", `keywake is about to ${action} ${describe(object)}: ${detail}`);
}

const ISSUE_CONDITIONS: Record<ValidationIssue["level"], (message: string) => Condition> = {
  invalid: (message) => blocked("InvalidAnnotation", message),
  doubtful: (message) => blocked("InvalidAnnotation", message),
  ignored: (message) => noted("IgnoredAnnotation", message),
  different: (message) => noted("BehavesDifferently", message),
  needsFlag: (message) => noted("FlagNeeded", message),
  mayNeedFlag: (message) => noted("FlagNeeded", message),
};

export function issueConditions(object: Ref, issues: readonly ValidationIssue[]): ObjectCondition[] {
  return issues.map(({ level, message }) => (
    { object, ...ISSUE_CONDITIONS[level](message), warn: isWarning({ level }) ? object : undefined }
  ));
}
