import { type Address, type Handler, hostAndPort, type Listener, listenHttp, listenHttps } from "../listener.ts";
import type { KeyFiles } from "./key_files.ts";

const FLAG = "--listen";

export async function serve(handler: Handler, address: Address, keyFiles?: KeyFiles) {
  const listener = await (keyFiles ? serveHttps(handler, address, keyFiles) : listenHttp(handler, address, FLAG));
  return { ...listener, url: `${keyFiles ? "https" : "http"}://${hostAndPort(listener.address)}` };
}

async function serveHttps(handler: Handler, address: Address, keyFiles: KeyFiles): Promise<Listener> {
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
