import type { Condition } from "../../runtime/result.ts";

/** These failures may pass by themselves, so they are retried soon and do not end a wait. */
const TRANSIENT = ["GatewayUnreachable", "GatewayError"];

/** Why a store or a topic cannot be served. The message never quotes a URI, a login or a gateway's reply. */
export class ConditionError extends Error {
  override name = "ConditionError";

  constructor(readonly reason: string, message: string) {
    super(message);
  }

  static from({ reason = "", message = "" }: Condition): ConditionError {
    return new ConditionError(reason, message);
  }
}

export function failure(reason: string, message: string): Condition {
  return { state: TRANSIENT.includes(reason) ? "Pending" : "Blocked", reason, message };
}

/** For `.catch`: turns a `ConditionError` into its condition, and rethrows anything else. */
export function toCondition(error: unknown): Condition {
  if (error instanceof ConditionError) return failure(error.reason, error.message);
  throw error;
}
