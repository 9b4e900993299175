import { describe, keyOf, sameRef } from "../../api/ref.ts";
import { quote } from "../../api/text.ts";
import { messageOf } from "../../errors.ts";
import { ApiError, hasCode, NetworkError } from "../../kube/errors.ts";
import type { Change, Condition, ObjectCondition } from "../result.ts";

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
  const message = `Cannot ${change.action} ${describe(change.object)}: ${messageOf(error)}${RETRYING}`;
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
