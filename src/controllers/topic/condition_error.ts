import type { Condition } from "../../runtime/result.ts";

/** These may pass with nobody's help, so they are retried soon and do not end a wait. */
const PASSING = ["GatewayUnreachable", "GatewayError"];

/** Why a store or a topic cannot be served. The message never quotes a URI, a login or a gateway's reply. */
export class ConditionError extends Error {
  override name = "Problem";

  constructor(readonly reason: string, message: string) {
    super(message);
  }

  static from({ reason = "", message = "" }: Condition): ConditionError {
    return new ConditionError(reason, message);
  }

  get passing(): boolean {
    return PASSING.includes(this.reason);
  }

  get condition(): Condition {
    return failure(this.reason, this.message);
  }
}

export function failure(reason: string, message: string): Condition {
  return { state: PASSING.includes(reason) ? "Pending" : "Blocked", reason, message };
}

/** For `.catch`: makes a ConditionError the result, and lets anything else through. */
export function asResult(error: unknown): ConditionError {
  if (error instanceof ConditionError) return error;
  throw error;
}
