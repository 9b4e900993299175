// The routes behind keywake rotate, snapshots and plan.
import { Hono } from "hono";
import type { Kind } from "../../api/kind.ts";
import { describe, keyOf } from "../../api/ref.ts";
import { REPOSITORY } from "../../api/resources/repository.ts";
import { ROTATING_SECRET } from "../../api/resources/rotating_secret.ts";
import { serves } from "../../api/settings.ts";
import { CONTROLLERS } from "../../controllers/all.ts";
import { UserError } from "../../errors.ts";
import { denialIn } from "../../kube/errors.ts";
import { grantCommand } from "../../kube/grant.ts";
import type { ServerApi } from "../../kube/server_api.ts";
import { getLogger } from "../../log.ts";
import { Refusal } from "../../query/history.ts";
import type { Snapshots } from "../../query/snapshots_schema.ts";
import { notServed } from "../../query/status.ts";
import { requestAbort, requestRotation } from "../../rollout/rotate.ts";
import type { Manager } from "../../runtime/manager.ts";
import { SingleFlight } from "../../single_flight.ts";
import { until } from "../../time.ts";
import type { Authenticated } from "../auth/authenticate.ts";
import type { Action } from "../auth/caller.ts";
import type { Backend } from "../backend.ts";
import { HttpError } from "../http_error.ts";
import { OPERATIONS } from "../operations.ts";
import { parseQuery } from "../query.ts";
import { notFound, parseSubject, type Subject } from "../subject.ts";
import type { Waiters } from "../waiters.ts";
import { ROLLOUT } from "./rollout.ts";
import { withTimeout } from "./trace.ts";
import { TRIGGER } from "./trigger.ts";

const log = getLogger("http");

/** The running operator's caches, and the API server with its rights. */
export interface Operator {
  manager: Manager;
  api: ServerApi;
}

/** Whoever may edit a Repository can already have keywake run restic with its password. */
const SNAPSHOTS: Action = { verb: "snapshots", phrase: "list the snapshots of", impliedBy: ["patch"] };
/** A plan shows every namespace, and reads the whole cluster again, so the right to trace is not enough. */
const PLAN: Action = { verb: "plan", impliedBy: ["list"] };

export function commandRoutes(backend: Backend, waiters: Waiters, operator: Operator): Hono<Authenticated> {
  const app = new Hono<Authenticated>();

  function subjectOf(kind: Kind, params: Record<string, string>): Subject {
    const subject = parseSubject(params, backend);
    if (subject.kind === kind) return subject;
    throw new HttpError(400, "InvalidName", `${describe(subject.ref)} is no ${kind.kind}; name one`);
  }

  for (
    const [{ path, query }, action, request, done] of [
      [OPERATIONS.rotate, TRIGGER, requestRotation, "Asked for a rotation"],
      [OPERATIONS.abortRotation, ROLLOUT, requestAbort, "Asked to abort a rotation"],
    ] as const
  ) {
    app.post(path, async (context) => {
      const { caller } = context.var;
      const subject = subjectOf(ROTATING_SECRET, context.req.param());
      parseQuery(query, context.req.url);
      await caller.authorize(action, subject);
      await withTimeout((signal) => operator.manager.synced(signal));
      const requested = await request(operator.manager, subject.ref);
      if (requested === undefined) throw notFound(subject);
      log.info(done, { object: describe(subject.ref), by: caller.name });
      return context.json({ status: "accepted", object: subject.ref, ...requested }, 202);
    });
  }

  // However many ask, a Repository has one such Job at a time.
  const listings = new SingleFlight<Snapshots | undefined>();
  app.post(OPERATIONS.snapshots.path, async (context) => {
    const subject = subjectOf(REPOSITORY, context.req.param());
    const { timeout } = parseQuery(OPERATIONS.snapshots.query, context.req.url);
    await context.var.caller.authorize(SNAPSHOTS, subject);
    const list = () => listings.run(keyOf(subject.ref), () => snapshotsOf(operator, subject, timeout));
    const found = await waiters.admit(context.req.raw, (signal) => until(list(), signal));
    if (found === undefined) throw notFound(subject);
    return context.json(found);
  });

  let planning = false;
  app.get(OPERATIONS.plan.path, async (context) => {
    const { namespace, reloader: reloaderNamespace } = parseQuery(OPERATIONS.plan.query, context.req.url);
    await context.var.caller.authorize(PLAN);
    const { planFor } = await import("../../query/plan/narrowed.ts");
    // Each plan holds a second copy of the caches.
    if (planning) {
      throw new HttpError(429, "TooManyRequests", "Another plan is being made; try again shortly", {
        "retry-after": "5",
      });
    }
    planning = true;
    // As on the command line, a plan knows of no destination.
    const settings = { ...operator.manager.settings, destinations: undefined, hooks: undefined };
    const made = await planFor(namespace, { api: operator.api, settings, controllers: CONTROLLERS, reloaderNamespace })
      .catch(refusing("CannotPlan")).finally(() => planning = false);
    if (made === undefined) throw new HttpError(404, "NotFound", notServed(namespace ?? ""));
    return context.json(made);
  });
  return app;
}

async function snapshotsOf({ manager: { settings }, api }: Operator, { ref }: Subject, timeout: number) {
  if (!serves(settings, ref.namespace)) return undefined;
  const { listSnapshots } = await import("../../query/snapshots.ts");
  return await listSnapshots(api, ref, { image: settings.resticImage, timeout }).catch((error) => {
    const denial = denialIn(error);
    if (!denial || !error.message.includes("pods/log")) return refusing("CannotList")(error);
    const grant = grantCommand(denial.user, [{ verbs: ["get"], resources: ["pods/log"], namespaces: [ref.namespace] }]);
    throw new Refusal(
      "CannotList",
      `Snapshots are read from a Job's log, and keywake may not read logs in ${ref.namespace}; list them with a ` +
        `kubeconfig, without --server, or have an administrator run: ${grant}`,
    );
  });
}

/** For `.catch`: what the command line would print is no outage, so it must not become a 503. */
function refusing(reason: string): (error: unknown) => never {
  return (error) => {
    throw error instanceof UserError ? new Refusal(reason, error.message) : error;
  };
}
