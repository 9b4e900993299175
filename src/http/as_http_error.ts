import { messageOf, UserError } from "../errors.ts";
import { ApiError, NetworkError } from "../kube/errors.ts";
import { getLogger } from "../log.ts";
import { Refusal } from "../query/history.ts";
import { Stale } from "../runtime/result.ts";
import { HttpError } from "./http_error.ts";

const log = getLogger("http");

/** What a caller is told of an error. */
export function asHttpError(error: unknown, path: string): HttpError {
  if (error instanceof HttpError) return error;
  if (error instanceof Refusal) {
    return new HttpError(error.reason === "NotASource" ? 400 : 409, error.reason, error.message);
  }
  if ([ApiError, NetworkError, UserError, Stale].some((type) => error instanceof type)) {
    return new HttpError(503, "Unavailable", `keywake cannot read from the API server: ${messageOf(error)}`);
  }
  log.error("A request failed", { path, error });
  return new HttpError(500, "InternalError", "keywake failed to handle this request; its log has the cause");
}

/** For `.catch`: gives a `UserError` this reason. It is the caller's mistake and no outage, so it must not be a 503. */
export function asRefusal(reason: string): (error: unknown) => never {
  return (error) => {
    throw error instanceof UserError ? new Refusal(reason, error.message) : error;
  };
}
