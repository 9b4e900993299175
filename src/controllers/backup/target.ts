import { CLAIM } from "../../api/kinds/core.ts";
import type { BackupConfiguration } from "../../api/resources/backup_configuration.ts";
import { dumpName, named } from "../../model/backup/names.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import { missingCommandSecret } from "./command_secrets.ts";
import { type ObservedRepository } from "./observed.ts";

/** A session's status has to fit in one object. */
const MOST_VOLUMES = 500;

/** The PVCs that a configuration's target stands for now, or its `dumpName`, or why there are none. */
export function claimsOf(observed: ObservedRepository, configuration: BackupConfiguration): string[] | Condition {
  if (!configuration.spec?.target) {
    return missingCommandSecret(configuration, observed) ?? [dumpName(configuration.metadata.name)];
  }
  const { kind, name } = configuration.spec.target;
  const workload = kind === CLAIM.kind ? undefined : observed.workloads.get(`${kind}/${name}`);
  if (kind === CLAIM.kind ? !named(observed.pvcs, name) : !workload) {
    return blocked("TargetNotFound", `${kind} ${name} does not exist; create it, or correct spec.target`);
  }
  const claims = new Set(workload ? workload.template.claims : [name]);
  const { names = [], first = 0 } = workload?.claimTemplates ?? {};
  for (const stem of names.map((template) => `${template}-${name}-`)) {
    const replicas = Math.min(workload?.pods.desired ?? 0, MOST_VOLUMES + 1);
    for (let ordinal = first; ordinal < first + replicas; ordinal++) claims.add(stem + ordinal);
    // Include the PVCs of replicas that were scaled down, since their data is used again on a scale-up.
    for (const { metadata } of observed.pvcs) {
      const isReplicas = metadata.name.startsWith(stem) && /^\d+$/.test(metadata.name.slice(stem.length));
      if (isReplicas && metadata.deletionTimestamp === undefined) claims.add(metadata.name);
    }
  }
  claims.delete(observed.repository?.spec?.pvc?.name ?? "");
  if (claims.size === 0) {
    return blocked("NoVolumes", `${kind} ${name} has no claim to back up; the Repository's own does not count`);
  }
  if (claims.size <= MOST_VOLUMES) return [...claims].sort();
  return blocked("TooManyVolumes", `${kind} ${name} has over ${MOST_VOLUMES} claims; target single claims`);
}
