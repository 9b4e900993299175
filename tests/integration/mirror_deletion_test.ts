import assert from "node:assert/strict";
import { differs } from "../support/differences.ts";
import { eventually, native, ref, secret, test, useCluster, useOperator, useProxy } from "../support/mod.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
const proxy = useProxy(cluster);
const operator = useOperator(cluster, () => ({ "kubeconfig": proxy.kubeconfig, "delete-grace": "1s" }));

const ONE = { password: "one" };
const TWO = { password: "two" };

/** A source in `a` with its copy in `b`. */
async function mirrored(more = {}) {
  const { a, b } = await admin.namespaces("a", "b");
  const annotations = native({ "mirror-to": b, ...more });
  const source = await admin.create(secret(a, "db", ONE, { annotations }));
  return { a, b, annotations, source, copy: await expect.data(secret(b, "db"), ONE) };
}

/** Returns once the grace of everything deleted so far has run out, by watching one more run out. */
async function gracePassed() {
  const { source, copy } = await mirrored();
  await admin.delete(source);
  await expect.gone(copy);
  await operator.settled();
}

test("copies stay for the grace after their source is deleted, and then go", async () => {
  differs("Reflector", "A source is deleted");
  differs("replicator", "A source is deleted");
  const { source, copy } = await mirrored();
  const made = proxy.record();
  const deleted = Date.now();
  await admin.delete(source);

  await expect.gone(copy);
  const [deletion] = made({ verb: "delete", namespace: copy.metadata.namespace });
  assert.ok(deletion.at - deleted >= 1000, `The copy went after ${deletion.at - deleted} ms`);
});

test("a source that is created again within the grace leaves no gap", async () => {
  const { a, annotations, source, copy } = await mirrored();
  await admin.delete(source);
  await admin.create(secret(a, "db", TWO, { annotations }));

  await gracePassed();
  assert.equal((await expect.data(copy, TWO)).metadata.uid, copy.metadata.uid);
});

test("on-delete: keep lets copies outlive the source, and a new source takes them up again", async () => {
  const { a, annotations, source, copy } = await mirrored({ "on-delete": "keep" });
  await admin.delete(source);
  await gracePassed();
  await expect.untouched(copy);

  await admin.create(secret(a, "db", TWO, { annotations }));
  assert.equal((await expect.data(copy, TWO)).metadata.uid, copy.metadata.uid);
});

test("on-delete: keep does not keep a copy whose namespace is no longer a target", async () => {
  const { source, copy } = await mirrored({ "on-delete": "keep" });
  await admin.annotate(source, native({ "mirror-to": null }));

  await expect.gone(copy);
});

test("sources deleted while keywake was down lose their copies, except kept ones and strangers' objects", async () => {
  const { prefix, a, taken } = await admin.namespaces("a", "taken", ...Array.from({ length: 100 }, (_, n) => n));
  const stranger = await admin.create(secret(taken, "many", ONE));
  const source = await admin.create(secret(a, "many", ONE, { annotations: native({ "mirror-to": `${prefix}-*` }) }));
  const named = () => admin.list("Secret", { fieldSelector: "metadata.name=many" });
  await eventually(async () => assert.equal((await named()).length, 102));
  const kept = await mirrored();
  await admin.annotate(kept.source, native({ "on-delete": "keep" }));
  await operator.settled();

  await operator.kill();
  await admin.delete(source);
  await admin.delete(kept.source);
  await operator.start();

  await eventually(async () => assert.equal((await named()).length, 1));
  await gracePassed();
  await expect.untouched(stranger);
  await expect.data(kept.copy, ONE);
});

for (const code of [403, 500]) {
  test(`a source whose live read answers ${code} is not gone`, async () => {
    const { a, source, copy } = await mirrored();
    await operator.settled();
    const refusal = proxy.fail({ verb: "get", resource: "secrets", namespace: a }, code);
    await admin.delete(source);

    await gracePassed();
    await eventually(() => refusal.hits > 0);
    await expect.untouched(copy);

    refusal.remove();
    await operator.trigger();
    await expect.gone(copy);
  });
}

test("a source whose return the watch has not shown yet keeps its copies", async () => {
  const { a, annotations, source, copy } = await mirrored();
  await operator.settled();
  const made = proxy.record();
  const read = proxy.hold({ verb: "get", resource: "secrets", namespace: a });
  await admin.delete(source);
  await eventually(() => read.hits > 0);

  await blindTo("secrets", async () => {
    await admin.create(secret(a, "db", TWO, { annotations }));
    read.release();
    await idle();
  });
  await expect.data(copy, TWO);
  assert.deepEqual(made({ verb: "delete" }), []);
});

test("a copy stays if a live read shows that its namespace is a target after all", async () => {
  const { prefix, a, b } = await admin.namespaces("a", "b");
  await admin.label(ref("Namespace", b), { old: prefix });
  const annotations = native({ "mirror-to-selector": `old=${prefix}` });
  const source = await admin.create(secret(a, "db", ONE, { annotations }));
  const copy = await expect.data(secret(b, "db"), ONE);
  await operator.settled();
  const made = proxy.record();

  await blindTo("namespaces", async () => {
    await admin.label(ref("Namespace", b), { new: prefix });
    await admin.annotate(source, native({ "mirror-to-selector": `new=${prefix}` }));
    await eventually(() => made({ verb: "get", resource: "namespaces", name: b, status: 200 }).length > 0);
    await idle();
  });
  await operator.settled();
  await expect.untouched(copy);
});

test("an object that takes a copy's place while its deletion is on the way survives", async () => {
  const { b, source, copy } = await mirrored();
  const deletion = proxy.hold({ verb: "delete", namespace: b });
  await admin.annotate(source, native({ "mirror-to": null }));
  await eventually(() => deletion.hits > 0);

  await admin.delete(copy);
  const own = await admin.create(secret(b, "db", TWO));
  deletion.release();
  await operator.settled();
  await expect.untouched(own);
});

test("an object that takes a copy's place while its update is on the way is not overwritten", async () => {
  const { b, source, copy } = await mirrored();
  const update = proxy.hold({ verb: "patch", namespace: b });
  await admin.patch(source, { data: TWO });
  await eventually(() => update.hits > 0);

  await admin.delete(copy);
  const own = await admin.create(secret(b, "db", { mine: "own" }));
  update.release();
  await expect.warning(source, b);
  await operator.settled();
  await expect.untouched(own);
});

/** While `action` runs, the operator's watch of this resource shows it nothing. */
async function blindTo(resource, action) {
  const reopening = proxy.hold({ verb: "watch", resource });
  proxy.watches({ resource }).forEach((watch) => watch.end());
  await eventually(() => reopening.hits > 0);
  await action();
  reopening.release();
}

const idle = () => eventually(async () => (await operator.metrics()).sum("queue_depth") === 0);
