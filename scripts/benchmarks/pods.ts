import type { ControlPlane } from "./control_plane.ts";
import type { templateOf } from "./workloads.ts";

const HASH = "5d8f7c9b6d";

interface Replica {
  namespace: string;
  app: string;
  replica: number;
}

export function podPath({ namespace, app, replica }: Replica): string {
  return `/api/v1/namespaces/${namespace}/pods/${app}-${HASH}-${replica}`;
}

/** Does what the controller manager and a kubelet would for one replica of a Deployment. */
export async function runPod(
  plane: ControlPlane,
  { namespace, app, replica }: Replica,
  { metadata, spec }: ReturnType<typeof templateOf>,
): Promise<void> {
  const pods = `/api/v1/namespaces/${namespace}/pods`;
  const labels = { ...metadata.labels, "pod-template-hash": HASH };
  const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", name: `${app}-${HASH}`, uid: crypto.randomUUID() };
  const name = `${owner.name}-${replica}`;
  await plane.create(pods, { metadata: { name, labels, ownerReferences: [{ ...owner, controller: true }] }, spec });

  const now = new Date().toISOString();
  const conditions = ["PodScheduled", "Initialized", "PodReadyToStartContainers", "ContainersReady", "Ready"]
    .map((type) => ({ type, status: "True", lastTransitionTime: now }));
  const containerStatuses = spec.containers.map(({ name, image }) => (
    { name, image, imageID: image, ready: true, restartCount: 0, state: { running: { startedAt: now } } }
  ));
  const status = { phase: "Running", startTime: now, conditions, containerStatuses };
  await plane.patch(`${podPath({ namespace, app, replica })}/status`, { status });
}
