import assert from "node:assert/strict";
import * as fc from "fast-check";
import { diff, merged, needsNoPatch } from "../../../src/kube/merge_patch.ts";
import { holds } from "../../support/property.ts";

const key = fc.constantFrom("a", "b", "constructor");
const { map } = fc.letrec((tie) => ({
  map: fc.dictionary(key, fc.oneof({ maxDepth: 3 }, fc.nat(2), fc.array(fc.nat(1)), tie("map")), {
    noNullPrototype: true,
  }),
}));

Deno.test("the patch between two objects turns the one into the other, and is empty between equals", async () => {
  await holds(map, map, (from, to) => {
    assert.deepEqual(merged(from, diff(from, to)), to);
    assert.deepEqual(diff(to, to), {});
  });
});

Deno.test("two objects need no patch exactly if their diff is empty", async () => {
  await holds(map, map, (from, to) => {
    assert.equal(needsNoPatch(from, to), Object.keys(diff(from, to)).length === 0);
    assert.ok(needsNoPatch(from, structuredClone(from)));
  });
  assert.ok(needsNoPatch({ a: { b: undefined }, c: null }, { a: {}, d: undefined }));
  for (const other of [0, "", false, [], {}]) assert.ok(!needsNoPatch({}, { constructor: other }));
});
