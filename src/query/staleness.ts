import { formatDuration } from "../api/duration.ts";
import { ApiError, NetworkError } from "../kube/errors.ts";
import { watchTimes } from "../kube/watch.ts";
import type { Manager } from "../runtime/manager.ts";
import type { Staleness } from "./schema.ts";

/** Load balancers drop healthy watches every day, so one failure is no outage. */
const FAILURES_IN_OUTAGE = 2;
const PATIENCE_IN_OUTAGE = 500;

/**
 * How old the caches are, if a watch is down. A refused connection shows as repeated failures. A silent one shows only
 * as age, since a healthy watch is renewed before `silence` has passed.
 */
export function stalenessOf({ informers, clock, settings }: Manager): Staleness | undefined {
  const now = clock.monotonic();
  const { silence } = watchTimes(settings.watchTimeout);
  const [oldest] = informers.watchers.filter(({ status, interrupted, failures, lastContact }) =>
    status === "synced" && (interrupted && failures >= FAILURES_IN_OUTAGE || now - lastContact > silence)
  ).sort((a, b) => a.lastContact - b.lastContact);
  if (oldest === undefined) return undefined;
  const age = now - oldest.lastContact;
  const cause = oldest.interrupted ? oldest.lastError : "the connection is silent";
  return {
    since: new Date(clock.now() - age).toISOString(),
    seconds: Math.round(age / 1000),
    message: `keywake last heard from the API server ${formatDuration(age)} ago (${cause})`,
  };
}

/**
 * Resolves to `undefined` if the read fails or is slow during an outage, so that a query can answer from the caches.
 */
export async function unlessOutOfReach<T>(
  manager: Manager,
  read: Promise<T>,
  inOutage: boolean,
): Promise<T | undefined> {
  const { promise: late, resolve } = Promise.withResolvers<undefined>();
  const cancel = inOutage ? manager.clock.after(PATIENCE_IN_OUTAGE, () => resolve(undefined)) : undefined;
  try {
    return await Promise.race([read, late]);
  } catch (error) {
    if (!(error instanceof NetworkError || error instanceof ApiError) || !stalenessOf(manager)) throw error;
  } finally {
    cancel?.();
  }
}
