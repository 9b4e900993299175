import assert from "node:assert/strict";
import * as fc from "fast-check";
import { JsonSplitter } from "../../../src/kube/json_stream.ts";
import { holds } from "../../support/property.ts";

const awkward = fc.string({ unit: fc.constantFrom(...'"\\{}[],:\n é🔑a') });
const objects = fc.array(fc.dictionary(awkward, fc.oneof(awkward, fc.jsonValue({ maxDepth: 3 }))))
  .map((all) => JSON.parse(JSON.stringify(all)));
const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });

function split(depth, text, chunkSizes = [7]) {
  const splitter = new JsonSplitter(depth);
  const bytes = new TextEncoder().encode(text);
  const items = [];
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const chunk = bytes.slice(at, at += chunkSizes[turn % chunkSizes.length]);
    items.push(...splitter.push(chunk));
    // The reader reuses its buffer.
    chunk.fill(0);
  }
  return { items, envelope: splitter.finish() };
}

Deno.test("a watch yields the same events however it is cut into chunks", async () => {
  await holds(objects, sizes, (events, chunkSizes) => {
    assert.deepEqual(split(0, events.map((event) => `${JSON.stringify(event)}\n`).join(""), chunkSizes).items, events);
  });
});

Deno.test("a list yields its items and its metadata, in either order", async () => {
  await holds(objects, sizes, fc.boolean(), (items, chunkSizes, metadataFirst) => {
    const metadata = { resourceVersion: "7", continue: "é🔑", nested: { a: [1] } };
    const result = split(2, JSON.stringify(metadataFirst ? { metadata, items } : { items, metadata }), chunkSizes);
    assert.deepEqual(result.items, items);
    assert.deepEqual(result.envelope.metadata, metadata);
  });
});

for (
  const [what, depth, text] of [
    ["a cut event", 0, '{"type":"ADDED","object":{"data":"hunter2'],
    ["a cut list", 2, '{"items":[{"data":"hunter2"}'],
    ["text between events", 0, '{"a":1}\nhunter2\n{"a":2}'],
    ["a garbled event", 0, '{"a":hunter2}'],
    ["a digit before an item", 2, '{"items":[1{"data":"hunter2"}]}'],
    ["a digit after an item", 2, '{"items":[{"data":"hunter2"}.5]}'],
    ["a byte order mark inside a list", 2, '{"a":1,\ufeff"items":[]}'],
    ["a proxy's page", 2, "<html>hunter2</html>"],
  ]
) {
  Deno.test(`${what} is an error that quotes nothing`, () => {
    assert.throws(
      () => split(depth, text),
      (error) => error.name === "NetworkError" && !error.message.includes("hunter2"),
    );
  });
}
