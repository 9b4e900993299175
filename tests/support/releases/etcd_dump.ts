import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { dump, loadAll } from "js-yaml";
import { eventually } from "../eventually.ts";

/**
 * Dumps a cluster's objects as YAML, and restores them straight into etcd. The API server would give each a new UID,
 * resourceVersion, generation and managedFields, and what keywake stores refers to all of those.
 */

/** Higher than the revision of a control plane that has only started and been given its CRDs. */
const FIRST_RECORDED_REVISION = 1000;

/** Of a Namespace, the dump also has all that is in it. The controller manager makes this ConfigMap again. */
const LEFT_OUT = "kube-root-ca.crt";

/** Call it before a recorder creates anything, so that `restoreExactly` finds every revision still ahead. */
export function skipToFirstRevision({ etcdUrl }) {
  return advance(etcdUrl, FIRST_RECORDED_REVISION);
}

/** Writes these Namespaces, and the objects of `kinds` that are in them or in none. List owners first. */
export async function writeDump(admin, path, { namespaces, kinds, replace = {} }) {
  const objects = [];
  for (const kind of ["Namespace", ...kinds]) {
    for (const object of await admin.list(kind)) {
      const { name, namespace = kind === "Namespace" ? name : undefined } = object.metadata;
      if (name === LEFT_OUT || (namespace !== undefined && !namespaces.includes(namespace))) continue;
      const { apiVersion, metadata, rawData } = object;
      objects.push({ apiVersion, kind: object.kind, metadata, ...object, ...rawData && { data: rawData } });
    }
  }
  const documents = objects.map((object) => dump(object, { flowLevel: 4, lineWidth: -1 }));
  const header =
    "# deno-fmt-ignore-file\n# Written by scripts/record-release. Every key and password in it is made up.\n";
  Deno.writeTextFileSync(path, header + replacing(documents.join("---\n"), replace));
}

/** `replace` maps each placeholder that the recorder left, such as a server's address, to what it is now. */
export function readDump(path, replace = {}) {
  return loadAll(replacing(Deno.readTextFileSync(path), replace));
}

function replacing(text, replace) {
  return Object.entries(replace).reduce((result, [from, to]) => result.replaceAll(from, to), text);
}

/**
 * Gives a cluster from `startCluster` the objects with their own resourceVersions, which are revisions of etcd. Returns
 * them as the admin client reads them.
 */
export async function restoreExactly(cluster, objects) {
  const keyed = await withKeys(cluster.admin, objects);
  const revisionOf = ({ object }) => Number(object.metadata.resourceVersion);
  // Paused, the API server cannot take one of the revisions for a write of its own.
  const apiServer = Number(Deno.readTextFileSync(`${cluster.dir}/kube-apiserver.pid`));
  Deno.kill(apiServer, "SIGSTOP");
  try {
    for (const each of keyed.toSorted((a, b) => revisionOf(a) - revisionOf(b))) {
      await advance(cluster.etcdUrl, revisionOf(each) - 1);
      assert.equal(await store(cluster.etcdUrl, each), revisionOf(each), `${each.key} missed its resourceVersion`);
    }
  } finally {
    Deno.kill(apiServer, "SIGCONT");
  }
  return await readBack(cluster.admin, objects);
}

/** For a cluster that is in use: the objects keep all but their resourceVersions. */
export async function restoreWithNewVersions({ admin, etcdUrl }, objects) {
  for (const each of await withKeys(admin, objects)) await store(etcdUrl, each);
  return await readBack(admin, objects);
}

/** The etcd of `scripts/node`, as seen from inside the node's network, where the e2e tier runs. */
export function etcdOf(node) {
  assert.ok(!node.external, "This test needs the node of scripts/node; run it without E2E_KUBECONFIG");
  return { admin: node.admin, etcdUrl: "http://127.0.0.1:2379" };
}

/** A key has the group of a custom resource, but not that of a built-in one. */
function withKeys(admin, objects) {
  return Promise.all(objects.map(async (object) => {
    const { namespace, name } = object.metadata;
    const plural = (await admin.path(object)).split("/").at(-2);
    const [group] = object.apiVersion.match(/^(keywake\.dev|cert-manager\.io)/) ?? [];
    return { object, key: ["/registry", group, plural, namespace, name].filter(Boolean).join("/") };
  }));
}

async function readBack(admin, objects) {
  const found = [];
  for (const object of objects) found.push(await eventually(() => admin.get(object)));
  return found;
}

/** The API server reads JSON from etcd for every kind. */
function store(etcdUrl, { key, object }) {
  return put(etcdUrl, key, JSON.stringify({ ...object, metadata: { ...object.metadata, resourceVersion: undefined } }));
}

/** Every write takes one revision. */
async function advance(etcdUrl, revision) {
  let reached = Number((await call(etcdUrl, "range", { key: btoa("/filler") })).header.revision);
  while (reached < revision) reached = await put(etcdUrl, "/filler", "");
}

async function put(etcdUrl, key, value) {
  const { header } = await call(etcdUrl, "put", { key: btoa(key), value: Buffer.from(value).toString("base64") });
  return Number(header.revision);
}

async function call(etcdUrl, method, body) {
  const response = await fetch(`${etcdUrl}/v3/kv/${method}`, { method: "POST", body: JSON.stringify(body) });
  const text = await response.text();
  assert.ok(response.ok, `etcd answered ${response.status}: ${text}`);
  return JSON.parse(text);
}
