import assert from "node:assert/strict";
import { ancestry } from "../../../../src/model/lineage.ts";
import { chainRefusal } from "../../../../src/model/mirror/refusals.ts";
import { LONGEST_CHAIN } from "../../../../src/model/mirror/target.ts";

const link = (depth) => ({ kind: "Secret", namespace: "a", name: String(depth) });
/** Each object pulls from the one before it, up to "0". */
const sourceOf = ({ name }) => name === "0" ? undefined : link(name - 1);
const reasonAt = (depth) => chainRefusal(link(depth), ancestry(link(depth - 1), sourceOf, LONGEST_CHAIN + 1))?.reason;

Deno.test("the longest chain is synced, and what lies beyond it is not", () => {
  assert.deepEqual([1, LONGEST_CHAIN].map(reasonAt), [undefined, undefined]);
  assert.deepEqual([LONGEST_CHAIN + 1, 1e9].map(reasonAt), ["ChainTooLong", "ChainTooLong"]);
});
