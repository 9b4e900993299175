import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { inRepository } from "../support/paths.ts";

/** From the top down, as in docs/architecture.md. Files directly in src/ lie below them all. */
const LAYERS = ["cli", "http", "admission", "rollout", "query", "controllers", "model", "runtime", "kube", "api"];

const depthOf = (file) => file.includes("/") ? LAYERS.indexOf(file.split("/")[0]) : LAYERS.length;
const controllerOf = (file) => /^controllers\/(\w+)\//.exec(file)?.[1];

const files = readdirSync(inRepository("src"), { recursive: true }).filter((file) => /\.tsx?$/.test(file));
const read = (file) => readFileSync(inRepository(`src/${file}`), "utf8");
/** Imports of types count too. */
const imports = files.flatMap((file) =>
  [...read(file).matchAll(/(?:from |import[( ])"(\.[^"]+\.tsx?)"/g)]
    .map(([, path]) => ({ file, target: join(dirname(file), path) }))
);

function cyclesIn(edges) {
  const targets = Map.groupBy(edges, ({ file }) => file);
  const [visited, cycles] = [new Set(), []];
  const visit = (file, path) => {
    if (path.includes(file)) return cycles.push([...path.slice(path.indexOf(file)), file].join(" -> "));
    if (visited.has(file)) return;
    visited.add(file);
    for (const { target } of targets.get(file) ?? []) visit(target, [...path, file]);
  };
  for (const file of targets.keys()) visit(file, []);
  return cycles;
}

Deno.test("imports point down the layers, never up", () => {
  assert.ok(imports.length > 0);
  assert.deepEqual(imports.filter(({ file, target }) => depthOf(file) < 0 || depthOf(target) < depthOf(file)), []);
});

Deno.test("no controller imports another", () => {
  const crossing = ({ file, target }) =>
    controllerOf(file) && target.startsWith("controllers/") && controllerOf(target) !== controllerOf(file);
  assert.deepEqual(imports.filter(crossing), []);
});

Deno.test("the rest of keywake knows the controllers only by their list", () => {
  const reaching = ({ file, target }) => controllerOf(target) && !file.startsWith("controllers/");
  assert.deepEqual(imports.filter(reaching), []);
});

Deno.test("no files import each other in a cycle", () => {
  assert.deepEqual(cyclesIn(imports), []);
  assert.notDeepEqual(cyclesIn([...imports, { file: "api/ref.ts", target: "runtime/manager.ts" }]), []);
});

Deno.test("every controller observes and decides apart, and a decision neither awaits nor reaches a cache", () => {
  for (const folder of new Set(files.flatMap((file) => controllerOf(file) ?? []))) {
    assert.ok(files.includes(`controllers/${folder}/observe.ts`), folder);
    assert.doesNotMatch(read(`controllers/${folder}/decide.ts`), /\bawait |cache\/(informers?|contents)\.ts/, folder);
  }
});

Deno.test("the runtime and all that runs on it take the time from the injected clock", () => {
  const onRuntime = files.filter((file) => /^(query|controllers|model|runtime)\//.test(file));
  const systemTime = /\b(Date\.now|performance\.now|setTimeout|setInterval)\(|new Date\(\)/;
  assert.deepEqual(onRuntime.filter((file) => systemTime.test(read(file))), []);
});
