// The set-up that the modules of this folder share. keywake runs with the chart's flags, and the chart's rights alone.
import assert from "node:assert/strict";
import { account, contentOf, role, tokenOf } from "../../support/access.ts";
import { render } from "../../support/helm.ts";
import { eventually, native, replicator, rule, useCluster, useOperator, writeKubeconfig } from "../../support/mod.ts";
import { call, pathOf } from "../../support/rotation.ts";

export const [INFRA, HUB, OWN] = ["infra", "hub", "keywake-system"];
export const PODS = [rule("get list", "pods")];
export const MORE = [...PODS, rule("get", "configmaps")];
/** keywake holds this, and a namespace's admin does not. */
export const QUOTAS = [rule("patch", "resourcequotas")];
/** With no namespace, a subject is the account in the binding's own. */
export const LOCAL = { kind: "ServiceAccount", name: "tenant" };
/** For scenarios that fill a Role many times, and need not wait for its lock at each. */
export const UNLOCKED = native({ "allow-bindings": "*" });
export const REPLICATED = replicator({ "replicated-at": "2026-01-01T00:00:00Z", "replicated-from-version": "1" });

export const VALUES = {
  settings: {
    mirrorKinds: ["roles", "rolebindings", "serviceaccounts"],
    // The glob lets every test's namespaces push Secrets, and must not let them do more.
    sourceNamespaces: [INFRA, HUB, "t*"],
    deleteGrace: "2s",
    restartDebounce: "0s",
  },
  rbac: { bindClusterRoles: ["view", "edit"], mirroredRules: QUOTAS },
};

export const cluster = useCluster({ controllerManager: true });
export const { admin, expect } = cluster;
let flags;

/** Gives a release its rights, and returns its flags. */
export async function install(values, { release = "keywake", server = cluster.server } = {}) {
  const objects = await render(values, { release });
  await admin.createAll(objects.filter(({ kind }) => /Role|ServiceAccount/.test(kind)));
  const { containers: [{ args }], serviceAccountName } =
    objects.find(({ kind }) => kind === "Deployment").spec.template.spec;
  const token = await tokenOf(admin, account(OWN, serviceAccountName));
  return {
    ...Object.fromEntries(args.slice(1).map((flag) => flag.slice(2).split("="))),
    kubeconfig: await writeKubeconfig(cluster, { server, token }),
    listen: "127.0.0.1:0",
  };
}

Deno.test.beforeAll(async () => {
  for (const name of [INFRA, HUB, OWN]) await admin.namespace(name);
  flags = await install(VALUES);
});
export const operator = useOperator(cluster, () => flags);

/** Waits until the object holds this, and returns it. */
export const holds = (object, content) =>
  eventually(async () => {
    const found = await admin.get(object);
    assert.deepEqual(contentOf(found), content, pathOf(object));
    return found;
  });

export const set = (object, { kind: _kind, metadata: _metadata, ...fields }, client = admin) =>
  client.patch(object, fields);
export const setRules = (object, rules, client?) => set(object, role("", "", rules), client);
export const setEntries = (object, names) => set(object, account("", "", names));
export const to = (namespaces, more = {}) => native({ "mirror-to": namespaces, ...more });
export const recordOf = (object, name) => JSON.parse(object.metadata.annotations?.[`keywake.dev/${name}`] ?? "{}");

/** Waits until the trace of a source gives its dependent in this namespace a state and reason, and returns the message. */
export const stands = (source, namespace, wanted) =>
  eventually(async () => {
    const { body } = await call(operator, "GET", `/v1/trace/${pathOf(source)}`);
    const found = body.object.dependents.filter((each) => each.namespace === namespace);
    assert.deepEqual(found.map(({ state, reason }) => [state, reason].filter(Boolean).join(" ")), [wanted]);
    return found[0].message ?? "";
  });

/** The record that keywake would have written on a copy, as anyone can write it. */
export const forged = (source, at) =>
  native({ mirrored: JSON.stringify({ v: 1, role: "copy", source, at, dialect: "keywake", onDelete: "delete" }) });
