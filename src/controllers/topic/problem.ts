import type { Condition } from "../../runtime/result.ts";

/** These may pass with nobody's help, so they are retried soon and do not end a wait. */
const PASSING = ["GatewayUnreachable", "GatewayError"];

/** Why a store or a topic cannot be served. The message never quotes a URI, a login or a gateway's reply. */
export class Problem extends Error {
  override name = "Problem";

  constructor(readonly reason: string, message: string) {
    super(message);
  }

  static from({ reason = "", message = "" }: Condition): Problem {
    return new Problem(reason, message);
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

/** For `.catch`: makes a Problem the result, and lets anything else through. */
export function asResult(error: unknown): Problem {
  if (error instanceof Problem) return error;
  throw error;
}
