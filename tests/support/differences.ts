import assert from "node:assert/strict";
import { tokensOf } from "./markdown.ts";

/** The rows of docs/differences.md, each as `{ Case: "…", Why: "…" }`. */
export const DIFFERENCES = tokensOf("docs/differences.md", "table").flatMap(({ header, rows }) =>
  rows.map((cells) => Object.fromEntries(cells.map(({ text }, at) => [header[at].text, text])))
);

/** Says that a test expects another outcome than `tool` gives. It fails unless this row of the page explains that. */
export function differs(tool, row) {
  const found = DIFFERENCES.find(({ Case }) => Case === row);
  assert.ok(found, `docs/differences.md has no row "${row}"`);
  assert.ok(found.Tool.split(", ").some((each) => [tool, "All"].includes(each)), `"${row}" does not name ${tool}`);
}
