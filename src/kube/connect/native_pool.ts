import { UserError } from "../../errors.ts";
import type { Endpoint, Pool } from "./pool.ts";
import { bareHost } from "./proxy.ts";

/** Common load balancers silently drop a socket that has been idle for 60s. */
const IDLE_TIMEOUT = 30_000;

/** Deno's own client costs the least, but it cannot skip verification or verify another name. */
export function openNativePool(endpoint: Endpoint): Pool {
  const client = createClient(endpoint);
  return {
    fetch: (path, { method, body, signal }, headers) =>
      fetch(endpoint.server + path, { method, body, signal, headers, client, redirect: "manual" }),
    close: () => client.close(),
  };
}

function createClient({ server, ca, proxy, certificate }: Endpoint): Deno.HttpClient {
  // A new client reads the proxy variables by Deno's rules, and only NO_PROXY can make it follow `proxy` instead.
  const { NO_PROXY, ...env } = Deno.env.toObject();
  const overrule = NO_PROXY !== undefined || Object.keys(env).some((name) => /_proxy$/i.test(name));
  if (overrule) Deno.env.set("NO_PROXY", proxy ? "none.invalid" : bareHost(new URL(server)));
  try {
    return Deno.createHttpClient({
      caCerts: ca ? [ca] : [],
      ...certificate,
      proxy: proxy && proxyOptions(proxy),
      // HTTP/1.1 costs both sides less CPU, and a socket that goes silent then stalls one request, not all.
      http2: false,
      poolIdleTimeout: IDLE_TIMEOUT,
    });
  } catch (error) {
    throw new UserError(
      "Cannot use the kubeconfig's certificates; check that each is whole, and that the client key is not encrypted " +
        "and belongs to the client certificate",
      { cause: error },
    );
  } finally {
    if (NO_PROXY !== undefined) Deno.env.set("NO_PROXY", NO_PROXY);
    else if (overrule) Deno.env.delete("NO_PROXY");
  }
}

export function proxyOptions({ protocol, host, username, password }: URL): Deno.Proxy {
  const basicAuth = { username: decodeURIComponent(username), password: decodeURIComponent(password) };
  return { url: `${protocol}//${host}`, basicAuth: username ? basicAuth : undefined };
}
