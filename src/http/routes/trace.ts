import { Hono } from "hono";
import { POD } from "../../api/kinds/pods.ts";
import { fold, foldItems } from "../../query/fold.ts";
import type { Status } from "../../query/schema.ts";
import { notServed } from "../../query/status.ts";
import type { Tracer } from "../../query/tracer.ts";
import type { Authenticated } from "../auth/authenticate.ts";
import type { Action, Caller } from "../auth/caller.ts";
import type { Backend } from "../backend.ts";
import { HttpError } from "../http_error.ts";
import { OPERATIONS } from "../operations.ts";
import { parseQuery } from "../query.ts";
import { notFound, parseSubject, type Subject } from "../subject.ts";
import { withTimeout } from "../with_timeout.ts";

/** A trace shows names and no value, so whoever may read the object may see it. */
export const TRACE: Action = { verb: "trace", impliedBy: ["get"] };

export function traceRoutes(backend: Backend, tracer: Tracer): Hono<Authenticated> {
  const { trace, status } = OPERATIONS;

  /** A cause can name other namespaces, so a caller gets it only for the kinds that it may trace. */
  async function statusFor(caller: Caller, namespace: string): Promise<Status> {
    const found = await withTimeout((signal) => tracer.namespaceStatus(namespace, signal));
    if (found === undefined) throw new HttpError(404, "NotFound", notServed(namespace));
    const listed = backend.kinds().filter(({ kind }) => found.items.some((item) => item.kind === kind));
    if (listed.length === 0 || await caller.may(TRACE)) return found;
    const hidden = new Map<string, string>();
    for (const kind of listed) {
      if (await caller.may(TRACE, { kind, ref: { namespace } })) continue;
      hidden.set(kind.kind, `To see the cause, you need the right to get or to trace ${kind.plural} in ${namespace}`);
    }
    const items = found.items.map((item) =>
      hidden.has(item.kind) ? { ...item, message: hidden.get(item.kind), source: undefined } : item
    );
    return { ...found, items };
  }

  /** The right to a pod does not give the trace of its workload. */
  async function workloadFor(caller: Caller, pod: Subject): Promise<Subject> {
    const ref = await withTimeout((signal) => tracer.workloadOfPod(pod.ref, signal));
    const kind = backend.kinds().find(({ kind }) => kind === ref?.kind);
    if (ref === undefined || kind === undefined) throw notFound(pod);
    await caller.authorize(TRACE, { kind, ref });
    return { kind, ref };
  }

  return new Hono<Authenticated>()
    .get(trace.path, async (context) => {
      const named = parseSubject(context.req.param(), backend, [POD]);
      const query = parseQuery(trace.query, context.req.url);
      await context.var.caller.authorize(TRACE, named);
      const subject = named.kind === POD ? await workloadFor(context.var.caller, named) : named;
      const found = await withTimeout((signal) => tracer.trace(subject.ref, { pods: query.pods }, signal));
      if (found === undefined) throw notFound(subject);
      return context.json(query.fold ? { ...found, object: fold(found.object, query.members) } : found);
    })
    .get(status.path, async (context) => {
      const { caller } = context.var;
      const { namespace, ...query } = parseQuery(status.query, context.req.url);
      await caller.authorize(TRACE, namespace === undefined ? undefined : { ref: { namespace } });
      const found = namespace === undefined
        ? await withTimeout((signal) => tracer.status(signal))
        : await statusFor(caller, namespace);
      if (!query.fold) return context.json(found);
      const unproven = found.unproven && foldItems(found.unproven, query.members);
      return context.json({ ...found, items: foldItems(found.items, query.members), unproven });
    });
}
