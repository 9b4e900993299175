import assert from "node:assert/strict";
import { CONFIG_MAP, SECRET } from "../../../src/api/kinds/core.ts";
import { mirror } from "../../../src/controllers/mirror/controller.ts";
import { findMissingCopy } from "../../../src/model/missing.ts";
import { Stale } from "../../../src/runtime/result.ts";
import { loadReconciler } from "../../support/caches.ts";
import { configMap, native, ref, secret } from "../../support/objects.ts";

const settings = { namespaceMemoryLimit: 1 };
const namespaces = ["source", "tenant"].map((name) => ref("Namespace", name));
const labelled = (namespace, name, annotations?) => {
  const labels = Object.fromEntries(Array.from({ length: 4000 }, (_, at) => [`label-${at}`, "value"]));
  return secret(namespace, name, {}, { labels, annotations: { ...native({ "on-delete": "keep" }), ...annotations } });
};
const many = (namespace, count) => Array.from({ length: count }, (_, at) => labelled(namespace, `large-${at}`));
const isOver = ({ informers }, namespace = "tenant") => !informers.of(SECRET).inScope(namespace);

Deno.test("a list keeps no more of a namespace than fits, and the rest is read again once all does", async () => {
  const objects = [...many("tenant", 6), ...many("source", 2), ...many("keywake", 6)];
  const caches = await loadReconciler(mirror, { objects, settings });
  const stubs = () => caches.informers.of(SECRET).store.within("tenant").filter(({ isStub }) => isStub).length;
  assert.deepEqual([[...caches.informers.quota.exceeded], stubs()], [["tenant"], 4]);

  for (const object of objects.slice(0, 3)) caches.remove(object);
  await caches.clock.advance(60_000);
  assert.deepEqual([isOver(caches), caches.reads], [true, []]);
  caches.remove(objects[3]);
  for (const _ of [1, 2]) await caches.clock.advance(500);
  assert.deepEqual([isOver(caches), stubs()], [false, 0]);
});

Deno.test("data keys that managedFields do not list count once they are read", async () => {
  const data = Object.fromEntries(Array.from({ length: 2000 }, (_, at) => [`key-${at}`, ""]));
  const objects = ["a", "b"].map((name) => configMap("tenant", name, data));
  const caches = await loadReconciler(mirror, { objects, settings });
  const [a, b] = caches.informers.of(CONFIG_MAP).store.within("tenant");
  assert.equal((await caches.contents.fingerprint(CONFIG_MAP, a)).entries.size, 2000);
  await assert.rejects(caches.contents.fingerprint(CONFIG_MAP, b), Stale);
  assert.deepEqual([isOver(caches), caches.contents.known(b)], [true, undefined]);
});

Deno.test("a namespace that keeps going over the limit stays so twice as long each time", async () => {
  const caches = await loadReconciler(mirror, { settings });
  for (const hold of [1000, 2000, 4000]) {
    for (const object of many("tenant", 3)) {
      caches.informers.of(SECRET).deliver({ metadata: { ...object.metadata, uid: "1", resourceVersion: "1" } });
    }
    for (const object of many("tenant", 3)) caches.remove(object);
    await caches.clock.advance(hold - 1);
    assert.ok(isOver(caches));
    await caches.clock.advance(1);
    assert.ok(!isOver(caches));
  }
});

Deno.test("a target over the limit, even a stub, keeps its source's rotation from landing, unless it is a stranger", async () => {
  const pull = native({ "mirror-from": "source/db" });
  for (
    const [sharing, targets, holdsUp] of [
      [{ "mirror-to": "tenant" }, [], true],
      [{ "allow-pull": "tenant" }, [labelled("tenant", "db", pull)], true],
      [{ "allow-pull": "tenant" }, [], false],
      [{ "allow-pull": "other" }, [labelled("tenant", "db", pull)], false],
    ]
  ) {
    const source = secret("source", "db", { key: "" }, { annotations: native(sharing) });
    const objects = [...namespaces, source, ...many("tenant", 3), ...targets];
    const caches = await loadReconciler(mirror, { objects, settings });
    const root = { kind: "Secret", namespace: "source", name: "db" };
    const context = { ...caches, settings: { controllers: ["mirror"] } };
    assert.equal(findMissingCopy(context, root)?.ref.namespace, holdsUp ? "tenant" : undefined);
    const { changes, conditions } = await caches.evaluate("Secret/tenant/db");
    const links = conditions.filter(({ source, unshared }) => source && !unshared);
    assert.deepEqual([changes, links.map(({ reason }) => reason)], [[], holdsUp ? ["NamespaceOverLimit"] : []]);
  }
});
