import assert from "node:assert/strict";
import { ApiError } from "../../../../src/kube/errors.ts";
import { copy, GRACE, loadMirror, namespace, own, source, TARGET, TO_B } from "../../../support/mirrors.ts";
import { native } from "../../../support/objects.ts";

/** The action that a result takes, or else how long it waits. */
const next = ({ changes, requeueAfter }) => changes[0]?.action ?? requeueAfter;
const stamped = (object, uid) => ({ ...object, metadata: { ...object.metadata, uid, resourceVersion: "99" } });

Deno.test("a trace starts no delete grace, and shows the leader's", async () => {
  const { evaluate, advance, clock } = await loadMirror([copy()]);
  assert.equal(next(await evaluate(TARGET)), GRACE);
  await clock.advance(GRACE);
  assert.deepEqual([next(await evaluate(TARGET)), next(await advance(TARGET))], [GRACE, GRACE]);
  await clock.advance(1000);
  assert.equal(next(await evaluate(TARGET)), GRACE - 1000);
  await clock.advance(GRACE - 1000);
  assert.deepEqual([next(await advance(TARGET)), next(await advance(TARGET))], ["delete", "delete"]);
});

for (
  const [what, annotations, remaining] of [
    ["starts afresh if the source comes back and goes again", TO_B, GRACE],
    ["runs on if an object without annotations comes and goes", {}, GRACE - 1000],
  ]
) {
  Deno.test(`with no reconcile in between, the delete grace ${what}`, async () => {
    const { advance, clock, put, remove } = await loadMirror([source(), copy()]);
    remove(source());
    await advance(TARGET);
    await clock.advance(1000);
    put(source(annotations, { metadata: { uid: "second" } }));
    remove(source());
    assert.equal(next(await advance(TARGET)), remaining);
  });
}

Deno.test("with no reconcile in between, the grace starts afresh each time that a source is stripped", async () => {
  const { advance, clock, put } = await loadMirror([source(), copy()]);
  put(source({}));
  await advance(TARGET);
  await clock.advance(1000);
  assert.equal(next(await advance(TARGET)), GRACE - 1000);
  put(source());
  put(source({}));
  assert.equal(next(await advance(TARGET)), GRACE);
});

Deno.test("on-delete: keep counts even if the source is deleted before a copy has recorded it", async () => {
  const { advance, apply, put, remove } = await loadMirror([source(), copy()], { deleteGrace: 0 });
  put(source({ ...TO_B, ...native({ "on-delete": "keep" }) }));
  remove(source());
  const { changes: [change] } = await advance(TARGET);
  assert.equal(change.detail, "records that it outlives Secret a/db");
  await apply(change);
  assert.equal((await advance(TARGET)).conditions[0].reason, "Kept");
});

Deno.test("a copy is deleted only after live reads of its source and its namespace", async () => {
  const { advance, reads, server } = await loadMirror([copy()], { deleteGrace: 0 });
  assert.equal(next(await advance(TARGET)), "delete");
  assert.deepEqual(reads, ["Secret/a/db", "Namespace//b"]);
  server.set("Secret/a/db", stamped(source(), "Secret/a/db"));
  assert.deepEqual((await advance(TARGET)).changes, []);
});

Deno.test("a copy stays while the live read is forbidden, and its grace does not start again", async () => {
  const { advance, clock, server } = await loadMirror([copy()]);
  await advance(TARGET);
  await clock.advance(GRACE);
  server.get = () => Promise.reject(new ApiError(403, "Forbidden", "no right"));
  const { changes, conditions: [{ state, message }], requeueAfter } = await advance(TARGET);
  assert.deepEqual([changes, state, requeueAfter], [[], "Blocked", 30_000]);
  assert.match(message, /cannot be confirmed that Secret a\/db was deleted: .*no right/);
  delete server.get;
  assert.equal(next(await advance(TARGET)), "delete");
});

Deno.test("a listed namespace that only the cache lacks is not reported missing", async () => {
  const { advance, server } = await loadMirror([source(native({ "mirror-to": "d, e" }))]);
  for (const name of ["d", "e"]) server.set(`Namespace//${name}`, stamped(namespace(name), name));
  assert.deepEqual((await advance("Secret/a/db")).conditions, []);
});

Deno.test("no content is read for a target that is refused", async () => {
  const { advance, reads } = await loadMirror([source(), own({})]);
  assert.equal((await advance(TARGET)).conditions[0].reason, "NameClash");
  assert.deepEqual(reads, []);
});
