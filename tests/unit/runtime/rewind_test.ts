import assert from "node:assert/strict";
import { SECRET } from "../../../src/api/kinds/core.ts";
import { Informers } from "../../../src/runtime/cache/informers.ts";
import { FakeClock } from "../../support/clock.ts";

const at = (version) => ({ metadata: { namespace: "a", name: "db", uid: "db", resourceVersion: `${version}` } });

/** A cache of one Secret, over a server whose watches deliver nothing and end after 18 s. */
async function watching() {
  const clock = new FakeClock();
  const server = { revision: 20, listed: 15, live: 15 };
  const api = {
    get: () => Promise.resolve(at(server.live)),
    list: (_kind, _options, each) => (each(at(server.listed)), Promise.resolve(`${server.revision}`)),
    latestVersion: () => Promise.resolve(`${server.revision}`),
    watch: () =>
      Promise.resolve(new ReadableStream({ start: (stream) => void clock.after(18_000, () => stream.close()) })),
  };
  const informers = new Informers(api, { watchTimeout: 30_000 }, clock, () => {});
  const secrets = informers.of(SECRET);
  secrets.hold();
  await clock.advance(0);
  return { clock, server, informers, secrets, cached: () => secrets.get("a", "db")?.metadata.resourceVersion };
}

const RESTORED = { revision: 10, listed: 5, live: 5 };
const relist = (informers) => informers.relist();
const checkVersion = ({ watchers: [watcher] }) =>
  watcher.checkVersion().catch((error) => assert.equal(error.name, "Stale"));

for (
  const [what, state, notice, rewinds] of [
    ["a list from before the cache's version", RESTORED, relist, 1],
    ["a later list with an earlier object", { revision: 30, listed: 5, live: 5 }, relist, 1],
    ["a later list with a change that the watch has passed", { revision: 30, listed: 18, live: 18 }, relist, 1],
    ["a later list with a later object", { revision: 30, listed: 25, live: 25 }, relist, 0],
    ["a revision before the cache's", RESTORED, checkVersion, 1],
    ["a revision after the cache's", { revision: 30 }, checkVersion, 0],
  ]
) {
  Deno.test(`${what} is ${rewinds ? "a" : "no"} sign of a restore`, async () => {
    const { clock, server, informers, cached } = await watching();
    Object.assign(server, state);
    await notice(informers);
    await clock.advance(0);
    assert.deepEqual([informers.rewinds, cached()], [rewinds, `${server.listed}`]);
  });
}

Deno.test("a watch that stays silent is checked against etcd's revision", async () => {
  const { clock, server, cached } = await watching();
  Object.assign(server, RESTORED);
  for (const _ of [1, 2]) await clock.advance(18_000);
  assert.equal(cached(), "5");
});

Deno.test("after a restore, a cache stays unsynced while lists hold what a read shows to be undone", async () => {
  const { clock, server, secrets, cached } = await watching();
  server.live = 5;
  await secrets.refresh("a", "db");
  await clock.advance(5000);
  assert.deepEqual([secrets.hasSynced, cached()], [false, undefined]);
  assert.match(secrets.watchers[0].lastError, /restart the API server/);

  Object.assign(server, RESTORED);
  await clock.advance(5000);
  assert.deepEqual([secrets.hasSynced, cached()], [true, "5"]);
});

Deno.test("a read that has overtaken the watch is cached only once its patience is over", async () => {
  const { clock, server, secrets, cached } = await watching();
  server.live = 25;
  const refreshed = secrets.refresh("a", "db", 500);
  await clock.advance(400);
  assert.equal(cached(), "15");
  await clock.advance(100);
  await refreshed;
  assert.equal(cached(), "25");
});
