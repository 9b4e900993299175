import { CLAIM, type Claim, SERVICE, type Service } from "../../api/kinds/core.ts";
import { POD, type Pod } from "../../api/kinds/pods.ts";
import type { Ref } from "../../api/ref.ts";
import { idOf, refIn } from "../../model/workload/consumer.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Informers } from "../../runtime/cache/informers.ts";
import type { Index } from "../../runtime/cache/store.ts";
import { type Environment, selects } from "./inspect.ts";

/** The caches of Pods, PersistentVolumeClaims and Services, which tell why a workload is not healthy. */
export class Pods {
  readonly informer: Informer<Pod>;
  readonly claims: Informer<Claim>;
  readonly services: Informer<Service>;
  readonly #podsBy: Index<Pod>;

  constructor(informers: Informers) {
    [this.informer, this.claims, this.services] = [informers.of(POD), informers.of(CLAIM), informers.of(SERVICE)];
    this.#podsBy = this.informer.store.index(({ metadata: { namespace }, owner, claims, ready, leaving }) => [
      ...owner ? [`${namespace}/${owner}`] : [],
      ...claims.map((claim) => `${namespace}/${CLAIM.kind}/${claim}`),
      ...ready && !leaving ? [namespace] : [],
    ]);
  }

  get hasSynced(): boolean {
    return this.informer.hasSynced && this.claims.hasSynced && this.services.hasSynced;
  }

  /** The pods that a workload owns, or that use a PersistentVolumeClaim. */
  of(ref: Ref): Pod[] {
    return this.informer.inScope(ref.namespace) ? this.#podsBy(`${ref.namespace}/${idOf(ref)}`) : [];
  }

  environmentOf(ref: Ref): Omit<Environment, "contentOf"> {
    const { namespace } = ref;
    return {
      pods: () => this.of(ref),
      claimPhase: (name) =>
        this.claims.inScope(namespace) ? this.claims.get(namespace, name)?.status.phase ?? null : undefined,
      services: () =>
        this.informer.inScope(namespace) && this.services.inScope(namespace)
          ? this.services.store.within(namespace)
          : [],
      hasReadyPod: (service) => this.#podsBy(namespace).some(({ metadata }) => selects(service, metadata.labels)),
    };
  }
}

export function ownerOf({ owner, metadata }: Pod): Ref[] {
  return owner === undefined ? [] : [refIn(metadata.namespace, owner)];
}
