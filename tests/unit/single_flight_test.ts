import assert from "node:assert/strict";
import { SingleFlight } from "../../src/single_flight.ts";

Deno.test("callers share a run, but never one that began before their call", async () => {
  const flights = new SingleFlight();
  let runs = 0;
  const job = () => Promise.resolve(++runs);
  assert.deepEqual(await Promise.all([1, 2, 3, 4].map(() => flights.run("a", job))), [1, 2, 2, 2]);
});

Deno.test("a failed run fails only its own callers", async () => {
  const flights = new SingleFlight();
  const [failed, next] = [
    flights.run("a", () => Promise.reject(new Error("no"))),
    flights.run("a", () => Promise.resolve(2)),
  ];
  await assert.rejects(failed, /no/);
  assert.equal(await next, 2);
});
