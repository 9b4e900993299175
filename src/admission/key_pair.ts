import { SECRET } from "../api/kinds/core.ts";
import { messageOf } from "../errors.ts";
import { getLogger } from "../log.ts";
import { gauge } from "../metrics.ts";
import { type Pair, readStored, SERVING_SECRET } from "../model/webhook_tls.ts";
import type { Caches } from "../runtime/reconciler.ts";
import { Stale } from "../runtime/result.ts";
import { ThrottledLog } from "../throttled_log.ts";
import { SYSTEM_CLOCK } from "../time.ts";

const RETRY = 1000;

const log = getLogger("admission");
const failureLog = new ThrottledLog(log, 1);
const expiry = gauge(
  "admission_certificate_expiry_timestamp_seconds",
  "When the certificate that this replica serves expires; 0 while it has none.",
);

/** Calls `use` with the serving certificate and each new one, on every replica. The last good one stays in use. */
export function followKeyPair(
  { settings, informers, contents }: Caches,
  use: (pair: Pair) => void,
  signal: AbortSignal,
): void {
  const secrets = informers.reachingOwn(SECRET);
  const subject = `Secret ${settings.systemNamespace}/${SERVING_SECRET}`;
  const latest = () => secrets.get(settings.systemNamespace, SERVING_SECRET);
  let served: string | undefined;

  const load = async (): Promise<void> => {
    const secret = latest();
    if (secret === undefined || signal.aborted) return;
    try {
      const { current } = readStored((await contents.values(SECRET, secret)).data);
      if (latest() !== secret || (current && current.cert === served)) return;
      if (current === undefined) return log.warn(`${subject} holds no certificate with its key in tls.crt and tls.key`);
      use(current);
      served = current.cert;
      expiry.set(current.expires / 1000);
      log.info("Serving a new certificate", { expires: new Date(current.expires).toISOString() });
    } catch (error) {
      if (!(error instanceof Stale)) {
        failureLog.write("load", "warn", `Cannot load ${subject}, trying again: ${messageOf(error)}`);
      }
      await SYSTEM_CLOCK.sleep(RETRY, signal);
      if (latest() === secret) void load();
    }
  };
  secrets.store.subscribe((_, after) => after !== undefined && after === latest() && void load());
  secrets.hold();
  void load();
}
