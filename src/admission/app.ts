import { Buffer } from "node:buffer";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import * as v from "valibot";
import type { Handler } from "../listener.ts";
import { getLogger } from "../log.ts";
import { counter } from "../metrics.ts";
import { ThrottledLog } from "../throttled_log.ts";
import { type AdmissionRequest, type AdmissionResult, ReviewSchema } from "./review.ts";

/** An object and its old version, each at most the 3 MiB that the API server takes. */
const LARGEST_REVIEW = 7 << 20;

const log = new ThrottledLog(getLogger("admission"));
const reviews = counter("admission_reviews_total", "Objects that the webhooks were asked about.", [
  "webhook",
  "result",
]);

type Webhook = (request: AdmissionRequest) => AdmissionResult | Promise<AdmissionResult>;

/** Serves each webhook at the path of its name. A review can hold a Secret's values, so nothing of it is logged. */
export function createAdmissionApp(webhooks: Record<string, Webhook>): Handler {
  const app = new Hono().use(bodyLimit({ maxSize: LARGEST_REVIEW }));
  for (const [webhook, handle] of Object.entries(webhooks)) {
    app.post(`/${webhook}`, async (context) => {
      const review = v.safeParse(ReviewSchema, await context.req.json().catch(() => undefined));
      if (!review.success) return context.text("The body is not an AdmissionReview of admission.k8s.io/v1\n", 400);
      const { request } = review.output;
      try {
        const result = await handle(request);
        reviews.inc({ webhook, result: result.refusal ? "refused" : result.patch ? "patched" : "allowed" });
        return context.json(replyTo(request, result));
      } catch (error) {
        reviews.inc({ webhook, result: "error" });
        log.write(webhook, "error", `The webhook ${webhook} failed, and lets the object pass`, { error });
        return context.json(replyTo(request, {}));
      }
    });
  }
  return (request) => app.fetch(request);
}

function replyTo({ uid }: AdmissionRequest, { refusal, warnings, patch }: AdmissionResult) {
  return {
    apiVersion: "admission.k8s.io/v1",
    kind: "AdmissionReview",
    response: {
      uid,
      allowed: refusal === undefined,
      warnings,
      ...refusal !== undefined && { status: { code: 400, reason: "BadRequest", message: refusal } },
      ...patch && { patchType: "JSONPatch", patch: Buffer.from(JSON.stringify(patch)).toString("base64") },
    },
  };
}
