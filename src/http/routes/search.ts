import { Hono } from "hono";
import type { Tracer } from "../../query/tracer.ts";
import type { Authenticated } from "../auth/authenticate.ts";
import type { Backend } from "../backend.ts";
import { invalidParameter } from "../http_error.ts";
import { OPERATIONS } from "../operations.ts";
import { parseQuery } from "../query.ts";
import { parseKind } from "../subject.ts";
import { TRACE, withTimeout } from "./trace.ts";

export function searchRoutes(backend: Backend, tracer: Tracer): Hono<Authenticated> {
  const { search } = OPERATIONS;
  return new Hono<Authenticated>().get(search.path, async (context) => {
    const { caller } = context.var;
    const { q: text = "", kind: spelling, ...query } = parseQuery(search.query, context.req.url);
    if (text === "" && spelling === undefined) throw invalidParameter("Invalid q: give part of a name, or a kind");
    const kind = spelling === undefined ? undefined : parseKind(spelling, backend);
    const scope = query.namespace === undefined ? undefined : { ref: { namespace: query.namespace } };
    // A Role for one kind will do for the names of that kind.
    if (!(kind && scope && await caller.may(TRACE, { ...scope, kind }))) await caller.authorize(TRACE, scope);
    return context.json(await withTimeout((signal) => tracer.search({ ...query, text, kind }, signal)));
  });
}
