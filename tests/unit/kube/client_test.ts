import assert from "node:assert/strict";
import { Client } from "../../../src/kube/client.ts";
import { SYSTEM_CLOCK } from "../../../src/time.ts";
import { FakeClock } from "../../support/clock.ts";

const DATE = "Thu, 01 Jan 2015 12:00:00 GMT";
const SECOND = Date.parse(DATE) / 1000;

Deno.test("the API server's time is bounded from its Date header, and a slow reply loosens the bound", async () => {
  const clock = new FakeClock();
  clock.heardServer(null, 0);
  assert.equal(clock.latestServerSecond(), undefined);
  const seen = [];
  for (const took of [0, 1, 5000]) {
    const sentAt = clock.monotonic();
    await clock.advance(took);
    clock.heardServer(DATE, sentAt);
    seen.push(clock.latestServerSecond() - SECOND);
  }
  assert.deepEqual(seen, [0, 1, 5]);
});

Deno.test("each reply of the API server tells the clock its time", async () => {
  const client = new Client({ send: () => Promise.resolve(Response.json({}, { headers: { date: DATE } })) });
  await client.request({ method: "GET", path: "/version" });
  assert.ok(Math.abs(SYSTEM_CLOCK.latestServerSecond() - SECOND) < 3600);
});

Deno.test("a silent watch also ends a request whose reply has stopped after its headers", async () => {
  const send = (_path, { signal }) => {
    const start = (body) => signal.addEventListener("abort", () => body.error(signal.reason));
    return Promise.resolve(new Response(new ReadableStream({ start })));
  };
  const client = new Client({ send, reconnect() {} }, 5000);
  const read = assert.rejects(client.request({ method: "GET", path: "/api/v1/secrets" }), /connection .* went silent/);
  const watch = await client.stream({ method: "GET", path: "/api/v1/pods?watch=true", verb: "watch", silence: 10 });
  await Promise.all([read, assert.rejects(watch.next(), /was silent/)]);
});
