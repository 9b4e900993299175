import { type Pod, RESTIC_JOB_LABEL } from "../../api/kinds/pods.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import { isAlive } from "./run.ts";
import { named, type Surroundings } from "./world.ts";

/** Where a Job has to run. With no node, the scheduler follows the volumes' own affinity. */
export interface Placement {
  node?: string;
  tolerations?: unknown[];
}

/** The pods, other than keywake's, that use a claim or are about to. */
export function usersOf({ pods }: Surroundings, claim: string): Pod[] {
  return pods.filter((pod) => pod.claims.includes(claim) && isAlive(pod) && !(RESTIC_JOB_LABEL in pod.metadata.labels));
}

export function isShared(around: Surroundings, claim: string): boolean {
  return named(around.claims, claim)?.spec.accessModes.some((mode) => mode.endsWith("Many")) ?? false;
}

/** Puts a Job beside the present users of its claims, or says why it cannot mount them. */
export function place(around: Surroundings, claims: (string | undefined)[]): Placement | Condition {
  let placement: Placement = {};
  for (const name of claims.filter((claim) => claim !== undefined)) {
    const claim = named(around.claims, name);
    if (claim === undefined || claim.metadata.deletionTimestamp !== undefined) {
      return blocked("ClaimNotFound", `Claim ${name} ${claim ? "is being deleted" : "does not exist"}; create it`);
    }
    if (claim.spec.volumeMode === "Block") {
      return blocked("BlockVolume", `Claim ${name} is a raw block device, and keywake copies files; use CSI snapshots`);
    }
    const user = usersOf(around, name).find(({ use }) => use?.node);
    if (user?.use === undefined || isShared(around, name)) continue;
    if (claim.spec.accessModes.includes("ReadWriteOncePod")) {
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
