import assert from "node:assert/strict";
import { eventually, native, secret, test, useCluster, useOperator, useProxy } from "../support/mod.ts";

// The watch cache would go on serving the history that a compaction drops.
const cluster = useCluster({ watchCache: false });
const { admin, expect } = cluster;
const proxy = useProxy(cluster);
const operator = useOperator(cluster, () => ({ "kubeconfig": proxy.kubeconfig, "delete-grace": "0s" }));

const ONE = { password: "one" };
const TWO = { password: "two" };
const WATCH = { verb: "watch", resource: "secrets" };

const push = (namespace, name, targets) =>
  admin.create(secret(namespace, name, ONE, { annotations: native({ "mirror-to": targets }) }));

/** A source in `a` with its copy in `b`. */
async function mirrored() {
  const { a, b } = await admin.namespaces("a", "b");
  const source = await push(a, "db", b);
  const copy = await expect.data(secret(b, "db"), ONE);
  await operator.settled();
  return { a, b, source, copy };
}

test("a record whose source is no legal name gets a Warning, and harms no other object even at a start", async () => {
  const { a, source, copy } = await mirrored();
  await operator.stop();
  const record = { v: 1, role: "copy", source: "platform/db.", at: `${a}/a-slip`, dialect: "keywake" };
  const annotations = native({ mirrored: JSON.stringify({ ...record, onDelete: "delete" }) });
  const edited = await admin.create(secret(a, "a-slip", ONE, { annotations }));
  await admin.patch(source, { data: TWO });
  await operator.start();

  assert.equal((await expect.data(copy, TWO)).metadata.uid, copy.metadata.uid);
  await expect.warning(edited, "keywake.dev/mirrored", "remove the annotation");
  await expect.untouched(edited);
});

test("a 404 from a gateway in front of the API server does not make a source count as deleted", async () => {
  const { a, source, copy } = await mirrored();
  const made = proxy.record();
  const reads = { verb: "get", resource: "secrets", namespace: a };
  proxy.intercept(reads, () => new Response("default backend - 404", { status: 404 }), { times: 3 });
  await admin.patch(source, { data: TWO });

  await expect.data(copy, TWO);
  assert.deepEqual(made({ verb: "delete" }), []);
});

test("a live read that finds the source saves its copies, even if the cache has lost it", async () => {
  const { a, source, copy } = await mirrored();
  const made = proxy.record();
  const missing = () => Response.json({ kind: "Status", code: 404, reason: "NotFound" }, { status: 404 });
  proxy.intercept({ verb: "get", resource: "secrets", namespace: a }, missing, { times: 1 });
  await admin.patch(source, { data: TWO });

  await expect.data(copy, TWO);
  assert.deepEqual(made({ verb: "delete" }), []);
});

test("a live read that is overtaken by the object's deletion does not bring it back", async () => {
  const { a, source, copy } = await mirrored();
  const slowReply = async (_request, forward) => {
    const reply = await forward();
    const { metadata } = await admin.create(secret(a, "bystander"));
    await admin.delete(source);
    await eventually(async () =>
      (await operator.metrics()).sum("watch_version", { resource: "secrets" }) > Number(metadata.resourceVersion)
    );
    return reply;
  };
  proxy.intercept({ verb: "get", resource: "secrets", namespace: a }, slowReply, { times: 1 });

  assert.equal((await operator.request("POST", `/v1/trigger/secret/${a}/db`)).status, 404);
  await expect.gone(copy);
});

test("on-delete: keep counts even if the source is deleted before its copies have recorded it", async () => {
  const { b, source, copy } = await mirrored();
  const reads = proxy.hold({ verb: "get", resource: "secrets" });
  await admin.annotate(source, native({ "on-delete": "keep" }));
  await admin.delete(source);
  reads.release();
  await operator.settled();
  assert.deepEqual(await admin.data(copy), ONE);

  await operator.stop();
  await operator.start();
  await operator.settled();
  assert.equal((await admin.get(secret(b, "db")))?.metadata.uid, copy.metadata.uid);
});

test("a wildcard passes by a protected namespace's own object of that name, and never advises deleting it", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const own = await admin.create(secret("kube-system", "registry", TWO));
  const source = await push(a, "registry", `kube-*, ${b}`);

  await expect.data(secret(b, "registry"), ONE);
  await operator.settled();
  assert.deepEqual(await admin.warnings(source), []);
  await expect.untouched(own);
});

/** No controller manager runs here, so the test keeps the count itself. */
async function replacedUnderQuota({ used, hard }) {
  const { b, source, copy } = await mirrored();
  const limit = { secrets: hard };
  const quota = await admin.create({
    kind: "ResourceQuota",
    metadata: { namespace: b, name: "few" },
    spec: { hard: limit },
  });
  const count = (secrets) =>
    admin.patch(quota, { status: { hard: limit, used: { secrets } } }, { subresource: "status" });
  await count(used);
  await admin.untilQuotaRefuses(secret(b, "probe"));
  await admin.patch(copy, { data: TWO, immutable: true });
  return { source, copy, count };
}

test("a copy is not deleted for a replacement that an overdrawn quota would refuse", async () => {
  const { source, copy } = await replacedUnderQuota({ used: "3", hard: "2" });

  await expect.warning(source, "WriteRefused", "exceeded quota");
  assert.equal((await admin.get(copy))?.metadata.uid, copy.metadata.uid);
});

test("a copy is replaced under a quota that is just full, since its deletion makes room", async () => {
  const { source, copy, count } = await replacedUnderQuota({ used: "2", hard: "2" });

  await expect.gone(copy);
  await count("1");
  await operator.trigger(source);
  await expect.data(copy, ONE);
});

/** Drops all history, as the API server makes etcd do every five minutes. */
async function compactEtcd() {
  const call = async (method, body) => {
    const response = await fetch(`${cluster.etcdUrl}/v3/kv/${method}`, { method: "POST", body: JSON.stringify(body) });
    const reply = await response.json();
    assert.ok(response.ok, JSON.stringify(reply));
    return reply;
  };
  const { header: { revision } } = await call("range", { key: btoa("/") });
  await call("compaction", { revision, physical: true });
}

test("what was missed before a real compaction of etcd arrives with a new list, deletions included", async () => {
  const [rotated, orphaned, emptied, intact] = await Promise.all([1, 2, 3, 4].map(async () => {
    const { a, b } = await admin.namespaces("a", "b");
    return { source: await push(a, "db", b), copy: await expect.data(secret(b, "db"), ONE) };
  }));
  await operator.settled();
  const outage = proxy.fail(WATCH, 503);
  for (const watch of proxy.watches(WATCH)) watch.end();
  await eventually(() => outage.hits > 0);
  await admin.patch(rotated.source, { data: TWO });
  await admin.delete(orphaned.source);
  await admin.delete(emptied.copy);
  await compactEtcd();
  const made = proxy.record();
  outage.remove();

  await expect.data(rotated.copy, TWO);
  await expect.gone(orphaned.copy);
  await expect.data(emptied.copy, ONE);
  await operator.settled();
  assert.ok(made({ verb: "list", resource: "secrets" }).length > 0);
  await expect.untouched(intact.copy);
});
