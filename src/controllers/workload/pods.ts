import { BASELINE_ANNOTATION } from "../../api/annotations/restart.ts";
import type { KubeObject } from "../../api/object.ts";
import { CLAIM, type Claim, SERVICE, type Service } from "../../api/kinds/core.ts";
import type { PodTemplate } from "../../api/kinds/pod_template.ts";
import { mayHoldValues, POD, type Pod } from "../../api/kinds/pods.ts";
import type { Ref } from "../../api/ref.ts";
import { type Consumer, idOf, refIn } from "../../model/workload/consumer.ts";
import { listed } from "../../model/workload/follow.ts";
import { declaredOwners, isOwnedFrom, ownerIds } from "../../model/workload/owners.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Index } from "../../runtime/cache/store.ts";
import type { Context } from "../../runtime/reconciler.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import { Adoptions } from "./adoptions.ts";
import type { History } from "./history.ts";
import { type Environment, selects } from "./inspect.ts";
import type { SeenPod } from "./proof.ts";
import { isTimely, stampedAt } from "./timeline.ts";

const JOB_NAME = "batch.kubernetes.io/job-name";

/** The caches of Pods, PersistentVolumeClaims and Services, which tell what a workload runs on and why it is not healthy. */
export class Pods {
  readonly informer: Informer<Pod>;
  readonly claims: Informer<Claim>;
  readonly services: Informer<Service>;
  readonly #podsBy: Index<Pod>;
  readonly #adoptions: Adoptions;
  /** Handed on from version to version. */
  readonly #sightings = new WeakMap<Pod, Omit<SeenPod, "pod">>();

  constructor(private readonly context: Context) {
    const { informers, clock, settings } = context;
    [this.informer, this.claims, this.services] = [informers.of(POD), informers.of(CLAIM), informers.of(SERVICE)];
    this.#podsBy = this.informer.store.index((pod) => {
      const { metadata: { namespace }, claims, ready, leaving } = pod;
      const ids = [...ownerIds(pod, settings), ...claims.map((claim) => `${CLAIM.kind}/${claim}`)];
      return [...ids.map((id) => `${namespace}/${id}`), ...ready && !leaving ? [namespace] : []];
    });
    this.#adoptions = new Adoptions(informers, this.informer, (ref) => this.#podsBy(`${ref.namespace}/${idOf(ref)}`));
    this.informer.store.subscribe((before, after) => {
      if (after === undefined || ownerIds(after, settings).length === 0) return;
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
    const { settings, informers } = this.context;
    const declared = declaredOwners(pod, settings).map((id) => refIn(pod.metadata.namespace, id));
    return [...declared.filter((ref) => informers.find(ref)), ...this.#adoptions.ownersOf(pod)];
  }

  /** A declared workload without pods may be scaled to zero, or its declaration may be wrong and find none. */
  notFound({ ref, ref: { namespace }, template, workload, rules }: Consumer): Condition | undefined {
    if (!workload?.declared || this.of(ref).some(({ leaving }) => !leaving)) return undefined;
    const { context: { settings, informers } } = this;
    const { group } = workload.declared.kind;
    const hasLabels = Object.keys(template.labels).length > 0;
    // A workload that keywake does not follow, and that has the template's labels, may have been made for this one.
    const isOther = (owner: KubeObject) =>
      "declared" in owner ||
      (!isOwnedFrom(owner, group) && (!hasLabels || BASELINE_ANNOTATION in owner.metadata.annotations));
    const mayBeOwn = (pod: Pod) => {
      const owners = ownerIds(pod, settings).flatMap((id) => informers.find(refIn(namespace, id)) ?? []);
      if (JOB_NAME in pod.metadata.labels || owners.some(isOther)) return false;
      // Every pod resembles a template that reads nothing and has no labels, so then it takes another sign.
      return hasLabels || template.references.length > 0 || owners.length > 0 ||
        pod.customOwner?.includes(`.${group}/`) || listed(rules).ids.some((id) => id in pod.reads);
    };
    const pod = this.informer.store.within(namespace)
      .find((pod) => !pod.leaving && mayHoldValues(pod) && resembles(pod, template) && mayBeOwn(pod));
    const fix = "set podLabel in --workload-kinds to the label that has its name";
    return pod &&
      blocked("PodsNotFound", `keywake finds no pod of it, though ${pod.metadata.name} looks like one; ${fix}`);
  }

  /** A workload's pods that have not ended; absent if they cannot be read. `history` is only for the leader. */
  running(ref: Ref, history: History | undefined): SeenPod[] | undefined {
    if (!this.informer.inScope(ref.namespace)) return undefined;
    return this.of(ref).filter(({ ended }) => !ended).map((pod) => {
      const { createdSeenAt = history?.createdSeenAt, firstVersion, stampedAt, startSeenAt } =
        history && this.#sightings.get(pod) || {};
      return { pod, createdSeenAt, firstVersion, stampedAt, startSeenAt };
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

export function resembles({ metadata: { labels }, reads }: Pod, template: PodTemplate): boolean {
  return template.references.every((each) => idOf(each) in reads) &&
    Object.entries(template.labels).every(([key, value]) => labels[key] === value);
}
