import { CLAIM, type Claim } from "../../api/kinds/claim.ts";
import { POD, type Pod } from "../../api/kinds/pods.ts";
import { SERVICE, type Service } from "../../api/kinds/service.ts";
import type { Ref } from "../../api/ref.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Informers } from "../../runtime/cache/informers.ts";
import type { Index } from "../../runtime/cache/store.ts";
import { idOf, refIn } from "./consumer.ts";
import { selects, type Surroundings } from "./inspect.ts";

/** The caches of Pods, claims and Services. They are large, so they run only while some workload has opted in. */
export class PodWatches {
  readonly pods: Informer<Pod>;
  readonly claims: Informer<Claim>;
  readonly services: Informer<Service>;
  readonly #podsBy: Index<Pod>;

  constructor(informers: Informers) {
    [this.pods, this.claims, this.services] = [informers.of(POD), informers.of(CLAIM), informers.of(SERVICE)];
    this.#podsBy = this.pods.store.index(({ metadata: { namespace }, owner, claims, ready, leaving }) => [
      ...owner ? [`${namespace}/${owner}`] : [],
      ...claims.map((claim) => `${namespace}/${CLAIM.kind}/${claim}`),
      ...ready && !leaving ? [namespace] : [],
    ]);
  }

  get hasSynced(): boolean {
    return this.pods.hasSynced && this.claims.hasSynced && this.services.hasSynced;
  }

  /** The pods that a workload owns, or that use a claim. */
  podsOf(ref: Ref): Pod[] {
    return this.pods.inScope(ref.namespace) ? this.#podsBy(`${ref.namespace}/${idOf(ref)}`) : [];
  }

  ownerOf({ owner, metadata }: Pod): Ref[] {
    return owner === undefined ? [] : [refIn(metadata.namespace, owner)];
  }

  around(ref: Ref): Omit<Surroundings, "contentOf"> {
    const { namespace } = ref;
    return {
      pods: () => this.podsOf(ref),
      claimPhase: (name) =>
        this.claims.inScope(namespace) ? this.claims.get(namespace, name)?.status.phase ?? null : undefined,
      services: () =>
        this.pods.inScope(namespace) && this.services.inScope(namespace) ? this.services.store.within(namespace) : [],
      hasReadyPod: (service) => this.#podsBy(namespace).some(({ metadata }) => selects(service, metadata.labels)),
    };
  }
}
