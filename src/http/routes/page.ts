import { quote } from "../../api/text.ts";
import { HttpError } from "../http_error.ts";
import icon from "../page/icon.svg" with { type: "text" };
import index from "../page/index.html" with { type: "text" };
import style from "../page/style.css" with { type: "text" };

const HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    ...["script", "style", "img", "connect"].map((source) => `${source}-src 'self'`),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join("; "),
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cross-origin-opener-policy": "same-origin",
  // After an upgrade, a cached file must not run beside a new one.
  "cache-control": "no-cache",
};

/** Version 0.1 served the script as these modules. Each URL still answers, and loads the bundle. */
const MODULES = /^\/page\/(api|chain|dom|main|overview|parts|search)\.js$/;
const NOT_BUILT = 'document.body.textContent = "This page is not built; run scripts/bundle-page, and restart keywake";';

/** The page's files hold no data, so they need no token: the page asks for one, and sends it to /v1. */
export async function pageFile(path: string): Promise<Response> {
  const file = (type: string, text: string) =>
    new Response(text, { headers: { "content-type": `${type}; charset=utf-8`, ...HEADERS } });
  if (path === "/") return file("text/html", index);
  if (path === "/page/icon.svg") return file("image/svg+xml", icon);
  if (path === "/page/style.css") return file("text/css", style);
  if (MODULES.test(path)) return file("text/javascript", 'import "./bundle.js";\n');
  if (path !== "/page/bundle.js") {
    throw new HttpError(404, "UnknownPath", `Nothing is at ${quote(path)}; the page is at /`);
  }
  // @ts-ignore: a fresh clone has no dist/.
  const built = await import("../../../dist/page.js", { with: { type: "text" } }).catch(() => undefined);
  return file("text/javascript", built?.default ?? NOT_BUILT);
}
