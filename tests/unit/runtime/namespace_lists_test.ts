// A list of one namespace brings the cache ahead of its watch there, and the watch must not take it back.
import assert from "node:assert/strict";
import { SECRET } from "../../../src/api/kinds/core.ts";
import { Relist } from "../../../src/query/relist.ts";
import { Informers } from "../../../src/runtime/cache/informers.ts";
import { FakeClock } from "../../support/clock.ts";

const at = (namespace, name, version) => ({ metadata: { namespace, name, uid: name, resourceVersion: `${version}` } });
const CROWD = Array.from({ length: 100 }, (_, index) => at("crowd", `s${index}`, 1));

/** A cache of Secrets at version 20, whose watch delivers only what the test sends. */
async function watching(...objects) {
  const clock = new FakeClock();
  const server = { revision: 20, objects: [...objects, ...CROWD], lists: [], watches: 0 };
  let stream;
  const api = {
    list(_kind, { namespace }, each) {
      server.lists.push(namespace);
      server.objects.filter(({ metadata }) => metadata.namespace === (namespace ?? metadata.namespace)).forEach(each);
      return Promise.resolve(`${server.revision}`);
    },
    latestVersion: () => Promise.resolve(`${server.revision}`),
    watch(_kind, { signal }) {
      server.watches++;
      return Promise.resolve(
        new ReadableStream({
          start(opened) {
            stream = opened;
            signal.addEventListener("abort", () => opened.close());
          },
        }),
      );
    },
  };
  const informers = new Informers(api, { watchTimeout: 30_000 }, clock, () => {});
  const secrets = informers.of(SECRET);
  secrets.hold();
  await clock.advance(0);
  server.lists = [];
  return {
    clock,
    server,
    informers,
    secrets,
    relist: (namespace) => secrets.watchers[0].relistIn(new Set([namespace])),
    names: (namespace) => secrets.store.within(namespace).map(({ metadata }) => metadata.name),
    deliver(type, object) {
      stream.enqueue({ type, object, version: object.metadata.resourceVersion });
      return clock.advance(0);
    },
  };
}

Deno.test("a list of a namespace replaces that namespace alone", async () => {
  const { server, relist, names } = await watching(at("a", "old", 5), at("b", "old", 6));
  Object.assign(server, { revision: 30, objects: [at("a", "new", 25), at("b", "new", 26)] });
  await relist("a");
  assert.deepEqual([names("a"), names("b")], [["new"], ["old"]]);
});

Deno.test("neither the watch nor a late reply brings back what the list showed to be deleted", async () => {
  const { server, secrets, relist, names, deliver } = await watching();
  server.revision = 30;
  await relist("a");
  secrets.assume(at("a", "late", 24));
  for (const each of [at("a", "gone", 25), at("b", "elsewhere", 26), at("a", "later", 31)]) {
    await deliver("ADDED", each);
  }
  assert.deepEqual([names("a"), names("b")], [["later"], ["elsewhere"]]);
});

Deno.test("a revision before a namespace's list is a sign of a restore, though the watch has not passed it", async () => {
  const { server, informers, relist } = await watching();
  server.revision = 30;
  await relist("a");
  server.revision = 25;
  await assert.rejects(relist("b"), { name: "Stale" });
  assert.equal(informers.rewinds, 1);
});

Deno.test("a watch that has been silent is opened again after a namespace's list", async () => {
  const { clock, server, relist } = await watching();
  for (const [pause, watches] of [[0, 1], [2000, 2], [0, 2]]) {
    await clock.advance(pause);
    await relist("a");
    await clock.advance(0);
    assert.equal(server.watches, watches);
  }
});

Deno.test("a wait lists every namespace if the watch has not come as far as the source", async () => {
  for (const [version, lists] of [[15, ["a"]], [25, ["a", undefined]]]) {
    const { clock, server, informers, secrets } = await watching(at("a", "db", 15));
    Object.assign(server, { revision: 30, objects: [at("a", "db", version), ...CROWD] });
    secrets.assume(at("a", "db", version));
    const extent = {
      reachable: new Set(["a"]),
      absentKinds: new Set(),
      data: new Map([[secrets.get("a", "db"), "Secret"]]),
    };
    const relist = Relist.of({ informers, clock }, extent);
    for (const _ of [1, 2]) await clock.advance(1000);
    assert.equal((await relist).covers(extent), true);
    assert.equal((await relist).covers({ ...extent, reachable: new Set(["a", "b"]) }), version === 25);
    assert.deepEqual(server.lists, lists);
  }
});
