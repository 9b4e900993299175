import { Hono } from "hono";
import type { Authenticated } from "../auth/authenticate.ts";
import type { Caller } from "../auth/caller.ts";
import type { Backend } from "../backend.ts";
import { OPERATIONS } from "../operations.ts";
import type { Access } from "../page_operations.ts";
import { parseQuery } from "../query.ts";
import { parseSubject, type Subject } from "../subject.ts";
import { ROLLOUT } from "./rollout.ts";
import { TRACE } from "./trace.ts";
import { TRIGGER } from "./trigger.ts";

const ACTIONS = [["trace", TRACE], ["trigger", TRIGGER], ["rollout", ROLLOUT]] as const;

export function accessRoutes(backend: Backend): Hono<Authenticated> {
  const { access, objectAccess } = OPERATIONS;
  return new Hono<Authenticated>()
    .get(access.path, async (context) => {
      parseQuery(access.query, context.req.url);
      return context.json(await accessOf(context.var.caller));
    })
    .get(objectAccess.path, async (context) => {
      const subject = parseSubject(context.req.param(), backend);
      parseQuery(objectAccess.query, context.req.url);
      return context.json(await accessOf(context.var.caller, subject));
    });
}

async function accessOf(caller: Caller, subject?: Subject): Promise<Access> {
  // Steering needs an object, so it is not offered for the whole cluster.
  const asked = ACTIONS.filter(([, action]) => subject || action !== ROLLOUT);
  const verbs = await Promise.all(asked.map(async ([verb, action]) => await caller.may(action, subject) ? [verb] : []));
  return {
    caller: caller.name,
    namespace: /^system:serviceaccount:([^:]+):/.exec(caller.name)?.[1],
    verbs: verbs.flat(),
  };
}
