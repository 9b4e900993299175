import { Hono } from "hono";
import { CONTROLLERS } from "../../controllers/all.ts";
import { notServed } from "../../query/status.ts";
import { asRefusal } from "../as_http_error.ts";
import type { Authenticated } from "../auth/authenticate.ts";
import type { Action } from "../auth/caller.ts";
import type { Cluster } from "../backend.ts";
import { HttpError } from "../http_error.ts";
import { OPERATIONS } from "../operations.ts";
import { parseQuery } from "../query.ts";

/** A plan shows every namespace, and reads the whole cluster again, so the right to trace is not enough. */
const PLAN: Action = { verb: "plan", impliedBy: ["list"] };

export function planRoutes(cluster: Cluster): Hono<Authenticated> {
  const app = new Hono<Authenticated>();
  let planning = false;
  app.get(OPERATIONS.plan.path, async (context) => {
    const { namespace, reloader: reloaderNamespace } = parseQuery(OPERATIONS.plan.query, context.req.url);
    await context.var.caller.authorize(PLAN);
    const { planFor } = await import("../../query/plan/narrowed.ts");
    // One plan at a time, since each holds a second copy of the caches.
    if (planning) {
      throw new HttpError(429, "TooManyRequests", "Another plan is being made; try again shortly", {
        "retry-after": "5",
      });
    }
    planning = true;
    // A plan leaves out notifications, as it does on the command line.
    const settings = { ...cluster.manager.settings, destinations: undefined, hooks: undefined };
    const made = await planFor(namespace, { api: cluster.api, settings, controllers: CONTROLLERS, reloaderNamespace })
      .catch(asRefusal("CannotPlan")).finally(() => planning = false);
    if (made === undefined) throw new HttpError(404, "NotFound", notServed(namespace ?? ""));
    return context.json(made);
  });
  return app;
}
