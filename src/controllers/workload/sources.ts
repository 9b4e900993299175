import { DATA_KINDS, dataKindNamed } from "../../api/kinds/core.ts";
import type { KubeObject } from "../../api/object.ts";
import { type Ref, refTo, sameRef } from "../../api/ref.ts";
import { type Lineage, lineageOf, type Link, upstreamOf } from "../../model/lineage.ts";
import { type Consumer, idOf, refIn } from "../../model/workload/consumer.ts";
import { type Followed, followedBy } from "../../model/workload/follow.ts";
import { isBehind, policiesOn, type RolloutPolicy } from "../../model/workload/rollout_policy.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { type Existing, MOST_FOLLOWED, type TransientEdit } from "./baseline.ts";

/** The Secrets and ConfigMaps that workloads read, with what their watch events have shown. */
export class Sources {
  readonly informers: Informer[];
  readonly lineage: Lineage;
  readonly #justCreated = new WeakSet<KubeObject>();
  /** Each copy's last transient edit, handed on from version to version. */
  readonly #transientEdits = new WeakMap<KubeObject, TransientEdit>();

  constructor(private readonly caches: Caches) {
    this.lineage = lineageOf(caches);
    this.informers = DATA_KINDS.map((kind) => caches.informers.of(kind));
    for (const informer of this.informers) {
      informer.store.subscribe((before, after) => {
        if (after && !before && informer.inScope(after.metadata.namespace)) this.#justCreated.add(after);
        if (before && after) this.#noteTransientEdit(before, after);
      });
    }
  }

  content({ ref, object }: Link): Promise<Fingerprint> {
    return this.caches.contents.fingerprint(dataKindNamed(ref.kind), object);
  }

  async read(ref: Ref): Promise<Existing | undefined> {
    const object = this.lineage.find(ref);
    return object && {
      content: await this.content({ ref, object }),
      version: object.metadata.resourceVersion,
      createdAt: object.metadata.creationTimestamp,
      justCreated: this.wasJustCreated(object),
      transientEdit: this.#transientEdits.get(object),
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
      this.informers.flatMap(({ kind, store }) => store.within(namespace).map((each) => idOf(refTo(kind.kind, each))));
    const followed = followedBy(consumer, { annotationsOf, ids }, this.caches.settings.compat.has("reloader"));
    // Over the limit, deleted objects that a pattern once matched are dropped first.
    return followed.length <= MOST_FOLLOWED ? followed : followed.filter(({ id, read }) => read || annotationsOf(id));
  }

  policies(ref: Ref): RolloutPolicy[] {
    const chain = this.lineage.chain(ref).map((link) => ({ ...link, lostSource: this.#lostSourceOf(link) }));
    return policiesOn(chain, this.caches.settings.defaultRolloutBatch);
  }

  /** Whether `copy` lacks the value of `source`, which is further up its chain. */
  async lags(copy: Ref, source: Ref): Promise<boolean> {
    const chain = this.lineage.chain(copy);
    let behind = false;
    for (const [at, link] of chain.entries()) {
      const next = chain[at + 1];
      if (next === undefined || sameRef(link.ref, source)) break;
      behind ||= isBehind(link.object, await this.content(link), next.object, await this.content(next));
    }
    return behind;
  }

  #noteTransientEdit(before: KubeObject, after: KubeObject): void {
    const content = this.caches.contents.known(before);
    const edit = content?.edited && upstreamOf(after)
      ? { content, from: before.metadata.resourceVersion, until: after.metadata.resourceVersion }
      : this.#transientEdits.get(before);
    if (edit) this.#transientEdits.set(after, edit);
  }

  #lostSourceOf({ ref: { kind }, object }: Link): Ref | undefined {
    const upstream = upstreamOf(object);
    if (upstream === undefined) return undefined;
    const source = { kind, namespace: upstream.namespace, name: upstream.name };
    const uid = this.lineage.find(source)?.metadata.uid;
    return this.lineage.inScope(source) && (uid === undefined || uid !== (upstream.uid ?? uid)) ? source : undefined;
  }
}
