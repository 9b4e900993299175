import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import Slugger from "github-slugger";
import { DIFFERENCES } from "../support/differences.ts";
import { PAGES, tokensOf } from "../support/markdown.ts";
import { declaredMetrics } from "../support/metrics.ts";
import { inRepository } from "../support/paths.ts";

const linksOf = (page) =>
  tokensOf(page, "link", "image").filter(({ href }) => !URL.canParse(href)).map(({ href }) => {
    const [path, anchor] = href.split("#");
    return { page, file: path === "" ? page : join(dirname(page), path), anchor };
  });

function anchorsOf(page) {
  const slugger = new Slugger();
  return tokensOf(page, "heading").map(({ text }) => slugger.slug(text));
}

const read = (path) => readFileSync(inRepository(path), "utf8");

Deno.test("every relative link leads to a file, and its anchor to a heading there", () => {
  const links = PAGES.flatMap(linksOf);
  assert.ok(links.some(({ anchor }) => anchor));
  const resolves = ({ file, anchor }) =>
    existsSync(inRepository(file)) && (!anchor || anchorsOf(file).includes(anchor));
  assert.deepEqual(links.filter((link) => !resolves(link)), []);
});

Deno.test("the README links to every page", () => {
  const linked = linksOf("README.md").map(({ file }) => file);
  assert.deepEqual(PAGES.filter((page) => page.startsWith("docs/") && !linked.includes(page)), []);
});

Deno.test("the table of metrics has those that the source declares, and no others", () => {
  const listed = [...read("docs/http-api.md").split("## Metrics")[1].matchAll(/^\| `(\w+)`/gm)];
  assert.deepEqual(listed.map(([, name]) => name).sort(), declaredMetrics());
});

Deno.test("each difference has a name of its own, a reason and no empty cell", () => {
  assert.equal(new Set(DIFFERENCES.map(({ Case }) => Case)).size, DIFFERENCES.length);
  assert.deepEqual(DIFFERENCES.filter((row) => !row.Why || Object.values(row).includes("")), []);
});

Deno.test("no page holds a marker of a merge conflict, which the formatter would pass as text", () => {
  assert.deepEqual(PAGES.filter((page) => /<{7}|>{7}/.test(read(page))), []);
});
