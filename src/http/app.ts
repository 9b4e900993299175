import { Hono } from "hono";
import { quote } from "../api/text.ts";
import type { Handler } from "../listener.ts";
import { registry } from "../metrics.ts";
import type { Tracer } from "../query/tracer.ts";
import type { Steerer } from "../rollout/steer.ts";
import { asHttpError } from "./as_http_error.ts";
import { authenticate, type Authenticated, type TokenChecks } from "./auth/authenticate.ts";
import type { Backend, Cluster } from "./backend.ts";
import { HttpError } from "./http_error.ts";
import { accessRoutes } from "./routes/access.ts";
import { describeRoutes } from "./routes/describe.ts";
import { planRoutes } from "./routes/plan.ts";
import { rolloutRoutes } from "./routes/rollout.ts";
import { rotateRoutes } from "./routes/rotate.ts";
import { searchRoutes } from "./routes/search.ts";
import { snapshotRoutes } from "./routes/snapshots.ts";
import { traceRoutes } from "./routes/trace.ts";
import { triggerRoutes } from "./routes/trigger.ts";
import { waitRoutes } from "./routes/wait.ts";
import type { Waiters } from "./waiters.ts";

export function createApp(
  backend: Backend,
  checks: TokenChecks,
  tracer: Tracer,
  waiters: Waiters,
  steerer: Steerer,
  cluster: Cluster,
): Handler {
  const app = new Hono<Authenticated>({ strict: false })
    .on("GET", ["/", "/page/:file"], async ({ req }) => (await import("./routes/page.ts")).pageFile(req.path))
    .get("/healthz", (context) => context.json({ status: "ok" }))
    .get("/readyz", (context) => {
      const { ready, waitingFor } = backend.readiness();
      if (ready) return context.json({ status: "ready" });
      throw new HttpError(503, "NotReady", `Waiting for ${waitingFor.join(", ") || "the operator to start"}`);
    })
    .get("/metrics", async ({ body }) => body(await registry.metrics(), 200, { "content-type": registry.contentType }))
    .get("/openapi.json", async (context) => context.json((await import("./openapi.ts")).openApiDocument()))
    .use("/v1/*", authenticate(checks))
    .route("/", triggerRoutes(backend, tracer, waiters))
    .route("/", waitRoutes(backend, tracer, waiters, cluster))
    .route("/", rotateRoutes(backend, cluster))
    .route("/", snapshotRoutes(backend, waiters, cluster))
    .route("/", planRoutes(cluster))
    .route("/", accessRoutes(backend))
    .route("/", describeRoutes(backend, tracer))
    .route("/", searchRoutes(backend, tracer))
    .route("/", traceRoutes(backend, tracer))
    .route("/", rolloutRoutes(backend, tracer, steerer));

  app.notFound(({ req }) => {
    const allowed = ["GET", "POST"].filter((method) =>
      app.router.match(method, req.path)[0].some(([[, route]]) => route.method === method)
    );
    if (allowed.length > 0) {
      const allow = allowed.join(", ");
      return new HttpError(405, "MethodNotAllowed", `This path takes ${allow}, not ${req.method}`, { allow })
        .toResponse();
    }
    const routes = app.routes.filter(({ method }) => method !== "ALL").map(({ method, path }) =>
      `${method} ${path.replace(/:(\w+)/g, "{$1}")}`
    );
    return new HttpError(404, "UnknownPath", `Nothing is at ${quote(req.path)}; try ${routes.join(", ")}`).toResponse();
  });
  app.onError((error, { req }) => asHttpError(error, req.path).toResponse());
  return (request) => app.fetch(request);
}
