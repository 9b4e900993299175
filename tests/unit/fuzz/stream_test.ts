// The API server's lists and watches, damaged on their way.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { NetworkError } from "../../../src/kube/errors.ts";
import { JsonSplitter } from "../../../src/kube/json_stream.ts";
import { attempted, fuzz, mutated } from "../../support/fuzz.ts";

const OBJECT = { metadata: { name: 'é"}]\\', labels: {} }, data: { a: "🔑" }, list: [[1], { b: null }] };
const WORDS = ["{}", "[]", '\\"', "},{", "1.", "\n"];
const sizes = fc.array(fc.constantFrom(1, 1, 2, 3, 7, 64, 5000), { minLength: 1, maxLength: 4 });
const isObject = (value) => typeof value === "object" && value !== null;

/** The items and the envelope, or `undefined` if the stream is refused. */
function split(depth, text, chunkSizes) {
  const [splitter, bytes, items] = [new JsonSplitter(depth), new TextEncoder().encode(text), []];
  return attempted(() => {
    for (let at = 0, turn = 0; at < bytes.length; turn++) {
      items.push(...splitter.push(bytes.subarray(at, at += chunkSizes[turn % chunkSizes.length])));
    }
    return { items, envelope: splitter.finish() };
  }, NetworkError);
}

function jsonIn(text) {
  try {
    return JSON.parse(text.toWellFormed());
  } catch {
    return undefined;
  }
}

Deno.test("a list is taken just if JSON.parse takes it, and gives the same values, in any chunks", async () => {
  const list = JSON.stringify({ metadata: { continue: "é🔑" }, items: [OBJECT, {}, OBJECT] });
  await fuzz(1000, mutated([list, '{"items":[{},{}]}'], WORDS), sizes, (text, chunkSizes) => {
    // A reply may begin with a byte order mark, which `Response.text` drops too.
    const [expected, result] = [jsonIn(text.replace(/^\ufeff/, "")), split(2, text, chunkSizes)];
    assert.equal(result !== undefined, expected !== undefined);
    if (!Array.isArray(expected?.items)) return false;
    assert.deepEqual(result.items, Object.values(expected).filter(Array.isArray).flat().filter(isObject));
    assert.deepEqual(result.envelope.metadata, expected.metadata);
    return true;
  });
});

/** The objects in a stream, each found as the shortest start that JSON.parse takes. */
function eventsIn(text) {
  const events = [];
  // Control characters between events hide nothing, and pass as white space.
  for (let rest = text; (rest = rest.replace(/^[\0- ]+/, "")) !== "";) {
    const end = [...rest.matchAll(/[}\]]/g)].find(({ index }) => isObject(jsonIn(rest.slice(0, index + 1))));
    if (end === undefined) return undefined;
    events.push(jsonIn(rest.slice(0, end.index + 1)));
    rest = rest.slice(end.index + 1);
  }
  return events;
}

Deno.test("a watch is taken just if it is a row of JSON objects, and gives those, in any chunks", async () => {
  const watch = [OBJECT, {}].map((object) => `${JSON.stringify({ type: "ADDED", object })}\n`).join("");
  await fuzz(400, mutated([watch], WORDS).filter(({ length }) => length < 1000), sizes, (text, chunkSizes) => {
    const events = split(0, text, chunkSizes)?.items;
    assert.deepEqual(events, eventsIn(text));
    return events;
  });
});
