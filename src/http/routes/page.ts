import { Hono } from "hono";
import { quote } from "../../api/text.ts";
import { HttpError } from "../http_error.ts";

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

/** These files hold no data, so they need no token: the page asks for one, and sends it to /v1. */
export function pageRoutes(): Hono {
  return new Hono().on("GET", ["/", "/page/:file"], async ({ req: { path } }) => {
    const file = await (await import("../page_files.ts")).pageFile(path);
    if (file === undefined) throw new HttpError(404, "UnknownPath", `Nothing is at ${quote(path)}; the page is at /`);
    return new Response(file.text, {
      headers: {
        "content-type": `${file.type}; charset=utf-8`,
        "content-security-policy": POLICY,
        "x-content-type-options": "nosniff",
        "referrer-policy": "no-referrer",
        "cross-origin-opener-policy": "same-origin",
        // After an upgrade, no old file may meet a new one.
        "cache-control": "no-cache",
      },
    });
  });
}
