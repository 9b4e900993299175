import assert from "node:assert/strict";
import { parsePolicy } from "../../src/model/mirror/policy.ts";
import { differs } from "../support/differences.ts";
import { configMap, eventually, ref, replicator, secret, startOperator, test, useCluster } from "../support/mod.ts";
import { LABEL_SETS, selectors } from "../support/old_tools.ts";
import { runPlan } from "../support/plan.ts";
import { holdsAsync } from "../support/property.ts";
import { waitFor } from "../support/rotation.ts";
import { deployment, Fleet, FOLLOW_ALL, reads } from "../support/workloads.ts";

const cluster = useCluster();
const { admin, expect } = cluster;

const [ONE, TWO] = [{ password: "one" }, { password: "two" }];
const SYNC = "kubed.appscode.com/sync";
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** An empty `sync` reaches every namespace, so each test's keywake serves only that test's. */
const within = (prefix, flags = { compat: "kubed" }) => ({
  "exclude-namespaces": `*, !${prefix}-*, !default, !keywake-system`,
  "delete-grace": "0s",
  ...flags,
});

async function planFor(flags) {
  const { stdout, stderr } = await runPlan({ kubeconfig: cluster.kubeconfig, output: "json", ...flags });
  assert.equal(stderr, "");
  return JSON.parse(stdout);
}

/** What kubed leaves in a namespace for a source. */
function copyByKubed({ kind, data, metadata }, namespace, { uid = metadata.uid, cluster = "" } = {}) {
  const { name, namespace: from, resourceVersion, labels, annotations: { [SYNC]: _, ...annotations } = {} } = metadata;
  const origin = (field, value) => [`kubed.appscode.com/origin${field}`, value];
  return {
    kind,
    data,
    metadata: {
      namespace,
      name,
      labels: {
        ...labels,
        ...Object.fromEntries([origin(".name", name), origin(".namespace", from), origin(".cluster", cluster)]),
      },
      annotations: {
        ...annotations,
        ...Object.fromEntries([origin("", JSON.stringify({ namespace: from, name, uid, resourceVersion }))]),
      },
    },
  };
}

for (const build of [secret, configMap]) {
  const { kind } = build("", "");

  test(`a ${kind} with kubed's sync reaches every namespace or those of a selector, until that ends`, async () => {
    const { a, b, c, prefix } = await admin.namespaces("a", "b", "c");
    await using operator = await startOperator(cluster, within(prefix));
    const source = await admin.create(build(a, "db", ONE, { annotations: { [SYNC]: "" } }));
    const later = await admin.namespace(`${prefix}-later`);
    for (const namespace of [b, c, later]) await expect.data(build(namespace, "db"), ONE);
    await admin.patch(source, { data: TWO });
    for (const namespace of [b, c, later]) await expect.data(build(namespace, "db"), TWO);

    await admin.label(ref("Namespace", b), { team: prefix });
    await admin.annotate(source, { [SYNC]: `team=${prefix}` });
    for (const namespace of [c, later]) await expect.gone(build(namespace, "db"));
    await expect.data(build(b, "db"), TWO);
    const labelled = await admin.namespace(`${prefix}-labelled`, { labels: { team: prefix } });
    await expect.data(build(labelled, "db"), TWO);
    if (kind === "ConfigMap") {
      await admin.patch(source, { binaryData: { blob: "AAEC" } });
      await eventually(async () => assert.deepEqual((await admin.get(build(b, "db"))).binaryData, { blob: "AAEC" }));
    }
    await admin.annotate(source, { [SYNC]: "team=nobody" });
    await expect.gone(build(b, "db"));

    // The namespace controller would delete the source of a namespace that is being deleted.
    const withNamespace = () => admin.delete(ref("Namespace", a)).then(() => admin.delete(source));
    for (const end of [() => admin.annotate(source, { [SYNC]: null }), withNamespace]) {
      await admin.annotate(source, { [SYNC]: "true" });
      for (const namespace of [b, c]) await expect.data(build(namespace, "db"), TWO);
      await end();
      for (const namespace of [b, c]) await expect.gone(build(namespace, "db"));
    }
    await operator.settled();
  });
}

test("a reader of a copy is restarted, and is held only while the source has lost its annotations", async () => {
  const { a, b, prefix } = await admin.namespaces("a", "b");
  const flags = { ...within(prefix), controllers: "mirror,workload", "restart-debounce": "0s", "delete-grace": "1h" };
  await using operator = await startOperator(cluster, flags);
  const sync = { [SYNC]: `kubernetes.io/metadata.name=${b}` };
  const source = await admin.create(secret(a, "db", ONE, { annotations: sync }));
  const copy = secret(b, "db");
  await expect.data(copy, ONE);
  const fleet = await Fleet.create(admin, operator, [
    deployment(b, "web", reads.all(copy), FOLLOW_ALL, { replicas: 0 }),
  ]);
  await admin.patch(source, { data: TWO });
  await fleet.expectRollouts({ web: 1 });

  await admin.annotate(source, { "keywake.dev/hold": "true" });
  await admin.patch(source, { data: ONE });
  await expect.data(copy, ONE);
  await admin.annotate(source, { "keywake.dev/hold": null, [SYNC]: null });
  await fleet.expectRollouts({ web: 1 });
  await admin.annotate(source, sync);
  await fleet.expectRollouts({ web: 2 });
});

test("kubed's copies are adopted in place, and keep the source's metadata but for tracking and old values", async () => {
  const { a, b, c, prefix } = await admin.namespaces("a", "b", "c");
  const labels = {
    "team": "x",
    "app.kubernetes.io/instance": "app",
    "argocd.argoproj.io/auto-label-cluster-info": "true",
  };
  const annotations = { [SYNC]: "", note: "kept", [LAST_APPLIED]: '{"data":{"password":"b25l"}}' };
  const source = await admin.create(secret(a, "db", ONE, { labels, annotations }));
  const old = await admin.create(copyByKubed(source, b, { cluster: "prod" }));
  const { changes } = await planFor(within(prefix));
  const mine = changes.filter(({ namespace }) => namespace.startsWith(prefix));
  assert.deepEqual(mine.map(({ action, namespace }) => [action, namespace]), [["adopt", b], ["create", c]]);

  await using operator = await startOperator(cluster, within(prefix));
  await operator.settled();
  await admin.patch(source, { data: TWO });
  assert.equal((await waitFor(operator, source)).status, 200);
  for (const [namespace, name] of [[b, "prod"], [c, ""]]) {
    const { metadata } = await expect.data(secret(namespace, "db"), TWO);
    assert.deepEqual(metadata.labels, {
      "team": "x",
      "argocd.argoproj.io/auto-label-cluster-info": "true",
      "keywake.dev/mirror": "copy",
      "kubed.appscode.com/origin.name": "db",
      "kubed.appscode.com/origin.namespace": a,
      "kubed.appscode.com/origin.cluster": name,
    });
    const { note, [SYNC]: sync, [LAST_APPLIED]: applied } = metadata.annotations;
    assert.deepEqual([note, sync, applied], ["kept", undefined, undefined]);
  }
  assert.equal((await admin.get(old)).metadata.uid, old.metadata.uid);
  await admin.annotate(source, { note: null });
  await eventually(async () => assert.equal((await admin.get(old)).metadata.annotations.note, undefined));
});

test("a copy that may be from another cluster stays, and sync-contexts is reported as not supported", async () => {
  const { a, b, c, prefix } = await admin.namespaces("a", "b", "c");
  const annotations = { [SYNC]: "team=nobody", [`${SYNC}-contexts`]: "edge" };
  const source = await admin.create(secret(a, "db", ONE, { annotations }));
  const plain = { ...source, metadata: { ...source.metadata, annotations: {} } };
  const [unwanted, ...remote] = await admin.createAll([
    copyByKubed(plain, b),
    copyByKubed(plain, c, { uid: crypto.randomUUID() }),
    copyByKubed({ ...plain, metadata: { ...plain.metadata, name: "only-there" } }, c),
  ]);
  await using operator = await startOperator(cluster, within(prefix));
  for (const row of ["`sync-contexts`", "A copy that may be from another cluster"]) differs("kubed", row);
  await expect.gone(unwanted);
  await expect.warning(source, "sync-contexts is not supported");
  for (const copy of remote) await expect.warning(copy, "UnknownSource", "another cluster");
  await operator.settled();
  await expect.untouched(...remote);
});

test("kubed's annotation does nothing until --compat names it, and plan prints that flag", async () => {
  const { a, prefix } = await admin.namespaces("a", "b");
  await admin.create(secret(a, "db", ONE, { annotations: { [SYNC]: "" } }));
  const { changes, flags } = await planFor(within(prefix, { compat: "all" }));
  assert.deepEqual(changes.filter(({ name }) => name === "db"), []);
  assert.deepEqual(flags, ["--compat=reflector,replicator,reloader,reflector-certificates,kubed"]);
  const { stdout } = await runPlan({ kubeconfig: cluster.kubeconfig, ...within(prefix, {}) });
  assert.match(stdout, /^Flags that this cluster needs\n {2}--compat=reflector,replicator,reloader,kubed$/m);
});

test("plan notes a wildcard of another tool's that would have reached kube-system, until that takes it", async () => {
  const { a } = await admin.namespaces("a");
  await admin.createAll([
    secret(a, "by-kubed", ONE, { annotations: { [SYNC]: "" } }),
    secret(a, "by-replicator", ONE, { annotations: replicator({ "replicate-to": "*" }) }),
    secret(a, "own", ONE, { annotations: { "keywake.dev/mirror-to": "*" } }),
  ]);
  const flags = { compat: "replicator,kubed", namespaces: `${a},kube-system` };
  const { notes } = await planFor(flags);
  assert.deepEqual(notes.map(({ name }) => name), ["by-kubed", "by-replicator"]);
  for (const { message } of notes) assert.match(message, /kube-system takes no new copy .* keywake.dev\/accept-from/);
  assert.deepEqual((await planFor({ ...flags, "source-namespaces": a })).notes, []);
});

test("a selector of kubed's or replicator's, however malformed, selects no more than Kubernetes' own parser", async () => {
  const { a } = await admin.namespaces("a");
  const labelled = await admin.createAll(LABEL_SETS.map((labels, at) => secret(a, `set-${at}`, {}, { labels })));
  const compat = new Set(["replicator", "kubed"]);
  let telling = 0;
  await holdsAsync(1000, selectors, async (labelSelector) => {
    // kubed takes this one word for all namespaces.
    const annotations = {
      ...replicator({ "replicate-to-matching": labelSelector }),
      ...labelSelector !== "true" && { [SYNC]: labelSelector },
    };
    const { pushes } = parsePolicy({ namespace: a, name: "db", labels: {}, annotations }, compat);
    const reached = labelled.filter(({ metadata: { labels = {} } }) =>
      pushes.some(({ reaches }) => reaches({ labels }))
    );
    if (reached.length === 0) return;
    telling++;
    const names = (objects) => objects.map(({ metadata }) => metadata.name);
    assert.deepEqual(names(reached), names(await admin.list("Secret", { namespace: a, labelSelector })));
  });
  assert.ok(telling > 100, `Only ${telling} selectors selected anything`);
});
