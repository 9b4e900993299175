// Which workloads a pod belongs to, as `Deployment/web`. A declared kind may create its pods through Deployments.
import type { Pod } from "../../api/kinds/pods.ts";
import type { KubeObject, StringMap } from "../../api/object.ts";
import type { Settings } from "../../api/settings.ts";

type Declaring = Pick<Settings, "workloadKinds">;

export function declaredOwners(
  { customOwner, metadata: { labels } }: Pick<Pod, "customOwner" | "metadata">,
  { workloadKinds = [] }: Declaring,
): string[] {
  return workloadKinds.flatMap(({ kind, podLabel }) => {
    if (podLabel === undefined) return customOwner?.startsWith(`${kind}/`) ? customOwner : [];
    return labels[podLabel] ? `${kind}/${labels[podLabel]}` : [];
  });
}

/** A label never takes a pod from the workload that owns it, so a pod may have several owners. */
export function ownerIds(pod: Pod, settings: Declaring): string[] {
  return [...declaredOwners(pod, settings), ...pod.owner ? [pod.owner] : []];
}

export function isOwnedFrom({ metadata: { ownerReferences = [] } }: KubeObject, group: string): boolean {
  return ownerReferences.some(({ apiVersion }) => apiVersion?.startsWith(`${group}/`));
}

/** The workload of a declared kind that has made this one, as a Knative Service makes a Deployment for each revision. */
export function parentOf(
  object: KubeObject & { template: { labels: StringMap } },
  { workloadKinds = [] }: Declaring,
): string | undefined {
  for (const { kind, group, podLabel } of "declared" in object ? [] : workloadKinds) {
    const name = podLabel && object.template.labels[podLabel];
    if (name && isOwnedFrom(object, group)) return `${kind}/${name}`;
  }
}
