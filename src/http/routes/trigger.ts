import { Hono } from "hono";
import { describe } from "../../api/ref.ts";
import { getLogger } from "../../log.ts";
import { summaryOf } from "../../query/progress.ts";
import type { Tracer } from "../../query/tracer.ts";
import type { Authenticated } from "../auth/authenticate.ts";
import type { Action } from "../auth/caller.ts";
import type { Backend } from "../backend.ts";
import { invalidParameter } from "../http_error.ts";
import { OPERATIONS } from "../operations.ts";
import { parseQuery, refuseParametersInBody } from "../query.ts";
import { notFound, parseSubject } from "../subject.ts";
import type { Waiters } from "../waiters.ts";

const log = getLogger("http");

/** Whoever may edit an object can already cause a reconcile by touching it. */
export const TRIGGER: Action = { verb: "trigger", impliedBy: ["patch", "update"] };

export function triggerRoutes(backend: Backend, tracer: Tracer, waiters: Waiters): Hono<Authenticated> {
  const { triggerAll, trigger } = OPERATIONS;
  return new Hono<Authenticated>()
    .post(triggerAll.path, async (context) => {
      const { caller } = context.var;
      parseQuery(triggerAll.query, context.req.url);
      await caller.authorize(TRIGGER);
      await refuseParametersInBody(trigger.query, context.req.raw);
      await backend.triggerAll();
      log.info("Triggered everything", { by: caller.name });
      return context.json({ status: "accepted" }, 202);
    })
    .post(trigger.path, async (context) => {
      const { caller } = context.var;
      const subject = parseSubject(context.req.param(), backend);
      const { wait: timeout, ...expectation } = parseQuery(trigger.query, context.req.url);
      const [needsWait] = Object.keys(expectation);
      if (timeout === undefined && needsWait !== undefined) {
        throw invalidParameter(`${needsWait} applies only to a wait; add wait=2m`);
      }
      await caller.authorize(TRIGGER, subject);
      await refuseParametersInBody(trigger.query, context.req.raw);
      const begin = async (wait?: AbortSignal) => {
        // With `after`, the object may not exist yet.
        if (!await backend.trigger(subject.ref, wait) && expectation.after === undefined) throw notFound(subject);
        log.info("Triggered", { object: describe(subject.ref), by: caller.name });
        return await backend.requestRun(subject.ref);
      };
      if (timeout === undefined) {
        return context.json({ status: "accepted", object: subject.ref, run: (await begin())?.object }, 202);
      }
      const progress = await waiters.admit(
        context.req.raw,
        (signal) => tracer.wait(subject.ref, { ...expectation, timeout, signal, begin }),
      );
      if (progress.status === "done") return context.json(progress);
      const [reason, code] = progress.status === "blocked" ? ["Blocked", 409] as const : ["Timeout", 504] as const;
      return context.json({ error: summaryOf(progress), reason, ...progress }, code);
    });
}
