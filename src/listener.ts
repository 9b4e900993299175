// Servers are Node's. `Deno.serve` cannot change its certificate without closing its port, and in a compiled executable
// it logs a warning of its own once a handler has asked whether the caller hung up.
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { limitConnections } from "./connections.ts";
import { messageOf, UserError } from "./errors.ts";
import { until } from "./time.ts";

export type Handler = (request: Request) => Response | Promise<Response>;

export interface Address {
  hostname: string;
  /** 0 takes any free port. */
  port: number;
}

export interface KeyPair {
  cert: string;
  key: string;
}

export interface Listener {
  /** The bound address, whose port is never 0. */
  readonly address: Address;
  /** Stops listening, and gives requests in flight `DRAIN_TIME` to finish. */
  close(): Promise<void>;
}

interface HttpsListener extends Listener {
  /** New connections get this certificate. Until there is one, handshakes fail. */
  use(pair: KeyPair): void;
}

/** A client that never finishes its request must not hold up the exit. */
const DRAIN_TIME = 2000;

const OPTIONS = {
  // Longer than the 90s idle timeout of Go's clients, so that none sends a request on a connection that is closing.
  keepAliveTimeout: 120_000,
  // A token that lists many groups does not fit in Node's 16 KiB.
  maxHeaderSize: 64 << 10,
  // These limit the time to send a request. The reply, such as that of a wait, may take any time.
  headersTimeout: 10_000,
  requestTimeout: 30_000,
  connectionsCheckingInterval: 2000,
  // Off, since Deno's timer keeps a closed connection in memory until it fires. `limitConnections` has its own.
  handshakeTimeout: -1,
};

export function hostAndPort({ hostname, port }: Address): string {
  return `${hostname.includes(":") ? `[${hostname}]` : hostname}:${port}`;
}

/** `flag` names the flag that gave the address. */
export function listenHttp(handler: Handler, address: Address, flag: string): Promise<Listener> {
  const server = http.createServer(OPTIONS);
  limitConnections(server, 0);
  return listen(server, handler, address, flag);
}

/** `largestBody` is for a handler that reads the body of a caller without a token. */
export async function listenHttps(
  handler: Handler,
  address: Address,
  flag: string,
  largestBody = 0,
): Promise<HttpsListener> {
  const server = https.createServer(OPTIONS);
  limitConnections(server, largestBody);
  const listener = await listen(server, handler, address, flag);
  return { ...listener, use: ({ cert, key }) => server.setSecureContext({ cert, key }) };
}

async function listen(server: http.Server, handler: Handler, address: Address, flag: string): Promise<Listener> {
  server.on("request", getRequestListener(handler, { overrideGlobalObjects: false }));
  await once(server.listen(address.port, address.hostname), "listening").catch((error) => {
    throw cannotListen(address, flag, error);
  });
  const { address: hostname, port } = server.address() as AddressInfo;
  return {
    address: { hostname, port },
    async close() {
      const closed = once(server.close(), "close");
      await until(closed, AbortSignal.timeout(DRAIN_TIME)).catch(() => server.closeAllConnections());
    },
  };
}

function cannotListen(address: Address, flag: string, error: unknown): UserError {
  const causes = new Map([
    ["EADDRINUSE", `the port is in use; choose another with ${flag}`],
    ["EADDRNOTAVAIL", `this machine has no such address; correct ${flag}`],
    ["EACCES", `this user may not; give ${flag} a port above 1023`],
  ]);
  const code = error instanceof Error && "code" in error ? String(error.code) : "";
  const cause = causes.get(code) ?? `${messageOf(error)}; correct ${flag}`;
  return new UserError(`Cannot listen on ${hostAndPort(address)}: ${cause}`);
}
