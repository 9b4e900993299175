import { messageOf, UserError } from "../errors.ts";
import { Client } from "../kube/client.ts";
import type { Connection } from "../kube/connection.ts";
import { ApiError, NetworkError } from "../kube/errors.ts";
import { explainConnectFault } from "./connect_fault.ts";

const DEADLINE = 10_000;

/** Behind a proxy, the only address that keywake itself resolves and connects to is the proxy's. */
const PROXY_FAULT = /tunnel|socks|bad response|proxy (auth|conn)|refused|dns error|ENOTFOUND|EAI_AGAIN/i;

const FIXES = {
  refused: "check that the cluster is running and the context is the right one",
  unresolved: "check the kubeconfig's server, and your network",
  untrusted: "check the kubeconfig's certificate-authority",
  otherName: "correct the kubeconfig's server or tls-server-name",
  expired: "renew it, or check this machine's clock",
  notTls: "check the scheme and port of the kubeconfig's server",
};

/** Checks that the API server answers and accepts the credentials, so that a mistake ends the command at once. */
export async function logIn(connection: Connection): Promise<Client> {
  const client = new Client(connection);
  try {
    // Every authenticated user may read /api, and no anonymous one.
    await client.request({ method: "GET", path: "/api", silence: DEADLINE });
    return client;
  } catch (error) {
    const server = `API server at ${connection.server}`;
    if (error instanceof ApiError) throw new UserError(`The ${server} ${explainAnswer(error)}`);
    if (!(error instanceof NetworkError)) throw error;
    const cause = connection.proxied && PROXY_FAULT.test(error.message)
      ? "the proxy did not connect to it; check proxy-url, or HTTPS_PROXY and NO_PROXY"
      : explainConnectFault(error.message, FIXES) ?? messageOf(error);
    throw new UserError(`Cannot reach the ${server}: ${cause}`);
  }
}

/** An API server that has lost its etcd accepts the login, and fails only the requests that follow. */
export function cannotRead(error: unknown): never {
  if (!(error instanceof ApiError || error instanceof NetworkError)) throw error;
  throw new UserError(`Cannot read the cluster: ${error.message}`);
}

function explainAnswer({ code, message }: ApiError): string {
  if (code === 401) return "refused the login (401 Unauthorized); the token or certificate is wrong or has expired";
  if (code === 403 && message.includes("system:anonymous")) {
    return "refused the login (403 Forbidden), since it was sent no credential; check the context's user";
  }
  if (code === 403) return `refused the login (403 Forbidden): ${message}`;
  if (code < 500 && code !== 429) return `answered ${code} for /api; check that the kubeconfig's server is a cluster`;
  return `is not working (${code}): ${message}`;
}
