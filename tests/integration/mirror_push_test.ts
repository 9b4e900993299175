import assert from "node:assert/strict";
import { configMap, eventually, native, ref, secret, test, useCluster, useOperator } from "../support/mod.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
const operator = useOperator(cluster, { "delete-grace": "1s" });

const ONE = { password: "one" };
const TWO = { password: "two" };
const TLS = { "tls.crt": "certificate", "tls.key": "key", "ca.crt": "authority" };

const source = (namespace, annotations, name = "db") =>
  admin.create(secret(namespace, name, ONE, { annotations: native(annotations) }));

/** The labels or annotations of a copy, without keywake's own marks. */
const carried = (marks = {}) => Object.fromEntries(Object.entries(marks).filter(([key]) => !/^keywake\./.test(key)));

for (const make of [secret, configMap]) {
  test(`the copies of a ${make().kind} follow added, changed and removed keys in place`, async () => {
    const { a, b, c } = await admin.namespaces("a", "b", "c");
    const annotations = native({ "mirror-to": b });
    const original = await admin.create(make(a, "db", { user: "me", password: "one" }, { annotations }));
    const before = await expect.data(make(b, "db"), original.data);

    const edited = await admin.patch(original, { data: { user: null, password: "two", host: "db" } });
    const after = await expect.data(make(b, "db"), { password: "two", host: "db" });

    assert.equal(after.metadata.uid, before.metadata.uid);
    await operator.settled();
    await expect.absent(make(c, "db"));
    await expect.untouched(edited);
    assert.deepEqual(await admin.warnings(original), []);
  });
}

test("bytes that are not text arrive unchanged, and a key can move between data and binaryData", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const annotations = native({ "mirror-to": b });
  const bytes = { blob: "/wD+gA==", empty: "" };
  await admin.create(secret(a, "raw", undefined, { annotations, rawData: bytes }));
  const map = await admin.create(configMap(a, "raw", { text: "é\r\n" }, { annotations, binaryData: bytes }));

  assert.deepEqual((await eventually(() => admin.get(secret(b, "raw")))).rawData, bytes);
  assert.deepEqual((await expect.data(configMap(b, "raw"), map.data)).binaryData, bytes);

  await admin.patch(map, { data: { text: null, blob: "now text" }, binaryData: { blob: null, text: "gA==" } });
  const copy = await expect.data(configMap(b, "raw"), { blob: "now text" });
  assert.deepEqual(copy.binaryData, { empty: "", text: "gA==" });
});

test("a copy records its source and its on-delete, and has the source's type", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const annotations = native({ "mirror-to": b, "on-delete": "keep" });
  await admin.create(secret(a, "tls", TLS, { annotations, type: "kubernetes.io/tls" }));

  const { type, metadata } = await expect.data(secret(b, "tls"), TLS);
  assert.equal(type, "kubernetes.io/tls");
  assert.deepEqual(metadata.labels, native({ mirror: "copy" }));
  assert.deepEqual(Object.keys(metadata.annotations), ["keywake.dev/mirrored"]);
  const record = JSON.parse(metadata.annotations["keywake.dev/mirrored"]);
  assert.partialDeepStrictEqual(record, { v: 1, source: `${a}/tls`, onDelete: "keep" });
  assert.deepEqual(metadata.managedFields.map(({ manager }) => manager), ["keywake"]);
});

test("mirror-to takes names, globs and exclusions, separated by commas, spaces or new lines", async () => {
  const { prefix, a, ...others } = await admin.namespaces("a", "b", "c", "d", "dev-1", "dev-2", "dev-old");
  await source(a, { "mirror-to": ` !${prefix}-*-old, ${others.b} ${others.c}\r\n${prefix}-dev-*,\n` });

  await operator.settled();
  for (const name of ["b", "c", "dev-1", "dev-2"]) await expect.data(secret(others[name], "db"), ONE);
  await expect.absent(secret(others.d, "db"), secret(others["dev-old"], "db"));
});

test("a glob that covers the source's own namespace leaves the source alone", async () => {
  const { prefix, a, b } = await admin.namespaces("a", "b");
  const original = await source(a, { "mirror-to": `${prefix}-*` });

  await expect.data(secret(b, "db"), ONE);
  await operator.settled();
  await expect.untouched(original);
  assert.deepEqual(await admin.warnings(original), []);
});

test("mirror-to-selector adds to mirror-to, and exclusions still win", async () => {
  const { prefix, a, named, labelled, excluded } = await admin.namespaces("a", "named", "labelled", "excluded");
  for (const name of [labelled, excluded]) await admin.label(ref("Namespace", name), { team: prefix });
  await source(a, { "mirror-to": `${named}, !${excluded}`, "mirror-to-selector": `team in (${prefix}, other)` });

  await expect.data(secret(named, "db"), ONE);
  await expect.data(secret(labelled, "db"), ONE);
  await operator.settled();
  await expect.absent(secret(excluded, "db"));
});

test("a namespace gets its copy when it is created", async () => {
  const { prefix, a } = await admin.namespaces("a");
  await source(a, { "mirror-to": `${prefix}-named, ${prefix}-dev-*`, "mirror-to-selector": `team=${prefix}` });
  await operator.settled();

  await expect.data(secret(await admin.namespace(`${prefix}-named`), "db"), ONE);
  await expect.data(secret(await admin.namespace(`${prefix}-dev-1`), "db"), ONE);
  await expect.data(secret(await admin.namespace(`${prefix}-other`, { labels: { team: prefix } }), "db"), ONE);
});

test("a listed namespace that does not exist is a Warning until it does, and a glob that matches none is not", async () => {
  const { prefix, a, b } = await admin.namespaces("a", "b");
  const db = await source(a, { "mirror-to": `${b}, ${prefix}-late, ${prefix}-dev-*` });
  await expect.warning(db, `TargetMissing: keywake.dev/mirror-to names ${prefix}-late, but`);
  const trace = async () => (await operator.request("GET", `/v1/trace/secret/${a}/db`)).text;
  assert.match(await trace(), /TargetMissing/);

  await expect.data(secret(await admin.namespace(`${prefix}-late`), "db"), ONE);
  await operator.settled();
  assert.doesNotMatch(await trace(), /TargetMissing/);
  await expect.warning(await admin.annotate(db, native({ "mirror-to": "all" })), 'write "*"');
});

test("a copy comes and goes as its namespace is relabelled", async () => {
  const { prefix, a, b } = await admin.namespaces("a", "b");
  await source(a, { "mirror-to-selector": `team=${prefix}` });
  await operator.settled();

  await admin.label(ref("Namespace", b), { team: prefix });
  await expect.data(secret(b, "db"), ONE);
  await admin.label(ref("Namespace", b), { team: "another" });
  await expect.gone(secret(b, "db"));
});

test("a changed target list moves the copy, and removing the annotation removes it", async () => {
  const { a, b, c } = await admin.namespaces("a", "b", "c");
  const original = await source(a, { "mirror-to": b });
  await expect.data(secret(b, "db"), ONE);

  await admin.annotate(original, native({ "mirror-to": c }));
  await expect.data(secret(c, "db"), ONE);
  await expect.gone(secret(b, "db"));

  await admin.annotate(original, native({ "mirror-to": null }));
  await expect.gone(secret(c, "db"));
});

test("mirror-as names the copies, and a new name replaces the old one", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const original = await source(a, { "mirror-to": b, "mirror-as": "first" });
  await expect.data(secret(b, "first"), ONE);

  await admin.annotate(original, native({ "mirror-as": "second" }));
  await expect.data(secret(b, "second"), ONE);
  await expect.gone(secret(b, "first"));
  await expect.absent(secret(b, "db"));
});

test("mirror-keys copies only those keys, as Opaque when the type's own keys are missing", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const annotations = native({ "mirror-to": b, "mirror-keys": "ca.crt" });
  const original = await admin.create(secret(a, "tls", TLS, { annotations, type: "kubernetes.io/tls" }));
  assert.equal((await expect.data(secret(b, "tls"), { "ca.crt": "authority" })).type, "Opaque");

  await admin.annotate(original, native({ "mirror-keys": "tls.crt, tls.key" }));
  const copy = await expect.data(secret(b, "tls"), { "tls.crt": "certificate", "tls.key": "key" });
  assert.equal(copy.type, "kubernetes.io/tls");
});

test("labels and annotations travel only when asked for, and then follow the source", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const original = await admin.create(secret(a, "db", ONE, {
    labels: { "cnpg.io/reload": "true", "team": "x" },
    annotations: { ...native({ "mirror-to": b }), "example.com/note": "hello", "owner": "me" },
  }));
  const copyCarries = (wanted) =>
    eventually(async () => {
      const { labels, annotations } = (await admin.get(secret(b, "db"))).metadata;
      assert.deepEqual({ ...carried(labels), ...carried(annotations) }, wanted);
    });
  await copyCarries({});

  await admin.label(secret(b, "db"), { local: "yes" });
  await admin.annotate(original, native({ "mirror-labels": "cnpg.io/*", "mirror-annotations": "example.com/*" }));
  await copyCarries({ "local": "yes", "cnpg.io/reload": "true", "example.com/note": "hello" });

  await admin.label(original, { "cnpg.io/reload": null });
  await copyCarries({ "local": "yes", "example.com/note": "hello" });
  await admin.annotate(original, native({ "mirror-annotations": null }));
  await copyCarries({ local: "yes" });
});

test("mirroring keys, tracking marks and kubectl's last-applied record never travel", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  await admin.create(secret(a, "db", ONE, {
    labels: {
      "team": "x",
      "app.kubernetes.io/instance": "shop",
      "app.kubernetes.io/managed-by": "Helm",
      "argocd.argoproj.io/instance": "shop",
      "kustomize.toolkit.fluxcd.io/name": "shop",
      "helm.toolkit.fluxcd.io/name": "shop",
    },
    annotations: {
      ...native({ "mirror-to": b, "mirror-labels": "*", "mirror-annotations": "*" }),
      "note": "hello",
      "argocd.argoproj.io/tracking-id": "shop:/Secret:a/db",
      "meta.helm.sh/release-name": "shop",
      "kubectl.kubernetes.io/last-applied-configuration": "{}",
      "reflector.v1.k8s.emberstack.com/reflection-allowed": "false",
      "replicator.v1.mittwald.de/replication-allowed": "false",
    },
  }));

  const { labels, annotations } = (await expect.data(secret(b, "db"), ONE)).metadata;
  assert.deepEqual(carried(labels), { team: "x" });
  assert.deepEqual(Object.keys(annotations).sort(), ["keywake.dev/mirrored", "note"]);
});

test("of two sources for one name, the one already on the copy keeps it until it lets go", async () => {
  const { older, first, b } = await admin.namespaces("older", "first", "b");
  const latecomer = await admin.create(secret(older, "db", TWO));
  const holder = await source(first, { "mirror-to": b });
  const copy = await expect.data(secret(b, "db"), ONE);

  await admin.annotate(latecomer, native({ "mirror-to": b }));
  await expect.warning(latecomer, `${first}/db`);
  await operator.settled();
  await expect.untouched(copy);

  await admin.annotate(holder, native({ "mirror-to": null }));
  await expect.data(secret(b, "db"), TWO);
});

const MISTAKES = [
  ["a namespace name that cannot exist", { "mirror-to": "team/b" }, /mirror-to.*team\/b/],
  ["a broken selector", { "mirror-to-selector": "team in (x" }, /mirror-to-selector/],
  ["a bad name for the copies", { "mirror-as": "not a name" }, /mirror-as.*not a name/],
  ["an unknown on-delete", { "on-delete": "retain" }, /on-delete.*keep/],
  ["a misspelt key", { "mirror-to": null, "miror-to": "b" }, /miror-to.*mirror-to/],
  ["a misspelt key that was meant to narrow the copy", { "mirror-key": "user" }, /mirror-key\b.*mirror-keys/],
];

for (const [mistake, annotations, fix] of MISTAKES) {
  test(`${mistake} gets a Warning, changes nothing and stalls nothing`, async () => {
    const { a, b } = await admin.namespaces("a", "b");
    const original = await source(a, { "mirror-to": b });
    const copy = await expect.data(secret(b, "db"), ONE);

    await admin.patch(original, { data: TWO, metadata: { annotations: native(annotations) } });
    await expect.warning(original, fix);
    await source(a, { "mirror-to": b }, "other");
    await expect.data(secret(b, "other"), ONE);
    await operator.settled();
    await expect.untouched(copy);

    const removed = Object.fromEntries(Object.keys(annotations).map((key) => [key, null]));
    await admin.annotate(original, native({ ...removed, "mirror-to": b }));
    await expect.data(copy, TWO);
  });
}

test("a Warning that repeats is folded into one Event with a count", async () => {
  const { a } = await admin.namespaces("a");
  const original = await source(a, {});
  for (const mistake of ["retain", "orphan", "retain", "orphan", "retain"]) {
    await admin.annotate(original, native({ "on-delete": mistake }));
    await operator.settled();
  }

  assert.partialDeepStrictEqual(await expect.warning(original, "retain"), {
    count: 3,
    involvedObject: { uid: original.metadata.uid },
  });
  assert.equal((await admin.warnings(original)).length, 2);
});
