import type { Outgoing } from "../connection.ts";
import type { ClientCertificate } from "./credential.ts";

/** Where a server is, and how to verify it. */
export interface Endpoint {
  /** Has no final slash, password or query. It may have a path, as behind Rancher. */
  server: string;
  /** CA certificates in PEM form. */
  ca?: string;
  serverName?: string;
  skipVerify?: boolean;
  proxy?: URL;
  certificate?: ClientCertificate;
}

/** The sockets to one endpoint. */
export interface Pool {
  /** `headers` replaces the request's own. It is a list, because a name can repeat. */
  fetch(path: string, request: Omit<Outgoing, "headers">, headers: [string, string][]): Promise<Response>;
  /** Closes idle sockets. Requests in flight carry on. */
  close(): void;
}
