import { openNativePool } from "./native_pool.ts";
import type { Endpoint, Pool } from "./pool.ts";
import { proxyFor } from "./proxy.ts";

/** kubectl accepts these and Deno's client does not: an X.509 v1 certificate, and a server certificate with CA:TRUE. */
const TOO_STRICT = /UnsupportedCertVersion|CaUsedAsEndEntity/;

/** Uses Deno's client wherever it can do the job, and else node:https. Throws if a certificate is unusable. */
export function openPool(given: Endpoint): Pool {
  const endpoint = { ...given, proxy: given.proxy ?? proxyFor(new URL(given.server)) };
  let native: Pool | undefined;
  let node: Promise<Pool> | undefined;
  const giveUpNative = (error?: unknown) => {
    if (error !== undefined && !isTooStrict(error)) throw error;
    native?.close();
    native = undefined;
  };
  try {
    native = openNativePool(endpoint);
  } catch (error) {
    giveUpNative(error);
  }
  if (endpoint.server.startsWith("https:") && (endpoint.skipVerify || endpoint.serverName)) giveUpNative();

  return {
    async fetch(...request) {
      try {
        if (native) return await native.fetch(...request);
      } catch (error) {
        // The handshake failed, so nothing was sent.
        giveUpNative(error);
      }
      node ??= import("./node_pool.ts").then(({ openNodePool }) => openNodePool(endpoint));
      return (await node).fetch(...request);
    },
    close() {
      native?.close();
      node?.then((pool) => pool.close(), () => {});
    },
  };
}

function isTooStrict(error: unknown): boolean {
  return error instanceof Error && (TOO_STRICT.test(error.message) || isTooStrict(error.cause));
}
