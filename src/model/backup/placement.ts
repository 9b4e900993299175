import type { Claim } from "../../api/kinds/core.ts";
import { type Pod, RESTIC_JOB_LABEL } from "../../api/kinds/pods.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import { named } from "./names.ts";
import { isAlive } from "./run.ts";

interface Users {
  pvcs: Claim[];
  pods: Pod[];
}

/** Where a Job has to run. With no node, the scheduler follows the volumes' own affinity. */
export interface Placement {
  node?: string;
  tolerations?: unknown[];
}

/** The pods, other than keywake's, that use a PVC or are about to. */
export function usersOf({ pods }: Users, claim: string): Pod[] {
  return pods.filter((pod) => pod.claims.includes(claim) && isAlive(pod) && !(RESTIC_JOB_LABEL in pod.metadata.labels));
}

export function isShared(objects: Users, claim: string): boolean {
  return named(objects.pvcs, claim)?.spec.accessModes.some((mode) => mode.endsWith("Many")) ?? false;
}

/** Puts a Job beside the current users of its PVCs, or says why it cannot mount them. */
export function placementFor(objects: Users, claims: (string | undefined)[]): Placement | Condition {
  let placement: Placement = {};
  for (const name of claims.filter((claim) => claim !== undefined)) {
    const pvc = named(objects.pvcs, name);
    if (pvc === undefined || pvc.metadata.deletionTimestamp !== undefined) {
      return blocked("ClaimNotFound", `Claim ${name} ${pvc ? "is being deleted" : "does not exist"}; create it`);
    }
    if (pvc.spec.volumeMode === "Block") {
      return blocked("BlockVolume", `Claim ${name} is a raw block device, and keywake copies files; use CSI snapshots`);
    }
    const user = usersOf(objects, name).find(({ use }) => use?.node);
    if (user?.use === undefined || isShared(objects, name)) continue;
    if (pvc.spec.accessModes.includes("ReadWriteOncePod")) {
      const message = `Claim ${name} is ReadWriteOncePod, and pod ${user.metadata.name} uses it; stop that pod, ` +
        "or use a ReadWriteOnce claim";
      return blocked("VolumeInUse", message);
    }
    if (placement.node !== undefined && placement.node !== user.use.node) {
      const message = `Claims ${claims.join(" and ")} are in use on different nodes, so no pod can mount both; ` +
        "stop the pod that uses the Repository's claim";
      return blocked("VolumeInUse", message);
    }
    placement = { node: user.use.node, tolerations: user.use.tolerations };
  }
  return placement;
}
