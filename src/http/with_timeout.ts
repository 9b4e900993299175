import { HttpError } from "./http_error.ts";

const SYNC_TIMEOUT = 20_000;

/** Answers 503 if a query waits too long for an informer to sync, as it would while the API server is down. */
export async function withTimeout<T>(ask: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const timeout = new AbortController();
  const giveUp = () => timeout.abort(new HttpError(503, "NotReady", "keywake is still reading the cluster; try again"));
  const timer = setTimeout(giveUp, SYNC_TIMEOUT);
  return await ask(timeout.signal).finally(() => clearTimeout(timer));
}
