// Neither Knative nor OpenKruise runs here. The tests write what their controllers would, and Kubernetes' own make the pods.
import assert from "node:assert/strict";
import { messages, outcome, traced, waitByCommand, withoutLanding } from "../support/answers.ts";
import { installStandIn } from "../support/crds.ts";
import { startKubelet } from "../support/kubelet.ts";
import { eventually, native, reloader, secret, test, useCluster, useOperator } from "../support/mod.ts";
import { brief, call, keywake, waitFor } from "../support/rotation.ts";
import { BASELINE, deployment, Fleet, FOLLOW_ALL, reads } from "../support/workloads.ts";

const SERVICE_LABEL = "serving.knative.dev/service";
const STAMP = "keywake.dev/restarted-at";

const custom = (apiVersion, kind, nest = (template) => ({ template })) => (namespace, name, ...more) => {
  const { metadata, spec: { template } } = deployment(namespace, name, ...more);
  return { apiVersion, kind, metadata, spec: nest(template) };
};
const knative = custom("serving.knative.dev/v1", "Service");
const pool = custom("example.com/v1", "Pool", (pod) => ({ workers: { pod } }));

const cluster = useCluster({ controllerManager: true });
const { admin, expect } = cluster;
Deno.test.beforeAll(() => Promise.all([knative, pool].map((build) => installStandIn(admin, build))));
const KNATIVE = "group: serving.knative.dev, kind: Service, template: spec.template, condition: Ready";
const operator = useOperator(cluster, {
  "restart-debounce": "0s",
  "leader-elect": true,
  "workload-kinds": `{${KNATIVE}, podLabel: ${SERVICE_LABEL}}, ` +
    "{group: example.com, kind: Pool, template: .spec.workers.pod, condition: Available}",
});

async function withSecret(annotations?) {
  const { a } = await admin.namespaces("a");
  const db = await admin.create(secret(a, "db", { password: "one" }, { annotations }));
  startKubelet(admin, a);
  return { a, db, password: reads.key(db, "password"), rotate: (password) => admin.patch(db, { data: { password } }) };
}

/** The garbage collector leaves alone what has an owner of a kind that it does not know. */
const REVISION = { apiVersion: "serving.knative.dev/v1", kind: "Revision", name: "any", uid: crypto.randomUUID() };

/** Makes the Deployment for a Service's present template, which gets that template's annotations, as in Knative. */
async function revise(service, ownerReferences = [REVISION]) {
  const { metadata: { namespace, name, generation }, spec: { template } } = await admin.get(service);
  const labels = { ...template.metadata.labels, [SERVICE_LABEL]: name, revision: String(generation) };
  const { annotations } = template.metadata;
  return await admin.create({
    kind: "Deployment",
    metadata: { namespace, name: `${name}-${generation}-deployment`, annotations, ownerReferences },
    spec: { selector: { matchLabels: labels }, template: { ...template, metadata: { labels, annotations } } },
  });
}

async function report(service, status, reason?) {
  const { metadata: { generation: observedGeneration } } = await admin.get(service);
  const conditions = [{ type: "Ready", status, reason }];
  await admin.patch(service, { status: { observedGeneration, conditions } }, { subresource: "status" });
}

const scaleToZero = (revision) => admin.patch(revision, { spec: { replicas: 0 } });

/** Knative Services whose first revisions are ready. */
async function serving(...services) {
  const fleet = await Fleet.create(admin, operator, services);
  const revisions = new Fleet(admin, operator, await Promise.all(fleet.workloads.map((each) => revise(each))));
  await revisions.rolledOut();
  for (const each of fleet.workloads) await report(each, "True");
  await operator.settled();
  return { fleet, revisions };
}

test("a Knative Service gets one new revision, and has landed once that is ready and the old pods are gone", async () => {
  const { a, db, password, rotate } = await withSecret();
  const { fleet, revisions } = await serving(
    knative(a, "shop", password, {}, { onTemplate: reloader({ auto: "true" }) }),
  );
  const [shop] = fleet.workloads;
  await admin.create({ kind: "Service", metadata: { namespace: a, name: "shop" }, spec: { ports: [{ port: 80 }] } });

  await rotate("two");
  await fleet.expectRollouts({ shop: 1 });
  const { involvedObject } = await expect.event(shop, "Restarted");
  assert.deepEqual([involvedObject.apiVersion, involvedObject.uid], [shop.apiVersion, shop.metadata.uid]);
  await traced(operator, db, ["shop Pending RollingOut"]);

  const second = await revise(shop);
  await new Fleet(admin, operator, [second]).rolledOut();
  await report(shop, "True");
  const early = await withoutLanding(operator, db, [504, "shop Pending RollingOut"]);
  assert.match(messages(early), /Pod shop-1-deployment-\S+ is still old/);

  await scaleToZero(revisions.workloads[0]);
  assert.deepEqual(outcome(await waitFor(operator, db, "wait=60s&strict=true")), [200]);
  assert.equal((await waitByCommand(cluster, db, "--strict")).code, 0);
  await fleet.expectRollouts({ shop: 1 });
  await revisions.expectRollouts({});
  assert.deepEqual(await admin.warnings(second), []);

  const kindOf = async (spelling) => (await call(operator, "GET", `/v1/trace/${spelling}/${a}/shop`)).body.object.kind;
  for (const spelling of ["services.serving.knative.dev", "service"]) {
    assert.equal(await kindOf(spelling), "Service.serving.knative.dev");
  }
});

test("a canary whose condition turns false stops the stages, though it has no pod", async () => {
  const { a, db, password, rotate } = await withSecret(native({ "rollout-batch": "1", "rollout-timeout": "2s" }));
  const first = { ...FOLLOW_ALL, ...native({ "rollout-order": "1" }) };
  const { fleet, revisions } = await serving(knative(a, "canary", password, first), knative(a, "rest", password));
  await rotate("wrong");
  await fleet.expectRollouts({ canary: 1 });
  await report(fleet.named("canary"), "False", "RevisionFailed");
  await scaleToZero(revisions.workloads[0]);
  await expect.warning(fleet.named("canary"), "RolloutTimedOut", "Its condition Ready is False (RevisionFailed)");
  assert.equal((await waitFor(operator, db, "wait=20s")).status, 409);
  await fleet.expectRollouts({ canary: 1 });
});

test("what only an earlier revision reads is left behind, and a strict wait says so", async () => {
  const { a, db, password } = await withSecret();
  const { fleet } = await serving(knative(a, "shop", password, {}));
  await traced(operator, db, ["shop Pending NotOptedIn"]);
  await admin.patch(fleet.workloads[0], { spec: knative(a, "shop", []).spec });
  await traced(operator, db, ["shop-1-deployment Pending NotOptedIn"]);
  assert.equal((await waitFor(operator, db, "wait=20s&strict=true")).status, 409);
});

test("pods that the declaration does not find keep a wait from succeeding", async () => {
  const { a, db, password } = await withSecret();
  const named = knative(a, "named", [], native({ "restart-on": "secret/db" }));
  delete named.spec.template.metadata.labels;
  await serving(knative(a, "shop", password), named);
  const ownerless = await Fleet.create(admin, operator, [knative(a, "ownerless", password)]);
  const made = await revise(ownerless.workloads[0], []);
  await new Fleet(admin, operator, [made]).rolledOut();
  await report(ownerless.workloads[0], "True");
  const { code, body } = await waitByCommand(cluster, db, `--workload-kinds={${KNATIVE}, podLabel: misspelt}`);
  assert.deepEqual(
    brief(body.outstanding),
    ["named", "ownerless", "shop"].map((name) => `${name} Blocked PodsNotFound`),
  );
  assert.notEqual(code, 0);
  assert.match(body.outstanding[0].message, /set podLabel in --workload-kinds/);
});

test("a kind that owns its pods, and whose condition names no generation, is healthy only with a new pod", async () => {
  const { a, db, password, rotate } = await withSecret();
  const { workloads: [workers] } = await Fleet.create(admin, operator, [pool(a, "workers", password)]);
  async function startPod(name) {
    const { apiVersion, kind, metadata: { uid }, spec: { workers: { pod } } } = await admin.get(workers);
    const ownerReferences = [{ apiVersion, kind, name: "workers", uid }];
    await eventually(() => admin.get({ kind: "ServiceAccount", metadata: { namespace: a, name: "default" } }));
    return await admin.create({
      ...pod,
      kind: "Pod",
      metadata: { ...pod.metadata, namespace: a, name, ownerReferences },
    });
  }
  const old = await startPod("old");
  const conditions = [{ type: "Available", status: "True" }];
  await admin.patch(workers, { status: { conditions } }, { subresource: "status" });
  assert.equal((await waitFor(operator, db, "wait=30s")).status, 200);

  await rotate("two");
  await eventually(async () => assert.ok((await admin.get(workers)).spec.workers.pod.metadata.annotations?.[STAMP]));
  await admin.delete(old);
  const early = await withoutLanding(operator, db, [504, "workers Pending RollingOut"]);
  assert.match(messages(early), /0 of 1 new pods are ready/);
  await startPod("new");
  assert.deepEqual(outcome(await waitFor(operator, db, "wait=60s&strict=true")), [200]);
});

test("a wrong path or an unserved kind is reported, and nothing is written", async () => {
  const { a, password } = await withSecret();
  const misfit = await admin.create({ ...knative(a, "misfit", password), apiVersion: "example.com/v1", kind: "Pool" });
  await expect.warning(misfit, "spec.workers.pod, which --workload-kinds calls its pod template");
  assert.equal((await admin.get(misfit)).metadata.annotations[BASELINE], undefined);

  const flag = "--workload-kinds={group: example.com, kind: Poll, template: spec.template, condition: Ready}";
  await admin.create(knative(a, "shop", password));
  const { out } = await keywake(cluster.kubeconfig, "plan", flag, "--namespaces", a);
  assert.match(out, /does not serve polls\.example\.com/);
  assert.ok(out.includes(`'--workload-kinds={${KNATIVE}, podLabel: ${SERVICE_LABEL}}'`), out);
});
