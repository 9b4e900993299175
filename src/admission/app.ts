import { Buffer } from "node:buffer";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import * as v from "valibot";
import type { Handler } from "../listener.ts";
import { getLogger } from "../log.ts";
import { counter } from "../metrics.ts";
import { ThrottledLog } from "../throttled_log.ts";
import { type AdmissionRequest, type AdmissionResult, ReviewSchema } from "./review.ts";

/** An object and its old version, each at most the 3 MiB that the API server takes. */
export const LARGEST_REVIEW = 7 << 20;
/** Once parsed, an empty object takes twenty times the bytes of its JSON. The largest real objects have far fewer. */
export const MOST_JSON_CONTAINERS = 400_000;

const log = new ThrottledLog(getLogger("admission"));
const reviews = counter("admission_reviews_total", "Objects that the webhooks were asked about.", [
  "webhook",
  "result",
]);

const BodySchema = v.pipe(v.string(), v.parseJson(), ReviewSchema);

type Webhook = (request: AdmissionRequest) => AdmissionResult | Promise<AdmissionResult>;

/** Serves each webhook at the path of its name. A review can hold a Secret's values, so nothing of it is logged. */
export function createAdmissionApp(webhooks: Record<string, Webhook>): Handler {
  const app = new Hono().use(bodyLimit({ maxSize: LARGEST_REVIEW }));
  for (const [webhook, handle] of Object.entries(webhooks)) {
    app.post(`/${webhook}`, async (context) => {
      const body = await context.req.text();
      if (countContainers(body) > MOST_JSON_CONTAINERS) {
        return context.text(`The body has more than ${MOST_JSON_CONTAINERS} objects and arrays\n`, 413);
      }
      const review = v.safeParse(BodySchema, body);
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
  // All that is left to fail is the reading of a body, which Hono would print as a fault of the server.
  app.onError((error, context) =>
    error instanceof HTTPException ? error.getResponse() : context.text("The body has broken off\n", 400)
  );
  return (request) => app.fetch(request);
}

function countContainers(json: string): number {
  let [count, inString] = [0, false];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === "\\") at++;
    else if (character === '"') inString = !inString;
    else if (!inString && (character === "{" || character === "[")) count++;
  }
  return count;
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
