import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { Agent, request, type RequestOptions } from "node:https";
import { Readable } from "node:stream";
import { checkServerIdentity } from "node:tls";
import { HttpsProxyAgent } from "hpagent";
import { SocksProxyAgent } from "socks-proxy-agent";
import { UserError } from "../../errors.ts";
import { until } from "../../time.ts";
import type { Endpoint, Pool } from "./pool.ts";
import { bareHost } from "./proxy.ts";

const BODILESS = new Set([204, 205, 304]);

/** For what Deno's client cannot do. It costs more memory and CPU, so it is loaded on demand. */
export function openNodePool(endpoint: Endpoint): Pool {
  const { server, serverName: servername, skipVerify, certificate } = endpoint;
  const agent = createAgent(endpoint);
  const tls: RequestOptions = {
    // With nothing to verify, the public CAs need not be loaded.
    ca: skipVerify ? [] : endpoint.ca,
    ...certificate,
    servername,
    rejectUnauthorized: !skipVerify,
    // Through a SOCKS proxy, the default would verify an IP address as "localhost".
    checkServerIdentity: (_, peer) => checkServerIdentity(servername ?? bareHost(new URL(server)), peer),
  };
  return {
    async fetch(path, { method, body, signal }, headers) {
      // Deno's node:https would encode such a header twice, and so name another user.
      if (headers.some(([, value]) => /[\x80-\xff]/.test(value))) {
        throw new UserError("With this kubeconfig's TLS settings, the names to impersonate must be in ASCII");
      }
      const send = () =>
        new Promise<IncomingMessage>((resolve, reject) => {
          const outgoing = request(server + path, { agent, method, signal, ...tls }, resolve);
          for (const [name, value] of headers) outgoing.appendHeader(name, value);
          outgoing.on("error", reject).end(body);
        });
      const reply = send().catch(async (error) => {
        // Deno calls every server certificate with CA:TRUE self-signed, and accepts one only if it is among the CAs.
        if (error.code !== "DEPTH_ZERO_SELF_SIGNED_CERT") throw error;
        const { verifyCaAsServer } = await import("./ca_as_server.ts");
        tls.ca = `${endpoint.ca}${verifyCaAsServer(await serverCertificate(endpoint, signal), endpoint.ca)}`;
        return send();
      });
      // A request that still waits for a proxy's tunnel does not notice its own signal.
      return toResponse(await until(reply, signal));
    },
    close() {
      // `destroy` would cut the requests in flight as well. This way each busy socket closes when it is done.
      agent.maxFreeSockets = 0;
      for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
    },
  };
}

function createAgent({ proxy }: Endpoint): Agent | SocksProxyAgent {
  if (!proxy) return new Agent({ keepAlive: true });
  if (proxy.protocol === "socks5h:") return new SocksProxyAgent(proxy, { keepAlive: true });
  return new HttpsProxyAgent({ keepAlive: true, proxy });
}

/** Only shakes hands. The agent is a new one, so that the unverified socket can never carry a request. */
async function serverCertificate(endpoint: Endpoint, signal: AbortSignal): Promise<Uint8Array> {
  const options = { agent: createAgent(endpoint), servername: endpoint.serverName, rejectUnauthorized: false, signal };
  const probe = request(endpoint.server, options).on("error", () => {});
  try {
    const [socket] = await once(probe, "socket");
    await once(socket, "secureConnect", { signal });
    return socket.getPeerCertificate().raw;
  } finally {
    probe.destroy();
  }
}

function toResponse(reply: IncomingMessage): Response {
  const { statusCode: status = 0 } = reply;
  const headers = Object.entries(reply.headers).map(([name, value]) => [name, String(value)]);
  if (!BODILESS.has(status)) return new Response(Readable.toWeb(reply) as ReadableStream, { status, headers });
  reply.resume();
  return new Response(null, { status, headers });
}
