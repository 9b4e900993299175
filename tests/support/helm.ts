import { loadAll } from "js-yaml";
import { run } from "./command.ts";
import { KUBERNETES } from "./kinds.ts";
import { inRepository } from "./paths.ts";

export const CHART = inRepository("deploy/helm/keywake");

/** Runs Helm with `values` as its values file. It reaches no cluster but that of `kubeconfig`. */
export async function helm(args, { values = undefined, kubeconfig = "/dev/null" } = {}) {
  const home = await Deno.makeTempDir({ prefix: "keywake-helm-" });
  const env = { KUBECONFIG: kubeconfig, HOME: home, HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home };
  try {
    if (values) await Deno.writeTextFile(`${home}/values.json`, JSON.stringify(values));
    return await run(inRepository(".tools/bin/helm"), values ? [...args, "-f", `${home}/values.json`] : args, { env });
  } finally {
    await Deno.remove(home, { recursive: true });
  }
}

/** The chart's objects for these values. */
export async function render(values = {}, { namespace = "keywake-system", release = "keywake" } = {}) {
  const args = ["template", release, CHART, "--namespace", namespace, "--kube-version", `${KUBERNETES}.0`];
  return loadAll(await helm(args, { values })).filter(Boolean);
}

/** The release "keywake" in one namespace of a control plane or a node. `install` also upgrades. */
export function releaseIn(cluster, namespace, { chart = CHART } = {}) {
  const command = (args, values?) =>
    helm([...args, "--namespace", namespace], { values, kubeconfig: cluster.kubeconfig });
  return {
    namespace,
    // An earlier test may have left the CRDs.
    install: (values = {}) => command(["upgrade", "--install", "--take-ownership", "keywake", chart], values),
    rollback: () => command(["rollback", "keywake"]),
    uninstall: () => command(["uninstall", "--ignore-not-found", "keywake"]),
  };
}
