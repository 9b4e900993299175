import { messageOf, UserError } from "./errors.ts";

export type Handler = (request: Request) => Response | Promise<Response>;

export interface Address {
  hostname: string;
  /** 0 takes any free port. */
  port: number;
}

export interface Listener {
  /** The bound address, whose port is never 0. */
  readonly address: Address;
  /** Stops listening, and gives requests in flight `DRAIN_TIME` to finish. */
  close(): Promise<void>;
}

/** A client that never finishes its request must not hold up the exit. */
export const DRAIN_TIME = 2000;

export function hostAndPort({ hostname, port }: Address): string {
  return `${hostname.includes(":") ? `[${hostname}]` : hostname}:${port}`;
}

/** `flag` names the flag that gave the address. */
export function cannotListen(address: Address, flag: string, error: unknown): UserError {
  const causes = new Map([
    ["EADDRINUSE", `the port is in use; choose another with ${flag}`],
    ["EADDRNOTAVAIL", `this machine has no such address; correct ${flag}`],
    ["EACCES", `this user may not; give ${flag} a port above 1023`],
  ]);
  const code = error instanceof Error && "code" in error ? String(error.code) : "";
  const cause = causes.get(code) ?? `${messageOf(error)}; correct ${flag}`;
  return new UserError(`Cannot listen on ${hostAndPort(address)}: ${cause}`);
}
