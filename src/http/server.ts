import { type Address, cannotListen, DRAIN_TIME, type Handler, hostAndPort, type Listener } from "../listener.ts";
import { until } from "../time.ts";
import type { KeyFiles } from "./key_files.ts";

const FLAG = "--listen";

export async function serve(handler: Handler, address: Address, keyFiles?: KeyFiles) {
  const listener = keyFiles ? await serveHttps(handler, address, keyFiles) : serveHttp(handler, address);
  return { ...listener, url: `${keyFiles ? "https" : "http"}://${hostAndPort(listener.address)}` };
}

function serveHttp(handler: Handler, address: Address): Listener {
  try {
    const server = Deno.serve({ ...address, onListen: () => {} }, handler);
    return {
      address: server.addr,
      close: () => until(server.shutdown(), AbortSignal.timeout(DRAIN_TIME)).catch(() => {}),
    };
  } catch (error) {
    throw cannotListen(address, FLAG, error);
  }
}

async function serveHttps(handler: Handler, address: Address, keyFiles: KeyFiles): Promise<Listener> {
  const { listenHttps } = await import("../https_listener.ts");
  const listener = await listenHttps(handler, address, FLAG);
  const closing = new AbortController();
  void keyFiles.follow(listener.use, closing.signal);
  return {
    address: listener.address,
    close() {
      closing.abort();
      return listener.close();
    },
  };
}
