// finish_bundle.ts INPUT OUTPUT: the second step of scripts/bundle, in esbuild because `deno bundle` takes no plugin.
// It adds client-node's KubeConfig without the HTTP clients and the generated API that KubeConfig imports. keywake
// calls none of them, and they would take about 50 MiB of memory.
import { fileURLToPath } from "node:url";
import { build, type Plugin, stop } from "esbuild";

/** Every other package that client-node imports, and its generated API, becomes an empty module. */
const USED_BY_KUBECONFIG = /^(js-yaml|node:(fs|net|path)|\.\.?\/(?!gen\/index\.js).*)$/;

const slimClientNode: Plugin = {
  name: "slim-client-node",
  setup(build) {
    build.onResolve({ filter: /./ }, ({ path, importer }) => {
      if (importer.includes("/@kubernetes/client-node/") && !USED_BY_KUBECONFIG.test(path)) {
        return { path: "unused", namespace: "empty" };
      }
      // The first step left these two out. The project and client-node share one js-yaml.
      if (/^(@kubernetes\/client-node\/|js-yaml$)/.test(path)) {
        return { path: fileURLToPath(import.meta.resolve(path)) };
      }
    });
    // In CommonJS, because an empty ES module would fail every named import.
    build.onLoad({ filter: /./, namespace: "empty" }, () => ({ contents: "module.exports = {};" }));
  },
};

/** Node's modules that commander and Hono's adapter import for features that keywake does not use. They take 2 MiB. */
const UNUSED: Record<string, string> = {
  "node:child_process": "export default {};",
  "node:http2": "export class Http2ServerRequest {} export const constants = {};",
};

const dropUnused: Plugin = {
  name: "drop-unused",
  setup(build) {
    build.onResolve({ filter: /^node:/ }, ({ path }) => path in UNUSED ? { path, namespace: "unused" } : undefined);
    build.onLoad({ filter: /./, namespace: "unused" }, ({ path }) => ({ contents: UNUSED[path] }));
  },
};

const [input = "", outfile] = Deno.args;
// One character beyond ASCII doubles the memory for the bundle's text, and esbuild escapes none in a RegExp.
const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
await Deno.writeTextFile(input, (await Deno.readTextFile(input)).replace(/[\u0080-\uffff]/g, escape));
await build({
  entryPoints: [input],
  outfile,
  bundle: true,
  format: "esm",
  platform: "node",
  plugins: [slimClientNode, dropUnused],
  // Minified, the bundle takes 6 MiB less memory.
  minify: true,
  // The bundle does not name its map, which Deno would then load at the first error.
  sourcemap: "external",
  logLevel: "error",
}).finally(stop);
