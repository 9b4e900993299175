// Roles, RoleBindings and ServiceAccounts, and the users who hold them.
import { Admin } from "./admin.ts";
import { eventually } from "./eventually.ts";
import { isAllowed, rule } from "./kubeconfig.ts";

const GROUP = "rbac.authorization.k8s.io";

const builder = (kind, fieldsOf) => (namespace, name, content?, annotations?, metadata = {}) => ({
  kind,
  metadata: { namespace, name, annotations, ...metadata },
  ...content && fieldsOf(content),
});

/** `role("a", "reader", rules, annotations)`. With two arguments each of these is a reference. */
export const role = builder("Role", (rules) => ({ rules }));

/** `binding("a", "readers", ["Role/reader", "ann", "bob"])`. A subject is a user's name, or an object. */
export const binding = builder("RoleBinding", ([to, ...subjects]) => ({
  roleRef: { apiGroup: GROUP, kind: to.split("/")[0], name: to.split("/")[1] },
  subjects: subjects.map((name) => typeof name === "string" ? { apiGroup: GROUP, kind: "User", name } : name),
}));

/** `account("a", "builder", ["regcred"])`. */
export const account = builder("ServiceAccount", (names) => ({ imagePullSecrets: names.map((name) => ({ name })) }));

/** What an object holds, in the form that its builder takes; null if there is no object. */
export function contentOf(object) {
  if (object?.kind === "RoleBinding") {
    return [`${object.roleRef.kind}/${object.roleRef.name}`, ...(object.subjects ?? []).map(({ name }) => name)];
  }
  return object && (object.rules ?? object.imagePullSecrets?.map(({ name }) => name) ?? []);
}

export async function tokenOf(admin, object) {
  return (await admin.request("POST", `${await admin.path(object)}/token`, { spec: {} })).status.token;
}

/** A login that is bound to the ClusterRole `admin` in one namespace. `client` acts as it. */
export async function namespaceAdmin(cluster, namespace) {
  const { admin, server, httpClient } = cluster;
  const login = await admin.create(account(namespace, "tenant", []));
  const subject = { kind: "ServiceAccount", namespace, name: "tenant" };
  const user = `system:serviceaccount:${namespace}:tenant`;
  await admin.create(binding(namespace, "tenant", ["ClusterRole/admin", subject]));
  // The controller manager fills `admin` from three roles.
  for (const right of [rule("create", "roles", GROUP), rule("create", "secrets"), rule("list", "pods")]) {
    await eventually(() => isAllowed(admin, user, right, namespace));
  }
  const client = new Admin({ server, httpClient, token: await tokenOf(admin, login) });
  /** All that the API server lets it do in these namespaces, as "namespace verb resource.group name". */
  async function rights(...namespaces) {
    const found = new Set();
    for (const namespace of namespaces) {
      const path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews";
      const { status } = await client.request("POST", path, { spec: { namespace } });
      for (const { verbs, resources = [], apiGroups = [], resourceNames = "" } of status.resourceRules) {
        const things = resources.flatMap((resource) => apiGroups.map((group) => `${resource}.${group}`));
        for (const verb of verbs) {
          for (const thing of things) found.add(`${namespace} ${verb} ${thing} ${resourceNames}`);
        }
      }
    }
    return found;
  }
  return { client, subject, user, rights };
}
