import type { Pod } from "../../api/kinds/pods.ts";
import { DEPLOYMENT, ROLLOUT, type Workload } from "../../api/kinds/workloads.ts";
import { type Ref, refTo } from "../../api/ref.ts";
import { idOf, refIn } from "../../model/workload/consumer.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Informers } from "../../runtime/cache/informers.ts";

/**
 * A pod's workload is told from its ReplicaSet's name. But a ReplicaSet outlives `kubectl delete --cascade=orphan`, and
 * a workload of any name can adopt it. So where the named workload does not exist, the selectors decide.
 */
export class Adoptions {
  readonly #adopters: Informer<Workload>[];
  /** By namespace: the names of workloads, as `Deployment/web`, that have pods and may not exist. */
  readonly #missing = new Map<string, Set<string>>();

  constructor(informers: Informers, pods: Informer<Pod>, private readonly namedAfter: (owner: Ref) => Pod[]) {
    this.#adopters = [DEPLOYMENT, ROLLOUT].map((kind) => informers.of(kind));
    for (const { kind, store } of this.#adopters) {
      store.subscribe((before, after) => before && !after && this.#review(refTo(kind.kind, before)));
    }
    pods.store.subscribe((before, after) => {
      if (before?.owner === after?.owner) return;
      for (const pod of [before, after]) if (pod?.owner) this.#review(refIn(pod.metadata.namespace, pod.owner));
    });
  }

  /** The pods that a workload has taken over. */
  by(ref: Ref): Pod[] {
    const missing = this.#missing.get(ref.namespace);
    const workload = missing && this.#cacheOf(ref)?.get(ref.namespace, ref.name);
    if (!workload) return [];
    return [...missing].map((id) => refIn(ref.namespace, id))
      .filter((owner) => this.#review(owner) && owner.kind === ref.kind)
      .flatMap(this.namedAfter).filter((pod) => selects(workload, pod));
  }

  /** The workloads that a pod may belong to. */
  ownersOf(pod: Pod): Ref[] {
    if (pod.owner === undefined) return [];
    const named = refIn(pod.metadata.namespace, pod.owner);
    const cache = this.#cacheOf(named);
    if (cache === undefined || cache.get(named.namespace, named.name)) return [named];
    return cache.store.within(named.namespace).filter((each) => selects(each, pod)).map((each) =>
      refTo(named.kind, each)
    );
  }

  #cacheOf({ kind }: Ref): Informer<Workload> | undefined {
    return this.#adopters.find((informer) => informer.kind.kind === kind);
  }

  /** Notes whether a workload is missing, and says so. */
  #review(owner: Ref): boolean {
    const { namespace, name } = owner;
    const cache = this.#cacheOf(owner);
    const isMissing = cache !== undefined && !cache.get(namespace, name) && this.namedAfter(owner).length > 0;
    const missing = this.#missing.get(namespace);
    if (isMissing) this.#missing.set(namespace, (missing ?? new Set<string>()).add(idOf(owner)));
    else if (missing?.delete(idOf(owner)) && missing.size === 0) this.#missing.delete(namespace);
    return isMissing;
  }
}

/** The template's labels stand in for a selector that has only expressions. */
function selects({ matchLabels = {}, template }: Workload, { metadata: { labels } }: Pod): boolean {
  const terms = Object.entries(Object.keys(matchLabels).length > 0 ? matchLabels : template.labels);
  return terms.length > 0 && terms.every(([key, value]) => labels[key] === value);
}
