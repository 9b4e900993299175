import { Hono } from "hono";
import { describe } from "../../api/ref.ts";
import { getLogger } from "../../log.ts";
import type { Tracer } from "../../query/tracer.ts";
import { type Steerer, VERBS } from "../../rollout/steer.ts";
import type { Authenticated } from "../auth/authenticate.ts";
import type { Action } from "../auth/caller.ts";
import type { Backend } from "../backend.ts";
import { OPERATIONS } from "../operations.ts";
import { parseQuery } from "../query.ts";
import { notFound, parseSubject } from "../subject.ts";
import { withTimeout } from "../with_timeout.ts";
import { TRACE } from "./trace.ts";

const log = getLogger("http");

/** Steering changes what copies hold, so the right to trigger is not enough. */
export const ROLLOUT: Action = { verb: "rollout", phrase: "steer the rollout of", impliedBy: ["patch"] };

export function rolloutRoutes(backend: Backend, tracer: Tracer, steerer: Steerer): Hono<Authenticated> {
  const app = new Hono<Authenticated>();
  for (const name of ["history", "rollout"] as const) {
    app.get(OPERATIONS[name].path, async (context) => {
      const subject = parseSubject(context.req.param(), backend);
      parseQuery(OPERATIONS[name].query, context.req.url);
      await context.var.caller.authorize(TRACE, subject);
      const found = await withTimeout<object | undefined>((signal) => tracer[name](subject.ref, signal));
      if (found === undefined) throw notFound(subject);
      return context.json(found);
    });
  }
  for (const verb of VERBS) {
    app.post(OPERATIONS[verb].path, async (context) => {
      const { caller } = context.var;
      const subject = parseSubject(context.req.param(), backend);
      const { version } = parseQuery(OPERATIONS[verb].query, context.req.url);
      await caller.authorize(ROLLOUT, subject);
      const steered = await withTimeout((signal) => steerer(subject.ref, verb, caller.name, signal, version));
      if (steered === undefined) throw notFound(subject);
      if (steered.changed) log.info("Steered a rotation", { verb, object: describe(subject.ref), by: caller.name });
      return context.json({ status: "accepted", object: subject.ref, ...steered }, 202);
    });
  }
  return app;
}
