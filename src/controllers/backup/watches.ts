import type { KubeObject } from "../../api/object.ts";
import type { NamespacedName } from "../../api/ref.ts";
import { type Watch, watch } from "../../runtime/reconciler.ts";
import { type BackupCaches, groupOf } from "./caches.ts";
import { GROUP_LABEL } from "./names.ts";
import { repositoryOf } from "./observed.ts";
import { keptNameOf } from "./passwords.ts";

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
      keys: ({ metadata: { namespace, name } }) =>
        repositories.in(namespace)
          .filter((each) => each.spec && [each.spec.secretRef.name, keptNameOf(each, each.spec)].includes(name))
          .flatMap((each) => groupOf(each) ?? []),
    }),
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
            .filter(({ spec }) => spec?.target.kind === informer.kind.kind && spec.target.name === name)
            .map(({ spec }) => keyOf(caches, namespace, spec?.repository)),
      })
    ),
  ];
}
