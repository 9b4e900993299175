import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { loadAll } from "js-yaml";
import * as v from "valibot";
import { ReviewSchema } from "../../src/admission/review.ts";
import { validate } from "../../src/admission/validate.ts";
import { CRDS } from "../../src/api/resources/all.ts";
import { readSettings } from "../../src/cli/settings.ts";
import { installCertificates } from "../support/cert_manager.ts";
import { useCrds } from "../support/crds.ts";
import { render } from "../support/helm.ts";
import { PAGES, tokensOf } from "../support/markdown.ts";
import { inRepository, ref, test, useCluster } from "../support/mod.ts";
import { runPlan } from "../support/plan.ts";

const cluster = useCluster();
const { admin, kubectl } = cluster;
useCrds(cluster, ...CRDS.map(({ kind }) => kind));

const STRICTLY = ["--validate=strict", "--warnings-as-errors"];
/** No cert-manager, gateway or node runs here. */
const AWAITING_OUTSIDE = ["NotIssued", "Probing", "StoreNotReady", "TopicNotReady", "Opening", "RepositoryNotReady"];
/** So the first password of examples/rotation is not published. */
const AWAITING_HOOK = ["Creating", "InputMissing", "MissingSecret"];
const settings = readSettings({}, {})();

const examples = readdirSync(inRepository("examples"), { recursive: true, withFileTypes: true })
  .filter((entry) => entry.isFile()).map(({ parentPath, name }) => `${parentPath}/${name}`).sort()
  .map((path) => ({ path, documents: loadAll(readFileSync(path, "utf8")) }));
const areValues = ({ path }) => path.endsWith("values.yaml");
const hasNamespace = ({ documents }) => documents.some(({ kind }) => kind === "Namespace");

/** Gives the API server these objects to judge, and stores none. */
async function rehearse(objects) {
  const path = `${cluster.dir}/rehearsal.json`;
  await Deno.writeTextFile(path, JSON.stringify({ apiVersion: "v1", kind: "List", items: objects }));
  await kubectl("apply", "--server-side", "--force-conflicts", "--dry-run=server", ...STRICTLY, "-f", path);
}

/** What the validating webhook has against an object. */
function objections(object) {
  const kind = { group: object.apiVersion.split("/").at(-2) ?? "", kind: object.kind };
  const { request } = v.parse(ReviewSchema, {
    request: { uid: "1", kind, namespace: object.metadata.namespace, object },
  });
  const { refusal, warnings = [] } = validate(request, settings);
  return [refusal ?? [], warnings].flat();
}

Deno.test.beforeAll(async () => {
  await admin.namespace("keywake-system");
  await installCertificates(admin);
  // The same schemaless stand-in serves for the Issuer.
  const { spec } = await admin.get(ref("CustomResourceDefinition", "certificates.cert-manager.io"));
  const names = { kind: "Issuer", plural: "issuers" };
  await admin.apply({ ...ref("CustomResourceDefinition", "issuers.cert-manager.io"), spec: { ...spec, names } });
  await kubectl("wait", "--for=condition=Established", "crd/issuers.cert-manager.io");
});

test("the API server takes every manifest in examples/, and keywake finds no mistake in them", async () => {
  const manifests = examples.filter((each) => !areValues(each)).sort((a, b) => hasNamespace(b) - hasNamespace(a));
  const verbFor = ({ documents }) => documents.some(({ metadata }) => metadata.generateName) ? "create" : "apply";
  for (const [verb, files] of Map.groupBy(manifests, verbFor)) {
    await kubectl(verb, ...STRICTLY, ...files.map(({ path }) => `--filename=${path}`));
  }
  for (const { path, documents } of manifests) assert.deepEqual(documents.flatMap(objections), [], path);

  const { code, stdout, stderr } = await runPlan({ kubeconfig: cluster.kubeconfig, output: "json" });
  assert.equal(code, 2, stderr);
  const awaitsHook = ({ reason, namespace }) => namespace.startsWith("orders-") && AWAITING_HOOK.includes(reason);
  const notes = JSON.parse(stdout).notes.filter((note) => !AWAITING_OUTSIDE.includes(note.reason) && !awaitsHook(note));
  assert.deepEqual(
    notes.map(({ reason, kind, namespace }) => `${reason}: ${kind} ${namespace}`.trim()).sort(),
    [
      // The takeover example shows these two on purpose, and the others name objects of the user's.
      "NameClash: Secret old-forum",
      "FlagNeeded: ServiceAccount old-infra",
      "SourceMissing: ValidatingWebhookConfiguration",
      "TargetNotFound: BackupConfiguration ledger",
      "TargetNotFound: BackupSession ledger",
    ].sort(),
  );
});

test("it takes the chart with each file of values in examples/", async () => {
  const files = examples.filter(areValues);
  assert.ok(files.length > 0);
  for (const { documents: [values] } of files) await rehearse(await render(values));
});

test("it takes every whole manifest in the docs, and so does the webhook", async () => {
  const objects = PAGES.flatMap((page) => tokensOf(page, "code")).filter(({ lang }) => lang === "yaml")
    .flatMap(({ text }) => loadAll(text)).filter(({ apiVersion }) => apiVersion);
  assert.ok(objects.length > 0);
  for (const namespace of new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? []))) {
    await admin.apply(ref("Namespace", namespace));
  }
  await rehearse(objects);
  assert.deepEqual(objects.flatMap(objections), []);
});
