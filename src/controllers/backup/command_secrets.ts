// The Secrets that a configuration's dump and drill commands read.
import { SECRET } from "../../api/kinds/core.ts";
import { RESTIC_JOB_LABEL } from "../../api/kinds/pods.ts";
import { type Ref, refTo } from "../../api/ref.ts";
import { BACKUP_CONFIGURATION, type BackupConfiguration } from "../../api/resources/backup_configuration.ts";
import { isAlive } from "../../model/backup/run.ts";
import { blocked, type Condition, CURRENT, type ObjectCondition, pending } from "../../runtime/result.ts";
import type { ObservedRepository } from "./observed.ts";

export function commandSecretsOf({ spec }: BackupConfiguration): string[] {
  const variables = [...spec?.dump?.env ?? [], ...spec?.drill?.env ?? []];
  return [...new Set(variables.flatMap(({ valueFrom }) => valueFrom?.secretKeyRef?.name ?? []))];
}

/** The links that put the configuration in each of those Secrets' traces. */
export function secretLinks(configuration: BackupConfiguration): { object: Ref; source: Ref }[] {
  const object = refTo(BACKUP_CONFIGURATION.kind, configuration);
  return commandSecretsOf(configuration).map((name) => ({ object, source: { ...object, kind: SECRET.kind, name } }));
}

/** Why the dump's pod could not start, if a Secret is the cause. */
export function missingCommandSecret(
  { spec }: BackupConfiguration,
  { secrets }: ObservedRepository,
): Condition | undefined {
  const { name } = spec?.dump?.env?.map(({ valueFrom }) => valueFrom?.secretKeyRef)
    .find((ref) => ref && !ref.optional && !secrets.has(ref.name)) ?? {};
  if (name !== undefined) {
    return blocked("SecretMissing", `Secret ${name} does not exist; create it, or correct dump.env`);
  }
}

/** Each run reads its Secrets afresh, so only a pod that is older than the last write can hold an earlier value. */
export function secretConditions(configuration: BackupConfiguration, context: ObservedRepository): ObjectCondition[] {
  return secretLinks(configuration).map((link) => {
    const { name } = link.source;
    const writtenAt = context.secrets.get(name)?.writtenAt ?? Infinity;
    const job = context.pods.find((pod) =>
      RESTIC_JOB_LABEL in pod.metadata.labels && isAlive(pod) && `${SECRET.kind}/${name}` in pod.reads &&
      pod.createdAt <= writtenAt
    )?.metadata.labels[RESTIC_JOB_LABEL];
    return {
      ...link,
      ...job
        ? pending("JobRunning", `Job ${job} may have started with the earlier value, and has yet to end`)
        : CURRENT,
    };
  });
}
