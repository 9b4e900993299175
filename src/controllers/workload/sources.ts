import { DATA_KINDS, dataKindNamed } from "../../api/kinds/core.ts";
import { type KubeObject, secondOf } from "../../api/object.ts";
import { type Ref, refTo, sameRef } from "../../api/ref.ts";
import { isLost, type Lineage, lineageOf, type Link, upstreamOf } from "../../model/lineage.ts";
import { isFrozen } from "../../model/mirror/repair.ts";
import { lagsIn } from "../../model/staging/copies.ts";
import { isLastGood } from "../../model/staging/last_good.ts";
import { type Consumer, idOf, refIn } from "../../model/workload/consumer.ts";
import { type Followed, followedBy } from "../../model/workload/follow.ts";
import { policiesOn, type RolloutPolicy } from "../../model/workload/rollout_policy.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Context } from "../../runtime/reconciler.ts";
import { MOST_FOLLOWED } from "./baseline.ts";
import type { Existing } from "./entry.ts";
import { Timeline } from "./timeline.ts";

/** The Secrets and ConfigMaps that workloads read, with what their watch events have shown. */
export class Sources {
  readonly informers: Informer[];
  readonly lineage: Lineage;
  readonly #justCreated = new WeakSet<KubeObject>();
  readonly #timeline: Timeline;

  constructor(private readonly caches: Context, hasConsumers: () => boolean) {
    this.lineage = lineageOf(caches);
    this.informers = DATA_KINDS.map((kind) => caches.informers.of(kind));
    for (const informer of this.informers) {
      informer.store.subscribe((before, after) => {
        if (after && !before && informer.inScope(after.metadata.namespace)) this.#justCreated.add(after);
      });
    }
    this.#timeline = new Timeline(caches, this.informers, hasConsumers);
  }

  content({ ref, object }: Link): Promise<Fingerprint> {
    return this.caches.contents.fingerprint(dataKindNamed(ref.kind), object);
  }

  /** `remembered`: with what this process alone has seen of it. */
  async read(ref: Ref, remembered = false): Promise<Existing | undefined> {
    const object = this.lineage.find(ref);
    if (object === undefined) return undefined;
    const content = await this.content({ ref, object });
    const versions = this.#timeline.of(object, content, remembered);
    // A restart that overtook the mark would make pods that cannot be told from older ones.
    await versions[0].mark?.pending;
    return {
      content,
      versions,
      uid: object.metadata.uid,
      resourceVersion: object.metadata.resourceVersion,
      createdAt: secondOf(object.metadata.creationTimestamp) ?? 0,
      writtenAt: object.writtenAt,
      justCreated: remembered && this.wasJustCreated(object),
    };
  }

  /** Whether this process saw the object appear, and not change since. */
  wasJustCreated(object: KubeObject): boolean {
    return this.#justCreated.has(object);
  }

  followedBy(consumer: Consumer): Followed[] {
    const { namespace } = consumer.ref;
    const annotationsOf = (id: string) => this.lineage.find(refIn(namespace, id))?.metadata.annotations;
    const ids = () =>
      this.informers.flatMap(({ kind, store }) =>
        store.within(namespace).filter((each) => !isLastGood(each)).map((each) => idOf(refTo(kind.kind, each)))
      );
    const followed = followedBy(consumer, { annotationsOf, ids }, this.caches.settings.compat.has("reloader"));
    // Over the limit, deleted objects that a pattern once matched are dropped first.
    return followed.length <= MOST_FOLLOWED ? followed : followed.filter(({ id, read }) => read || annotationsOf(id));
  }

  policies(ref: Ref): RolloutPolicy[] {
    const chain = this.lineage.chain(ref).map((link) => ({ ...link, lostSource: this.#lostSourceOf(link) }));
    return policiesOn(chain, this.caches.settings.defaultRolloutBatch);
  }

  /** Whether `copy` lacks the value of `source`, which is further up its chain, and is not held back from it. */
  async lags(copy: Ref, source: Ref): Promise<boolean> {
    const chain = this.lineage.chain(copy);
    const at = chain.findIndex(({ ref }) => sameRef(ref, source));
    return at !== 0 && await lagsIn(this.caches, chain, at < 0 ? undefined : at + 1);
  }

  /** Whether the value of `source` cannot reach `copy`, so that there is no use in waiting for it. */
  isCutOff(copy: Ref, source: Ref): boolean {
    const chain = this.lineage.chain(copy);
    const below = chain.slice(0, chain.findIndex(({ ref }) => sameRef(ref, source)));
    return below.some(({ ref }) => isFrozen(this.caches, ref));
  }

  #lostSourceOf({ ref: { kind }, object }: Link): Ref | undefined {
    const upstream = upstreamOf(object);
    if (upstream === undefined) return undefined;
    const source = { kind, namespace: upstream.namespace, name: upstream.name };
    return this.lineage.inScope(source) && isLost(upstream, this.lineage.find(source)) ? source : undefined;
  }
}
