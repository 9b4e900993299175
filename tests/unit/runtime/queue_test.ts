import assert from "node:assert/strict";
import * as fc from "fast-check";
import { WorkQueue } from "../../../src/runtime/controller/queue.ts";
import { SYSTEM_CLOCK } from "../../../src/time.ts";
import { holds } from "../../support/property.ts";
import { FakeClock } from "../../support/clock.ts";

const step = fc.oneof(
  fc.record({ do: fc.constant("add"), key: fc.constantFrom(..."abcde"), lane: fc.constantFrom("", "x", "a", "b") }),
  fc.record({ do: fc.constant("take") }),
  fc.record({ do: fc.constant("done"), pick: fc.nat(), onlyToCheck: fc.boolean() }),
);

function drain(queue) {
  const taken = [];
  for (let key = queue.take(); key !== undefined; key = queue.take()) {
    taken.push(key);
    queue.done(key);
  }
  return taken;
}

Deno.test("a key never runs twice at once, and every add is followed by exactly one run", async () => {
  await holds(fc.array(step, { maxLength: 200, size: "max" }), (steps) => {
    const queue = new WorkQueue(SYSTEM_CLOCK, () => {});
    const [owed, running] = [new Set(), new Set()];
    for (const { do: action, key, lane, pick, onlyToCheck } of steps) {
      if (action === "add") {
        queue.add(key, lane);
        owed.add(key);
      } else if (action === "take") {
        const taken = queue.take();
        if (taken === undefined) assert.ok([...owed].every((each) => running.has(each)), "a key was withheld");
        else {
          assert.ok(!running.has(taken), "it runs twice");
          assert.ok(owed.delete(taken), "nobody asked for it");
          running.add(taken);
        }
      } else if (running.size > 0) {
        const finished = [...running][pick % running.size];
        running.delete(finished);
        queue.done(finished, onlyToCheck);
      }
      assert.equal(queue.depth, new Set([...owed, ...running]).size);
    }
    for (const key of running) queue.done(key);
    assert.deepEqual(drain(queue).sort(), [...owed].sort());
  });
});

Deno.test("a key in a lane of its own waits for at most one key of each other lane", async () => {
  await holds(fc.array(fc.integer({ min: 1, max: 50 }), { minLength: 1, maxLength: 5 }), (sizes) => {
    const queue = new WorkQueue(SYSTEM_CLOCK, () => {});
    sizes.forEach((size, lane) => Array.from({ length: size }, (_, at) => queue.add(`${lane}/${at}`, `lane ${lane}`)));
    queue.add("small", "own");
    assert.equal(drain(queue).indexOf("small"), sizes.length);
  });
});

Deno.test("a key that is asked for again leaves a long lane for a short one", () => {
  const queue = new WorkQueue(SYSTEM_CLOCK, () => {});
  for (const key of "abcde") queue.add(key, "rotation");
  queue.add("e", "edit");
  assert.deepEqual(drain(queue), [..."aebcd"]);
});

Deno.test("a run that only checks its own writes waits for all others, unless something else asked for it", () => {
  const queue = new WorkQueue(SYSTEM_CLOCK, () => {});
  for (const key of "abcd") queue.add(key, "rotation");
  const [a, b] = [queue.take(), queue.take()];
  queue.add(b, "rotation");
  for (const key of [a, b]) {
    queue.add(key, key);
    queue.done(key, true);
  }
  assert.deepEqual(drain(queue), [..."cdba"]);
});

Deno.test("the earliest timer of a key counts, and a run cancels it", async () => {
  const woken = Promise.withResolvers();
  const queue = new WorkQueue(SYSTEM_CLOCK, woken.resolve);
  queue.addAfter("a", 1);
  queue.addAfter("a", 3600_000);
  assert.equal(queue.depth, 0);
  await woken.promise;
  queue.addAfter("a", 3600_000);
  assert.deepEqual(drain(queue), ["a"]);
});

Deno.test("a key that is due in a month does not run before one that is due in a moment", async () => {
  const { promise, resolve } = Promise.withResolvers();
  const queue = new WorkQueue(SYSTEM_CLOCK, resolve);
  queue.addAfter("monthly", 31 * 24 * 3600e3);
  queue.addAfter("soon", 20);
  await promise;
  queue.cancelDelays();
  assert.deepEqual(drain(queue), ["soon"]);
});

Deno.test("keys that share a long delay's timer wake no sooner than asked, and one that has run does not wake", async () => {
  const clock = new FakeClock();
  const queue = new WorkQueue(clock, () => {});
  for (const [at, key] of ["a", "b", "c"].entries()) queue.addAfter(key, 100_100 + at);
  queue.add("b");
  assert.deepEqual(drain(queue), ["b"]);
  await clock.advance(100_099);
  assert.deepEqual(drain(queue), []);
  await clock.advance(1000);
  assert.deepEqual(drain(queue), ["a", "c"]);
});
