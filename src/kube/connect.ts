import { UserError } from "../errors.ts";
import type { Target } from "./connect/client_node.ts";
import { findTarget, type Search } from "./connect/find_target.ts";
import { credentialSource, impersonationHeaders } from "./connect/login.ts";
import { readPem } from "./connect/pem.ts";
import type { Endpoint } from "./connect/pool.ts";
import { PooledConnection } from "./connect/pooled_connection.ts";
import { parseProxy, proxyFor } from "./connect/proxy.ts";
import type { Connection } from "./connection.ts";

/**
 * Finds the cluster as kubectl does and obtains a first credential, without yet sending a request.
 * A fault in the kubeconfig, its files or its login plugin is a `UserError` that quotes no credential.
 */
export async function connect(search: Search = {}): Promise<Connection> {
  const target = await findTarget(search);
  const { cluster, user, podNamespace, namespace = podNamespace } = target;
  const endpoint = await endpointOf(cluster);
  const headers = impersonationHeaders(user);
  if (cluster["disable-compression"]) headers.push(["accept-encoding", "identity"]);
  // Like kubectl, send no credential over plain HTTP: such a server is `kubectl proxy`, which adds its own.
  const login = endpoint.server.startsWith("https:") ? target : { cluster, user: {} };
  const connection = new PooledConnection(endpoint, (closing) => credentialSource(login, closing), headers);
  return Object.assign(await connection.open(), { podNamespace, namespace, proxied: !!endpoint.proxy });
}

async function endpointOf(cluster: Target["cluster"]): Promise<Endpoint> {
  const { server, proxyUrl, tlsServerName: serverName, skipTLSVerify: skipVerify } = cluster;
  const url = URL.parse(server.includes("://") ? server : `https://${server}`);
  // Neither URL is quoted in an error, because both can hold a password.
  if (!url || !["https:", "http:"].includes(url.protocol)) {
    throw new UserError("The kubeconfig's server is not a web address; write it like https://host:6443");
  }
  const proxy = proxyUrl ? parseProxy(proxyUrl) : proxyFor(url);
  if (proxyUrl && !proxy) {
    throw new UserError("The kubeconfig's proxy-url is not valid; start it with http://, https:// or socks5://");
  }
  const ca = await readPem("certificate-authority", cluster.caData, cluster.caFile);
  if (ca && skipVerify) {
    throw new UserError("The kubeconfig has both a certificate-authority and insecure-skip-tls-verify; remove one");
  }
  return { server: url.origin + url.pathname.replace(/\/+$/, ""), ca, serverName, skipVerify, proxy };
}
