// `keywake plan -f`, held against what kubectl and a running operator then really do.
import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { dump, load } from "js-yaml";
import { afterApply } from "../../src/kube/client_side_apply.ts";
import { installStandIn, useCrds } from "../support/crds.ts";
import { guide } from "../support/guide.ts";
import { apiVersionOf } from "../support/kinds.ts";
import { startKubelet } from "../support/kubelet.ts";
import { tokensOf } from "../support/markdown.ts";
import { afterThisTest, configMap, eventually, native, ref, secret, serviceAccount } from "../support/mod.ts";
import { test, useCluster, useOperator } from "../support/mod.ts";
import { registry } from "../support/pull_secrets.ts";
import { keywake } from "../support/rotation.ts";
import { closedWindow, inPlace } from "../support/staging.ts";
import { urlTemplate } from "../support/templates.ts";
import { deployment, Fleet, FOLLOW_ALL, reads } from "../support/workloads.ts";

const GUIDE = "docs/pull-requests.md";
const PATIENCE = { timeout: 120_000 };
const cluster = useCluster({ controllerManager: true });
const { admin, kubectl } = cluster;
useCrds(cluster, "SecretTemplate", "Registry");
const FLAGS = { "restart-debounce": "300ms", "delete-grace": "0s", "plain-http-registries": "127.0.0.1" };
const operator = useOperator(cluster, FLAGS);

const nameOf = ({ kind, metadata, namespace = metadata?.namespace, name = metadata.name }) =>
  `${kind} ${namespace}/${name}`;
const source = (namespace, name, stringData, annotations = {}) =>
  secret(namespace, name, undefined, { stringData, annotations: native(annotations) });
const password = (name = "db") => reads.key(secret("", name), "password");

async function save(objects) {
  const path = await Deno.makeTempFile({ dir: cluster.dir, suffix: ".yaml" });
  const typed = objects.map((object) =>
    JSON.parse(JSON.stringify({ apiVersion: object.apiVersion ?? apiVersionOf(object.kind), ...object }))
  );
  await Deno.writeTextFile(path, typed.map((object) => dump(object)).join("---\n"));
  return path;
}

/** With the rights that the guide asks for, none of which writes. */
async function planner() {
  const { rules } = load(tokensOf(GUIDE, "code").find(({ lang }) => lang === "yaml").text);
  const { kubeconfig } = await serviceAccount(cluster, { clusterRules: rules });
  const run = (...args) => keywake(kubeconfig, "plan", ...args);
  const json = async (...args) => {
    const { code, out, err } = await run(...args, "-o", "json");
    assert.equal(err, "");
    return { code, ...JSON.parse(out) };
  };
  return { kubeconfig, run, json };
}

/** What pods can read, by object. */
async function holdings() {
  const all = await Promise.all(["Secret", "ConfigMap", "ServiceAccount"].map((kind) => admin.list(kind)));
  return new Map(
    all.flat().filter(({ metadata }) => /^[a-z]$/.test(metadata.namespace) && metadata.name !== "kube-root-ca.crt")
      .map((each) => [nameOf(each), each.data ?? each.imagePullSecrets]),
  );
}

test("the plan names what an apply then changes and restarts, in that order, and nothing once it is applied", async () => {
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) =>
    new Response("", {
      status: request.headers.has("authorization") ? 200 : 401,
      headers: { "www-authenticate": 'Basic realm="x"' },
    }));
  afterThisTest(() => server.shutdown());
  const { window, opens } = closedWindow();
  const manifests = (isNew) => {
    const value = { password: isNew ? "s3cr3t-two" : "s3cr3t-one" };
    const ownRollout = { onTemplate: { version: String(isNew) } };
    return [
      ...["a", "b", "c", "d"].map((name) => ref("Namespace", name)),
      ...isNew ? [{ kind: "Namespace", metadata: { name: "e", labels: { team: "shop" } } }] : [],
      source("a", "db", value, { "mirror-to": "b,c", "allow-pull": "d", "rollout-batch": "2", "rollout-soak": "0s" }),
      source("d", "pulled", undefined, { "mirror-from": "a/db" }),
      urlTemplate("b", { target: { annotations: native({ "mirror-to": "d" }) } }),
      deployment("c", "first", password(), inPlace(1)),
      deployment("d", "second", reads.key(secret("", "url"), "URL"), inPlace(2)),
      deployment("d", "third", password("pulled"), inPlace(3)),
      deployment("c", "unmanaged", password(), {}),

      source("a", "staged", value, { "mirror-to": "b,c,d", "rollout-copies": "staged", "rollout-soak": "0s" }),
      deployment("c", "canary", password("staged"), inPlace(1)),
      deployment("b", "follower", password("staged"), inPlace(2)),

      source("a", "free", { ...value, user: "same" }),
      deployment("a", "at-once", password("free")),
      deployment("a", "other-key", reads.key(secret("", "free"), "user")),
      deployment("a", "deployed", password("free"), FOLLOW_ALL, ownRollout),
      deployment("a", "at-night", password("free"), native({ "restart": "true", "restart-window": window })),
      source("a", "held", value, { ...isNew && { "hold": "true" }, "rollout-batch": "1" }),
      deployment("a", "on-hold", password("held"), inPlace(2)),
      deployment("a", "on-hold-too", password("held"), inPlace(1)),

      configMap("a", "shared", { kept: "1", ...!isNew && { dropped: "2" } }, {
        annotations: native({ "mirror-to": "b", "mirror-to-selector": "team=shop" }),
      }),
      source("a", "withdrawn", { password: "s3cr3t" }, isNew ? {} : { "mirror-to": "b" }),
      source("a", "login", { username: "robot", ...value }),
      registry("a", "harbor", {
        server: `http://127.0.0.1:${server.addr.port}`,
        credentialsSecretRef: { name: "login" },
        verify: true,
        namespaces: ["b", "e"],
        serviceAccounts: ["default"],
      }),
    ];
  };
  const [first, second, plan] = await Promise.all([save(manifests(false)), save(manifests(true)), planner()]);
  const isWorkload = ({ kind }) => kind === "Deployment";
  await kubectl("apply", "-f", await save(manifests(false).filter((each) => !isWorkload(each))));
  for (const copy of [secret("d", "url"), secret("b", "harbor"), secret("a", "keywake-last-good-staged")]) {
    await eventually(async () => assert.ok(await admin.get(copy), nameOf(copy)), PATIENCE);
  }
  startKubelet(admin, ["a", "b", "c", "d"]);
  await kubectl("apply", "-f", first);
  const fleet = new Fleet(admin, operator, await admin.list("Deployment"));
  await fleet.rolledOut();
  await operator.settled();

  const before = await holdings();
  const [planned, text] = await Promise.all([plan.json("-f", second), plan.run("-f", second)]);
  assert.deepEqual(
    [planned.code, planned.verdict, planned.unforeseen, planned.anyway],
    [2, "Changes", [], []],
    text.out,
  );
  assert.deepEqual(planned.restarts.map(({ name, by, stage }) => [name, by, stage].join(" ").trim()).sort(), [
    "at-night keywake",
    "at-once keywake",
    "canary keywake 1",
    "deployed apply",
    "first keywake 1",
    "follower keywake 2",
    "on-hold keywake 2",
    "on-hold-too keywake 1",
    "second keywake 1",
    "third keywake 2",
  ]);
  assert.deepEqual(planned.leftBehind.map(nameOf), ["Deployment c/unmanaged"]);
  assert.match(text.out, new RegExp(`Not at once\n.*at-night.*opens at ${opens}`));
  assert.match(text.out, /on-hold: Secret held changed.*remove keywake.dev\/hold/);
  assert.match(text.out, /Stage 2 \(Secret a\/db: 2 at a time, soak 0s\)\n +↻ Deployment d\/third/);

  await kubectl("apply", "-f", second);
  const rolling = planned.restarts.filter(({ waitsFor }) => !waitsFor);
  await eventually(
    async () => assert.deepEqual(new Set(await fleet.order()), new Set(rolling.map(({ name }) => name))),
    PATIENCE,
  );
  const order = await fleet.order();
  const staged = rolling.filter(({ stage }) => stage);
  for (const same of Map.groupBy(staged, ({ slots }) => slots[0].source.name).values()) {
    const stages = order.flatMap((name) => same.find((each) => each.name === name)?.stage ?? []);
    // Stages begin in order, but may overlap: one that is done frees its slot while another's copy is still on its way.
    assert.deepEqual([...new Set(stages)], [...new Set(same.map(({ stage }) => stage))]);
  }
  // The apply's own writes, and keywake's note of the last good value, are no consequences to list.
  const own = [
    "Secret a/keywake-last-good-staged",
    ...manifests(true).filter((it) => it.data ?? it.stringData).map(nameOf),
  ];
  const copies = planned.changes.filter(({ action }) => action !== "restart" && action !== "record").map(nameOf);
  await eventually(async () => {
    const after = await holdings();
    const changed = [...new Set([...before.keys(), ...after.keys()])]
      .filter((name) => !own.includes(name) && !isDeepStrictEqual(before.get(name), after.get(name)));
    assert.deepEqual([...new Set(copies)].sort(), changed.sort());
  }, PATIENCE);
  await fleet.rolledOut();
  await operator.settled();
  // If kubectl is slower than the debounce, keywake restarts `deployed` before its manifest arrives.
  const others = (names) => names.filter((name) => name !== "deployed").sort();
  assert.deepEqual(others(await fleet.order()), others(rolling.map(({ name }) => name)));

  // The restart that waits for its window is now keywake's own, until a manifest brings it yet another value.
  const [again, third] = await Promise.all([
    plan.json("-f", second),
    plan.json("-f", await save([source(undefined, "free", { password: "s3cr3t-three" })]), "-n", "a"),
  ]);
  assert.deepEqual([again.code, again.verdict, again.changes, again.restarts], [0, "Nothing", [], []]);
  assert.deepEqual(again.anyway.filter(({ action }) => action === "restart").map(nameOf), ["Deployment a/at-night"]);
  assert.deepEqual(third.restarts.map(({ name }) => name), ["at-once", "deployed", "at-night"]);
});

test("what would be rejected gets its file and line, and what cannot be foreseen is never green", async () => {
  const sealed = (namespace, name, password?) => (
    { apiVersion: "bitnami.com/v1alpha1", kind: "SealedSecret", metadata: { namespace, name }, spec: { password } }
  );
  const [{ a, b }, plan] = await Promise.all([admin.namespaces("a", "b"), planner(), installStandIn(admin, sealed)]);
  await admin.createAll([
    secret(a, "fixed", { password: "s3cr3t-one" }, { immutable: true }),
    secret(a, "unsealed", { password: "s3cr3t-one" }, { annotations: native({ "mirror-to": b }) }),
    sealed(a, "unsealed", "one"),
    sealed(a, "same", "one"),
  ]);
  await admin.apply(configMap(a, "charted", { kept: "1", dropped: "2" }), { fieldManager: "helm" });
  const [whole, reduced] = [[password("fixed"), reads.volume(secret("", "fixed"))], [
    reads.volume(secret("", "fixed")),
  ]];
  const charted = (name, uses) => deployment(a, name, uses, {}, { replicas: 0 });
  for (const name of ["same", "reduced"]) {
    await admin.apply(charted(`flux-${name}`, whole), { fieldManager: "flux" });
    const path = `/apis/apps/v1/namespaces/${a}/deployments?fieldManager=helm`;
    await admin.request("POST", path, charted(`helm-${name}`, whole));
  }
  const bare = (image) => ({ ...ref("Pod", a, "bare"), spec: { containers: [{ name: "app", image }] } });
  const optedIn = (annotations) => deployment(a, "opted-in", password("late"), annotations, { replicas: 0 });
  const set = (partition, version = "2") => {
    const { metadata, spec: { selector, template } } = deployment(a, "set", [], {}, { onTemplate: { version } });
    const updateStrategy = { rollingUpdate: { partition } };
    return { kind: "StatefulSet", metadata, spec: { selector, template, updateStrategy } };
  };
  const hasUpdated = (count) =>
    eventually(async () => {
      const { status } = await admin.get(set(1));
      assert.deepEqual([status.replicas, status.updatedReplicas ?? 0], [1, count]);
    });
  await admin.createAll([bare("app:1"), secret(a, "late", { password: "s3cr3t-one" }), optedIn({}), set(1, "1")]);
  await hasUpdated(1);
  await admin.patch(set(1), { spec: set(1).spec });
  await hasUpdated(0);
  await operator.settled();
  const [rejected, unknown] = await Promise.all([
    save([
      source(a, "fixed", { password: "s3cr3t-two" }),
      source(a, "typo", undefined, { "rollout-batch": "two" }),
      { apiVersion: "apps/v1", ...ref("Deployment", a, "patch"), spec: { replicas: 2 } },
      { apiVersion: "v1", ...ref("Secrets", a, "db") },
    ]),
    save([
      sealed(a, "unsealed", "two"),
      sealed(a, "same", "one"),
      { apiVersion: "example.com/v1", ...ref("Widget", a, "new") },
      configMap(a, "charted", { kept: "1" }),
      configMap("nowhere", "lost", {}),
      ref("Service", a, "harmless"),
      ...[bare("app:2"), set(0), optedIn(FOLLOW_ALL), source(a, "late", { password: "s3cr3t-two" })],
      ...["flux", "helm"].flatMap((tool) => [charted(`${tool}-same`, whole), charted(`${tool}-reduced`, reduced)]),
    ]),
  ]);
  const [errors, asAdmin, asPipeline] = await Promise.all([
    plan.run("-f", rejected),
    keywake(cluster.kubeconfig, "plan", "-f", unknown),
    plan.json("-f", unknown),
  ]);
  assert.equal(errors.code, 1);
  const lines = (await Deno.readTextFile(rejected)).split("\n");
  const at = (text) => `${rejected}:${lines.findIndex((line) => line.includes(text)) + 1}: .*`;
  assert.match(errors.out, new RegExp(`${rejected}:1: Secret ${a}/fixed: It is immutable`));
  assert.match(errors.out, new RegExp(`${at("rollout-batch")}typo: keywake.dev/rollout-batch`));
  assert.match(errors.out, new RegExp(`${at("apps/v1")}If it is a patch`));
  assert.match(errors.out, new RegExp(`${at("kind: Secrets")}did you mean "Secret"`));

  assert.equal(asAdmin.code, 2);
  assert.match(
    asAdmin.out,
    new RegExp(`Secret ${a}/unsealed is not known. A new value would reach Secret ${b}/unsealed`),
  );
  assert.match(
    asAdmin.out,
    /serves no Widget.*\n.*lacks data.dropped, which helm has applied[^]*nowhere does not exist/,
  );
  assert.match(asAdmin.out, /flux-reduced: It lacks \S+app.env.VALUE_0.*\n.*helm-reduced: It lacks \S+app.env.VALUE_0/);
  assert.match(asAdmin.out, /opted-in: It begins to follow Secret \S+late in the apply/);
  assert.match(asAdmin.out, /bare: its image changes\n.*set: its update strategy changes/);
  assert.doesNotMatch(asAdmin.out, /same|harmless|nothing would restart/);
  assert.deepEqual([asPipeline.code, asPipeline.verdict], [2, "Unknown"]);
  assert.match(asPipeline.unforeseen.find(({ name }) => name === "same").message, /may not get sealedsecrets/);

  const step = (path) =>
    guide(GUIDE, cluster, [["deploy/", path]], () => ({ KUBECONFIG: plan.kubeconfig })).step("plan.txt");
  const [passed] = await Promise.all([step(unknown), assert.rejects(step(rejected))]);
  assert.match(passed, /not foreseen/);
});

test("the merge in memory gives the data and the rollouts that kubectl's does", async () => {
  const { a } = await admin.namespaces("a");
  const pod = (container = {}, spec = {}, metadata = {}) => (name) => {
    const made = deployment(a, name, [], {}, { replicas: 0 });
    const containers = [{ name: "app", image: "app:1", ...container }];
    made.spec.template = { metadata: { labels: { app: name }, ...metadata }, spec: { containers, ...spec } };
    return made;
  };
  const data = (fields) => (name) => ({ ...ref("Secret", a, name), ...fields });
  const env = (...names) => ({ env: names.map((name) => ({ name, value: "1" })) });
  const inTemplate = (template) => ({ spec: { template } });
  const stamped = inTemplate({ metadata: { annotations: { stamp: "1" } } });
  const token = (more) =>
    pod({}, { volumes: [{ name: "v", projected: { sources: [{ serviceAccountToken: { path: "t", ...more } }] } }] });
  const memory = (memory) => pod({ resources: { limits: { memory } } });
  const csi = (more) => pod({}, { volumes: [{ name: "v", csi: { driver: "d", ...more } }] });
  const respelled = pod({
    resources: { limits: { cpu: 0.5, memory: "1024Mi" }, requests: {} },
    env: [{ name: "A", value: "" }, { name: "B", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } }],
    ports: [{ containerPort: 53, protocol: "UDP" }, { containerPort: 80 }],
    volumeMounts: [{ name: "v", mountPath: "/v", readOnly: false }],
    args: [],
  }, {
    volumes: [{ name: "v", projected: { sources: [{ serviceAccountToken: { path: "t" } }] } }],
    nodeSelector: {},
    securityContext: null,
  }, { creationTimestamp: null, annotations: {} });
  // Each has the manifest before and after, and what someone else patches in between.
  const cases = {
    "dropped-data": [data({ data: { a: "MQ==", b: "Mg==" } }), data({ data: { a: "MQ==" } }), { data: { c: "3" } }],
    "dropped-text": [data({ stringData: { a: "1", b: "2" } }), data({ stringData: { a: "é" } })],
    "dropped-map": [data({ data: { a: "MQ==" } }), data({}), { data: { c: "3" } }],
    "text-wins": [
      data({ data: { a: "MQ==" } }),
      data({ data: { a: "Mg==", b: "MTIz\nNDU2\n" }, stringData: { a: "3" } }),
    ],
    "no-value": [data({ data: { a: "MQ==", b: "Mg==" } }), data({ data: { a: null, b: "" } })],
    "drifted": [data({ stringData: { a: "1" } }), data({ stringData: { a: "1" } }), { data: { a: "2" } }],
    "respelled": [respelled, respelled],
    "stamped": [pod(), pod(), stamped],
    "stamp-dropped": [pod({}, {}, { annotations: {} }), pod(), stamped],
    "stamp-nulled": [pod(), pod({}, {}, { annotations: null }), stamped],
    "injected": [pod(env("A")), pod(env("A")), inTemplate(pod(env("X", "A", "Y"))("injected").spec.template)],
    "reordered": [pod(env("A", "B")), pod(env("B", "A"))],
    "shortened": [pod(env("A", "B")), pod(env("A"))],
    "zero": [pod(), pod({ securityContext: { runAsUser: 0 } })],
    "empty-dropped": [pod({ securityContext: {} }), pod()],
    "empty-kept": [pod({ resources: {} }, { securityContext: {} }), pod()],
    "false-added": [csi(), csi({ readOnly: false })],
    "defaulted": [token({ expirationSeconds: 7200 }), token()],
    "same-default": [token({ expirationSeconds: 3600 }), token()],
    "in-bytes": [memory("1Gi"), memory("1073741824")],
    "fraction": [memory("0.1Gi"), memory("0.1Gi")],
    "resized": [pod({ resources: { limits: { cpu: "500m" } } }), pod({ resources: { limits: { cpu: 1 } } })],
  };
  const version = (at) => Object.entries(cases).map(([name, builders]) => builders[at](name));
  const read = () => Promise.all(version(0).map(async (each) => admin.request("GET", await admin.path(each))));
  await kubectl("apply", "-f", await save(version(0)));
  for (const [name, [build, , patch]] of Object.entries(cases)) if (patch) await admin.patch(build(name), patch);
  const before = await read();
  await kubectl("apply", "-f", await save(version(1)));
  const outcomes = (all) =>
    all.map(({ kind, metadata, data, spec }, at) => [
      metadata.name,
      kind === "Secret" ? data : JSON.stringify(spec.template) === JSON.stringify(before[at].spec.template),
    ]);
  const merged = version(1).map((manifest, at) => afterApply(before[at], JSON.parse(JSON.stringify(manifest)), true));
  assert.deepEqual(outcomes(merged), outcomes(await read()));
});
