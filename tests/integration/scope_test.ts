import assert from "node:assert/strict";
import { outcome } from "../support/answers.ts";
import {
  configMap,
  eventually,
  native,
  ref,
  rule,
  secret,
  serviceAccount,
  spawnOperator,
  startOperator,
  test,
  useCluster,
} from "../support/mod.ts";
import { brief, waitFor } from "../support/rotation.ts";
import { deployment } from "../support/workloads.ts";

const cluster = useCluster({ audit: true });
const { admin, expect } = cluster;

const ONE = { password: "one" };
const TWO = { password: "two" };
const ALL = "get list watch create patch delete";
const EVENTS = rule("create patch", "events");
const LEASES = rule("get list watch create patch", "leases", "coordination.k8s.io");

const push = (namespace, name, annotations) =>
  admin.create(secret(namespace, name, ONE, { annotations: native(annotations) }));

/** For each `[from, to]`, two copies: after the operator was killed, one's source changed and the other's went. */
async function leftBehind(...routes) {
  await using operator = await startOperator(cluster);
  const made = [];
  for (const [from, to] of routes) {
    for (const fate of ["changed", "deleted"]) {
      const source = await push(from, `${from}-${fate}`, { "mirror-to": to });
      made.push({ fate, source, copy: await expect.data(secret(to, source.metadata.name), ONE) });
    }
  }
  await operator.kill();
  for (const { fate, source } of made) {
    await (fate === "changed" ? admin.patch(source, { data: TWO }) : admin.delete(source));
  }
  return made.map(({ copy }) => copy);
}

test("--namespaces works with Roles alone, and neither reads nor deletes on account of other namespaces", async () => {
  const { prefix, a, b, c, d, system, outside } = await admin.namespaces("a", "b", "c", "d", "system", "outside");
  const strays = await leftBehind([outside, b]);
  const granted = [rule(ALL, "secrets configmaps"), rule("get", "namespaces"), EVENTS];
  const { user, kubeconfig } = await serviceAccount(cluster, {
    rules: {
      [a]: granted,
      [b]: granted,
      [c]: granted,
      // Its Namespace cannot be read, which must not count as missing, nor fail the source that names it.
      [d]: [rule(ALL, "secrets configmaps")],
      [system]: [LEASES, EVENTS, rule("get list watch create", "secrets")],
    },
  });
  await using operator = await startOperator(cluster, {
    "kubeconfig": kubeconfig,
    "namespaces": [a, b, c, d].join(),
    "system-namespace": system,
    "leader-elect": true,
    "delete-grace": "0s",
    "watch-timeout": "2s",
  });

  const source = await push(a, "db", { "mirror-to": `${prefix}-*, !${c}, ${d}` });
  await push(a, "selected", { "mirror-to-selector": `team=${prefix}` });
  await expect.data(secret(b, "db"), ONE);
  await admin.patch(source, { data: TWO });
  await expect.data(secret(b, "db"), TWO);
  await admin.label(ref("Namespace", c), { team: prefix });
  await expect.data(secret(c, "selected"), ONE);

  await operator.settled();
  await expect.absent(secret(outside, "db"), secret(system, "db"));
  await expect.untouched(...strays);
  const requests = (await cluster.auditLog()).filter((request) => request.user.username === user);
  const reached = requests.filter(({ objectRef }) => /^(secrets|configmaps)$/.test(objectRef?.resource));
  // Its own namespace holds the key for the digests.
  assert.deepEqual(new Set(reached.map(({ objectRef }) => objectRef.namespace)), new Set([a, b, c, d, system]));
  const isFault = ({ level, message }) => level === "error" || /Cannot reconcile|no such namespace/.test(message);
  assert.deepEqual(operator.logs.filter(isFault), []);
  assert.equal(await operator.stop(), 0);
});

test("--exclude-namespaces neither reads from nor writes to those namespaces, and deletes nothing", async () => {
  const { prefix, a, b, "skip-1": skipped } = await admin.namespaces("a", "b", "skip-1");
  const strays = await leftBehind([skipped, b], [a, skipped]);
  await using operator = await startOperator(cluster, {
    "exclude-namespaces": `${prefix}-skip-*`,
    "delete-grace": "0s",
  });

  await push(a, "db", { "mirror-to": `${prefix}-*` });
  await push(skipped, "unseen", { "mirror-to": b });
  await expect.data(secret(b, "db"), ONE);
  await operator.settled();
  await expect.absent(secret(skipped, "db"), secret(b, "unseen"));
  await expect.untouched(...strays);
});

test("a target that is named but not served is an advisory, and fails a strict wait for its namespace", async () => {
  const { a, b, skipped } = await admin.namespaces("a", "b", "skipped");
  await using operator = await startOperator(cluster, { "exclude-namespaces": skipped, "restart-debounce": "0s" });
  const source = await push(a, "db", { "mirror-to": `${b}, ${skipped}` });
  const { status, body } = await waitFor(operator, source);
  assert.deepEqual([status, brief(body.advisories)], [200, ["db Pending TargetOutOfScope"]]);
  assert.equal(body.advisories[0].namespace, skipped);
  const strictly = async (more = "") => outcome(await waitFor(operator, source, `wait=60s&strict=true${more}`));
  assert.deepEqual(await strictly(), [409, "db Blocked TargetOutOfScope"]);
  assert.deepEqual(await strictly(`&namespaces=${b}`), [200]);
});

test("a forbidden kind is named once with the missing rule, while the other is mirrored, and starts when granted", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const rules = [rule(ALL, "secrets"), rule("get list watch create", "namespaces"), EVENTS, LEASES];
  const { kubeconfig, roles: [role] } = await serviceAccount(cluster, { clusterRules: rules });
  await admin.create(configMap(a, "db", ONE, { annotations: native({ "mirror-to": b }) }));
  await push(a, "db", { "mirror-to": b });
  await using operator = await startOperator(cluster, { kubeconfig, "watch-timeout": "2s" });

  await expect.data(secret(b, "db"), ONE);
  const refusals = async () => (await operator.metrics()).sum("api_requests_total", { code: "403" });
  await eventually(async () => await refusals() >= 2);
  const complaints = operator.logs.filter((record) => record.level !== "debug" && /configmaps/.test(record.message));
  assert.equal(complaints.length, 1);
  assert.match(JSON.stringify(complaints), /list.*watch/);

  await admin.patch(role, { rules: [...rules, rule(ALL, "configmaps")] });
  await expect.data(configMap(b, "db"), ONE);
});

test("--system-namespace is created if it is absent, and is protected in place of the default one", async () => {
  const { prefix, a } = await admin.namespaces("a");
  const system = `${prefix}-system`;
  await using operator = spawnOperator(cluster, { "system-namespace": system, "leader-elect": true });
  await operator.ready();

  await eventually(() => admin.get(ref("Lease", system, "keywake")));
  await expect.warning(await push(a, "db", { "mirror-to": system }), system, "accept-from");
  assert.equal(await operator.stop(), 0);
});

test("keywake's own namespace comes back if it is deleted while keywake runs", async () => {
  const { a, system } = await admin.namespaces("a", "system");
  await using _ = await startOperator(cluster, { "system-namespace": system });
  const own = ref("Namespace", system);
  await admin.delete(own);
  // As the controller manager would, once the namespace is empty.
  await admin.request("PUT", `${await admin.path(own)}/finalize`, { ...await admin.get(own), spec: {} });
  await expect.gone(own);

  await admin.create(deployment(a, "web"));
  await eventually(() => admin.get(secret(system, "keywake-hmac-key")));
});
