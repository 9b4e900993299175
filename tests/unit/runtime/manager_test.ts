import assert from "node:assert/strict";
import { Manager } from "../../../src/runtime/manager.ts";
import { Store } from "../../../src/runtime/cache/store.ts";
import { LeaderLease } from "../../../src/runtime/leader/lease.ts";
import { FakeClock } from "../../support/clock.ts";

function controller(name, observe, keys = ["key"]) {
  const informer = { kind: { kind: "Secret" }, store: new Store(), hold() {}, hasSynced: true, epoch: 1 };
  const reconciler = { watches: [{ informer }], staticKeys: keys, observe, decide: (result) => result };
  return { name, goesFirst: name === "first", load: () => reconciler };
}

Deno.test("the other controllers wait for as long as baselines are being recorded, and a minute more at most", async () => {
  const clock = new FakeClock();
  let [result, started] = [Promise.withResolvers(), false];
  const manager = new Manager({
    clock,
    settings: { controllers: ["first", "second"], concurrency: 1 },
    controllers: [
      controller("first", () => (result = Promise.withResolvers()).promise),
      controller("second", () => {
        started = true;
        return { changes: [], conditions: [] };
      }),
    ],
  });
  await manager.start();
  manager.lead(new LeaderLease(clock));
  for (const name of ["web", "api"]) {
    await clock.advance(50_000);
    const object = { kind: "Deployment", namespace: "a", name };
    result.resolve({
      changes: [{ action: "record", object, detail: "", desiredHash: "", writes: [] }],
      conditions: [],
    });
    await clock.advance(0);
  }
  assert.equal(started, false);
  await clock.advance(60_000);
  assert.equal(started, true);
  manager.stop();
});

Deno.test("a first pass waits for a list that is under way, and a list that begins later stops no work", async () => {
  const clock = new FakeClock();
  let passes = 0;
  const only = controller("only", () => void passes++);
  const { watches, watches: [{ informer }] } = only.load();
  const pods = { ...informer, hasSynced: false, listing: true };
  watches.push({ informer: pods, while: () => true });
  const manager = new Manager({ clock, settings: { controllers: ["only"], concurrency: 1 }, controllers: [only] });
  await manager.start();
  const lease = new LeaderLease(clock);
  for (const [listing, expected] of [[true, 0], [false, 1], [true, 2]]) {
    Object.assign(pods, { listing, epoch: pods.epoch + 1 });
    manager.lead(lease);
    await clock.advance(0);
    assert.equal(passes, expected);
  }
  manager.stop();
});

Deno.test("busy controllers share the workers by weight, and one that is left alone gets them all", async () => {
  const clock = new FakeClock();
  const running = { short: [], long: [] };
  const withKeys = (name, count) =>
    controller(name, () => new Promise((end) => running[name].push(end)), Object.keys(Array(count).fill()));
  const manager = new Manager({
    clock,
    settings: { controllers: ["long", "short"], concurrency: 8 },
    controllers: [withKeys("long", 100), { ...withKeys("short", 4), weight: 2 }],
  });
  await manager.start();
  manager.lead(new LeaderLease(clock));
  const seen = [];
  for (let round = 0; round < 4; round++) {
    await clock.advance(0);
    seen.push([running.long.length, running.short.length]);
    for (const name of ["long", "short"]) {
      for (const end of running[name].splice(0, running[name].length)) end({ changes: [], conditions: [] });
      await clock.advance(0);
    }
  }
  assert.deepEqual([seen[1], seen[3]], [[4, 2], [8, 0]]);
  manager.stop();
});

Deno.test("a standby's queries run timers of their own, which end with their object and when it leads", async () => {
  const clock = new FakeClock();
  const definition = controller(
    "timed",
    (_key, view) => ({ changes: [], conditions: [], timers: ["t"], elapsed: view.elapsed("t") }),
    [],
  );
  const manager = new Manager({
    clock,
    settings: { controllers: ["timed"], concurrency: 1 },
    controllers: [definition],
  });
  await manager.start();
  const [timed] = manager.controllers;
  const elapsedTwice = async () => {
    const first = await timed.evaluate("Secret/a/db");
    await clock.advance(10);
    return [first.elapsed, (await timed.evaluate("Secret/a/db")).elapsed];
  };
  assert.deepEqual(await elapsedTwice(), [0, 10]);

  const [{ informer: { store } }] = timed.reconciler.watches;
  for (const step of ["put", "remove"]) store[step]({ metadata: { namespace: "a", name: "db" } });
  assert.deepEqual(await elapsedTwice(), [0, 10]);

  manager.lead(new LeaderLease(clock));
  assert.deepEqual(await elapsedTwice(), [0, 0]);
  manager.stop();
});

Deno.test("the other controllers wait for 10 s only, if all that is left hangs in one namespace", async () => {
  const clock = new FakeClock();
  let started = false;
  const manager = new Manager({
    clock,
    settings: { controllers: ["first", "second"], concurrency: 1 },
    controllers: [
      controller("first", () => new Promise(() => {}), ["Deployment/a/web", "Deployment/a/api"]),
      controller("second", () => void (started = true)),
    ],
  });
  await manager.start();
  manager.lead(new LeaderLease(clock));
  await clock.advance(9900);
  assert.equal(started, false);
  await clock.advance(100);
  assert.equal(started, true);
  manager.stop();
});
