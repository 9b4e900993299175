import type { ContentfulStatusCode } from "hono/utils/http-status";

/** An error whose message the caller may see. Any other error becomes a 500 with no details. */
export class HttpError extends Error {
  override name = "HttpError";

  constructor(
    readonly status: ContentfulStatusCode,
    readonly reason: string,
    message: string,
    readonly headers: Record<string, string> = {},
  ) {
    super(message);
  }

  toResponse(): Response {
    const { status, reason, message, headers } = this;
    return Response.json({ error: message, reason }, { status, headers });
  }
}

export function invalidParameter(message: string): HttpError {
  return new HttpError(400, "InvalidParameter", message);
}

/** Nobody receives it. It ends the request without the logged error that any other cause would get. */
export function hungUp(): HttpError {
  return new HttpError(400, "HungUp", "The caller has hung up");
}

export function unauthorized(message: string): HttpError {
  return new HttpError(401, "Unauthorized", message, { "www-authenticate": 'Bearer realm="keywake"' });
}
