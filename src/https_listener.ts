import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { type Address, cannotListen, DRAIN_TIME, type Handler, type Listener } from "./listener.ts";
import { until } from "./time.ts";

/** Longer than the 90s idle timeout of Go's clients, so that none sends a request on a connection that is closing. */
const IDLE_TIMEOUT = 120_000;
/** As in `Deno.serve`. A token that lists many groups does not fit in Node's 16 KiB. */
const LARGEST_HEADERS = 64 << 10;

export interface KeyPair {
  cert: string;
  key: string;
}

interface HttpsListener extends Listener {
  /** New connections get this certificate. Until there is one, handshakes fail. */
  use(pair: KeyPair): void;
}

/** Through node:https, because `Deno.serve` cannot change its certificate without closing its port. */
export async function listenHttps(handler: Handler, address: Address, flag: string): Promise<HttpsListener> {
  const server = createServer(
    { keepAliveTimeout: IDLE_TIMEOUT, maxHeaderSize: LARGEST_HEADERS },
    getRequestListener(handler, { overrideGlobalObjects: false }),
  );
  await once(server.listen(address.port, address.hostname), "listening").catch((error) => {
    throw cannotListen(address, flag, error);
  });
  const { address: hostname, port } = server.address() as AddressInfo;
  return {
    address: { hostname, port },
    use: ({ cert, key }) => server.setSecureContext({ cert, key }),
    async close() {
      const closed = once(server.close(), "close");
      await until(closed, AbortSignal.timeout(DRAIN_TIME)).catch(() => server.closeAllConnections());
    },
  };
}
