import assert from "node:assert/strict";
import { helm } from "../support/helm.ts";
import { eventually, native, replicator, secret, test, useCluster, useOperator, useProxy } from "../support/mod.ts";
import { scratch } from "../support/scratch.ts";
import { BASELINE, deployment, Fleet, reads } from "../support/workloads.ts";

const cluster = useCluster();
const { admin, expect } = cluster;
const proxy = useProxy(cluster);
// With no debounce, not even a placeholder that lasts a moment can go unnoticed.
const operator = useOperator(cluster, () => ({ kubeconfig: proxy.kubeconfig, "restart-debounce": "0s" }));

const pair = (serial) => ({ "tls.crt": `certificate-${serial}`, "tls.key": `key-${serial}` });
const PLACEHOLDER = { "tls.crt": "", "tls.key": "" };
const TLS = { type: "kubernetes.io/tls" };
const isWork = ({ write, resource }) => write && resource !== "events";

/** How each tool applies an object, and the marks by which it finds what to prune. */
const TOOLS = {
  "Argo CD": {
    fieldManager: "argocd-controller",
    labels: { "app.kubernetes.io/instance": "shop" },
    annotations: { "argocd.argoproj.io/tracking-id": "shop:/Secret:a/web" },
  },
  "Flux": {
    fieldManager: "kustomize-controller",
    labels: { "kustomize.toolkit.fluxcd.io/name": "shop", "kustomize.toolkit.fluxcd.io/namespace": "flux-system" },
    annotations: {},
  },
};

/** What Git holds: a source in a, which pushes to b, a pull target with a placeholder in b, and a consumer of each. */
async function repository({ labels = {}, annotations = {} } = {}) {
  const { a, b } = await admin.namespaces("a", "b");
  const sharing = { ...replicator({ "replicate-to": b }), ...native({ "allow-pull": b, "mirror-annotations": "*" }) };
  const source = secret(a, "web", pair(1), { ...TLS, annotations: sharing });
  const target = secret(b, "mine", PLACEHOLDER, { ...TLS, annotations: native({ "mirror-from": `${a}/web` }) });
  const workloads = [deployment(b, "of-copy", reads.all(source)), deployment(b, "of-target", reads.all(target))];
  for (const { metadata } of [source, target, ...workloads]) {
    Object.assign(metadata, { labels, annotations: { ...metadata.annotations, ...annotations } });
  }
  return { b, source, target, workloads, copy: secret(b, "web") };
}

async function deployed(tool) {
  const git = await repository(tool);
  const apply = (object) => admin.apply(object, { fieldManager: tool.fieldManager, force: true });
  for (const object of [git.source, git.target]) await apply(object);
  for (const filled of [git.copy, git.target]) await expect.data(filled, pair(1));
  const fleet = await Fleet.create(admin, operator, git.workloads);
  for (const workload of git.workloads) await apply(workload);
  await operator.settled();
  return { ...git, apply, fleet };
}

/** `kubectl replace`, which is what Argo CD's Replace=true and Helm's --force-replace send. */
async function replace({ data, ...object }) {
  const body = { apiVersion: "v1", ...object, stringData: data };
  await admin.request("PUT", await admin.path(object), body);
}

// tests/argocd has these two cases with Argo CD itself.
test("Flux applies sources and workloads again with no conflict, no write by keywake and no restart", async () => {
  const tool = TOOLS["Flux"];
  const { source, target, workloads, fleet } = await deployed(tool);
  await admin.apply({ ...source, data: pair(2) }, tool);
  await expect.data(target, pair(2));
  await fleet.expectRollouts(fleet.each(1));

  const requests = proxy.record();
  // Without force, so that a field that keywake had taken would be a conflict.
  for (const object of [{ ...source, data: pair(2) }, ...workloads]) await admin.apply(object, tool);
  await fleet.expectRollouts(fleet.each(1));
  assert.deepEqual(requests(isWork), []);
});

test("Flux finds no copy to prune, and pruning a pull target is final", async () => {
  const tool = TOOLS["Flux"];
  const { b, target, copy, fleet } = await deployed(tool);
  const marked = ({ metadata }) =>
    ["labels", "annotations"].some((field) => Object.keys(tool[field]).some((key) => metadata[field]?.[key]));
  const tracked = (await admin.list("Secret", { namespace: b })).filter(marked);
  assert.deepEqual(tracked.map(({ metadata }) => metadata.name), [target.metadata.name]);
  await admin.delete(target);
  await fleet.expectRollouts({});
  await expect.absent(target);
  await expect.data(copy, pair(1));
});

test("replacing everything refills the pull target and the baselines, restarts nothing and loses no rotation", async () => {
  const { source, target, workloads, copy, fleet } = await deployed(TOOLS["Argo CD"]);
  const pushed = await admin.get(copy);
  const requests = proxy.record();
  for (const object of [source, target, ...workloads]) await replace(object);
  await expect.data(target, pair(1));
  await fleet.expectRollouts({});
  await expect.untouched(pushed);
  const written = requests(isWork).filter(({ status }) => status === 200).map(({ name }) => name);
  assert.deepEqual(written.sort(), ["mine", "of-copy", "of-target"]);
  for (const workload of workloads) assert.ok((await admin.get(workload)).metadata.annotations[BASELINE]);

  await replace({ ...source, data: pair(2) });
  await fleet.expectRollouts(fleet.each(1));
});

test("self-heal over a placeholder is answered ever more slowly, and never restarts a pod on it", async () => {
  const { source, target, apply, fleet } = await deployed(TOOLS["Argo CD"]);
  const requests = proxy.record();
  // The first fill and three more are made at once, and the next wait for 1s and 2s.
  for (let round = 0; round < 5; round++) {
    await apply(target);
    await expect.data(target, pair(1));
  }
  await apply(target);
  await expect.warning(target, "Reverted", "argocd-controller");
  await expect.data(target, pair(1));
  await fleet.expectRollouts({});
  const writes = requests(isWork);
  assert.deepEqual(writes.map(({ name }) => name), Array(6).fill("mine"));

  await admin.patch(source, { data: pair(2) });
  await fleet.expectRollouts(fleet.each(1));
});

for (const [cause, releases] of [["a release", 1], ["a scale-up", 0]]) {
  test(`a pod that ${cause} starts on a placeholder is restarted once that is filled again`, async () => {
    const { b, target, workloads: [, workload], apply, fleet } = await deployed(TOOLS["Flux"]);
    await admin.create({ kind: "ServiceAccount", metadata: { namespace: b, name: "default" } });
    const refill = proxy.hold({ verb: "patch", resource: "secrets" });
    await apply(target);
    await eventually(() => refill.hits > 0);
    if (releases) await admin.patch(workload, { spec: { template: { metadata: { annotations: { release: "2" } } } } });
    // The pod is the evidence: keywake may get to the workload only after the refill.
    const ownerReferences = [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: "of-target-1", uid: "set" }];
    await admin.create({
      kind: "Pod",
      metadata: { namespace: b, name: "of-target-1-a", labels: { "pod-template-hash": "1" }, ownerReferences },
      spec: workload.spec.template.spec,
    });
    refill.release();

    await expect.data(target, pair(1));
    await fleet.expectRollouts({ "of-target": releases + 1 });
  });
}

test("Helm upgrades a release without restarting it; only its server-side apply needs force for a placeholder", async () => {
  const { b, source, target, workloads } = await repository();
  await admin.create(source);
  using chart = scratch();
  chart.write("Chart.yaml", JSON.stringify({ apiVersion: "v2", name: "shop", version: "1.0.0" }));
  const empty = secret(b, "empty", undefined, { annotations: target.metadata.annotations });
  const ship = (...objects) =>
    chart.write(
      "templates/all.yaml",
      objects.map((each) => JSON.stringify({ apiVersion: "v1", ...each })).join("\n---\n"),
    );
  const upgrade = (...flags) =>
    helm(["upgrade", "--install", "shop", chart.dir, "--namespace", b, ...flags], { kubeconfig: cluster.kubeconfig });

  ship(empty, target);
  await upgrade();
  const filled = [await expect.data(empty, pair(1)), await expect.data(target, pair(1))];
  ship(empty, target, ...workloads);
  await assert.rejects(upgrade(), /conflicts? with "keywake"/);
  await expect.untouched(...filled);

  const fleet = new Fleet(admin, operator, await Promise.all(workloads.map((each) => admin.get(each))));
  await eventually(async () => assert.ok((await admin.get(workloads[1])).metadata.annotations[BASELINE]));
  for (const flags of [["--force-conflicts"], ["--server-side=false"], ["--server-side=false", "--force-replace"]]) {
    await upgrade(...flags);
    for (const object of filled) await expect.data(object, pair(1));
    await fleet.expectRollouts({});
  }
});
