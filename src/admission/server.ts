import { type Address, type Listener, listenHttps } from "../listener.ts";
import type { Caches } from "../runtime/reconciler.ts";
import { createAdmissionApp, LARGEST_REVIEW } from "./app.ts";
import { inject } from "./inject.ts";
import { followKeyPair } from "./key_pair.ts";
import { validate } from "./validate.ts";

export async function serveAdmission(caches: Caches, address: Address): Promise<Listener> {
  const app = createAdmissionApp({
    validate: (request) => validate(request, caches.settings),
    inject: (request) => inject(request, caches),
  });
  const listener = await listenHttps(app, address, "--admission-listen", LARGEST_REVIEW);
  const closing = new AbortController();
  followKeyPair(caches, listener.use, closing.signal);
  return {
    address: listener.address,
    close() {
      closing.abort();
      return listener.close();
    },
  };
}
