import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { run } from "../support/command.ts";
import { PATIENCE } from "../support/installed.ts";
import { eventually, native, secret, test } from "../support/mod.ts";
import { afterThisTest } from "../support/test.ts";
import { deployment, reads } from "../support/workloads.ts";
import { consumersOfSecret } from "./apps.ts";
import { restartsOf, STAGED, testInPods } from "./in_pods.ts";

const { node, keywake } = testInPods("bundle");
const { admin, expect } = node;

/** An upgrade that replaces the pods, and shows on the way that these two options work in them. */
async function upgradeToHttpsWithToken() {
  const [key, certificate] = [`${node.dir}/tls.key`, `${node.dir}/tls.crt`];
  await run("openssl", [
    "req",
    "-x509",
    "-newkey",
    "rsa:2048",
    "-nodes",
    "-subj",
    "/CN=keywake",
    "-keyout",
    key,
    "-out",
    certificate,
  ]);
  await node.kubectl("-n", keywake.namespace, "create", "secret", "tls", "tls", "--key", key, "--cert", certificate);
  await admin.create(secret(keywake.namespace, "tokens", { token: "a-static-token\n" }));
  await keywake.install({ http: { tlsSecret: "tls", tokenSecret: "tokens" } });

  const { ci } = await admin.namespaces("ci");
  const url = `https://${(await keywake.leader()).status.podIP}:8080/v1/trigger`;
  const curl = ["curl", "-sSk", "-X", "POST", "-H", "Authorization: Bearer a-static-token", url];
  const image = await node.buildImage("localhost/curl:local", { programs: ["curl"] });
  assert.deepEqual(JSON.parse(await node.runPod(ci, curl, { image })), { status: "accepted" });
}

/** Creates Secrets a few at a time. They are deleted together afterwards, since they would slow down later tests. */
async function createSecrets(namespace, count, fieldsOf) {
  afterThisTest(() => admin.request("DELETE", `/api/v1/namespaces/${namespace}/secrets`));
  const numbers = Array(count).keys();
  await Promise.all([1, 2, 3, 4].map(async () => {
    for (const at of numbers) await admin.create(secret(namespace, `s-${at}`, ...fieldsOf(at)), { keep: true });
  }));
}

/** Opens 8,000 connections that never finish their 60 KiB of headers. Resolves once keywake has closed them all. */
async function sendUnfinishedHeaders({ status: { podIP } }) {
  const headers = `GET /healthz HTTP/1.1\r\nx-padding: ${"x".repeat(60 << 10)}`;
  const [numbers, closed] = [Array(8000).keys(), []];
  await Promise.all(Array.from({ length: 32 }, async () => {
    for (const _ of numbers) {
      const socket = connect(8080, podIP).on("error", () => {}).resume();
      closed.push(once(socket, "close").catch(() => {}));
      await new Promise((resolve) => socket.write(headers, resolve));
    }
  }));
  await Promise.all(closed);
}

test("within the chart's memory limit, a rotation lands beside long lists, many keys and unfinished requests", async () => {
  const { lists, keys, notes } = await admin.namespaces("lists", "keys", "notes");
  const greedy = { name: "main", image: node.busybox, command: ["tail", "/dev/zero"] };
  const containers = [{ ...greedy, resources: { limits: { memory: "32Mi" } } }];
  const spec = { restartPolicy: "Never", containers };
  const proof = await eventually(() => admin.create({ kind: "Pod", metadata: { namespace: notes, name: "a" }, spec }));
  const { apps: [app], rotate } = await consumersOfSecret(node, ["web"]);
  const before = await keywake.pods();
  assert.deepEqual(before.map((pod) => pod.spec.containers[0].resources.limits.memory), ["512Mi", "512Mi"]);

  const names = (count, first) => Array.from({ length: count }, (_, at) => (first * count + at).toString(36));
  await createSecrets(notes, 100, (at) => [{}, { annotations: { "example.com/notes": `${at}`.padEnd(250_000, "x") } }]);
  await createSecrets(lists, 700, (at) => [{}, { annotations: native({ "allow-pull": names(10_000, at).join() }) }]);
  // Without managedFields only a read shows how many keys there are, and the API server takes them much faster.
  await createSecrets(keys, 12, () => []);
  const data = Object.fromEntries(names(50_000, 0).map((name) => [name, ""]));
  for (const each of await admin.list("Secret", { namespace: keys })) {
    await admin.patch(each, { metadata: { managedFields: [{}] } });
    await admin.patch(each, { data });
    await admin.create(deployment(keys, each.metadata.name, reads.all(each), undefined, { replicas: 0 }));
  }

  const leader = await keywake.leader();
  await Promise.all([sendUnfinishedHeaders(leader), rotate("two")]);
  await app.runsOn("two");
  const metrics = await (await fetch(`http://${leader.status.podIP}:8080/metrics`)).text();
  assert.match(metrics, /^keywake_connections_shed_total\{limit="connections"\} [1-9]/m);
  for (const namespace of [lists, keys]) await expect.warning(secret(namespace, "s-0"), "NamespaceOverLimit");
  assert.deepEqual(await admin.warnings(secret(notes, "s-0")), []);

  // A replica that starts has to list it all.
  const standby = before.find((pod) => pod.metadata.uid !== leader.metadata.uid);
  await admin.delete(standby);
  await expect.gone(standby, PATIENCE);
  await keywake.rolledOut();
  const after = await keywake.pods();
  assert.deepEqual(after.map(({ status }) => status.containerStatuses[0].restartCount), [0, 0]);
  await eventually(async () => {
    const { terminated } = (await admin.get(proof)).status.containerStatuses[0].state;
    assert.equal(terminated?.exitCode, 137, "This node does not enforce memory limits");
  }, PATIENCE);
});

test("an upgrade, a rollback and a reinstall in mid-rotation restart nothing twice and delete nothing", async () => {
  const { apps, rotate } = await consumersOfSecret(node, ["a", "b", "c"], { annotations: STAGED, gated: true });
  const [a, b, c] = apps;
  await rotate("two");
  await a.atGate();
  const kept = [
    await admin.get(secret(a.metadata.namespace, "db")),
    await admin.get(secret(keywake.namespace, "keywake-hmac-key")),
    ...await admin.list("CustomResourceDefinition", { labelSelector: "app.kubernetes.io/name=keywake" }),
  ];

  const { metadata: { uid } } = await keywake.leader();
  await upgradeToHttpsWithToken();
  assert.notEqual((await keywake.leader()).metadata.uid, uid);
  assert.deepEqual(await restartsOf(apps), [1, 0, 0]);

  await a.admit();
  await b.atGate();
  await keywake.rollback();
  assert.deepEqual(await restartsOf(apps), [1, 1, 0]);

  await keywake.uninstall();
  await expect.untouched(...kept);
  await b.admit();
  await b.runsOn("two");
  assert.deepEqual(await restartsOf(apps), [1, 1, 0]);

  await keywake.install();
  await c.admit();
  for (const app of apps) await app.runsOn("two");
  assert.deepEqual(await restartsOf(apps), [1, 1, 1]);
  await expect.untouched(...kept.slice(0, 2));
});
