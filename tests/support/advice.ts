// Follows the advice in an error about rights, as an administrator would.
import assert from "node:assert/strict";
import { run } from "./command.ts";
import { inRepository } from "./paths.ts";

/** Runs the kubectl commands that end the message. */
export function runAdvice(cluster, message) {
  const [commands] = /kubectl create .*/.exec(message) ?? assert.fail(`There is no command in: ${message}`);
  return paste(cluster, commands);
}

/** Runs commands in a shell whose kubectl is the cluster's administrator. */
export function paste({ kubeconfig, dir }, commands) {
  const PATH = `${inRepository(".tools/bin")}:${Deno.env.get("PATH")}`;
  const env = { PATH, KUBECONFIG: kubeconfig, KUBECACHEDIR: `${dir}/kubectl-cache`, KUBERC: "off" };
  return run("bash", ["-e", "-c", commands], { env });
}

/** Creates the rule that a 403 of keywake's gives, and binds the user that it names. */
export async function applyRule({ admin }, message) {
  const advice =
    /"(\S+)" may not .* a (?:Role in the namespace "(.+)"|ClusterRole) with apiGroups: \[(.+)\], resources: \["(.+)"\], verbs: \[(\w+)\]/;
  const [, user, namespace, group, resource, verb] = advice.exec(message) ??
    assert.fail(`There is no rule in: ${message}`);
  const [kind, metadata] = [namespace ? "Role" : "ClusterRole", { namespace, name: `${admin.prefix()}-advised` }];
  await admin.create({ kind, metadata, rules: [{ apiGroups: [group], resources: [resource], verbs: [verb] }] });
  const apiGroup = "rbac.authorization.k8s.io";
  const subjects = [{ apiGroup, kind: "User", name: user }];
  await admin.create({ kind: `${kind}Binding`, metadata, roleRef: { apiGroup, kind, name: metadata.name }, subjects });
}
