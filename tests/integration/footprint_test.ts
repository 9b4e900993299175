import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { configMap, eventually, native, secret, test, useCluster, useOperator, useProxy } from "../support/mod.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
const proxy = useProxy(cluster);
const operator = useOperator(cluster, () => ({ kubeconfig: proxy.kubeconfig, "delete-grace": "0s" }));

const COPIES = 20;
const ONE = { password: "one" };
const TWO = { password: "two" };

/** Watching includes a check of etcd's revision after half a minute of silence, which reads no object. */
const beyondWatching = ({ verb, query }) => verb !== "watch" && query.fieldSelector !== "metadata.name=keywake-version";
const summary = (requests) => requests.map(({ verb, resource, namespace }) => `${verb} ${resource} ${namespace}`);

/** A Secret and a ConfigMap, each with many copies. */
async function converged() {
  const { prefix, a } = await admin.namespaces("a", ...Array.from({ length: COPIES }, (_, n) => n));
  const annotations = native({ "mirror-to": `${prefix}-*` });
  const [source] = await admin.createAll([secret, configMap].map((make) => make(a, prefix, ONE, { annotations })));
  await operator.settled();
  const copies = await admin.list("Secret", { fieldSelector: `metadata.name=${prefix},metadata.namespace!=${a}` });
  assert.equal(copies.length, COPIES);
  return { prefix, a, source, copies };
}

test("a rotation costs one read of the source and one patch per copy", async () => {
  const { a, source, copies } = await converged();
  const made = proxy.record();
  await admin.patch(source, { data: TWO });
  await operator.settled();

  const patches = copies.map(({ metadata }) => `patch secrets ${metadata.namespace}`);
  assert.deepEqual(summary(made(beyondWatching)).sort(), [`get secrets ${a}`, ...patches].sort());
  for (const copy of copies) assert.deepEqual(await admin.data(copy), TWO);
});

test("a new namespace costs its own writes, and no request about another copy", async () => {
  const { prefix, a } = await converged();
  const made = proxy.record();
  const added = await admin.namespace(`${prefix}-new`);
  await operator.settled();

  const requests = made((request) => beyondWatching(request) && !(request.verb === "get" && request.namespace === a));
  assert.deepEqual(summary(requests).sort(), [`create configmaps ${added}`, `create secrets ${added}`]);
});

test("an edit of a source's metadata rewrites no copy", async () => {
  const { source } = await converged();
  const made = proxy.record();
  await admin.label(source, { team: "x" });
  await operator.settled();

  assert.deepEqual(summary(made({ write: true })), []);
});

test("once converged it only watches, whatever else changes and however often the watches end", async () => {
  const { a, source } = await converged();
  await admin.create(secret(a, "mistaken", ONE, { annotations: native({ "on-delete": "retain" }) }));
  await admin.create(secret(a, "waiting", {}, { annotations: native({ "mirror-from": `${a}/absent` }) }));
  await expect.warning(secret(a, "mistaken"));
  await expect.warning(secret(a, "waiting"));
  await operator.settled();
  const made = proxy.record();

  await admin.patch(await admin.create(secret(a, "unrelated", ONE)), { data: TWO });
  await admin.namespaces("unrelated");
  await eventually(() => {
    for (const watch of proxy.watches()) watch.end();
    return made({ verb: "watch", resource: "secrets" }).length >= 3;
  });
  await operator.settled();
  assert.deepEqual(summary(made(beyondWatching)), []);
  await expect.untouched(source);
});

test("a restart on a converged cluster writes nothing, and reads the copies in pages by label", async () => {
  const { a } = await converged();
  await operator.kill();
  const made = proxy.record();
  await operator.start();
  await operator.settled();

  assert.deepEqual(summary(made({ write: true })), []);
  const reads = made({ verb: "get", resource: /secrets|configmaps/ });
  assert.deepEqual(summary(reads.filter(({ namespace }) => namespace !== a)), []);
  for (const { query, headers } of made({ verb: "list", resource: /secrets|configmaps/ })) {
    assert.ok(Number(query.limit) > 0);
    if (!headers.accept.includes("PartialObjectMetadata")) assert.match(query.labelSelector, /keywake\.dev\/mirror/);
  }
});

test("it is not ready, and writes nothing, until every cache has synced", async () => {
  const { source, copies } = await converged();
  await operator.kill();
  await admin.patch(source, { data: TWO });
  const made = proxy.record();
  const namespaces = proxy.hold({ verb: "list", resource: "namespaces" });
  await operator.spawn().listening();
  await eventually(() => namespaces.hits > 0 && made({ verb: "watch", resource: "secrets" }).length > 0);

  assert.equal((await operator.request("GET", "/readyz")).status, 503);
  assert.deepEqual(summary(made({ write: true })), []);
  namespaces.release();
  await operator.ready();
  await expect.data(copies[0], TWO);
});

test("the content of unrelated Secrets and ConfigMaps is never sent to it, by watch or by list", async () => {
  const { a } = await admin.namespaces("a");
  const size = 200_000;
  const made = proxy.record();
  await admin.createAll(
    Array.from({ length: 20 }, (_, n) => [
      secret(a, `release-${n}`, { release: "x".repeat(size) }, { type: "helm.sh/release.v1" }),
      configMap(a, `dashboard-${n}`, { json: "x".repeat(size) }),
    ]).flat(),
  );
  await operator.settled();
  await operator.kill();
  await operator.start();
  await operator.settled();

  assert.deepEqual(summary(made({ namespace: a })), []);
  const received = made().reduce((total, { bytes }) => total + bytes, 0);
  assert.ok(received < 5 * size, `It received ${received} bytes, beside ${40 * size} of unrelated content`);
});

test("no value reaches a log, an Event, a metric or a copy's metadata", async () => {
  const { prefix, a, b, taken } = await admin.namespaces("a", "b", "taken");
  const value = "correct-horse-battery-staple";
  const encoded = Buffer.from(value).toString("base64");
  await admin.create(secret(taken, "db", { password: value }));
  const source = await admin.create(secret(a, "db", { password: value }, {
    annotations: {
      ...native({ "mirror-to": `${prefix}-*`, "mirror-annotations": "*", "allow-pull": b }),
      "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify({ data: { password: encoded } }),
    },
  }));
  const annotations = native({ "mirror-from": `${a}/db` });
  const immutable = await admin.create(secret(b, "immutable", ONE, { annotations, immutable: true }));
  const copy = await expect.data(secret(b, "db"), source.data);
  await expect.warning(source);
  await expect.warning(immutable);

  const readsContent = ({ resource, write, headers }) =>
    resource === "secrets" && !write && !headers.accept.includes("PartialObjectMetadata");
  const garbled = proxy.intercept(readsContent, () => new Response(`{"data":{"a":${encoded}}}`), { times: 1 });
  const echoed = proxy.intercept({ write: true, resource: "secrets", namespace: b }, ({ body }) => {
    const message = `admission webhook "echo.example.com" denied the request: ${body}`;
    return Response.json({ kind: "Status", code: 400, message }, { status: 400 });
  }, { times: 1 });
  await admin.patch(copy, { data: TWO });
  await expect.data(copy, source.data);
  await operator.settled();
  assert.deepEqual([garbled.hits, echoed.hits], [1, 1]);

  const { metadata } = await admin.get(copy);
  const visible = JSON.stringify([operator.logs, await admin.list("Event"), (await operator.metrics()).text, metadata]);
  for (const leak of [value, encoded]) assert.ok(!visible.includes(leak.slice(0, 10)), `${leak} is visible`);
  assert.doesNotMatch(JSON.stringify(metadata.annotations), /[0-9a-f]{16}|[\w+/]{40}/, "A copy carries a digest");
});

test("every write is a create, a patch guarded by version, or a delete guarded by UID", async () => {
  const made = proxy.record();
  const { source } = await converged();
  await admin.patch(source, { data: TWO });
  await operator.settled();
  await admin.annotate(source, native({ "mirror-to": null }));
  await operator.settled();

  const writes = made({ write: true, resource: "secrets" });
  assert.deepEqual(new Set(writes.map(({ verb }) => verb)), new Set(["create", "patch", "delete"]));
  for (const { verb, body, headers } of writes) {
    assert.match(headers["user-agent"], /^keywake/);
    if (verb === "patch") assert.ok(JSON.parse(body).metadata.resourceVersion);
    if (verb === "delete") assert.ok(JSON.parse(body).preconditions.uid);
  }
});
