import assert from "node:assert/strict";
import { SingleFlight } from "../../src/single_flight.ts";

Deno.test("callers share a run, but never one that began before their call", async () => {
  const coalescer = new SingleFlight();
  let runs = 0;
  const job = () => Promise.resolve(++runs);
  assert.deepEqual(await Promise.all([1, 2, 3, 4].map(() => coalescer.run("a", job))), [1, 2, 2, 2]);
});

Deno.test("a failed run fails only its own callers", async () => {
  const coalescer = new SingleFlight();
  const [failed, next] = [
    coalescer.run("a", () => Promise.reject(new Error("no"))),
    coalescer.run("a", () => Promise.resolve(2)),
  ];
  await assert.rejects(failed, /no/);
  assert.equal(await next, 2);
});
