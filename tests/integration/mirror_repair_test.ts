import assert from "node:assert/strict";
import { configMap, eventually, native, secret, test, useCluster, useOperator } from "../support/mod.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
const operator = useOperator(cluster, { "delete-grace": "1s" });

const ONE = { password: "one" };
const TWO = { password: "two" };

/** A source in `a` with its copy in `b`. */
async function mirrored(make = secret, fields = {}) {
  const { a, b, c } = await admin.namespaces("a", "b", "c");
  const source = await admin.create(make(a, "db", ONE, { annotations: native({ "mirror-to": b }), ...fields }));
  return { a, b, c, source, copy: await expect.data(make(b, "db"), ONE) };
}

for (const make of [secret, configMap]) {
  test(`an edited copy of a ${make().kind} is repaired, and keeps the labels and annotations of others`, async () => {
    const { source, copy } = await mirrored(make);
    const metadata = { labels: { team: "b" }, annotations: { note: "mine" } };
    await admin.patch(copy, { data: { password: "edited", extra: "key" }, metadata });

    const repaired = await expect.data(copy, ONE);
    assert.partialDeepStrictEqual(repaired.metadata, { ...metadata, uid: copy.metadata.uid });
    await expect.untouched(source);
  });
}

test("a deleted copy comes back, with the source untouched", async () => {
  const { source, copy } = await mirrored();
  await admin.delete(copy);

  assert.notEqual((await expect.data(copy, ONE)).metadata.uid, copy.metadata.uid);
  await expect.untouched(source);
});

test("a copy that lost its label gets it back", async () => {
  const { copy } = await mirrored();
  await admin.label(copy, native({ mirror: null }));

  await eventually(async () => assert.deepEqual((await admin.get(copy)).metadata.labels, native({ mirror: "copy" })));
});

test("a copy that lost its record is repaired in place, and one that lost its label too is the user's", async () => {
  const { source, copy } = await mirrored();
  await admin.patch(copy, { data: TWO, metadata: { annotations: native({ mirrored: null }) } });
  const { uid, annotations } = copy.metadata;
  assert.partialDeepStrictEqual((await expect.data(copy, ONE)).metadata, { uid, annotations });

  const metadata = { labels: native({ mirror: null }), annotations: native({ mirrored: null }) };
  const taken = await admin.patch(copy, { data: TWO, metadata });
  await expect.warning(source, "NameClash");
  await operator.settled();
  await expect.untouched(taken);
});

test("a copy that waits on a finalizer comes back once it has gone", async () => {
  const { copy } = await mirrored();
  await admin.patch(copy, { metadata: { finalizers: ["example.com/hold"] } });
  await admin.delete(copy);
  await operator.settled();

  await admin.patch(copy, { metadata: { finalizers: null } });
  assert.notEqual((await expect.data(copy, ONE)).metadata.uid, copy.metadata.uid);
});

test("what happened while keywake was down is put right, and nothing else is written", async () => {
  const [edited, deleted, rotated, narrowed, intact] = await Promise.all(Array.from({ length: 5 }, () => mirrored()));
  await operator.kill();
  await admin.patch(edited.copy, { data: { password: "edited" } });
  await admin.delete(deleted.copy);
  await admin.patch(rotated.source, { data: TWO });
  await admin.annotate(narrowed.source, native({ "mirror-to": null }));
  await operator.start();

  await expect.data(edited.copy, ONE);
  await expect.data(deleted.copy, ONE);
  await expect.data(rotated.copy, TWO);
  await expect.gone(narrowed.copy);
  await operator.settled();
  await expect.untouched(intact.copy);
});

test("a copy is replaced when its source comes back with another type", async () => {
  const { source, copy, a, b } = await mirrored();
  await admin.delete(source);
  await admin.create(secret(a, "db", ONE, { annotations: native({ "mirror-to": b }), type: "example.com/custom" }));

  await eventually(async () => assert.equal((await admin.get(copy)).type, "example.com/custom"));
  await expect.data(copy, ONE);
});

for (const make of [secret, configMap]) {
  test(`the copy of an immutable ${make().kind} is immutable, and is replaced when the data changes`, async () => {
    const { source, copy, a, b } = await mirrored(make, { immutable: true });
    assert.equal(copy.immutable, true);

    await admin.delete(source);
    await admin.create(make(a, "db", TWO, { annotations: native({ "mirror-to": b }), immutable: true }));
    assert.equal((await expect.data(copy, TWO)).immutable, true);
  });
}

test("a copy that someone edited and made immutable is replaced", async () => {
  const { copy } = await mirrored();
  await admin.patch(copy, { data: TWO, immutable: true });

  assert.ok(!(await expect.data(copy, ONE)).immutable);
});

test("a name clash is reported and left alone, and the copy appears once the blocker goes", async () => {
  const { a, b, c } = await admin.namespaces("a", "b", "c");
  const blocker = await admin.create(secret(b, "db", { mine: "own" }, { annotations: { note: "mine" } }));
  const source = await admin.create(secret(a, "db", ONE, { annotations: native({ "mirror-to": `${b},${c}` }) }));

  await expect.warning(source, b);
  await expect.data(secret(c, "db"), ONE);
  await operator.settled();
  await expect.untouched(blocker);

  await admin.delete(blocker);
  await expect.data(blocker, ONE);
});

test("a user's clone of a copy is neither updated nor deleted", async () => {
  const { source, copy, b, c } = await mirrored();
  const { labels, annotations } = copy.metadata;
  const clones = await admin.createAll([
    secret(c, "db", ONE, { labels, annotations }),
    secret(b, "backup", ONE, { labels, annotations }),
  ]);

  await admin.patch(source, { data: TWO });
  await expect.data(copy, TWO);
  await operator.settled();
  await expect.untouched(...clones);
});

test("a copy that another controller keeps reverting is retried ever more slowly, and its manager is named", async () => {
  const { source, copy } = await mirrored();
  const waits = [];
  // The first few repairs are immediate, since a person's edit is no fight.
  while (waits.filter((wait) => wait > 700).length < 2) {
    assert.ok(waits.length < 20, `The repairs never slowed down: ${waits}`);
    await admin.patch(copy, { data: TWO }, { fieldManager: "argocd-controller" });
    const reverted = performance.now();
    await expect.data(copy, ONE);
    waits.push(performance.now() - reverted);
  }

  await expect.warning(source, "argocd-controller", copy.metadata.namespace);
});
