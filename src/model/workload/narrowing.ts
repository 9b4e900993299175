// The flags that leave readers out of restarts. Each function returns why, as the end of a sentence.
import { pluralOf, type ReloaderSettings } from "../../api/dialects/reloader_options.ts";
import { NAMESPACE } from "../../api/kinds/core.ts";
import type { KubeObject, StringMap } from "../../api/object.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";

type Cluster = Pick<Caches, "settings" | "informers">;

/** A namespace whose labels are unknown is not left out: see `unknownLabels`. */
export function namespaceLeftOut({ settings, informers }: Cluster, name: string): string | undefined {
  const labels = settings.namespaceSelector && informers.of(NAMESPACE).get("", name)?.metadata.labels;
  return labelledLeftOut(settings, name, labels);
}

export function labelledLeftOut(settings: ReloaderSettings, name: string, labels?: StringMap): string | undefined {
  const { restartNamespaces, namespacesToIgnore, namespaceSelector: selector } = settings;
  if (namespacesToIgnore?.matches(name)) return "--namespaces-to-ignore lists its namespace";
  if (restartNamespaces?.matches(name) === false) {
    return "--restart-namespaces, or KUBERNETES_NAMESPACE, does not list its namespace";
  }
  if (labels && selector?.matches(labels) === false) {
    return `its namespace does not match --namespace-selector ${selector.text}`;
  }
}

/** Why --namespace-selector cannot be evaluated for a namespace. Its workloads then keep their baselines, and wait. */
export function unknownLabels({ settings, informers }: Cluster, name: string): Condition | undefined {
  const namespaces = settings.namespaceSelector && informers.of(NAMESPACE);
  if (!namespaces || (namespaces.inScope(name) && namespaces.get("", name))) return undefined;
  return namespaces.hasSynced && !namespaces.inScope(name)
    ? blocked("Forbidden", `--namespace-selector needs the labels of ${name}; let keywake read that Namespace`)
    : pending("Syncing", "keywake is reading the labels of its namespace");
}

export function dataLeftOut(
  { resourcesToIgnore, resourceLabelSelector: selector }: ReloaderSettings,
  kind: string,
  object: KubeObject | undefined,
): string | undefined {
  if (resourcesToIgnore?.includes(pluralOf(kind))) return `--resources-to-ignore lists ${pluralOf(kind)}`;
  if (object && selector && !selector.matches(object.metadata.labels)) {
    return `this ${kind} does not match --resource-label-selector ${selector.text}`;
  }
}
