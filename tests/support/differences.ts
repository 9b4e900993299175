import assert from "node:assert/strict";
import { tokensOf } from "./markdown.ts";

const oneLine = (text) => text.trim().replace(/\s+/g, " ");

/** The cases of docs/differences.md, as `{ Case, Tool, keywake, Why }`. The label of a case's first line names the tools. */
export const DIFFERENCES = tokensOf("docs/differences.md", "list_item").flatMap(({ tokens: [title, ...rest] }) => {
  const lines = rest.find(({ type }) => type === "list")?.items.map(({ text }) => oneLine(text).split(/: (.*)/, 2));
  if (!lines) return [];
  return { Case: oneLine(title.text).slice(2, -2), Tool: lines[0][0], ...Object.fromEntries(lines) };
});

/** Says that a test expects another outcome than `tool` gives. It fails unless this case of the page explains that. */
export function differs(tool, name) {
  const found = DIFFERENCES.find(({ Case }) => Case === name);
  assert.ok(found, `docs/differences.md has no case "${name}"`);
  assert.ok(found.Tool.split(", ").some((each) => [tool, "All"].includes(each)), `"${name}" does not name ${tool}`);
}
