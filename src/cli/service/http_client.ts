import * as v from "valibot";
import { messageOf, UserError } from "../../errors.ts";
import { ErrorSchema } from "../../http/operations.ts";
import type { CredentialSource } from "../../kube/connect/credential.ts";
import type { Endpoint } from "../../kube/connect/pool.ts";
import { PooledConnection } from "../../kube/connect/pooled_connection.ts";
import { explainConnectFault } from "../connect_fault.ts";
import { NotFound } from "./service.ts";
import { OWN_TOKEN } from "./token.ts";

/** The default deadline of a request, in milliseconds. The server gives up waiting for its caches after 20 s. */
export const PATIENCE = 40_000;
/** The longest line of a reply, in characters. A trace of 5,000 copies has about a million. */
const LONGEST_LINE = 128 << 20;

const FIXES = {
  refused: "check the port, and that a port-forward still runs",
  unresolved: "check the address, and your network",
  untrusted: "name that with --certificate-authority",
  otherName: "call it by that name",
  expired: "renew it, or check this machine's clock",
  notTls: "check the scheme and the port",
};

/** No answer has come, and one may come if the request is made again. */
export class Unanswered extends UserError {
  constructor(message: string, readonly neverConnected = false) {
    super(message);
  }
}

/** The token is valid, but its user lacks the right. */
export class Forbidden extends UserError {}

export interface Call {
  method: string;
  /** The path, with its query string. */
  path: string;
  /** The deadline for the whole reply, in milliseconds. */
  deadline?: number;
}

/** Calls a running keywake. It follows no redirect, and no error of its own holds the token. */
export class HttpClient {
  readonly #connection: PooledConnection;
  readonly #tokens = new Set<string>();

  constructor(private readonly endpoint: Endpoint, tokenSource: (closing: AbortSignal) => CredentialSource) {
    this.#connection = new PooledConnection(endpoint, (closing) => {
      const source = tokenSource(closing);
      return async () => {
        const credential = await source();
        this.#tokens.add(credential.authorization?.replace(/^Bearer /, "") ?? "");
        return credential;
      };
    }, [["accept", "application/json"], ["cache-control", "no-store"], ["user-agent", "keywake"]]);
  }

  /** Gets the token first, since a login plugin may take longer than a request. */
  async open(): Promise<void> {
    await this.#connection.open();
  }

  close(): void {
    this.#connection.close();
  }

  /** The reply as it came, so that a newer keywake's fields are kept. Any status but `expected` is an error. */
  async ask<T>(call: Call, expected: number, schema: v.GenericSchema<T>): Promise<T> {
    for await (const { status, body } of this.replies(call)) {
      if (status === expected && v.is(schema, body)) return body;
      throw this.failure(status, body);
    }
    throw new Unanswered(`${this.endpoint.server} sent an empty reply; check that it is keywake's address`);
  }

  /**
   * Yields each line of the reply as JSON. `body` is `undefined` for a line that is not JSON, or for an empty error.
   */
  async *replies({ method, path, deadline = PATIENCE }: Call): AsyncGenerator<{ status: number; body: unknown }> {
    const { server } = this.endpoint;
    const signal = AbortSignal.timeout(Math.ceil(deadline));
    try {
      const { status, ok, body } = await this.#connection.send(path, { method, headers: {}, signal });
      for await (const line of linesOf(body)) yield { status, body: jsonIn(line) };
      if (!ok) yield { status, body: undefined };
    } catch (error) {
      if (error instanceof UserError) throw error;
      const said = messageOf(error instanceof Error && error.cause instanceof Error ? error.cause : error);
      const fault = explainConnectFault(said, FIXES);
      if (fault) throw new Unanswered(`Cannot reach keywake at ${server}: ${fault}`, true);
      const cause = signal.aborted ? "no answer came in time" : this.#redacted(said);
      const doubt = method === "GET" ? "" : "; the request may have been carried out";
      throw new Unanswered(`Lost the connection to keywake at ${server}: ${cause}${doubt}`);
    }
  }

  /** The error for a reply that is not the one that was asked for. Only keywake's own kind of error is quoted. */
  failure(status: number, body: unknown): UserError {
    const { server } = this.endpoint;
    if (!v.is(ErrorSchema, body)) {
      if (status >= 300 && status < 400) {
        return new UserError(`${server} redirects (${status}), and a token is not sent on; give the final address`);
      }
      const message =
        `${server} answered ${status}, and not as keywake does; check the address, and any proxy before it`;
      return status >= 500 || status === 429 || status === 408 ? new Unanswered(message) : new UserError(message);
    }
    const message = this.#redacted(body.error);
    switch (body.reason) {
      case "NotFound":
        return new NotFound(message);
      case "Forbidden":
        return new Forbidden(message);
      case "Unauthorized":
        return new UserError(/static tokens/.test(message) ? message : `${message}; ${OWN_TOKEN}`);
      case "UnknownPath":
        return new UserError(`The keywake at ${server} has no route for this command; check the path, or upgrade it`);
      case "NotReady":
      case "Unavailable":
      case "Stopping":
      case "TooManyRequests":
      case "TooManyWaiters":
        return new Unanswered(message);
      default:
        return new UserError(message);
    }
  }

  #redacted(text: string): string {
    return [...this.#tokens].reduce((rest, token) => rest.replaceAll(token, "…"), text);
  }
}

/** The lines that are not empty. */
async function* linesOf(body: ReadableStream<Uint8Array> | null): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let open = "";
  for await (const chunk of body ?? []) {
    const [first = "", ...others] = decoder.decode(chunk, { stream: true }).split("\n");
    const lines = [open + first, ...others];
    open = lines.pop() ?? "";
    if (open.length > LONGEST_LINE) throw new UserError("The reply is too long to be keywake's; check --server");
    yield* lines.filter((line) => line.trim() !== "");
  }
  if (open.trim() !== "") yield open;
}

function jsonIn(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}
