import assert from "node:assert/strict";
import { SECRET } from "../../../src/api/kinds/core.ts";
import { refOf } from "../../../src/api/ref.ts";
import { patchWrite } from "../../../src/kube/api.ts";
import { ApiError } from "../../../src/kube/errors.ts";
import { LeaderLease } from "../../../src/runtime/leader/lease.ts";
import { Manager } from "../../../src/runtime/manager.ts";
import { FakeClock } from "../../support/clock.ts";

const HANG = () => new Promise(() => {});
const failWith = (code) => () => Promise.reject(new ApiError(code, "", `injected ${code}`));
const keysIn = (namespace, count) => Array.from({ length: count }, (_, n) => `Secret/${namespace}/${n}`);
const SOURCE = "Secret/platform/db";

/**
 * A leader with 8 workers, whose controller patches a key's Secret once the test has asked for that. `faults` replaces
 * the server's answer, by a name such as "patch tenant", "get tenant", "list", or "create tenant" for Events.
 */
async function leading(keys, { change = {}, labels = {}, size = 0, sourceOf = () => SOURCE } = {}) {
  const clock = new FakeClock();
  const [faults, sent, warnings, patched, owed] = [{}, [], [], [], new Set()];
  const objectOf = (key) => ({ metadata: { ...refOf(key), uid: key, resourceVersion: "1", labels } });
  const answer = async (request, reply) => (sent.push(request), await faults[request]?.(), reply());
  const api = {
    apiVersionOf: () => "v1",
    watch: () => Promise.resolve(new ReadableStream()),
    get: (_kind, namespace, name) => answer(`get ${namespace}`, () => objectOf(`Secret/${namespace}/${name}`)),
    list: (_kind, { whole }, each) =>
      answer(whole ? "list" : "sync", () => ([...keys, SOURCE].forEach((key) => each(objectOf(key))), "1")),
    write: ({ verb, namespace, body, preconditions }) =>
      answer(`${verb} ${namespace ?? preconditions.namespace}`, () => {
        if (body) return warnings.push(`${body.involvedObject.uid} ${body.reason}`);
        owed.delete(preconditions.uid);
        patched.push(preconditions.uid);
        return objectOf(preconditions.uid);
      }),
  };
  const reading = new Set();
  let stalledFor;
  const load = (context) => {
    const { informers, contents } = context;
    ({ stalledFor } = context);
    return {
      watches: [{ informer: informers.of(SECRET), keys: () => [] }],
      async observe(key) {
        if (reading.has(key)) await contents.fingerprint(SECRET, informers.find(refOf(sourceOf(key))));
        return key;
      },
      decide(key) {
        const [object, source] = [refOf(key), refOf(SOURCE)];
        const writes = [patchWrite(SECRET, objectOf(key).metadata, { data: { value: "x".repeat(size) } })];
        const changes = owed.has(key) ? [{ action: "restart", object, desiredHash: "", writes, ...change }] : [];
        return { changes, conditions: [{ object, source, state: "Current" }] };
      },
    };
  };
  const settings = { controllers: ["test"], concurrency: 8, watchTimeout: 30_000 };
  const manager = new Manager({ api, clock, settings, controllers: [{ name: "test", load }] });
  await manager.start();
  await clock.advance(0);
  manager.lead(new LeaderLease(clock));
  return {
    faults,
    warnings,
    patched,
    manager,
    stalledFor,
    count: (request) => sent.filter((each) => each === request).length,
    ask(asked, { reads = false } = {}) {
      for (const key of asked) {
        owed.add(key);
        if (reads) reading.add(key);
        manager.controllers[0].add(key);
      }
      return clock.advance(0);
    },
    async pass(milliseconds) {
      for (let left = milliseconds; left > 0; left -= 100) await clock.advance(100);
    },
  };
}

Deno.test("a namespace whose patches hang takes no worker from another, and its keys all run later", async () => {
  const [tenant, other] = [keysIn("tenant", 100), keysIn("other", 50)];
  const { faults, ask, pass, patched, count } = await leading([...tenant, ...other]);
  const webhook = Promise.withResolvers();
  faults["patch tenant"] = () => webhook.promise;
  await ask(tenant);
  await pass(500);
  await ask(other);
  assert.deepEqual(patched.toSorted(), other.toSorted());
  await pass(5000);
  assert.equal(count("patch tenant"), 8);

  webhook.resolve();
  await pass(100);
  assert.deepEqual(patched.toSorted(), [...other, ...tenant].toSorted());
});

Deno.test("an API server that hangs for everyone gets four times the concurrency, and no more", async () => {
  const keys = Array.from({ length: 100 }, (_, n) => `Secret/${n}/db`);
  const { faults, ask, pass } = await leading(keys);
  let hanging = 0;
  for (const n of keys.keys()) faults[`patch ${n}`] = () => (hanging++, HANG());
  await ask(keys);
  await pass(9000);
  assert.equal(hanging, 32);
});

Deno.test("the copies of a source whose read hangs take one worker together, and none counts as reported", async () => {
  const copies = Array.from({ length: 200 }, (_, n) => `Secret/${n}/db`);
  const { faults, ask, pass, patched, count, manager } = await leading([...copies, "Secret/other/db"]);
  const read = Promise.withResolvers();
  faults["get platform"] = () => read.promise;
  await ask(copies, { reads: true });
  await pass(500);
  await ask(["Secret/other/db"]);
  assert.deepEqual(patched, ["Secret/other/db"]);
  const [controller] = manager.controllers;
  assert.deepEqual([controller.pool.running, copies.filter((key) => controller.isReported(key))], [1, []]);
  const query = controller.evaluate(copies[1]);

  read.resolve();
  await query;
  await pass(100);
  assert.deepEqual([patched.length, count("get platform")], [201, 1]);
});

Deno.test("large writes that hang in several namespaces do not hold up another's", async () => {
  const hanging = ["a", "b", "c", "d"].flatMap((namespace) => keysIn(namespace, 2));
  const { faults, ask, pass, patched } = await leading([...hanging, "Secret/other/db"], { size: 1_300_000 });
  for (const namespace of "abcd") faults[`patch ${namespace}`] = HANG;
  await ask([...hanging, "Secret/other/db"]);
  await pass(2100);
  assert.deepEqual(patched, ["Secret/other/db"]);
});

for (const [how, fault] of Object.entries({ fails: failWith(500), hangs: HANG })) {
  Deno.test(`when the paged list of content ${how}, each object is read on its own`, async () => {
    const keys = keysIn("a", 30);
    const { faults, ask, pass, patched, count, manager } = await leading(keys, {
      labels: { "keywake.dev/mirror": "copy" },
      sourceOf: (key) => key,
    });
    manager.contents.listInPages("keywake.dev/mirror");
    faults.list = fault;
    await ask(keys, { reads: true });
    await pass(2100);
    assert.deepEqual([patched.length, count("list")], [30, 1]);
  });
}

Deno.test("beside a slow list, the copies of one source are read two at a time, and hold up no other's", async () => {
  const copies = Array.from({ length: 6 }, (_, n) => `Secret/${n}/large`);
  const keys = [...copies, "Secret/other/db"];
  const { faults, ask, pass, patched, manager } = await leading(keys, {
    labels: { "keywake.dev/mirror": "copy" },
    sourceOf: (key) => key,
  });
  manager.contents.listInPages("keywake.dev/mirror");
  const reply = Promise.withResolvers();
  let reads = 0;
  for (const n of copies.keys()) faults[`get ${n}`] = () => (reads++, reply.promise);
  faults.list = HANG;
  await ask(keys, { reads: true });
  await pass(3000);
  assert.deepEqual([reads, patched], [2, ["Secret/other/db"]]);

  reply.resolve();
  await pass(100);
  assert.deepEqual(patched.toSorted(), keys);
});

const KEY = "Secret/tenant/web";
const WARNS = { action: "update", warn: refOf(SOURCE) };

for (
  const { what, request, fault, change, reported, early, warned } of [
    {
      what: "a failing restart",
      request: "patch tenant",
      fault: failWith(500),
      early: true,
      warned: `${KEY} WriteFailed`,
    },
    { what: "a hanging restart", request: "patch tenant", fault: HANG, warned: `${KEY} WriteFailed` },
    {
      what: "a refused restart",
      request: "patch tenant",
      fault: failWith(403),
      reported: true,
      early: true,
      warned: `${KEY} WriteRefused`,
    },
    {
      what: "a hanging change with `warn`",
      request: "patch tenant",
      fault: HANG,
      change: WARNS,
      warned: `${SOURCE} WriteFailed`,
    },
    { what: "a failing first evaluation", request: "get platform", fault: failWith(500), warned: `${KEY} Error` },
    {
      what: "a failing evaluation",
      request: "get platform",
      fault: failWith(500),
      reported: true,
      warned: `${SOURCE} Error`,
    },
    { what: "a hanging evaluation", request: "get platform", fault: HANG, reported: true, warned: `${SOURCE} Error` },
  ]
) {
  Deno.test(`${what} is a stall, and gets one Warning`, async () => {
    const { faults, ask, pass, warnings, stalledFor, manager } = await leading([KEY], { change });
    if (reported) await ask([KEY]);
    faults[request] = fault;
    await ask([KEY], { reads: true });
    await pass(9900);
    assert.equal(stalledFor(), early ? 9900 : 0);
    await pass(3500);
    assert.deepEqual([stalledFor(), warnings], [13_400, [warned]]);
    await pass(60_000);
    assert.deepEqual(warnings, [warned]);
    manager.lead(undefined);
    assert.equal(stalledFor(), 0);
  });
}

Deno.test("a restart that the revert limiter holds back is a stall", async () => {
  const { ask, pass, stalledFor } = await leading([KEY]);
  for (let times = 0; times < 5; times++) await ask([KEY]);
  await pass(500);
  assert.equal(stalledFor(), 500);
  await pass(500);
  assert.equal(stalledFor(), 0);
});

Deno.test("a failure that passes within 10 s, or is of a change that nobody waits for, gets no Warning", async () => {
  for (const [change, lasts] of [[{}, 9900], [{ action: "record" }, 30_000]]) {
    const { faults, ask, pass, warnings, stalledFor, patched } = await leading([KEY], { change });
    faults["patch tenant"] = failWith(500);
    await ask([KEY]);
    await pass(lasts);
    delete faults["patch tenant"];
    await pass(60_000);
    assert.deepEqual([patched, warnings, stalledFor()], [[KEY], [], 0]);
  }
});

Deno.test("an outage of the whole API server is a stall, but brings no Event, during it or after", async () => {
  const keys = keysIn("tenant", 20);
  const { faults, ask, pass, count, stalledFor, patched } = await leading(keys);
  const requests = ["patch tenant", "get tenant", "get "];
  for (const request of requests) faults[request] = failWith(503);
  await ask(keys);
  await pass(30_000);
  assert.equal(stalledFor(), 30_000);
  for (const request of requests) delete faults[request];
  await pass(60_000);
  assert.deepEqual([patched.length, count("create tenant"), stalledFor()], [20, 0, 0]);
});

Deno.test("Events that hang in one namespace do not hold up another's", async () => {
  const keys = [...keysIn("tenant", 20), "Secret/other/db"];
  const { faults, pass, warnings, manager } = await leading(keys);
  faults["create tenant"] = HANG;
  for (const key of keys) manager.events.record({ on: refOf(key), type: "Warning", reason: "Held", message: "" });
  await pass(1200);
  assert.deepEqual(warnings, ["Secret/other/db Held"]);
});
