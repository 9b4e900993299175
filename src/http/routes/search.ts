import { Hono } from "hono";
import type { Tracer } from "../../query/tracer.ts";
import type { Authenticated } from "../auth/authenticate.ts";
import type { Action } from "../auth/caller.ts";
import type { Backend } from "../backend.ts";
import { invalidParameter } from "../http_error.ts";
import { OPERATIONS } from "../operations.ts";
import { parseQuery } from "../query.ts";
import { parseKind } from "../subject.ts";
import { withTimeout } from "../with_timeout.ts";
import { TRACE } from "./trace.ts";

/** Whoever may only get a namespace's objects must not learn their names here. */
const LIST: Action = { ...TRACE, impliedBy: ["list"] };

export function searchRoutes(backend: Backend, tracer: Tracer): Hono<Authenticated> {
  const { search } = OPERATIONS;
  return new Hono<Authenticated>().get(search.path, async (context) => {
    const { caller } = context.var;
    const { q: text = "", kind: spelling, ...query } = parseQuery(search.query, context.req.url);
    if (text === "" && spelling === undefined) throw invalidParameter("Invalid q: give part of a name, or a kind");
    const kind = spelling === undefined ? undefined : parseKind(spelling, backend);
    const scope = query.namespace === undefined ? undefined : { ref: { namespace: query.namespace } };
    // A Role for one kind will do for the names of that kind.
    const mayListKind = kind && scope && await caller.may(LIST, { ...scope, kind });
    if (!mayListKind) await caller.authorize(scope ? LIST : TRACE, scope);
    return context.json(await withTimeout((signal) => tracer.search({ ...query, text, kind }, signal)));
  });
}
