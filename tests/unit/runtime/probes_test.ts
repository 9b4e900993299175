import assert from "node:assert/strict";
import { Store } from "../../../src/runtime/cache/store.ts";
import { LeaderLease } from "../../../src/runtime/leader/lease.ts";
import { Manager } from "../../../src/runtime/manager.ts";
import { FakeClock } from "../../support/clock.ts";

const OBJECT = { kind: "BucketTopic", namespace: "a", name: "t" };

/**
 * A leader with one worker. Each key reads the call that `names` gives it, and asks for that call until it succeeds.
 * The test ends each call, through `calls`.
 */
async function leading(names, { asEffect = false, dryRun = false } = {}) {
  const clock = new FakeClock();
  const input = { version: "1" };
  const [calls, seen] = [[], {}];
  const reconciler = {
    watches: [{ informer: { store: new Store(), hold() {}, hasSynced: true, epoch: 1 } }],
    staticKeys: Object.keys(names),
    observe(key, view) {
      const call = { name: names[key], inputVersion: input.version, input: names[key] };
      return seen[key] = call.name && { call, ...view.lastCall(call.name, call.inputVersion) };
    },
    decide({ call, last, triggered }) {
      const requeueAfter = last && !triggered ? last.retryAfter - last.age : 0;
      if (requeueAfter > 0) return { changes: [], conditions: [], requeueAfter };
      const change = { action: "update", object: OBJECT, detail: "", desiredHash: "same", writes: [], effect: call };
      return asEffect ? { changes: [change], conditions: [] } : { changes: [], conditions: [], probe: call };
    },
    prober: {
      longestRetry: 8000,
      call: (name, signal) =>
        new Promise((resolve, reject) => {
          signal.addEventListener("abort", () => reject(signal.reason));
          const end = (output) => (resolve({ output, failed: output === "down" }), clock.advance(0));
          calls.push({ name, signal, end, reject });
        }),
    },
  };
  const settings = { controllers: ["test"], concurrency: 1 };
  const manager = new Manager({ clock, settings, dryRun, controllers: [{ name: "test", load: () => reconciler }] });
  await manager.start();
  const [controller] = manager.controllers;
  const step = (action) => (action(), clock.advance(0));
  const lead = (permit) => step(() => manager.lead(permit));
  await lead(new LeaderLease(clock));
  return {
    clock,
    input,
    calls,
    seen,
    manager,
    controller,
    lead,
    add: (key) => step(() => controller.add(key)),
    trigger: (key) => step(() => controller.trigger(new Set([key]))),
  };
}

Deno.test("keys share the calls of one name, and a call that hangs takes up no worker", async () => {
  const many = Object.fromEntries(Array.from({ length: 50 }, (_, at) => [`key-${at}`, "shared"]));
  const { calls, seen, controller } = await leading({ ...many, other: "alone" });
  assert.deepEqual(calls.map(({ name }) => name), ["shared", "alone"]);
  await calls[1].end("up");
  assert.equal(seen.other.last.output, "up");
  assert.ok(controller.isReported("other") && !controller.isReported("key-0"));
  await calls[0].end("first");
  await calls[2].end("second");
  assert.equal(calls.length, 3);
  assert.deepEqual(new Set(Object.keys(many).map((key) => seen[key].last.output)), new Set(["second"]));
});

for (const asEffect of [false, true]) {
  Deno.test(`a failed ${asEffect ? "effect" : "probe"} backs off up to a limit, and afresh for new input`, async () => {
    const { calls, clock, input, add } = await leading({ a: "x" }, { asEffect });
    const isRetriedWithin = async (longest) => {
      const before = calls.length;
      await calls.at(-1).end("down");
      await clock.advance(longest * 0.75 - 1);
      assert.equal(calls.length, before);
      await clock.advance(longest * 0.25 + 1);
      assert.equal(calls.length, before + 1);
    };
    for (const longest of [1000, 2000, 4000, 8000, 8000]) await isRetriedWithin(longest);
    await calls.at(-1).end("down");
    input.version = "2";
    await add("a");
    assert.equal(calls.length, 7);
    await isRetriedWithin(1000);
  });
}

Deno.test("only a call that began after a trigger answers it", async () => {
  const { calls, seen, controller, trigger } = await leading({ a: "x" });
  await trigger("a");
  await calls[0].end("before");
  assert.ok(seen.a.triggered && !controller.isReported("a"));
  await calls[1].end("after");
  assert.ok(!seen.a.triggered && controller.isReported("a"));
  assert.equal(calls.length, 2);
});

Deno.test("a call requeues every key that reads it, and is forgotten with the last of them", async () => {
  const names = { a: "x", b: undefined };
  const { calls, seen, add, trigger } = await leading(names);
  const read = (key, name) => (names[key] = name, add(key));
  await calls[0].end("one");
  await read("b", "x");
  await trigger("a");
  await calls[1].end("two");
  assert.equal(seen.b.last.output, "two");

  await read("a", undefined);
  await add("b");
  assert.equal(seen.b.last.output, "two");
  await read("b", undefined);
  await read("b", "x");
  assert.equal(seen.b.last, undefined);
});

Deno.test("a trace makes no call and keeps none from being forgotten, and a plan makes none either", async () => {
  const names = { a: "x", traced: undefined };
  const { calls, seen, add, controller: { evaluator } } = await leading(names);
  await calls[0].end("one");
  names.traced = "x";
  await evaluator.evaluate("traced");
  assert.equal(seen.traced.last.output, "one");
  names.a = undefined;
  await add("a");
  assert.ok((await evaluator.evaluate("traced")).probe);
  assert.equal(calls.length, 1);

  for (const asEffect of [false, true]) {
    const plan = await leading({ a: "x" }, { asEffect, dryRun: true });
    assert.deepEqual([plan.calls, plan.manager.busy], [[], false]);
  }
});

Deno.test("a replica that stops leading aborts its probes, and forgets results and triggers", async () => {
  const { calls, seen, clock, controller, lead, trigger } = await leading({ a: "x" });
  await calls[0].end("one");
  await trigger("a");
  await lead(undefined);
  assert.ok(calls[1].signal.aborted);
  await controller.evaluator.evaluate("a");
  assert.deepEqual([seen.a.last, seen.a.triggered, controller.worker.failing], [undefined, false, []]);
  await lead(new LeaderLease(clock));
  assert.equal(calls.length, 3);
});

Deno.test("shutting down waits for an effect", async () => {
  const { calls, clock, manager } = await leading({ a: "x" }, { asEffect: true });
  let drained = false;
  void manager.drain().then(() => drained = true);
  await clock.advance(0);
  assert.deepEqual([drained, calls[0].signal.aborted], [false, false]);
  await calls[0].end("done");
  assert.ok(drained);
});

Deno.test("an exception in a call fails the reconcile, which is retried", async () => {
  const { calls, seen, clock, controller } = await leading({ a: "x" });
  calls[0].reject(new Error("expected by the test"));
  await clock.advance(0);
  assert.ok(controller.worker.errors.has("a"));
  await clock.advance(200);
  assert.deepEqual([seen.a.last, calls.length], [undefined, 2]);
});
