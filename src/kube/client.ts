import { messageOf, UserError } from "../errors.ts";
import { counter } from "../metrics.ts";
import { SYSTEM_CLOCK } from "../time.ts";
import { chunkReader } from "./chunk_reader.ts";
import type { Connection } from "./connection.ts";
import { Deadline } from "./deadline.ts";
import { ApiError, errorFromStatus, hasCode, NetworkError, violatesBudget } from "./errors.ts";
import { parseJson } from "./json_stream.ts";

const requests = counter("api_requests_total", "Requests sent to the API server.", ["verb", "resource", "code"]);

const DEFAULT_DEADLINE = 30_000;
const THROTTLED_TRIES = 5;

/** The leader's permission to write. It can lapse between two tries of one request, or during a request. */
export interface Permit {
  readonly signal: AbortSignal;
  /** Throws unless the permission still holds at this instant. */
  assert(): void;
}

export interface ApiRequest {
  method: string;
  path: string;
  body?: unknown;
  accept?: string;
  /** The labels of the request metric; by default the method, and the last part of the path. */
  verb?: string;
  resource?: string;
  signal?: AbortSignal;
  permit?: Permit;
  /** How long the server may stay silent, in milliseconds. */
  silence?: number;
}

/** Sends requests to the API server, each with a deadline, and waits as asked when throttled. */
export class Client {
  /** The pending requests that were sent since a watch last went silent. */
  #unanswered = new Set<Deadline>();

  constructor(readonly connection: Connection, private readonly deadline = DEFAULT_DEADLINE) {}

  async request(request: ApiRequest): Promise<unknown> {
    const [response, deadline, peers] = await this.#open(request);
    // The connection can also go silent between a reply's headers and its body.
    peers.add(deadline);
    try {
      return parseJson(await response.text());
    } catch (error) {
      throw this.#explain(error, deadline);
    } finally {
      peers.delete(deadline);
      deadline.end();
    }
  }

  /** Resolves once the server has accepted the request; the caller must then iterate. A chunk's buffer is reused. */
  async stream(request: ApiRequest): Promise<AsyncGenerator<Uint8Array>> {
    const [response, deadline] = await this.#open(request);
    return this.#chunks(response, deadline);
  }

  async *#chunks(response: Response, deadline: Deadline): AsyncGenerator<Uint8Array> {
    const reader = chunkReader(response.body ?? new Blob().stream());
    try {
      for (let chunk = await reader.next(); chunk !== undefined; chunk = await reader.next()) {
        deadline.extend();
        yield chunk;
      }
    } catch (error) {
      throw this.#explain(error, deadline);
    } finally {
      deadline.end();
      reader.close();
    }
  }

  async #open(request: ApiRequest): Promise<[Response, Deadline, Set<Deadline>]> {
    const signal = request.permit?.signal ?? request.signal;
    for (let tries = 1;; tries++) {
      request.permit?.assert();
      const peers = this.#unanswered;
      const deadline = new Deadline(request.silence ?? this.deadline, signal, () => this.#wentSilent(request, peers));
      peers.add(deadline);
      try {
        return [await this.#send(request, deadline.signal).finally(() => peers.delete(deadline)), deadline, peers];
      } catch (error) {
        deadline.end();
        if (!hasCode(error, 429) || violatesBudget(error) || tries === THROTTLED_TRIES) {
          throw this.#explain(error, deadline);
        }
        await SYSTEM_CLOCK.sleep(error.retryAfter || 1000, signal);
      }
    }
  }

  async #send({ method, path, body, accept, verb, resource }: ApiRequest, signal: AbortSignal): Promise<Response> {
    const headers: Record<string, string> = { "accept": accept ?? "application/json", "user-agent": "keywake" };
    if (body !== undefined) {
      headers["content-type"] = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    }
    let code = "none";
    const sentAt = SYSTEM_CLOCK.monotonic();
    try {
      const response = await this.connection.send(path, { method, headers, body: JSON.stringify(body), signal });
      code = String(response.status);
      if (response.ok) {
        SYSTEM_CLOCK.heardServer(response.headers.get("date"), sentAt);
        return response;
      }
      throw errorFromStatus(await response.json().catch(() => undefined), {
        code: response.status,
        retryAfter: parseRetryAfter(response.headers.get("retry-after")),
        sensitive: resource === "secrets" && method !== "GET",
      });
    } finally {
      requests.inc({ verb: verb ?? method.toLowerCase(), resource: resource ?? path.split("/").at(-1) ?? "", code });
    }
  }

  /** A silent watch means a dead network path, so pending requests are aborted too. Other requests may just be slow. */
  #wentSilent({ verb }: ApiRequest, peers: Set<Deadline>): void {
    this.connection.reconnect();
    if (verb !== "watch") return;
    if (peers === this.#unanswered) this.#unanswered = new Set();
    for (const peer of peers) peer.abort("the connection to the API server went silent");
  }

  #explain(error: unknown, deadline: Deadline): unknown {
    if (deadline.signal.aborted) return deadline.signal.reason;
    if (error instanceof ApiError || error instanceof NetworkError || error instanceof UserError) return error;
    const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
    return new NetworkError(messageOf(cause), { cause: error });
  }
}

/** The header holds seconds, or a date if a proxy set it. */
function parseRetryAfter(header: string | null): number {
  if (header === null) return 0;
  const milliseconds = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return milliseconds > 0 ? Math.min(milliseconds, 3600e3) : 0;
}
