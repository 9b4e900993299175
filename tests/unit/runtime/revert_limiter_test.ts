import assert from "node:assert/strict";
import { RevertLimiter } from "../../../src/runtime/controller/revert_limiter.ts";

function delaysOf(desiredHashes, gap = 0) {
  const limiter = new RevertLimiter();
  let now = 0;
  return desiredHashes.map((desiredHash) => {
    const delay = limiter.delay("key", desiredHash, now);
    now += delay;
    limiter.note("key", desiredHash, now);
    now += gap;
    return delay / 1000;
  });
}

Deno.test("a change that keeps being undone waits twice as long each time, up to ten minutes", () => {
  assert.deepEqual(delaysOf(Array(16).fill("a")), [0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600]);
});

Deno.test("a new value is never held up by a fight over the old one", () => {
  assert.deepEqual(delaysOf([..."aaaaab"]), [0, 0, 0, 0, 1, 0]);
});

Deno.test("repairs that are far apart are no fight", () => {
  assert.deepEqual(delaysOf(Array(30).fill("a"), 21 * 60_000), Array(30).fill(0));
});

Deno.test("a conflicting manager that comes back every three minutes is noticed, and a single change is forgotten within five", () => {
  assert.ok(delaysOf(Array(16).fill("a"), 3 * 60_000).at(-1) > 0);
  assert.deepEqual(delaysOf(Array(16).fill("a"), 5 * 60_000), Array(16).fill(0));
});
