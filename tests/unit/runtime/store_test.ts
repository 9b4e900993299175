import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Store } from "../../../src/runtime/cache/store.ts";
import { holds } from "../../support/property.ts";

Deno.test("an index or a listener that throws on one object keeps nothing from the others", () => {
  const [bad, good] = ["bad", "good"].map((name) => ({ metadata: { namespace: "a", name } }));
  const picky = (object) => object === bad ? assert.fail("a fault") : ["all"];
  const store = new Store();
  const [pickyIndex, plainIndex] = [store.index(picky), store.index(() => ["all"])];
  const heard = [];
  store.subscribe((before, after) => picky(after ?? before));
  store.subscribe((_, after) => heard.push(after));

  store.put(bad);
  store.put(good);
  assert.deepEqual([pickyIndex("all"), plainIndex("all")], [[good], [bad, good]]);
  store.remove(bad);
  assert.deepEqual([[...store.all()], plainIndex("all"), heard], [[good], [good], [bad, good, undefined]]);
});

Deno.test("after any puts and removals, the store and its index hold what a plain list would", async () => {
  const letter = fc.constantFrom("a", "b", "c");
  const name = fc.constantFrom(..."abcdefgh");
  const step = fc.record({ namespace: letter, name, tags: fc.array(letter), removed: fc.nat(3).map((n) => n === 0) });
  await holds(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
    const store = new Store();
    const tagged = store.index(({ tags }) => tags);
    let list = [];
    for (const [id, { namespace, name, tags, removed }] of steps.entries()) {
      const object = { id, metadata: { namespace, name }, tags };
      store[removed ? "remove" : "put"](object);
      list = list.filter(({ metadata }) => metadata.namespace !== namespace || metadata.name !== name);
      if (!removed) list.push(object);
    }
    const sorted = (objects) => [...objects].sort((a, b) => a.id - b.id);
    assert.deepEqual(sorted(store.all()), list);
    for (const each of "abc") {
      assert.deepEqual(sorted(tagged(each)), list.filter(({ tags }) => tags.includes(each)));
      assert.deepEqual(sorted(store.within(each)), list.filter(({ metadata }) => metadata.namespace === each));
    }
  });
});
