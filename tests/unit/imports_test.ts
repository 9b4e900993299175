import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { inRepository } from "../support/paths.ts";

/** From the top down, as in docs/architecture.md. Files directly in src/ lie below them all. */
const LAYERS = ["cli", "http", "admission", "query", "controllers", "model", "runtime", "kube", "api"];

const depthOf = (file) => file.includes("/") ? LAYERS.indexOf(file.split("/")[0]) : LAYERS.length;
const controllerOf = (file) => /^controllers\/(\w+)\//.exec(file)?.[1];

const imports = readdirSync(inRepository("src"), { recursive: true }).filter((file) => file.endsWith(".ts")).flatMap((
  file,
) =>
  [...readFileSync(inRepository(`src/${file}`), "utf8").matchAll(/(?:from |import\()"(\.[^"]+\.ts)"/g)]
    .map(([, path]) => ({ file, target: join(dirname(file), path) }))
);

Deno.test("imports point down the layers, never up", () => {
  assert.ok(imports.length > 0);
  assert.deepEqual(imports.filter(({ file, target }) => depthOf(file) < 0 || depthOf(target) < depthOf(file)), []);
});

Deno.test("no controller imports another", () => {
  const crossing = ({ file, target }) =>
    controllerOf(file) && target.startsWith("controllers/") && controllerOf(target) !== controllerOf(file);
  assert.deepEqual(imports.filter(crossing), []);
});
