import assert from "node:assert/strict";
import { SECRET } from "../../../src/api/kinds/core.ts";
import { ApiError } from "../../../src/kube/errors.ts";
import { loadReconciler } from "../../support/caches.ts";

const DB = { kind: "Secret", metadata: { namespace: "a", name: "db" }, data: {} };
const CONFIRM_DB = [{ kind: SECRET, object: DB.metadata }];

/** A controller that watches Secrets, and whose result is whatever it observes. */
function observing(observe, objects = []) {
  const load = ({ informers }) => ({
    watches: [{ informer: informers.of(SECRET) }],
    observe: (key, view) => observe(key, view, informers.of(SECRET)),
    decide: (result) => ({ changes: [], ...result }),
  });
  return loadReconciler({ load }, { objects });
}

Deno.test("a timer runs while any key lists it, and a trace on the leader starts or stops none", async () => {
  const listing = new Set(["a", "b"]);
  const { evaluate, advance, clock, evaluator } = await observing((key, view) => (
    { timers: listing.has(key) ? ["gone"] : [], elapsed: view.elapsed("gone") }
  ));
  const elapsedAfter = async (step) => {
    await step();
    await clock.advance(10);
    return (await evaluate("a")).elapsed;
  };
  assert.equal(await elapsedAfter(() => evaluate("a")), 0);
  assert.equal(await elapsedAfter(() => advance("a")), 10);
  assert.equal(await elapsedAfter(() => advance("b")), 20);
  listing.clear();
  assert.equal(await elapsedAfter(() => advance("a")), 30);
  assert.equal(await elapsedAfter(() => evaluate("b")), 40);
  assert.equal(await elapsedAfter(() => advance("b")), 0);
  listing.add("a");
  assert.equal(await elapsedAfter(() => advance("a")), 10);
  assert.equal(await elapsedAfter(() => evaluator.clear()), 0);
});

Deno.test("a trigger is kept while reconciles ask for it, and survives one that began before it", async () => {
  let observe = (view) => view.triggeredAt();
  const { evaluate, advance, clock, evaluator } = await observing((_key, view) => ({ at: observe(view) }));
  const triggeredAfter = async (other) => {
    const asking = observe;
    observe = other;
    await advance("a");
    observe = asking;
    return (await evaluate("a")).at;
  };
  evaluator.trigger("a");
  assert.equal(await triggeredAfter(observe), clock.now());
  assert.equal(await triggeredAfter(() => evaluator.trigger("a")), clock.now());
  assert.equal(await triggeredAfter(() => {}), 0);
});

Deno.test("a result that asks for confirmation is decided again after a live read", async () => {
  const { evaluate, server, reads } = await observing(
    (_key, _view, secrets) => secrets.get("a", "db") ? { does: "keep" } : { does: "delete", confirm: CONFIRM_DB },
  );
  assert.equal((await evaluate("copy")).does, "delete");
  server.set("Secret/a/db", { ...DB, metadata: { ...DB.metadata, uid: "1", resourceVersion: "9" } });
  assert.equal((await evaluate("copy")).does, "keep");
  assert.equal((await evaluate("copy")).does, "keep");
  assert.deepEqual(reads, ["Secret/a/db", "Secret/a/db"]);
});

Deno.test("a read that is forbidden confirms nothing", async () => {
  let heeds = true;
  const { evaluate, server } = await observing((_key, { forbidden }) =>
    heeds && forbidden ? { does: forbidden } : { does: "delete", confirm: CONFIRM_DB }
  );
  server.get = () => Promise.reject(new ApiError(403, "Forbidden", "no right"));
  assert.match((await evaluate("copy")).does, /no right/);
  heeds = false;
  await assert.rejects(evaluate("copy"), /no right/);
});

Deno.test("a read that is needed once for an object is made again only for its next version", async () => {
  const { evaluate, advance, reads, put } = await observing(
    (_key, _view, secrets) => ({ confirm: [{ ...CONFIRM_DB[0], oncePer: secrets.get("a", "db") }] }),
    [DB],
  );
  const readsAfter = (step) => step("job").then(() => reads.length);
  assert.deepEqual([await readsAfter(advance), await readsAfter(advance), await readsAfter(evaluate)], [1, 1, 1]);
  put(DB);
  assert.deepEqual(
    [await readsAfter(evaluate), await readsAfter(advance)],
    [2, 3],
    "a trace spares the leader no read",
  );
});

Deno.test("what is derived from a Secret is fetched once for each version, even if it is undefined", async () => {
  const { contents, informers, clock, reads } = await observing(() => {}, [DB]);
  const derive = contents.deriving(SECRET, () => undefined);
  for (let times = 0; times < 2; times++) {
    assert.equal(await derive(informers.of(SECRET).get("a", "db")), undefined);
    await clock.advance(60_000);
  }
  assert.equal(reads.length, 1);
});

Deno.test("a timer that a result no longer lists stops, even if that result's live read fails", async () => {
  let result = { timers: ["gone"] };
  const { advance, evaluate, clock, server } = await observing((_key, view) => ({
    ...result,
    elapsed: view.elapsed("gone"),
  }));
  await advance("copy");
  await clock.advance(10);
  result = { confirm: CONFIRM_DB };
  server.get = () => Promise.reject(new ApiError(500, "InternalError", "down"));
  await assert.rejects(advance("copy"), /down/);
  result = {};
  assert.equal((await evaluate("copy")).elapsed, 0);
});
