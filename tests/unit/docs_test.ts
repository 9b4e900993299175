import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import Slugger from "github-slugger";
import { PREFIX } from "../../src/api/annotations/field.ts";
import { CARRIERS } from "../../src/api/annotations/read.ts";
import { DIFFERENCES } from "../support/differences.ts";
import { PAGES, tokensOf } from "../support/markdown.ts";
import { declaredMetrics } from "../support/metrics.ts";
import { inRepository } from "../support/paths.ts";
import { scanSource } from "../support/releases/source_scan.ts";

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

Deno.test("the README links to the index, and the index to every page", () => {
  const index = "docs/README.md";
  assert.ok(linksOf("README.md").some(({ file }) => file === index));
  const linked = [index, ...linksOf(index).map(({ file }) => file)];
  assert.deepEqual(PAGES.filter((page) => page.startsWith("docs/") && !linked.includes(page)), []);
});

Deno.test("the page of annotations has each key that the source spells out, and no others", () => {
  const listed = read("docs/annotations.md").match(/(?<=\[\**`)keywake\.dev\/[^`]+/g);
  const declared = Object.values(CARRIERS).flatMap(Object.keys).map((name) => PREFIX + name);
  assert.deepEqual(new Set(listed), new Set([...declared, ...scanSource(inRepository("")).keys]));
});

Deno.test("the table of metrics has those that the source declares, and no others", () => {
  const listed = [...read("docs/http-api.md").split("## Metrics")[1].matchAll(/^\| `(\w+)`/gm)];
  assert.deepEqual(listed.map(([, name]) => name).sort(), declaredMetrics());
});

Deno.test("each difference has a name of its own, keywake's behaviour and a reason", () => {
  assert.ok(DIFFERENCES.length > 0);
  assert.equal(new Set(DIFFERENCES.map(({ Case }) => Case)).size, DIFFERENCES.length);
  assert.deepEqual(DIFFERENCES.filter(({ keywake, Why }) => !keywake || !Why), []);
});

Deno.test("no page holds a marker of a merge conflict, which the formatter would pass as text", () => {
  assert.deepEqual(PAGES.filter((page) => /<{7}|>{7}/.test(read(page))), []);
});
