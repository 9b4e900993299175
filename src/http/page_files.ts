import { HttpError } from "./http_error.ts";
import icon from "./page/icon.svg" with { type: "text" };
import index from "./page/index.html" with { type: "text" };
import style from "./page/style.css" with { type: "text" };

/** Version 0.1 served the script as these modules. Each URL still answers, and loads the bundle. */
const MODULES = /^\/page\/(api|chain|dom|main|overview|parts|search)\.js$/;

export async function pageFile(path: string): Promise<{ type: string; text: string } | undefined> {
  if (path === "/") return { type: "text/html", text: index };
  if (path === "/page/icon.svg") return { type: "image/svg+xml", text: icon };
  if (path === "/page/style.css") return { type: "text/css", text: style };
  if (path === "/page/bundle.js") return { type: "text/javascript", text: await builtScript() };
  if (MODULES.test(path)) return { type: "text/javascript", text: 'import "./bundle.js";\n' };
}

async function builtScript(): Promise<string> {
  // @ts-ignore: a fresh clone has no dist/.
  const built = await import("../../dist/page.js", { with: { type: "text" } }).catch(() => undefined);
  if (built) return built.default;
  throw new HttpError(503, "Unavailable", "The page's script is not built; run scripts/bundle-page, then restart");
}
