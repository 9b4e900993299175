import { Hono } from "hono";
import { describe } from "../../api/ref.ts";
import { ROTATING_SECRET } from "../../api/resources/rotating_secret.ts";
import { getLogger } from "../../log.ts";
import { requestAbort, requestRotation } from "../../rollout/rotate.ts";
import type { Authenticated } from "../auth/authenticate.ts";
import type { Backend, Cluster } from "../backend.ts";
import { OPERATIONS } from "../operations.ts";
import { parseQuery } from "../query.ts";
import { notFound, parseSubjectOf } from "../subject.ts";
import { withTimeout } from "../with_timeout.ts";
import { ROLLOUT } from "./rollout.ts";
import { TRIGGER } from "./trigger.ts";

const log = getLogger("http");

export function rotateRoutes(backend: Backend, cluster: Cluster): Hono<Authenticated> {
  const app = new Hono<Authenticated>();
  for (
    const [{ path, query }, action, request, done] of [
      [OPERATIONS.rotate, TRIGGER, requestRotation, "Asked for a rotation"],
      [OPERATIONS.abortRotation, ROLLOUT, requestAbort, "Asked to abort a rotation"],
    ] as const
  ) {
    app.post(path, async (context) => {
      const { caller } = context.var;
      const subject = parseSubjectOf(ROTATING_SECRET, context.req.param(), backend);
      parseQuery(query, context.req.url);
      await caller.authorize(action, subject);
      await withTimeout((signal) => cluster.manager.synced(signal));
      const requested = await request(cluster.manager, subject.ref);
      if (requested === undefined) throw notFound(subject);
      log.info(done, { object: describe(subject.ref), by: caller.name });
      return context.json({ status: "accepted", object: subject.ref, ...requested }, 202);
    });
  }
  return app;
}
