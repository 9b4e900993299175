import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { pathToFileURL } from "node:url";
import * as v from "valibot";
import { crdOf } from "../../src/api/resources/crd.ts";
import { run } from "../support/command.ts";
import { CHART, helm, releaseIn } from "../support/helm.ts";
import {
  afterThisTest,
  eventually,
  inRepository,
  isAllowed,
  native,
  ref,
  rule,
  secret,
  startOperator,
  test,
  useCluster,
  writeKubeconfig,
} from "../support/mod.ts";
import { scratch } from "../support/scratch.ts";

const cluster = useCluster();
const { admin, expect, kubectl } = cluster;

async function expectMirroring(from, to) {
  const annotations = native({ "mirror-to": to });
  const source = await admin.create(secret(from, "db", { password: "one" }, { annotations }));
  await expect.data(secret(to, "db"), { password: "one" });
  await admin.patch(source, { data: { password: "two" } });
  await expect.data(secret(to, "db"), { password: "two" });
}

async function loginOf(namespace, name) {
  const path = `${await admin.path(ref("ServiceAccount", namespace, name))}/token`;
  return (await admin.request("POST", path, { spec: {} })).status.token;
}

/** No pod runs on a bare control plane, so this runs keywake with the Deployment's flags and ServiceAccount. */
async function standInForPod(namespace) {
  const { spec: { template: { spec } } } = await admin.get(ref("Deployment", namespace, "keywake"));
  const flags = Object.fromEntries(spec.containers[0].args.slice(1).map((flag) => flag.slice(2).split("=")));
  const kubeconfig = await writeKubeconfig(cluster, { token: await loginOf(namespace, spec.serviceAccountName) });
  afterThisTest(() => admin.delete(ref("Lease", namespace, "keywake")));
  return await startOperator(cluster, { ...flags, kubeconfig, "listen": "127.0.0.1:0", "leader-elect": true });
}

async function refusalsOf(operator) {
  const refused = (await operator.metrics()).select("api_requests_total", { code: "403" });
  return refused.map(({ value, labels }) => `${value} ${labels.verb} ${labels.resource}`);
}

/** Runs the `deno install` line that docs/installation.md gives for `entry`, and returns the installed command. */
async function denoInstall(entry, folder) {
  const page = Deno.readTextFileSync(inRepository("docs/installation.md")).replaceAll("\\\n", "");
  const line = page.split("\n").find((line) => line.startsWith("deno install") && line.endsWith(entry));
  const path = `${inRepository(".tools/bin")}:${Deno.env.get("PATH")}`;
  await run("sh", ["-c", line], { cwd: folder, env: { PATH: path, DENO_INSTALL_ROOT: `${folder}-root` } });
  return { program: `${folder}-root/bin/keywake`, env: { PATH: path } };
}

/** Deno's own server would write to the log once a trigger waits. */
async function expectCleanLog(operator, namespace) {
  const { metadata } = await admin.create(secret(namespace, "awaited"));
  const { status } = await operator.request("POST", `/v1/trigger/secret/${namespace}/${metadata.name}?wait=20s`);
  assert.deepEqual([status, await operator.stop()], [200, 0]);
  assert.deepEqual(operator.logs.filter(({ level }) => level === undefined), []);
}

test("installed by deno install from a clone, keywake run mirrors a Secret", async () => {
  using files = scratch();
  await run("git", ["clone", "--quiet", "--depth=1", pathToFileURL(inRepository("")).href, `${files.dir}/clone`]);
  await using operator = await startOperator(cluster, {}, await denoInstall("main.ts", `${files.dir}/clone`));
  const { a, b } = await admin.namespaces("a", "b");
  await expectMirroring(a, b);
  await expectCleanLog(operator, a);
});

test("the bundle is ASCII, which V8 keeps in half the memory", () => {
  assert.deepEqual(Deno.readTextFileSync(inRepository("dist/keywake.js")).match(/.{0,40}\P{ASCII}/u)?.[0], undefined);
});

test("installed by deno install from the bundle alone, keywake run mirrors a Secret", async () => {
  using files = scratch();
  files.write("bundle/keywake.js", Deno.readFileSync(inRepository("dist/keywake.js")));
  await using operator = await startOperator(cluster, {}, await denoInstall("keywake.js", `${files.dir}/bundle`));
  const { a, b } = await admin.namespaces("a", "b");
  await expectMirroring(a, b);
  await expectCleanLog(operator, a);
});

test("in namespaced mode the chart's Roles are enough, and reach no other namespace", async () => {
  const { a, b, own, other } = await admin.namespaces("a", "b", "own", "other");
  const release = releaseIn(cluster, own);
  const networkPolicy = { enabled: true, from: [{ namespaceSelector: {} }], egress: [{ ports: [{ port: 443 }] }] };
  await release.install({ namespaces: [a, b], crds: { install: false }, networkPolicy, dashboard: { enabled: true } });
  await using operator = await standInForPod(own);
  await expectMirroring(a, b);
  // It first looks for other installations in the whole cluster.
  assert.deepEqual(await refusalsOf(operator), ["1 list leases"]);
  for (const namespace of [other, undefined]) {
    assert.equal(
      await isAllowed(admin, `system:serviceaccount:${own}:keywake`, rule("get", "secrets"), namespace),
      false,
    );
  }
});

test("helm upgrade updates a CRD, uninstalling keeps it with its objects, and installing again takes it back", async () => {
  using files = scratch();
  cpSync(CHART, files.dir, { recursive: true });
  const withField = (field) => {
    const openAPIV3Schema = { type: "object", properties: { [field]: { type: "string", description: "{{ kept }}" } } };
    const kind = { kind: "Probe", plural: "probes", namespaced: true, description: "", columns: [] };
    const crd = crdOf({ ...kind, specSchema: v.object({}), statusSchema: v.object({}) });
    crd.spec.versions[0].schema = { openAPIV3Schema };
    files.write("generated/crds.yaml", `#\n---\n${JSON.stringify(crd)}\n`);
    return crd;
  };
  const fields = async (crd) => (await admin.get(crd)).spec.versions[0].schema.openAPIV3Schema.properties;
  const { own } = await admin.namespaces("own");
  const helmIn = (...args) => helm([...args, "--namespace", own], { kubeconfig: cluster.kubeconfig });

  const crd = withField("old");
  await helmIn("install", "keywake", files.dir);
  const probe = { apiVersion: "keywake.dev/v1alpha1", kind: "Probe", metadata: { namespace: own, name: "mine" } };
  await eventually(() => admin.create(probe));
  withField("new");
  await helmIn("upgrade", "keywake", files.dir);
  assert.deepEqual(await fields(crd), { new: { type: "string", description: "{{ kept }}" } });

  const kept = [await admin.get(crd), await admin.get(probe)];
  await helmIn("uninstall", "keywake");
  await expect.absent(ref("Deployment", own, "keywake"));
  await expect.untouched(...kept);
  await helmIn("install", "keywake", files.dir);
  await helmIn("uninstall", "keywake");
});

test("install.yaml is enough to run keywake, its trigger role opens the API, and its removal keeps the data", async () => {
  const manifest = inRepository("deploy/install.yaml");
  await kubectl("apply", "--server-side", "--warnings-as-errors", "-f", manifest);
  await using operator = await standInForPod("keywake-system");
  const { a, b } = await admin.namespaces("a", "b");
  await expectMirroring(a, b);

  await admin.create({ kind: "ServiceAccount", metadata: { namespace: a, name: "ci" } });
  const token = await loginOf(a, "ci");
  assert.equal((await operator.request("POST", "/v1/trigger", { token })).status, 403);
  await kubectl("create", "clusterrolebinding", "ci", "--clusterrole=keywake-trigger", `--serviceaccount=${a}:ci`);
  await eventually(async () => assert.equal((await operator.request("POST", "/v1/trigger", { token })).status, 202));
  assert.equal((await operator.request("GET", `/v1/trace/secret/${a}/db`, { token })).status, 200);
  assert.equal(await isAllowed(admin, `system:serviceaccount:${a}:ci`, rule("get", "secrets"), a), false);
  assert.deepEqual(await refusalsOf(operator), []);
  await operator.stop();

  const crds = async () => (await admin.list("CustomResourceDefinition")).map(({ metadata }) => metadata.uid);
  const [definitions, namespace] = [await crds(), await admin.get(ref("Namespace", "keywake-system"))];
  await kubectl("delete", "-f", manifest, "-l", "app.kubernetes.io/component=operator");
  await expect.absent(ref("Deployment", "keywake-system", "keywake"), ref("ClusterRole", "keywake"));
  await expect.untouched(namespace);
  assert.deepEqual(await crds(), definitions);
});
