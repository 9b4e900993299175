import assert from "node:assert/strict";
import { linesOf } from "../../../src/runtime/cache/fingerprint.ts";

const contentOf = (keys) => ({ entries: new Map(keys.map((key) => [key, { field: "data", digest: `${key}!` }])) });

Deno.test("content is signed as sorted lines, of all its keys or of those that are read and exist", () => {
  const content = contentOf(["b", "a.x", "a"]);
  assert.deepEqual(linesOf(content), ["a.x=a.x!", "a=a!", "b=b!"]);
  assert.deepEqual(linesOf(content, ["b", "absent", "a", "b"]), ["a=a!", "b=b!"]);
  assert.deepEqual(linesOf(content, []), []);
});

Deno.test("the lines of very many keys are the same, and are sorted only once", () => {
  const keys = Array.from({ length: 2000 }, (_, at) => at.toString(36));
  const content = contentOf(keys);
  assert.deepEqual(linesOf(content), linesOf(content, keys));
  assert.equal(linesOf(content), linesOf(content));
});
