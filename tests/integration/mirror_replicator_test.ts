import assert from "node:assert/strict";
import { differs } from "../support/differences.ts";
import {
  configMap,
  eventually,
  native,
  ref,
  replicator,
  secret,
  test,
  useCluster,
  useOperator,
} from "../support/mod.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
const operator = useOperator(cluster, { "delete-grace": "0s" });

const ONE = { password: "one" };
const TWO = { password: "two" };

const create = (make, namespace, name, data, annotations, fields = {}) =>
  admin.create(make(namespace, name, data, { annotations: replicator(annotations), ...fields }));

const allowing = (namespaces) => ({ "replication-allowed": "true", "replication-allowed-namespaces": namespaces });
const pushed = (version, keys = "password") => ({ "replicated-from-version": version, "replicated-keys": keys });

for (const make of [secret, configMap]) {
  const { kind } = make();

  test(`a ${kind} is pushed by pattern and by selector, repaired, and withdrawn`, async () => {
    const { prefix, a, dev, labelled, ...rest } = await admin.namespaces("a", "dev", "dev-2", "labelled");
    await admin.label(ref("Namespace", labelled), { team: prefix });
    const targets = { "replicate-to": `other, ${prefix}-d.v`, "replicate-to-matching": `team=${prefix}\n` };
    const source = await create(make, a, "db", ONE, targets);
    for (const namespace of [dev, labelled]) await expect.data(make(namespace, "db"), ONE);
    await admin.patch(source, { data: TWO });
    await expect.data(make(dev, "db"), TWO);
    await admin.patch(make(dev, "db"), { data: { password: "edited" } });
    await expect.data(make(dev, "db"), TWO);
    await expect.absent(make(rest["dev-2"], "db"));

    await admin.label(ref("Namespace", labelled), { team: null });
    await expect.gone(make(labelled, "db"));
    await admin.annotate(source, replicator({ "replicate-to": null, "replicate-to-matching": null }));
    await expect.gone(make(dev, "db"));
  });

  test(`a ${kind} is pulled only with permission, and the target keeps its own keys and its data`, async () => {
    differs("replicator", "A ConfigMap is pulled");
    differs("replicator", "`--allow-all`");
    const { a, b } = await admin.namespaces("a", "b");
    const source = await create(make, a, "db", { ...ONE, user: "u" }, {});
    const target = await create(make, b, "mine", { own: "key" }, { "replicate-from": `${a}/db` });
    await expect.warning(target, "PullNotAllowed", `mittwald.de/replication-allowed-namespaces: "${b}"`);
    await admin.annotate(source, replicator({ "replication-allowed": "true" }));
    await operator.settled();
    await expect.untouched(target);

    await admin.annotate(source, replicator(allowing(b)));
    await expect.data(target, { ...ONE, user: "u", own: "key" });
    await admin.patch(source, { data: { ...TWO, user: null } });
    const filled = await expect.data(target, { ...TWO, own: "key" });
    await admin.delete(source);
    await operator.settled();
    await expect.untouched(filled);
  });
}

test("a pushed copy shares its object with other keys, which outlive the source", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const source = await create(configMap, a, "db", ONE, { "replicate-to": b }, { binaryData: { blob: "AAEC" } });
  const copy = await expect.data(configMap(b, "db"), ONE);
  assert.partialDeepStrictEqual(copy.metadata.annotations, replicator({ "replicated-keys": "blob,password" }));
  await admin.patch(copy, { data: { own: "key" } });
  await admin.patch(source, { data: TWO, binaryData: null });
  assert.equal((await expect.data(copy, { ...TWO, own: "key" })).binaryData, undefined);

  await admin.delete(source);
  const { metadata } = await expect.data(copy, { own: "key" });
  assert.deepEqual([metadata.uid, metadata.labels, metadata.annotations], [copy.metadata.uid, undefined, undefined]);
});

test("a shared copy that loses all its annotations keeps the other keys", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  await create(secret, a, "db", ONE, { "replicate-to": b });
  const copy = await expect.data(secret(b, "db"), ONE);
  await admin.patch(copy, { data: { ...TWO, own: "key" }, metadata: { annotations: null } });
  await expect.data(copy, { ...ONE, own: "key" });
});

test("labels travel, except tracking labels, unless they are stripped; owners never do", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const labels = { "team": "x", "app.kubernetes.io/instance": "y", "kustomize.toolkit.fluxcd.io/name": "z" };
  const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "owner", uid: crypto.randomUUID() }];
  const source = await create(secret, a, "db", ONE, { "replicate-to": b, "keep-owner-references": "true" }, {
    labels,
    metadata: { ownerReferences },
  });
  const copy = await expect.data(secret(b, "db"), ONE);
  assert.deepEqual(copy.metadata.labels, { team: "x", ...native({ mirror: "copy" }) });
  assert.equal(copy.metadata.ownerReferences, undefined);
  await expect.warning(source, "IgnoredAnnotation", "keep-owner-references");

  await admin.annotate(source, replicator({ "strip-labels": "true" }));
  await eventually(async () => assert.deepEqual((await admin.get(copy)).metadata.labels, native({ mirror: "copy" })));
});

test("a stranger's object is left alone", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const stranger = await admin.create(secret(b, "db", { own: "key" }));
  const source = await create(secret, a, "db", ONE, { "replicate-to": b });
  await expect.warning(source, "NameClash", `${b}/db`);
  await admin.delete(source);
  await operator.settled();
  await expect.untouched(stranger);
});

test("an entry that is not RE2 is a Warning; the others apply, and no copy is deleted meanwhile", async () => {
  const { a, b, c } = await admin.namespaces("a", "b", "c");
  const source = await create(secret, a, "db", ONE, { "replicate-to": b });
  const copy = await expect.data(secret(b, "db"), ONE);
  await admin.annotate(source, replicator({ "replicate-to": `(${b}, ${c}` }));
  await expect.warning(source, "InvalidAnnotation", "RE2");
  await expect.data(secret(c, "db"), ONE);
  await operator.settled();
  await expect.untouched(copy);
});

test("a copy that names no source is adopted by the only one, or by version, and is otherwise left", async () => {
  const { a, rival, tie, stale, orphaned } = await admin.namespaces("a", "rival", "tie", "stale", "orphaned");
  await operator.kill();
  const targets = { "replicate-to": `${tie},${stale}` };
  await create(secret, a, "db", ONE, targets);
  const younger = await create(secret, rival, "db", TWO, targets);
  await create(secret, tie, "db", TWO, pushed(younger.metadata.resourceVersion));
  const left = [
    await create(secret, stale, "db", TWO, pushed("1")),
    await create(secret, orphaned, "db", TWO, pushed("1")),
  ];
  await operator.start();

  await expect.warning(left[0], "UnknownSource", "more than one");
  await expect.warning(left[1], "UnknownSource", "no source");
  await admin.patch(younger, { data: { password: "three" } });
  await expect.data(secret(tie, "db"), { password: "three" });
  await operator.settled();
  await expect.untouched(...left);
});

test("a lone * reaches every namespace while many come and go, with no failed write", async () => {
  const { prefix, a } = await admin.namespaces("a");
  const errors = async () => (await operator.metrics()).sum("reconcile_errors_total");
  const before = await errors();
  await create(secret, a, "everywhere", ONE, { "replicate-to": "*" });
  const names = Array.from({ length: 200 }, (_, at) => `${prefix}-${at}`);
  await Promise.all([0, 1, 2, 3].map(async (lane) => {
    for (const name of names.filter((_, at) => at % 4 === lane)) {
      await admin.namespace(name);
      if (lane % 2 === 0) await admin.delete(ref("Namespace", name));
    }
  }));
  await eventually(async () => {
    const copies = await admin.list("Secret", { fieldSelector: "metadata.name=everywhere" });
    const reached = new Set(copies.map(({ metadata }) => metadata.namespace));
    assert.deepEqual(["default", ...names.filter((_, at) => at % 2 === 1)].filter((name) => !reached.has(name)), []);
    assert.ok(!reached.has("kube-system"));
  }, { timeout: 60_000 });
  await operator.settled();
  assert.equal(await errors(), before);
});
