import type { Kind } from "../api/kind.ts";
import { refTo } from "../api/ref.ts";
import type { Resource, StatusCondition } from "../api/resources/resource.ts";
import { patchWrite } from "../kube/api.ts";
import { diff } from "../kube/merge_patch.ts";
import { blocked, type Change, type Condition, CURRENT } from "../runtime/result.ts";

const LONGEST_MESSAGE = 2048;

/** The phases of a resource that only keeps something in step. */
export const PHASES = { Current: "Ready", Pending: "Pending", Blocked: "Blocked" };

export type WantedCondition = Pick<StatusCondition, "type" | "status" | "reason" | "message">;

export interface WantedStatus<Fields> {
  phase: string;
  /** Becomes the Ready condition, which is true when the state is `Current`. */
  condition: Condition;
  /** All of the kind's own fields; one that is left out is removed. */
  fields?: Fields;
  others?: WantedCondition[];
}

/** The change that brings a resource's status up to date, if it is outdated. */
export function statusChange<T extends Resource>(
  kind: Kind<T>,
  object: T,
  wanted: WantedStatus<T["status"]>,
  now: number,
): Change | undefined {
  const { phase, condition: { state, reason = phase, message = "" }, fields, others = [] } = wanted;
  const { metadata, status: stored } = object;
  const observedGeneration = metadata.generation;
  const ready = { type: "Ready", status: state === "Current" ? "True" : "False", reason, message } as const;
  const stamped = [ready, ...others].map((condition): StatusCondition => {
    const before = stored.conditions?.find(({ type, status }) =>
      type === condition.type && status === condition.status
    );
    const lastTransitionTime = before?.lastTransitionTime ?? timestampOf(now);
    const message = condition.message.slice(0, LONGEST_MESSAGE);
    return { ...condition, message, observedGeneration, lastTransitionTime };
  });
  const status = diff(stored, { ...fields, phase, observedGeneration, conditions: stamped });
  if (Object.keys(status).length === 0) return undefined;
  return {
    action: "record",
    object: refTo(kind.kind, object),
    detail: `its status, ${phase}`,
    // Only keywake writes a status, so returning to an earlier one must not count as a revert.
    desiredHash: `status ${metadata.resourceVersion}`,
    writes: [{ ...patchWrite(kind, metadata, { status }), subresource: "status" }],
  };
}

/** A condition of another type than Ready. It is true if the state is `Current`, and unknown while it is `Pending`. */
export function statusCondition(type: string, { state, reason = type, message = "" }: Condition): WantedCondition {
  return { type, status: ({ Current: "True", Pending: "Unknown", Blocked: "False" } as const)[state], reason, message };
}

/** A time as a condition holds it, in whole seconds. */
export function timestampOf(now: number): string {
  return new Date(now).toISOString().replace(/\.\d+/, "");
}

export function conditionOf({ status }: Resource, type = "Ready"): StatusCondition | undefined {
  return status.conditions?.find((condition) => condition.type === type);
}

/** For a resource whose spec does not pass its schema. */
export function invalidSpec({ problem = "spec is not valid" }: Resource): Condition {
  return blocked("InvalidSpec", problem);
}

/** Drops the message of a `Current` condition: a status may say that all is well, but a trace would list that as news. */
export function asReported(condition: Condition): Condition {
  return condition.state === "Current" ? CURRENT : condition;
}
