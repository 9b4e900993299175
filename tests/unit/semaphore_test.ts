import assert from "node:assert/strict";
import { setImmediate as turn } from "node:timers/promises";
import { Semaphore } from "../../src/semaphore.ts";

Deno.test("work waits in order for its size, gives it back when it fails, and runs alone if too large", async () => {
  const semaphore = new Semaphore(10);
  const running = new Map();
  for (const [name, size] of Object.entries({ a: 6, b: 4, huge: 11, c: 1 })) {
    const work = () => running.set(name, Promise.withResolvers()).get(name).promise.finally(() => running.delete(name));
    semaphore.run(size, work).catch(() => {});
  }
  const after = async (end) => {
    end?.();
    await turn();
    return [...running.keys()];
  };
  assert.deepEqual(await after(), ["a", "b"]);
  assert.deepEqual(await after(running.get("a").resolve), ["b"]);
  assert.deepEqual(await after(running.get("b").reject), ["huge"]);
  assert.deepEqual(await after(running.get("huge").resolve), ["c"]);
});
