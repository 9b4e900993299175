import { Hono } from "hono";
import { stream } from "hono/streaming";
import { ROTATING_SECRET } from "../../api/resources/rotating_secret.ts";
import type { Progress } from "../../query/schema.ts";
import type { Tracer } from "../../query/tracer.ts";
import { until } from "../../time.ts";
import { asHttpError } from "../as_http_error.ts";
import type { Authenticated } from "../auth/authenticate.ts";
import type { Backend, Cluster } from "../backend.ts";
import { invalidParameter } from "../http_error.ts";
import { OPERATIONS } from "../operations.ts";
import { parseQuery } from "../query.ts";
import { notFound, parseSubject } from "../subject.ts";
import { MOST_WAITERS, type Waiters } from "../waiters.ts";
import { withTimeout } from "../with_timeout.ts";
import { TRACE } from "./trace.ts";
import { endOfWait, TRIGGER } from "./trigger.ts";

/** A streamed wait sends a line this often, in milliseconds, so that no proxy takes it for idle. */
const HEARTBEAT = 1000;

/** A wait that only reads: it triggers nothing, and so starts no rotation or backup. */
export function waitRoutes(
  backend: Backend,
  tracer: Tracer,
  waiters: Waiters,
  cluster: Cluster,
): Hono<Authenticated> {
  return new Hono<Authenticated>().get(OPERATIONS.wait.path, async (context) => {
    const { caller } = context.var;
    const { manager } = cluster;
    const subject = parseSubject(context.req.param(), backend);
    const { stream: streams, ...options } = parseQuery(OPERATIONS.wait.query, context.req.url);
    if (options.rotation !== undefined && subject.kind !== ROTATING_SECRET) {
      throw invalidParameter("rotation applies only to a RotatingSecret");
    }
    const mayTrigger = await caller.may(TRIGGER, subject);
    if (!mayTrigger) await caller.authorize(TRACE, subject);
    // With `after`, the object may not exist yet.
    if (options.after === undefined && !await withTimeout((signal) => until(manager.refresh(subject.ref), signal))) {
      throw notFound(subject);
    }

    let latest: Progress | undefined;
    const waited = waiters.admit(
      context.req.raw,
      (signal) => tracer.follow(subject.ref, { ...options, signal, onProgress: (progress) => latest = progress }),
      // Read-only callers get half the waiter limit, so that they cannot crowd out deployments.
      mayTrigger ? MOST_WAITERS : MOST_WAITERS / 2,
    );
    // A cached "done" would also be served for the next value.
    context.header("cache-control", "no-store");
    const endsSoon = () => manager.clock.settlesWithin(HEARTBEAT, waited);
    if (!streams || await endsSoon()) return context.json(...endOfWait(await waited));

    // The outcome is not known yet, and a 200 means that the value has landed.
    context.status(202);
    context.header("content-type", "application/x-ndjson");
    // Tells nginx to pass each line on at once.
    context.header("x-accel-buffering", "no");
    return stream(context, async (out) => {
      let sent = "";
      do {
        // `blocked` is not final before the wait has ended.
        const line = latest ? JSON.stringify({ ...latest, status: "waiting" }) : "";
        await out.writeln(line === sent ? "" : sent = line);
      } while (!await endsSoon());
      const last = await waited.then(
        (progress) => JSON.stringify(endOfWait(progress)[0]),
        (error) => asHttpError(error, context.req.path).toResponse().text(),
      );
      await out.writeln(last);
    });
  });
}
