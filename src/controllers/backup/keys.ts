import type { KubeObject } from "../../api/object.ts";
import type { NamespacedName } from "../../api/ref.ts";
import type { Repository } from "../../api/resources/repository.ts";
import { type Watch, watch } from "../../runtime/reconciler.ts";
import { Caches, groupOf } from "./caches.ts";
import { keptNameOf } from "./secrets.ts";
import { GROUP_LABEL } from "./traffic.ts";
import { repositoryOf } from "./world.ts";

/**
 * A key is a group of locations, with every Repository there and all that uses them, so that one decision sees all
 * the Jobs that could get in each other's way. What has no valid Repository has the key `namespace/name` of that one.
 */
export class Keys {
  constructor(private readonly caches: Caches) {}

  watches(): Watch[] {
    const { caches, caches: { repositories, configurations, sessions, restores } } = this;
    const required = true;
    const inUse = () => caches.inUse;
    const nearby = ({ metadata }: KubeObject) => this.#keysIn(metadata.namespace);
    const using = (object: KubeObject, name = "") => [this.#keyOf(object.metadata.namespace, name), ...nearby(object)];
    const atWork = (object: KubeObject) => [object.metadata.labels[GROUP_LABEL] ?? [], nearby(object)].flat();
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
      watch({ informer: caches.secrets, keys: (secret) => this.#keysForSecret(secret) }),
      watch({ informer: caches.claims.informer, while: inUse, keys: nearby }),
      watch({ informer: caches.pods.informer, while: inUse, keys: (pod) => pod.use ? atWork(pod) : [] }),
      watch({
        informer: caches.jobs.informer,
        while: inUse,
        keys: (job) => GROUP_LABEL in job.metadata.labels ? atWork(job) : [],
      }),
      ...caches.workloads.map((informer) =>
        watch({
          informer,
          while: inUse,
          keys: ({ metadata: { namespace, name } }) =>
            configurations.in(namespace).flatMap(({ spec }) =>
              spec?.target.kind === informer.kind.kind && spec.target.name === name
                ? [this.#keyOf(namespace, spec.repository)]
                : []
            ),
        })
      ),
    ];
  }

  /** The Repositories, which may not exist, that a key stands for. */
  placesOf(key: string): NamespacedName[] {
    const [namespace = "", name] = key.split("/");
    if (name !== undefined) return this.#keyOf(namespace, name) === key ? [{ namespace, name }] : [];
    return this.caches.repositories.at(key).map(({ metadata }) => metadata)
      .sort((a, b) => a.uid.localeCompare(b.uid));
  }

  #keyOf(namespace: string, name: string): string {
    const repository = this.caches.repositories.informer.get(namespace, name);
    return (repository && groupOf(repository)) ?? `${namespace}/${name}`;
  }

  /** Sessions wait for each other across Repositories, so what happens in a namespace concerns all of its keys. */
  #keysIn(namespace: string): string[] {
    const { repositories, configurations, restores } = this.caches;
    const names = [
      ...repositories.in(namespace).map(({ metadata }) => metadata.name),
      ...[...configurations.in(namespace), ...restores.in(namespace)].map(({ spec }) => spec?.repository ?? ""),
    ];
    return [...new Set(names)].map((name) => this.#keyOf(namespace, name));
  }

  #keysForSecret({ metadata: { namespace, name } }: KubeObject): string[] {
    const uses = (each: Repository) =>
      each.spec && [each.spec.secretRef.name, keptNameOf(each, each.spec)].includes(name);
    return this.caches.repositories.in(namespace).filter(uses).flatMap((each) => groupOf(each) ?? []);
  }
}
