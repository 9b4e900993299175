import { formatDuration } from "../api/duration.ts";
import { UserError } from "../errors.ts";
import { ApiError, NetworkError } from "../kube/errors.ts";
import type { Staleness } from "../query/schema.ts";
import { Stale } from "../runtime/result.ts";
import { SYSTEM_CLOCK as clock } from "../time.ts";
import type { Answer } from "./answer.ts";
import { readFlags } from "./flag.ts";
import { WATCH_FLAGS } from "./flags.ts";
import type { Invocation } from "./query.ts";
import { NotFound } from "./service/service.ts";

/** In milliseconds: the pause between two questions, and how long one may take before the last answer counts as old. */
const [INTERVAL, PATIENCE] = [1000, 5000];

/**
 * Answers once or, with --watch, prints each change until the process is interrupted or its pipe is closed. While no
 * answer comes, the last one is marked as `stale`, as keywake marks its own while the API server is out of reach.
 */
export async function answerOrWatch<T extends { stale?: Staleness }>(
  { given, frames }: Invocation,
  ask: (last?: T) => Promise<T>,
  present: (found: T) => Answer,
): Promise<Answer> {
  // Ignore KEYWAKE_WATCH, which would make every command in a pipeline hang.
  const { watch } = readFlags(WATCH_FLAGS, given, {});
  let [askedAt, last] = [clock.now(), await ask()];
  if (!watch) return present(last);

  let shown: string | undefined;
  async function show(found: T): Promise<void> {
    const text = frames.format(present(found));
    // The age of a stale answer changes each second, which is no news in a pipe.
    const ageless = found.stale && !frames.redraws && { ...found, stale: { since: "", seconds: 0, message: "" } };
    const news = ageless ? frames.format(present(ageless)) : text;
    if (news !== shown) await frames.write(text);
    shown = news;
  }

  function showAsStale(cause: string): Promise<void> {
    const since = last.stale ? Date.parse(last.stale.since) : askedAt;
    const age = clock.now() - since;
    const message = `the last answer is ${formatDuration(age)} old (${cause})`;
    return show({ ...last, stale: { since: new Date(since).toISOString(), seconds: Math.round(age / 1000), message } });
  }

  await show(last);
  for (let took = 0;;) {
    await clock.sleep(Math.max(INTERVAL, Math.min(took, PATIENCE)));
    const began = clock.now();
    const next = ask(last);
    while (!await clock.settlesWithin(PATIENCE, next)) await showAsStale("no newer one has come");
    took = clock.now() - began;
    await next.then((found) => {
      [askedAt, last] = [began, found];
      return show(found);
    }, (error) => {
      const mayPass = [UserError, ApiError, NetworkError, Stale].some((type) => error instanceof type);
      if (!mayPass || error instanceof NotFound) throw error;
      return showAsStale(error.message);
    });
  }
}
