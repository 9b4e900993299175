import assert from "node:assert/strict";
import { chainProblem, LONGEST_CHAIN } from "../../../../src/model/mirror/chain.ts";

const link = (depth) => ({ kind: "Secret", namespace: "a", name: String(depth) });
/** Each object pulls from the one before it, up to "0". */
const world = { find: ({ name }) => ({ policy: name === "0" ? {} : { pull: { source: link(name - 1) } } }) };
const reasonAt = (depth) => chainProblem(world, link(depth), link(depth - 1))?.reason;

Deno.test("the longest chain is filled, and what lies beyond it is not", () => {
  assert.deepEqual([1, LONGEST_CHAIN].map(reasonAt), [undefined, undefined]);
  assert.deepEqual([LONGEST_CHAIN + 1, 1e9].map(reasonAt), ["ChainTooLong", "ChainTooLong"]);
});
