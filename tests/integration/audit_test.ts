import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { paste, runAdvice } from "../support/advice.ts";
import { audited, briefly, runAudit } from "../support/audit.ts";
import { makeCertificates, makeSelfSigned } from "../support/certificates.ts";
import { nextSecond } from "../support/eventually.ts";
import {
  configMap,
  eventually,
  native,
  reflector,
  reloader,
  replicator,
  rule,
  secret,
  serviceAccount,
  startOperator,
  startProxy,
  test,
  useCluster,
} from "../support/mod.ts";
import { cronJob, deployment, reads } from "../support/workloads.ts";

const cluster = useCluster();
const { admin, expect } = cluster;

/** The control plane's own CA is short-lived, and would be found. */
const OURS = ["--exclude-namespaces", "kube-system"];
const values = [];
const value = () => (values.push(crypto.randomUUID()), values.at(-1));

/** A running pod of the Deployment, as a kubelet would report it. */
async function podOf({ metadata: { namespace, name }, spec: { template } }, phase = "Running") {
  const ownerReferences = [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: `${name}-h`, uid: crypto.randomUUID() }];
  const metadata = { namespace, name: `${name}-h-1`, labels: { "pod-template-hash": "h" }, ownerReferences };
  const account = { kind: "ServiceAccount", metadata: { namespace, name: "default" } };
  await admin.apply(account);
  const pod = await admin.create({ kind: "Pod", metadata, spec: template.spec });
  const startedAt = pod.metadata.creationTimestamp;
  const state = phase === "Running" ? { running: { startedAt } } : { terminated: { exitCode: 0, startedAt } };
  const containerStatuses = [{ name: "app", image: "app:1", imageID: "", ready: true, restartCount: 0, state }];
  return await admin.patch(pod, { status: { phase, startTime: startedAt, containerStatuses } }, {
    subresource: "status",
  });
}

async function runReloader(namespace, ...args) {
  const manifest = deployment(namespace, "reloader", [], {});
  Object.assign(manifest.spec.template.spec.containers[0], { image: "ghcr.io/stakater/reloader:v1.4.0", args });
  const status = { replicas: 1, readyReplicas: 1, availableReplicas: 1 };
  await admin.patch(await admin.create(manifest), { status }, { subresource: "status" });
}

function follow(findings) {
  return paste(cluster, findings.flatMap(({ fix = [] }) => fix).join("\n"));
}

test("a clean cluster has no finding, whichever tools keep it so", async () => {
  const { a, b, c } = await admin.namespaces("a", "b", "c");
  const [shared, fromVault, { ca }] = [{ password: value() }, { token: value() }, await makeCertificates()];
  const each = (make) => [a, b, c].map(make);
  const owned = {
    ownerReferences: [{ apiVersion: "external-secrets.io/v1", kind: "ExternalSecret", name: "x", uid: "1" }],
  };
  const issued = { annotations: { "cert-manager.io/certificate-name": "web" } };
  const [db, own] = await admin.createAll([
    secret(a, "db", shared),
    ...each((namespace) => secret(namespace, "own", { user: "postgres", password: value() })),
    ...each((namespace) => secret(namespace, "short", { password: "changeme" })),
    ...each((namespace) => secret(namespace, "vault", fromVault, { metadata: owned })),
    ...each((namespace) => secret(namespace, "tls", { "ca.crt": ca, "tls.key": value() }, issued)),
    ...each((namespace) => secret(namespace, "release", shared, { type: "helm.sh/release.v1" })),
    ...each((namespace) => configMap(namespace, "kube-root-ca.crt", { "ca.crt": ca })),
    secret(b, "db", shared, { annotations: reflector({ "reflects": `${a}/db`, "auto-reflects": "True" }) }),
    secret(c, "db", shared, { annotations: replicator({ "replicated-from-version": "1" }) }),
    secret(b, "pulled", shared, { annotations: native({ "mirror-from": `${a}/db` }) }),
    secret(c, "synced", shared, {
      annotations: { "kubed.appscode.com/origin": "{}" },
      labels: { "kubed.appscode.com/origin.name": "synced", "kubed.appscode.com/origin.namespace": a },
    }),
  ]);
  await runReloader(c);
  await nextSecond();
  const absent = secret(a, "absent");
  const workloads = await admin.createAll([
    deployment(
      a,
      "followed",
      [reads.key(db, "password"), reads.all(absent, { optional: true })],
      reloader({ auto: "true" }),
    ),
    deployment(a, "mounts", [reads.volume(own), reads.volume(absent, { mounted: false })], {}),
    deployment(a, "idle", [reads.all(db)], {}, { replicas: 0 }),
  ]);
  await Promise.all(workloads.slice(0, 2).map((workload) => podOf(workload)));
  await podOf(deployment(a, "done", [reads.all(absent)]), "Succeeded");
  // Other managers' writes to metadata and to other keys leave the time of the password alone.
  await admin.patch(db, { metadata: { labels: { team: "a" } }, data: { note: "x" } }, { fieldManager: "other" });

  const audit = await audited(cluster, ...OURS, "--within", "1d", "--fail-on", "all");
  assert.deepEqual([audit.findings, audit.notChecked, audit.code], [[], [], 0]);
  assert.deepEqual(audit.restarters, [`Reloader in ${c}`]);
  const ages = audit.ages.map(({ name, manager, readers }) => [name, manager, readers]);
  assert.deepEqual(ages, [["own", "admin", 1], ["db", "other", 2]]);
});

test("each finding that is planted is found, with reads alone and no value or digest in the output", async () => {
  const { a, b, c } = await admin.namespaces("a", "b", "c");
  const [{ cert, key }, same, usual] = [await makeCertificates(), { token: value() }, { password: value() }];
  const [replaced, patched, labelled, shrunk, tls, settings] = await admin.createAll([
    ...["replaced", "patched", "labelled", "shrunk"].map((name) => secret(a, name, { password: value() })),
    secret(a, "tls", { "tls.crt": cert, "tls.key": key }),
    configMap(a, "settings", { mode: "fast" }),
    secret(a, "api", same),
    secret(a, "db", usual),
    secret(c, "db", { password: value() }),
    secret(c, "lagging", { token: value() }, { annotations: reflector({ reflects: `${a}/api` }) }),
  ]);
  await admin.createAll([secret(b, "api", same), secret(b, "db", usual)]);
  await admin.patch(labelled, { data: { password: value() } }, { fieldManager: "editor" });
  await runReloader(c, "--auto-reload-all=true", `--namespaces-to-ignore=${b}`, "--log-format", "json");
  await nextSecond();
  const [web, proxy, other] = await admin.createAll([
    deployment(a, "web", [reads.all(replaced), reads.key(patched, "password")], {}),
    deployment(a, "proxy", [reads.volume(tls), reads.volume(replaced)], {}),
    deployment(a, "other", [reads.all(labelled), reads.all(shrunk)], {}),
    deployment(b, "ignored", [reads.all(secret(b, "api"))], {}),
    deployment(a, "paused", [reads.all(settings)], {}, { paused: true }),
    deployment(a, "broken", [reads.all(secret(a, "gone")), reads.key(settings, "level")], {}, { replicas: 0 }),
    cronJob(a, "nightly", [reads.volume(configMap(a, "script"))], {}),
  ]);
  await Promise.all([web, proxy, other].map((workload) => podOf(workload)));
  await nextSecond();
  await admin.delete(replaced);
  await admin.create(secret(a, "replaced", { password: value() }));
  await admin.patch(patched, { data: { password: value() } }, { fieldManager: "rotator" });
  await admin.patch(shrunk, { data: { password: null } });
  // This leaves the very entry in managedFields that a new password would, which is why no such entry is a proof.
  await admin.patch(labelled, { metadata: { labels: { seen: "yes" } } }, { fieldManager: "editor" });
  const { metadata } = await admin.patch(labelled, { metadata: { labels: null } }, { fieldManager: "editor" });
  assert.deepEqual(metadata.managedFields.find(({ manager }) => manager === "editor").fieldsV1, {
    "f:data": { "f:password": {} },
  });

  await using api = await startProxy(cluster);
  const [audit, text] = await Promise.all([audited(api, ...OURS, "--fail-on", "stale"), runAudit(api, "-owide")]);
  assert.deepEqual(briefly(audit), [
    "copied a/api b/api [token]",
    "copied a/db b/db [password]",
    "drifted a/api c/lagging [token]",
    "drifted a/db c/db [password]",
    "expiring a/tls [tls.crt] < a/proxy",
    "missing a/gone < a/broken",
    "missing a/script < a/nightly",
    "missing a/settings [level] < a/broken",
    "not-restarted a/settings < a/paused",
    "not-restarted b/api < b/ignored",
    "possibly-stale a/labelled [password] < a/other",
    "possibly-stale a/patched [password] < a/web",
    "possibly-stale a/replaced [password] < a/proxy",
    "possibly-stale a/shrunk [] < a/other",
    "stale a/replaced [password] < a/web",
  ]);
  assert.deepEqual([audit.code, text.code, audit.notChecked], [2, 0, []]);
  assert.equal(audit.ages.find(({ name }) => name === "patched").manager, "rotator");
  assert.match(text.stdout, /web: may predate the last write to password of Secret patched, by rotator \(web-h-1;/);
  assert.deepEqual([...new Set(api.requests.map(({ verb }) => verb))].sort(), ["get", "list"]);

  const printed = JSON.stringify(audit) + text.stdout + text.stderr;
  for (const each of [...values, key.split("\n")[1]]) {
    const digests = [each, btoa(each)].map((form) => createHash("sha256").update(form).digest("hex"));
    for (const form of [each, btoa(each), ...digests]) assert.ok(!printed.includes(form.slice(0, 12)), form);
  }
  // A keyed digest cannot be searched for. But it would differ from run to run, and is longer than any name here.
  const again = await audited(api, ...OURS);
  assert.deepEqual([again.findings, again.ages], [audit.findings, audit.ages]);
  assert.doesNotMatch(printed.replaceAll(api.kubeconfig, ""), /[\w+=]{16}/);
});

test("its advice works, shares nothing further, and leaves nothing to find", async () => {
  const { a, b, c, d } = await admin.namespaces("a", "b", "c", "d");
  const [db, token, own] = [{ user: "app", password: value() }, value(), value()];
  const [source, api] = await admin.createAll([
    secret(a, "db", db),
    secret(a, "api", { token, private: value() }),
    secret(c, "db", { user: "app", password: value() }),
  ]);
  const [partial] = await admin.createAll([secret(b, "client", { token, own }), secret(b, "db", db)]);
  const web = await admin.create(deployment(b, "web", [reads.all(secret(b, "db"))], {}));
  const before = await audited(cluster, ...OURS);
  assert.deepEqual(briefly(before), [
    "copied a/api b/client [token]",
    "copied a/db b/db [password]",
    "drifted a/db c/db [password]",
    "not-restarted b/db < b/web",
  ]);
  assert.ok(before.findings[0].fix[0].startsWith(`kubectl --kubeconfig=${cluster.kubeconfig} -n `));
  await follow(before.findings);
  const stranger = await admin.create(secret(d, "db", {}, { annotations: native({ "mirror-from": `${a}/db` }) }));

  await using operator = await startOperator(cluster, { "leader-elect": true, "restart-debounce": "0s" });
  await expect.data(secret(c, "db"), db);
  await operator.settled();
  const rotated = { ...db, password: value() };
  await admin.patch(source, { data: rotated });
  const { data: { token: next } } = await admin.patch(api, { data: { token: value() } });
  for (const namespace of [b, c]) await expect.data(secret(namespace, "db"), rotated);
  await expect.data(partial, { token: next, own });
  await eventually(async () => !!(await admin.get(web)).spec.template.metadata.annotations);
  await expect.warning(stranger, "PullNotAllowed");
  assert.deepEqual(await admin.data(stranger), {});

  const after = await audited(cluster, ...OURS, "--fail-on", "all");
  assert.deepEqual([after.findings, after.notChecked, after.code], [[], [], 0]);
  assert.deepEqual(after.restarters, ["keywake in keywake-system"]);
  await operator.stop();
});

test("rights in one namespace are enough for it, and what they leave out is never passed over in silence", async () => {
  const { a, b } = await admin.namespaces("a", "b");
  const reading = [
    rule("list", "secrets configmaps pods"),
    rule("list", "deployments statefulsets daemonsets", "apps"),
    rule("list", "cronjobs", "batch"),
  ];
  const [tenant, auditor, blind] = await Promise.all([
    serviceAccount(cluster, { rules: { [a]: reading } }),
    serviceAccount(cluster, {
      clusterRules: [rule("list", "namespaces"), ...reading.slice(1)],
      rules: { [a]: reading },
    }),
    serviceAccount(cluster, { clusterRules: reading }),
  ]);
  await admin.createAll([a, b].map((each) => deployment(each, "web", [reads.all(secret(each, "gone"))], {})));
  const [own, wide, partly, typo, unseen] = await Promise.all([
    audited(tenant, "-n", a, "--fail-on", "all,!missing"),
    runAudit(tenant),
    audited(auditor, "--fail-on", "expiring"),
    runAudit(cluster, "-n", "no-such-namespace"),
    audited(blind, "-n", "no-such-namespace", "--fail-on", "missing"),
  ]);
  assert.deepEqual([briefly(own), own.notChecked, own.code], [["missing a/gone < a/web"], [], 0]);
  assert.deepEqual([wide.code, typo.code, unseen.code], [1, 1, 1]);
  assert.match(wide.stderr, /^keywake: Nothing can be audited .*add -n NAMESPACE\. An admin/);
  assert.match(typo.stderr, /There is no namespace no-such-namespace/);
  assert.deepEqual([briefly(partly), partly.code], [["missing a/gone < a/web"], 1]);
  assert.match(partly.notChecked.at(-2).message, /^secrets in default, .*: you may not list them$/);
  await runAdvice(cluster, partly.grant);
  await eventually(async () => assert.deepEqual((await audited(auditor, ...OURS)).notChecked, []));
});

test("keywake's own certificate is expiring only on its last day, and a user's under that name as any other", async () => {
  const { fresh, overdue, brought } = await admin.namespaces("fresh", "overdue", "brought");
  const own = { "app.kubernetes.io/managed-by": "keywake" };
  const cases = [[fresh, 20, own, []], [overdue, 1, own, ["expiring"]], [brought, 20, {}, ["expiring"]]];
  for (const [namespace, days, labels, expected] of cases) {
    const made = secret(namespace, "keywake-admission-tls", { "tls.crt": (await makeSelfSigned(days)).cert });
    await admin.create({ ...made, metadata: { ...made.metadata, labels } });
    const { findings } = await audited(cluster, "-n", namespace);
    assert.deepEqual(findings.map(({ type }) => type), expected, namespace);
  }
});

test("a list that expires half way is not checked, and makes nothing look missing", async () => {
  const { a } = await admin.namespaces("a");
  const many = await admin.createAll(Array.from({ length: 51 }, (_, at) => secret(a, `s${100 + at}`, { k: "v" })));
  await admin.create(deployment(a, "web", [reads.volume(many.at(-1))], {}));
  await using api = await startProxy(cluster);
  api.fail(({ resource, query }) => resource === "secrets" && query.continue, 410, { message: "the token is too old" });
  const { code, stdout } = await runAudit(api, "-n", a, "--fail-on", "missing");
  assert.equal(code, 1);
  assert.match(stdout, /^Not checked\n {2}secrets in .*: the token is too old\n\nNo findings .* not all was checked\./);
});
