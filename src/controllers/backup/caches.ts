import { CLAIM, SECRET, SERVICE_ACCOUNT } from "../../api/kinds/core.ts";
import { JOB } from "../../api/kinds/jobs.ts";
import { POD, RESTIC_JOB_LABEL } from "../../api/kinds/pods.ts";
import type { KubeObject } from "../../api/object.ts";
import type { NamespacedName } from "../../api/ref.ts";
import { BACKED_UP_WORKLOADS, BACKUP_CONFIGURATION } from "../../api/resources/backup_configuration.ts";
import type { PodSettings } from "../../api/resources/backup_fields.ts";
import { BACKUP_SESSION } from "../../api/resources/backup_session.ts";
import { REPOSITORY, type Repository } from "../../api/resources/repository.ts";
import type { Resource } from "../../api/resources/resource.ts";
import { RESTORE_SESSION } from "../../api/resources/restore_session.ts";
import { locationOf } from "../../model/backup/location.ts";
import { GROUP_LABEL } from "../../model/backup/names.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Informers } from "../../runtime/cache/informers.ts";
import { type Watch, watch } from "../../runtime/reconciler.ts";
import { commandSecretsOf } from "./command_secrets.ts";
import { type NamespaceObjects, repositoryOf } from "./observed.ts";
import { keptNameOf } from "./passwords.ts";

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

function groupOf({ metadata, spec }: Repository): string | undefined {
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
  const accounts = informers.of(SERVICE_ACCOUNT);
  const naming = ({ spec }: Resource<PodSettings>) => spec?.serviceAccountName ? ["account"] : [];
  const namers = [repositories, configurations, restores].map(({ informer }) => informer.store.index(naming));
  const namesAccount = () => namers.some((lookup) => lookup("account").length > 0);
  return {
    repositories,
    configurations,
    sessions,
    restores,
    pvcs,
    pods,
    jobs,
    secrets,
    workloads,
    accounts,
    namesAccount,
  };
}

export function objectsIn(caches: BackupCaches, namespace: string): NamespaceObjects {
  const configurations = caches.configurations.in(namespace);
  const workloads = configurations.flatMap(({ spec }) => spec?.target ?? []).map(({ kind, name }) =>
    [`${kind}/${name}`, caches.workloads.find((each) => each.kind.kind === kind)?.get(namespace, name)] as const
  );
  const secrets = configurations.flatMap(commandSecretsOf).flatMap((name) => caches.secrets.get(namespace, name) ?? []);
  const { accounts } = caches;
  return {
    configurations,
    sessions: caches.sessions.in(namespace),
    restores: caches.restores.in(namespace),
    pvcs: caches.pvcs.in(namespace),
    pods: caches.pods.in(namespace),
    jobs: caches.jobs.in(namespace),
    workloads: new Map(workloads),
    secrets: new Map(secrets.map((secret) => [secret.metadata.name, secret])),
    accounts: accounts.inScope(namespace)
      ? accounts.store.within(namespace)
      : accounts.held && accounts.hasSynced
      ? "forbidden"
      : "syncing",
  };
}

/**
 * A queue key is a location group, with every Repository there and all that uses them, so that one decision sees all
 * the Jobs that could conflict. A Repository that is missing or invalid has the queue key `namespace/name`.
 */
function keyOf({ repositories }: BackupCaches, namespace: string, name = ""): string {
  const repository = repositories.informer.get(namespace, name);
  return (repository && groupOf(repository)) ?? `${namespace}/${name}`;
}

/** The Repositories, which may not exist, that a queue key stands for. */
export function repositoriesAt(caches: BackupCaches, key: string): NamespacedName[] {
  const [namespace = "", name] = key.split("/");
  if (name !== undefined) return keyOf(caches, namespace, name) === key ? [{ namespace, name }] : [];
  return caches.repositories.at(key).map(({ metadata }) => metadata).sort((a, b) => a.uid.localeCompare(b.uid));
}

export function watchesOf(caches: BackupCaches): Watch[] {
  const { repositories, configurations, sessions, restores, secrets, pvcs, pods, jobs, workloads } = caches;
  const required = true;
  // The caches of pods, Jobs, PVCs and workloads are large, so they run only while there is a backup resource.
  const inUse = () =>
    [repositories, configurations, sessions, restores].some(({ informer }) => !informer.store.isEmpty);
  // Sessions wait for each other across Repositories, so an event concerns every queue key of its namespace.
  const nearby = ({ metadata: { namespace } }: KubeObject) => {
    const names = [
      ...repositories.in(namespace).map(({ metadata }) => metadata.name),
      ...[...configurations.in(namespace), ...restores.in(namespace)].map(({ spec }) => spec?.repository ?? ""),
    ];
    return [...new Set(names)].map((name) => keyOf(caches, namespace, name));
  };
  const using = (each: KubeObject, name?: string) => [keyOf(caches, each.metadata.namespace, name), ...nearby(each)];
  const labelled = (each: KubeObject) => [each.metadata.labels[GROUP_LABEL] ?? [], nearby(each)].flat();
  return [
    watch({
      informer: repositories.informer,
      required,
      keys: (each) => [groupOf(each) ?? [], `${each.metadata.namespace}/${each.metadata.name}`].flat(),
    }),
    watch({
      informer: configurations.informer,
      required,
      keys: (each) => [...using(each, each.spec?.repository), `${each.metadata.namespace}/`],
    }),
    watch({
      informer: sessions.informer,
      required,
      keys: (each) => using(each, repositoryOf(each, configurations.in(each.metadata.namespace))),
    }),
    watch({ informer: restores.informer, required, keys: (each) => using(each, each.spec?.repository) }),
    watch({
      informer: secrets,
      keys: ({ metadata: { namespace, name } }) => [
        ...repositories.in(namespace)
          .filter((each) => each.spec && [each.spec.secretRef.name, keptNameOf(each, each.spec)].includes(name))
          .flatMap((each) => groupOf(each) ?? []),
        ...configurations.in(namespace).filter((each) => commandSecretsOf(each).includes(name))
          .map(({ spec }) => keyOf(caches, namespace, spec?.repository)),
      ],
    }),
    watch({ informer: caches.accounts, while: caches.namesAccount, keys: nearby }),
    watch({ informer: pvcs.informer, while: inUse, keys: nearby }),
    watch({ informer: pods.informer, while: inUse, keys: (pod) => pod.use ? labelled(pod) : [] }),
    watch({
      informer: jobs.informer,
      while: inUse,
      keys: (job) => GROUP_LABEL in job.metadata.labels ? labelled(job) : [],
    }),
    ...workloads.map((informer) =>
      watch({
        informer,
        while: inUse,
        keys: ({ metadata: { namespace, name } }) =>
          configurations.in(namespace)
            .filter(({ spec }) => spec?.target?.kind === informer.kind.kind && spec.target.name === name)
            .map(({ spec }) => keyOf(caches, namespace, spec?.repository)),
      })
    ),
  ];
}
