import { describe, keyOf, type Ref, sameRef } from "../../api/ref.ts";
import { quote } from "../../api/text.ts";
import { messageOf } from "../../errors.ts";
import { ApiError, hasCode, NetworkError } from "../../kube/errors.ts";
import type { Change, Condition, ObjectCondition } from "../result.ts";
import type { Failure } from "./stalls.ts";

const RETRYING = "; keywake keeps trying";

/** The server understood the write and said no: a quota, a policy or RBAC, which a person has to change. */
export function isRefusal(error: unknown): boolean {
  return hasCode(error, 400, 403, 413, 422);
}

/** After no answer, or a 5xx, the write may have been made all the same. */
export function isInDoubt(error: unknown): boolean {
  return error instanceof NetworkError || (error instanceof ApiError && error.code >= 500);
}

export function afterFailure(conditions: ObjectCondition[], change: Change, error: unknown): ObjectCondition[] {
  const message = cannotApply(change, error);
  return isRefusal(error)
    ? overriding(conditions, change, { state: "Blocked", reason: "WriteRefused", message })
    : overriding(conditions, change, { state: "Pending", reason: "WriteFailed", message });
}

/** The causes that `afterFailure` has put among these conditions, by the key of the object. */
export function failedWritesIn(conditions: readonly ObjectCondition[]): Map<string, string> {
  const failed = conditions.filter(({ reason }) => reason === "WriteRefused" || reason === "WriteFailed");
  return new Map(failed.map(({ object, message = "" }) => [keyOf(object), message.replace(RETRYING, "")]));
}

export function afterReverts(conditions: ObjectCondition[], change: Change): ObjectCondition[] {
  const who = change.conflictingManager === undefined
    ? "another controller"
    : `the field manager ${quote(change.conflictingManager)}`;
  const message = `${describe(change.object)} keeps being reverted by ${who}, so keywake repairs it ever more ` +
    "slowly; make that controller ignore the fields that keywake writes";
  return overriding(conditions, change, { state: "Blocked", reason: "Reverted", message });
}

/** The key could not be evaluated, so its last conditions can no longer be trusted. */
export function afterError(conditions: readonly ObjectCondition[], error: unknown): ObjectCondition[] {
  const message = `${messageOf(error)}${RETRYING}`;
  return conditions.map(({ object, source }) => ({ object, source, state: "Pending", reason: "Error", message }));
}

/** Only a restart, or a change that names whom to warn, stalls its key. Without an error, the revert limiter holds it. */
export function failureOfChange(change: Change, began: number, error?: unknown): Failure[] {
  if (change.action !== "restart" && change.warn === undefined) return [];
  if (error === undefined || isRefusal(error)) return [{ began, stallsAtOnce: true, warnings: [] }];
  const [on, subject, message] = [change.warn ?? change.object, keyOf(change.object), cannotApply(change, error)];
  return [{ began, stallsAtOnce: true, warnings: [{ on, reason: "WriteFailed", message, subject }] }];
}

export function failureOfEvaluation(affected: Ref[], began: number, error: unknown): Failure {
  const message = `Cannot tell what is to be done: ${messageOf(error)}${RETRYING}`;
  return {
    began,
    stallsAtOnce: false,
    warnings: affected.map((on) => ({ on, reason: "Error", message, subject: "" })),
  };
}

function cannotApply({ action, object }: Change, error: unknown): string {
  return `Cannot ${action} ${describe(object)}: ${messageOf(error)}${RETRYING}`;
}

/** Replaces the Pending conditions of the change's object, which were waiting for that change. */
function overriding(conditions: ObjectCondition[], change: Change, condition: Condition): ObjectCondition[] {
  const warn = condition.state === "Blocked" ? change.warn ?? change.object : undefined;
  const waiting = conditions.filter((each) => each.state === "Pending" && sameRef(each.object, change.object));
  const links = waiting.length > 0
    ? waiting.map(({ source, unshared }) => ({ source, ...unshared && { unshared } }))
    : [{ source: change.source }];
  return [
    ...conditions.filter((each) => !waiting.includes(each)),
    ...links.map((link) => ({ object: change.object, ...link, ...condition, warn })),
  ];
}
