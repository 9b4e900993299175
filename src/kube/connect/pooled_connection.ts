import { until } from "../../time.ts";
import type { Connection, Outgoing } from "../connection.ts";
import { type ClientCertificate, type Credential, CredentialCache, type CredentialSource } from "./credential.ts";
import { openPool } from "./open_pool.ts";
import type { Endpoint, Pool } from "./pool.ts";

export class PooledConnection implements Connection {
  readonly server: string;
  readonly #closing = new AbortController();
  readonly #credentials: CredentialCache;
  #pool?: Pool;
  #poolCertificate?: ClientCertificate;

  constructor(
    private readonly endpoint: Endpoint,
    source: (closing: AbortSignal) => CredentialSource,
    /** Sent with every request. */
    private readonly headers: [string, string][],
  ) {
    this.server = endpoint.server;
    this.#credentials = new CredentialCache(source(this.#closing.signal));
  }

  /** Obtains a first credential, so that a failed login or an unusable certificate is reported before any request. */
  async open(): Promise<this> {
    this.#poolFor((await this.#credentials.renew()).certificate);
    return this;
  }

  async send(path: string, request: Outgoing): Promise<Response> {
    // A request can stop waiting at its own deadline; the renewal carries on for the others.
    const renew = () => until(this.#credentials.renew(), request.signal);
    const credential = this.#credentials.fresh ?? await renew();
    const response = await this.#sendAs(credential, path, request);
    if (response.status !== 401) return response;

    // A 401 changed nothing on the server, so any request is safe to send again with a newer credential.
    this.#credentials.refuse(credential);
    const discard = () => response.body?.cancel().catch(() => {});
    const renewed = this.#credentials.fresh ?? await renew().catch(async (error) => {
      await discard();
      throw error;
    });
    const same = renewed.authorization === credential.authorization;
    if (same && sameCertificate(renewed.certificate, credential.certificate)) return response;
    const retry = this.#sendAs(renewed, path, request);
    discard();
    return await retry;
  }

  reconnect(): void {
    this.#pool?.close();
    this.#pool = undefined;
  }

  close(): void {
    this.#closing.abort();
    this.reconnect();
  }

  /** Never awaits, so that `reconnect` cannot close the pool between its choice and its use. */
  #sendAs({ authorization, certificate }: Credential, path: string, request: Outgoing): Promise<Response> {
    const headers = [...Object.entries(request.headers), ...this.headers];
    if (authorization) headers.push(["authorization", authorization]);
    return this.#poolFor(certificate).fetch(path, request, headers);
  }

  #poolFor(certificate: ClientCertificate | undefined): Pool {
    if (this.#closing.signal.aborted) throw new Error("The connection to the API server was closed");
    if (!sameCertificate(certificate, this.#poolCertificate)) this.reconnect();
    this.#poolCertificate = certificate;
    return this.#pool ??= openPool({ ...this.endpoint, certificate });
  }
}

function sameCertificate(a: ClientCertificate | undefined, b: ClientCertificate | undefined): boolean {
  return a?.cert === b?.cert && a?.key === b?.key;
}
