import { CLAIM, type Claim, SERVICE, type Service } from "../../api/kinds/core.ts";
import { POD, type Pod } from "../../api/kinds/pods.ts";
import type { Ref } from "../../api/ref.ts";
import { idOf } from "../../model/workload/consumer.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Index } from "../../runtime/cache/store.ts";
import type { Context } from "../../runtime/reconciler.ts";
import { Adoptions } from "./adoptions.ts";
import type { History } from "./history.ts";
import { type Environment, selects } from "./inspect.ts";
import type { SeenPod } from "./proof.ts";
import { isTimely, stampedAt } from "./timeline.ts";

/** The caches of Pods, PersistentVolumeClaims and Services, which tell what a workload runs on and why it is not healthy. */
export class Pods {
  readonly informer: Informer<Pod>;
  readonly claims: Informer<Claim>;
  readonly services: Informer<Service>;
  readonly #podsBy: Index<Pod>;
  readonly #adoptions: Adoptions;
  /** Handed on from version to version. */
  readonly #sightings = new WeakMap<Pod, Omit<SeenPod, "pod">>();

  constructor({ informers, clock }: Context) {
    [this.informer, this.claims, this.services] = [informers.of(POD), informers.of(CLAIM), informers.of(SERVICE)];
    this.#podsBy = this.informer.store.index(({ metadata: { namespace }, owner, claims, ready, leaving }) => [
      ...owner ? [`${namespace}/${owner}`] : [],
      ...claims.map((claim) => `${namespace}/${CLAIM.kind}/${claim}`),
      ...ready && !leaving ? [namespace] : [],
    ]);
    this.#adoptions = new Adoptions(informers, this.informer, (ref) => this.#podsBy(`${ref.namespace}/${idOf(ref)}`));
    this.informer.store.subscribe((before, after) => {
      if (after?.owner === undefined) return;
      const same = before?.metadata.uid === after.metadata.uid ? before : undefined;
      const earlier = same && this.#sightings.get(same);
      const isNew = !same && this.informer.streaming;
      const hadStarted = same?.startedBy !== undefined && same.restarts === after.restarts;
      this.#sightings.set(after, {
        createdSeenAt: isNew && isTimely(after.createdAt, clock) ? clock.monotonic() : earlier?.createdSeenAt,
        firstVersion: isNew ? after.metadata.resourceVersion : earlier?.firstVersion,
        stampedAt: same ? earlier?.stampedAt : stampedAt(after.stamp, clock),
        startSeenAt: hadStarted ? earlier?.startSeenAt : clock.monotonic(),
      });
    });
  }

  get hasSynced(): boolean {
    return this.informer.hasSynced && this.claims.hasSynced && this.services.hasSynced;
  }

  /** The pods that a workload owns, or that use a PersistentVolumeClaim. */
  of(ref: Ref): Pod[] {
    if (!this.informer.inScope(ref.namespace)) return [];
    return [...this.#podsBy(`${ref.namespace}/${idOf(ref)}`), ...this.#adoptions.by(ref)];
  }

  ownersOf(pod: Pod): Ref[] {
    return this.#adoptions.ownersOf(pod);
  }

  /** A workload's pods that have not ended; absent if they cannot be read. `history` is only for the leader. */
  running(ref: Ref, history: History | undefined): SeenPod[] | undefined {
    if (!this.informer.inScope(ref.namespace)) return undefined;
    return this.of(ref).filter(({ ended }) => !ended).map((pod) => {
      const { createdSeenAt = history?.createdSeenAt, ...rest } = history && this.#sightings.get(pod) || {};
      return { pod, createdSeenAt, ...rest };
    }).sort((a, b) => a.pod.metadata.name < b.pod.metadata.name ? -1 : 1);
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
