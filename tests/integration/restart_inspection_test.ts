import assert from "node:assert/strict";
import { crashOnWrongValue, startKubelet } from "../support/kubelet.ts";
import { configMap, eventually, native, secret, test, useCluster, useOperator, useProxy } from "../support/mod.ts";
import { deployment, Fleet, reads, statefulSet } from "../support/workloads.ts";

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
const proxy = useProxy(cluster);
const operator = useOperator(cluster, () => ({ "restart-debounce": "0s", "kubeconfig": proxy.kubeconfig }));

const given = (...workloads) => Fleet.create(admin, operator, workloads);

async function withSecret(decide?) {
  const { a } = await admin.namespaces("a");
  const db = await admin.create(secret(a, "db", { password: "one" }));
  return { a, db, password: reads.key(db, "password"), kubelet: startKubelet(admin, a, decide) };
}

/** Waits until the metric counts these workloads by verdict, and no others. */
function expectVerdicts(wanted) {
  return eventually(async () => {
    const samples = (await operator.metrics()).select("objects", { controller: "workload" });
    const counted = samples.filter(({ value }) => value > 0).map(({ labels, value }) => [labels.state, value]);
    assert.deepEqual(Object.fromEntries(counted), wanted);
  });
}

test("Pods, claims and Services are watched only while some workload has opted in", async () => {
  const watched = async () => {
    const metrics = await operator.metrics();
    return ["pods", "persistentvolumeclaims", "services"].filter((resource) =>
      metrics.select("watch_version", { resource }).length > 0
    );
  };
  const { a, password } = await withSecret();
  const web = (await given(deployment(a, "web", password, {}))).named("web");
  assert.deepEqual(
    proxy.requests.filter(({ resource }) => /^(pods|persistentvolumeclaims|services)$/.test(resource)),
    [],
  );
  await admin.annotate(web, native({ restart: "true" }));
  await eventually(async () => assert.equal((await watched()).length, 3));
  await expectVerdicts({ Current: 1 });
  await admin.annotate(web, native({ restart: null }));
  await eventually(async () => assert.deepEqual(await watched(), []));
  await expectVerdicts({});
});

test("a verdict follows the workload's own pods, and each change of it is an Event", async () => {
  const { a, password, kubelet } = await withSecret(() => "starting");
  const web = (await given(deployment(a, "web", password))).named("web");
  await expectVerdicts({ Pending: 1 });
  await eventually(async () => (await admin.list("Pod", { namespace: a })).length === 1);
  const [{ metadata: { name } }] = await admin.list("Pod", { namespace: a });
  for (const [state, cause] of [["cannot-pull", /pull/i], ["unschedulable", /schedul/i]]) {
    await kubelet.mark(web, state);
    await expect.event(web, cause, name);
    await expectVerdicts({ Pending: 1 });
  }
  await kubelet.mark(web, "crashing");
  await expect.warning(web, /crash/i, name);
  await expectVerdicts({ Blocked: 1 });
  await kubelet.mark(web, "ready");
  await expectVerdicts({ Current: 1 });
  await expect.event(web, /^Healthy/);
});

test("a pod with the workload's labels and another owner does not count", async () => {
  const { a, password } = await withSecret((_values, pod) => pod.metadata.name === "stray" ? "crashing" : "ready");
  const fleet = await given(deployment(a, "web", password));
  const { metadata: { labels }, spec } = fleet.named("web").spec.template;
  await fleet.rolledOut();
  const stray = await admin.create({ kind: "Pod", metadata: { namespace: a, name: "stray", labels }, spec });
  await eventually(async () => (await admin.get(stray)).status.phase === "Running");
  await operator.settled();
  await expectVerdicts({ Current: 1 });
});

test("a missing object or key is named, unless it is optional", async () => {
  // A pod cannot start before its volume can be mounted.
  const decide = (values, { metadata }) => metadata.name.startsWith("no-item") ? "starting" : crashOnWrongValue(values);
  const { a, db, kubelet } = await withSecret(decide);
  const app = configMap(a, "app", { mode: "fast" });
  const fleet = await given(
    deployment(a, "no-object", reads.key(app, "mode")),
    deployment(a, "no-key", reads.key(db, "token")),
    deployment(a, "no-item", reads.volume(db, { keys: ["tls.crt"] })),
    deployment(a, "optional", [
      reads.all(secret(a, "absent"), { optional: true }),
      reads.key(db, "x", { optional: true }),
    ]),
  );
  await expect.warning(fleet.named("no-object"), /ConfigMap.*app/);
  await expect.warning(fleet.named("no-key"), /Secret.*db/, "token");
  await expect.warning(fleet.named("no-item"), /Secret.*db/, "tls.crt");
  await expectVerdicts({ Blocked: 3, Current: 1 });
  await admin.create(app);
  await admin.patch(db, { data: { "token": "t", "tls.crt": "c" } });
  await operator.settled();
  for (const workload of fleet.workloads) await kubelet.mark(workload, "ready");
  await expectVerdicts({ Current: 4 });
  await fleet.expectRollouts({});
});

test("an unbound claim is named until it binds, a StatefulSet's own too", async () => {
  const { a, kubelet } = await withSecret(() => "unschedulable");
  const size = { storage: "1Gi" };
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: size }, storageClassName: a };
  await admin.create({ kind: "PersistentVolumeClaim", metadata: { namespace: a, name: "uploads" }, spec });
  const fleet = await given(
    deployment(a, "web", reads.claim("uploads")),
    statefulSet(a, "store", [], undefined, { volumeClaimTemplates: [{ metadata: { name: "data" }, spec }] }),
  );
  await eventually(async () => {
    const { text } = await operator.request("GET", "/v1/status");
    for (const claim of ["uploads", "data-store-0"]) assert.ok(text.includes(`${claim}, which is not bound`), text);
  });
  await expectVerdicts({ Pending: 2 });
  for (const claim of await admin.list("PersistentVolumeClaim", { namespace: a })) {
    const { name } = claim.metadata;
    const volume = { accessModes: spec.accessModes, capacity: size, storageClassName: a, hostPath: { path: "/data" } };
    await admin.create({ kind: "PersistentVolume", metadata: { name: `${a}-${name}` }, spec: volume });
    await admin.patch(claim, { spec: { volumeName: `${a}-${name}` } });
  }
  for (const workload of fleet.workloads) await kubelet.mark(workload, "ready");
  await expectVerdicts({ Current: 2 });
});

test("a Service that is left with no ready pod is named", async () => {
  const { a, password, kubelet } = await withSecret();
  const fleet = await given(deployment(a, "web", password));
  await fleet.rolledOut();
  await expectVerdicts({ Current: 1 });
  await kubelet.mark(fleet.named("web"), "crashing");
  await expectVerdicts({ Blocked: 1 });
  const service = (name, app) => ({
    kind: "Service",
    metadata: { namespace: a, name },
    spec: { selector: { app }, ports: [{ port: 80 }] },
  });
  await admin.createAll([service("front-door", "web"), service("unrelated", "other")]);
  await expect.warning(fleet.named("web"), /Service.*front-door/);
  assert.doesNotMatch(JSON.stringify(await admin.events(fleet.named("web"))), /unrelated/);
});

test("a passed progress deadline blocks", async () => {
  const { a, password } = await withSecret(() => "starting");
  const fleet = await given(deployment(a, "web", password, undefined, { progressDeadlineSeconds: 1 }));
  await expect.warning(fleet.named("web"), /deadline/i);
  await expectVerdicts({ Blocked: 1 });
});

test("a paused or OnDelete workload says so while its pods are old", async () => {
  const { a, db, password } = await withSecret(crashOnWrongValue);
  const fleet = await given(
    deployment(a, "web", password),
    statefulSet(a, "store", password, undefined, { updateStrategy: { type: "OnDelete" } }),
  );
  await fleet.rolledOut();
  await admin.patch(fleet.named("web"), { spec: { paused: true } });
  await operator.settled();
  await expectVerdicts({ Current: 2 });
  await admin.patch(db, { data: { password: "two" } });
  await expect.warning(fleet.named("web"), /paused/i);
  await expect.warning(fleet.named("store"), /OnDelete/);
  await expectVerdicts({ Blocked: 2 });
  await admin.patch(fleet.named("web"), { spec: { paused: false } });
  await admin.delete({ kind: "Pod", metadata: { namespace: a, name: "store-0" } });
  await expectVerdicts({ Current: 2 });
});

test("pod events cost no requests, once the verdict is told", async () => {
  const { a, password, kubelet } = await withSecret();
  const fleet = await given(deployment(a, "web", password));
  await fleet.rolledOut();
  await kubelet.mark(fleet.named("web"), "crashing");
  await eventually(async () => !(await admin.get(fleet.named("web"))).status.readyReplicas);
  await expect.warning(fleet.named("web"), /crash/i);
  await operator.settled();
  const [pod] = await admin.list("Pod", { namespace: a });
  const requests = proxy.record();
  for (let restartCount = 4; restartCount < 24; restartCount++) {
    const containerStatuses = [{ ...pod.status.containerStatuses[0], restartCount }];
    await admin.patch(pod, { status: { containerStatuses } }, { subresource: "status" });
  }
  await operator.settled();
  assert.deepEqual(requests(({ verb, resource }) => resource && verb !== "watch"), []);
});
