import { Hono } from "hono";
import { keyOf } from "../../api/ref.ts";
import { REPOSITORY } from "../../api/resources/repository.ts";
import { serves } from "../../api/settings.ts";
import { denialIn } from "../../kube/errors.ts";
import { grantCommand } from "../../kube/grant.ts";
import { Refusal } from "../../query/history.ts";
import type { Snapshots } from "../../query/snapshots_schema.ts";
import { SingleFlight } from "../../single_flight.ts";
import { until } from "../../time.ts";
import { asRefusal } from "../as_http_error.ts";
import type { Authenticated } from "../auth/authenticate.ts";
import type { Action } from "../auth/caller.ts";
import type { Backend, Cluster } from "../backend.ts";
import { OPERATIONS } from "../operations.ts";
import { parseQuery } from "../query.ts";
import { notFound, parseSubjectOf, type Subject } from "../subject.ts";
import type { Waiters } from "../waiters.ts";

/** Whoever may edit a Repository can already have keywake run restic with its password. */
const SNAPSHOTS: Action = { verb: "snapshots", phrase: "list the snapshots of", impliedBy: ["patch"] };

export function snapshotRoutes(backend: Backend, waiters: Waiters, cluster: Cluster): Hono<Authenticated> {
  const app = new Hono<Authenticated>();
  // Concurrent requests for one Repository share one listing Job.
  const listings = new SingleFlight<Snapshots | undefined>();
  app.post(OPERATIONS.snapshots.path, async (context) => {
    const subject = parseSubjectOf(REPOSITORY, context.req.param(), backend);
    const { timeout } = parseQuery(OPERATIONS.snapshots.query, context.req.url);
    await context.var.caller.authorize(SNAPSHOTS, subject);
    const list = () => listings.run(keyOf(subject.ref), () => snapshotsOf(cluster, subject, timeout));
    const found = await waiters.admit(context.req.raw, (signal) => until(list(), signal));
    if (found === undefined) throw notFound(subject);
    return context.json(found);
  });
  return app;
}

async function snapshotsOf({ manager: { settings }, api }: Cluster, { ref }: Subject, timeout: number) {
  if (!serves(settings, ref.namespace)) return undefined;
  const { listSnapshots } = await import("../../query/snapshots.ts");
  return await listSnapshots(api, ref, { image: settings.resticImage, timeout }).catch((error) => {
    const denial = denialIn(error);
    if (!denial || !error.message.includes("pods/log")) return asRefusal("CannotList")(error);
    const grant = grantCommand(denial.user, [{ verbs: ["get"], resources: ["pods/log"], namespaces: [ref.namespace] }]);
    throw new Refusal(
      "CannotList",
      `Snapshots are read from a Job's log, and keywake may not read logs in ${ref.namespace}; list them with a ` +
        `kubeconfig, without --server, or have an administrator run: ${grant}`,
    );
  });
}
