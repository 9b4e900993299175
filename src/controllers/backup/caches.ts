import { CLAIM, SECRET } from "../../api/kinds/core.ts";
import { JOB } from "../../api/kinds/jobs.ts";
import { POD, RESTIC_JOB_LABEL } from "../../api/kinds/pods.ts";
import type { KubeObject } from "../../api/object.ts";
import { BACKED_UP_WORKLOADS, BACKUP_CONFIGURATION } from "../../api/resources/backup_configuration.ts";
import { BACKUP_SESSION } from "../../api/resources/backup_session.ts";
import { REPOSITORY, type Repository } from "../../api/resources/repository.ts";
import { RESTORE_SESSION } from "../../api/resources/restore_session.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Informers } from "../../runtime/cache/informers.ts";
import { locationOf } from "./location.ts";
import { GROUP_LABEL } from "./names.ts";
import type { NamespaceObjects } from "./observed.ts";

/** Indexes a cache by namespace and by location group. */
function indexed<T extends KubeObject>(
  informer: Informer<T>,
  isRelevant: (object: T) => boolean = () => true,
  groupOf: (object: T) => string | undefined = ({ metadata }) => metadata.labels[GROUP_LABEL],
) {
  const lookup = informer.store.index((object) =>
    isRelevant(object) ? [object.metadata.namespace, `/${groupOf(object) ?? ""}`] : []
  );
  return { informer, in: lookup, at: (group: string) => lookup(`/${group}`) };
}

export function groupOf({ metadata, spec }: Repository): string | undefined {
  return spec && locationOf(metadata.namespace, spec).group;
}

export type BackupCaches = ReturnType<typeof backupCaches>;

export function backupCaches(informers: Informers) {
  const repositories = indexed(informers.of(REPOSITORY), undefined, groupOf);
  const configurations = indexed(informers.of(BACKUP_CONFIGURATION));
  const sessions = indexed(informers.of(BACKUP_SESSION));
  const restores = indexed(informers.of(RESTORE_SESSION));
  const pvcs = indexed(informers.of(CLAIM));
  const pods = indexed(informers.of(POD), ({ use }) => use !== undefined);
  const jobs = indexed(informers.of(JOB), ({ metadata }) => RESTIC_JOB_LABEL in metadata.labels);
  const secrets = informers.of(SECRET);
  const workloads = BACKED_UP_WORKLOADS.map((kind) => informers.of(kind));
  return { repositories, configurations, sessions, restores, pvcs, pods, jobs, secrets, workloads };
}

export function objectsIn(caches: BackupCaches, namespace: string): NamespaceObjects {
  const configurations = caches.configurations.in(namespace);
  const workloads = configurations.flatMap(({ spec }) => spec?.target ?? []).map(({ kind, name }) =>
    [`${kind}/${name}`, caches.workloads.find((each) => each.kind.kind === kind)?.get(namespace, name)] as const
  );
  return {
    configurations,
    sessions: caches.sessions.in(namespace),
    restores: caches.restores.in(namespace),
    pvcs: caches.pvcs.in(namespace),
    pods: caches.pods.in(namespace),
    jobs: caches.jobs.in(namespace),
    workloads: new Map(workloads),
  };
}
