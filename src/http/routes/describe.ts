import { Hono } from "hono";
import { MOST_MEMBERS } from "../../query/fold.ts";
import type { Tracer } from "../../query/tracer.ts";
import { steeringOf } from "../../rollout/steer.ts";
import type { Authenticated } from "../auth/authenticate.ts";
import type { Backend } from "../backend.ts";
import { OPERATIONS } from "../operations.ts";
import { parseQuery } from "../query.ts";
import { notFound, parseSubject } from "../subject.ts";
import { withTimeout } from "../with_timeout.ts";
import { TRACE } from "./trace.ts";

export function describeRoutes(backend: Backend, tracer: Tracer): Hono<Authenticated> {
  const { describe, rotations } = OPERATIONS;
  return new Hono<Authenticated>()
    .get(describe.path, async (context) => {
      const subject = parseSubject(context.req.param(), backend);
      const { members = MOST_MEMBERS } = parseQuery(describe.query, context.req.url);
      await context.var.caller.authorize(TRACE, subject);
      const found = await withTimeout((signal) => tracer.describe(subject.ref, members, signal));
      if (found === undefined) throw notFound(subject);
      const { situation, ...description } = found;
      return context.json({ ...description, steering: situation && steeringOf(situation) });
    })
    .get(rotations.path, async (context) => {
      const { caller } = context.var;
      const { namespace } = parseQuery(rotations.query, context.req.url);
      await caller.authorize(TRACE, namespace === undefined ? undefined : { ref: { namespace } });
      const found = await withTimeout((signal) => tracer.rotations(namespace, signal));
      if (namespace === undefined || found.rotations.length === 0 || await caller.may(TRACE)) {
        return context.json(found);
      }
      // Key names, callers and faults in other namespaces are shown only to callers who may see the source's history.
      for (const kind of backend.kinds()) {
        const own = found.rotations.filter(({ object }) => object.kind === kind.kind);
        if (own.length === 0 || await caller.may(TRACE, { kind, ref: { namespace } })) continue;
        for (const each of own) {
          const { number, began, durationSeconds, outcome } = each.rotation;
          each.rotation = { number, began, durationSeconds, outcome };
        }
      }
      return context.json(found);
    });
}
