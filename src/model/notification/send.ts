// Posts one notice. A destination's URL is a credential, so no result quotes the URL, a raw error or a reply's body.
import { Webhook } from "standardwebhooks";
import type { Notice } from "../../api/annotations/notification.ts";
import type { Hook } from "../../api/hooks.ts";
import type { Format } from "../../api/notifications.ts";
import type { StringMap } from "../../api/object.ts";
import type { Ref } from "../../api/ref.ts";
import { unquote } from "../../api/text.ts";
import { proxyOptions } from "../../kube/connect/native_pool.ts";
import { OUTSIDE_DEADLINE } from "../../runtime/reconciler.ts";
import type { Condition } from "../../runtime/result.ts";
import { VERSION } from "../../version.ts";
import { textIn, unusableKey } from "../secret_text.ts";
import { bodyOf } from "./formats.ts";
import { hookBody, JSON_TYPE } from "./hook_formats.ts";

const [URL_KEY, SIGNING_KEY] = ["url", "signing-secret"];
/** The least that Standard Webhooks allows, 24 bytes, in base64. */
const SIGNING_SECRET = /^(whsec_)?[A-Za-z0-9+/]{32,}={0,2}$/;

const CAUSES: [RegExp, string][] = [
  [/dns error|failed to lookup/i, "its host name does not resolve"],
  [/connection refused/i, "it refuses the connection"],
  [/certificate/i, "its certificate is not trusted"],
];

export interface Delivery {
  /** Absent if the notice was delivered. */
  failure?: string;
  /** The endpoint works but rejects this message, so a retry will not help. */
  isRefused?: boolean;
}

/** The destination's Secret, with its data as the API has it. */
export interface Endpoint {
  type: Format;
  secret: Ref;
  data: StringMap;
}

export async function send(endpoint: Endpoint, notice: Notice, now: number, stop?: AbortSignal): Promise<Delivery> {
  const body = bodyOf(endpoint.type, notice);
  const url = urlOf(endpoint);
  const signature = endpoint.type === "webhook" ? signed(endpoint, notice.id, now, body) : undefined;
  if (!(url instanceof URL)) return { failure: url.message };
  if (typeof signature === "object") return { failure: signature.message };
  const headers = {
    "content-type": JSON_TYPE,
    "webhook-id": notice.id,
    ...signature && { "webhook-timestamp": `${Math.floor(now / 1000)}`, "webhook-signature": signature },
  };
  return await post(url, { headers, body }, stop);
}

export async function sendToHook(hook: Hook, notice: Notice, stop: AbortSignal): Promise<Delivery> {
  const { type, body } = hookBody(hook, notice);
  const client = hook.proxy && Deno.createHttpClient({ proxy: proxyOptions(hook.proxy) });
  try {
    return await post(hook.url, { headers: { "content-type": type, "webhook-id": notice.id }, body, client }, stop);
  } finally {
    client?.close();
  }
}

interface Post {
  headers: Record<string, string>;
  body: string;
  client?: Deno.HttpClient;
}

async function post(url: URL, request: Post, stop?: AbortSignal): Promise<Delivery> {
  const init = { ...request, method: "POST", headers: { ...request.headers, "user-agent": `keywake/${VERSION}` } };
  const timeout = AbortSignal.timeout(OUTSIDE_DEADLINE);
  try {
    const signal = AbortSignal.any([timeout, stop ?? timeout]);
    // A redirect would turn the POST into a GET, whose 200 would look like a delivery.
    const { ok, status, body: reply } = await fetch(url, { ...init, signal, redirect: "manual" });
    await reply?.cancel();
    return ok ? {} : { failure: `It answered ${status}; check its URL`, isRefused: [400, 413, 422].includes(status) };
  } catch (error) {
    if (timeout.aborted) return { failure: `It has not answered for ${OUTSIDE_DEADLINE / 1000}s` };
    const text = error instanceof Error ? `${error.message} ${error.cause}` : "";
    const cause = CAUSES.find(([pattern]) => pattern.test(text))?.[1] ?? "the connection failed";
    return { failure: `It cannot be reached: ${cause}; check its URL, and any proxy or NetworkPolicy` };
  }
}

function urlOf({ secret, data }: Endpoint): URL | Condition {
  const found = textIn(secret, data, URL_KEY);
  if (!("text" in found)) return found;
  const url = URL.parse(unquote(found.text));
  return url && /^https?:$/.test(url.protocol)
    ? url
    : unusableKey(secret, URL_KEY, "is no http or https URL; correct it");
}

function signed({ secret, data }: Endpoint, id: string, now: number, body: string): string | Condition {
  const found = textIn(secret, data, SIGNING_KEY);
  if (!("text" in found)) return found;
  const key = unquote(found.text);
  const fix = 'is not 24 or more bytes in base64; make one with: echo "whsec_$(openssl rand -base64 32)"';
  const isUsable = SIGNING_SECRET.test(key) && key.replace("whsec_", "").length % 4 === 0;
  return isUsable ? new Webhook(key).sign(id, new Date(now), body) : unusableKey(secret, SIGNING_KEY, fix);
}
