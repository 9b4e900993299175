// A wait through --server. It is one streamed request, not a poll, since the server's wait remembers outstanding
// objects that later leave the trace.
import * as v from "valibot";
import { keyOf, sameRef } from "../../api/ref.ts";
import { UserError } from "../../errors.ts";
import { flatten, gravestBy, itemOf } from "../../query/items.ts";
import { type Waited, WaitedSchema } from "../../query/rotation_schema.ts";
import type { Item, Progress, Trace } from "../../query/schema.ts";
import { blocked } from "../../runtime/result.ts";
import { SYSTEM_CLOCK } from "../../time.ts";
import { type Call, type HttpClient, PATIENCE, Unanswered } from "./http_client.ts";
import type { WaitRequest } from "./service.ts";

/** The pause before reconnecting, in milliseconds. */
const PAUSE = 500;
const OUT_OF_SIGHT = blocked(
  "OutOfSight",
  "It was outstanding when the connection to keywake was lost, and has not been shown to have the value",
);

/** If a proxy cuts the request or the replica stops, it waits again for the time that is left. */
export async function waitOverHttp(
  client: HttpClient,
  callFor: (timeout: number) => Promise<Call>,
  { timeout, after, onProgress }: WaitRequest,
  trace: () => Promise<Trace>,
): Promise<Waited> {
  const end = SYSTEM_CLOCK.monotonic() + timeout;
  /** All that was outstanding in the requests that were cut. */
  const lost = new Map<string, Item>();
  for (let left = timeout, tries = 1;; tries++) {
    const seen = new Map<string, Item>();
    try {
      const waited = await waitOnce(client, { ...await callFor(left), deadline: left + PATIENCE }, (progress) => {
        // "Syncing" says nothing of the object, and a name of "*" stands for a kind.
        for (const item of progress.outstanding) {
          if (item.reason !== "Syncing" && item.name !== "*") seen.set(keyOf(item), item);
        }
        onProgress?.(progress);
      });
      // The new wait has checked the root object again, unless that has become an advisory.
      const isJudged = !waited.advisories.some((item) => sameRef(item, waited.object));
      const owed = [...lost.values()].filter((item) => !(isJudged && sameRef(item, waited.object)));
      return waited.status === "done" && owed.length > 0 ? accountFor(owed, waited, await trace()) : waited;
    } catch (error) {
      if (!(error instanceof Unanswered) || (error.neverConnected && tries === 1)) throw error;
      for (const [key, item] of seen) lost.set(key, item);
      left = Math.floor(end - SYSTEM_CLOCK.monotonic() - PAUSE);
      // The lost request alone knew the content at that version, which the API server may have compacted since.
      if (after !== undefined) throw new UserError(`${error.message}. A wait with --after cannot be taken up again`);
      if (left <= 0) throw new UserError(`Time ran out before the value was shown to have landed. ${error.message}`);
      await SYSTEM_CLOCK.sleep(PAUSE);
    }
  }
}

async function waitOnce(client: HttpClient, call: Call, onProgress: (progress: Progress) => void): Promise<Waited> {
  let hasBegun = false;
  for await (const { status, body } of client.replies(call)) {
    // A line that was cut short is no JSON.
    if (body === undefined && hasBegun) break;
    if (!v.is(WaitedSchema, body)) throw client.failure(status, body);
    const { error: _error, reason: _reason, ...waited } = body as Waited & { error?: string; reason?: string };
    if (waited.status === "done" && (status !== 200 && status !== 202 || waited.outstanding.length > 0)) {
      throw client.failure(status, undefined);
    }
    if (waited.status !== "waiting") return waited;
    hasBegun = true;
    onProgress(waited);
  }
  throw new Unanswered("The reply ended before the wait did");
}

/**
 * Checks the objects that were outstanding before a reconnect. The new wait knows nothing of one that has opted out or
 * been deleted since, so a trace must show each as Current.
 */
function accountFor(owed: Item[], waited: Waited, { object, sources, stale }: Trace): Waited {
  const traced = stale ? [] : [...flatten(object), ...sources];
  const proven = new Set(gravestBy(traced, keyOf).filter(({ state }) => state === "Current").map(keyOf));
  // The trace may come from another replica, whose watches lag.
  for (const item of waited.advisories) proven.delete(keyOf(item));
  const outstanding = owed.filter((item) => !proven.has(keyOf(item))).map((item) => itemOf(item, OUT_OF_SIGHT));
  if (outstanding.length === 0) return waited;
  const counts = { ...waited.counts, Blocked: outstanding.length };
  return { ...waited, status: "blocked", counts, outstanding, lastRotation: undefined };
}
