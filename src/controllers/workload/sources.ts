import { MIRROR_LABEL } from "../../api/annotations/mirror.ts";
import { strayKeys } from "../../api/dialects/stray_keys.ts";
import { invalid, type ValidationIssue } from "../../api/issue.ts";
import { DATA_KINDS, dataKindNamed } from "../../api/kinds/core.ts";
import { isClass, isClassId, PROVIDER_CLASS } from "../../api/kinds/csi.ts";
import { isRequired } from "../../api/kinds/pod_template.ts";
import { type KubeObject, secondOf } from "../../api/object.ts";
import { type Ref, refTo } from "../../api/ref.ts";
import { isCutOff, lagsBehind } from "../../model/following.ts";
import {
  isLost,
  type Lineage,
  lineageOf,
  type Link,
  recordedSources,
  templatedOf,
  upstreamOf,
} from "../../model/lineage.ts";
import { isReserved } from "../../model/reserved.ts";
import { type Consumer, idOf, refIn } from "../../model/workload/consumer.ts";
import { type Followed, followedBy } from "../../model/workload/follow.ts";
import { type Mounts, mountsOf, NO_VERSIONS, type Report } from "../../model/workload/mounts.ts";
import { dataLeftOut } from "../../model/workload/narrowing.ts";
import { batchOf, policiesOn, readStaging, type RolloutPolicy } from "../../model/workload/rollout_policy.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Context } from "../../runtime/reconciler.ts";
import { MOST_FOLLOWED } from "./baseline.ts";
import type { Existing } from "./entry.ts";
import { Timeline } from "./timeline.ts";

/** The Secrets, ConfigMaps and SecretProviderClasses that workloads read, with what their watch events have shown. */
export class Sources {
  readonly informers: Informer[];
  readonly lineage: Lineage;
  /** Only with `--csi`. */
  readonly mounts: Mounts | undefined;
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
    this.mounts = mountsOf(caches);
    if (this.mounts) this.informers.push(caches.informers.of<KubeObject>(PROVIDER_CLASS));
  }

  content({ ref, object }: Link): Promise<Fingerprint> {
    if (isClass(ref)) return Promise.resolve(this.mounts?.report(ref)?.content ?? NO_VERSIONS);
    return this.caches.contents.fingerprint(dataKindNamed(ref.kind), object);
  }

  /** `remembered`: with what this process alone has seen of it. */
  async read(ref: Ref, remembered = false): Promise<Existing | undefined> {
    const object = this.lineage.find(ref);
    if (object === undefined) return undefined;
    if (isClass(ref)) return reported(object, this.mounts?.report(ref), remembered);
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

  /** A copy may have been given its source's annotations, and a stray key is reported once, at the source. */
  issuesOf(object: KubeObject): ValidationIssue[] {
    const strays = strayKeys(object.metadata.annotations, "data", this.caches.settings);
    const isOwn = strays.length > 0 && !isReserved(object) && object.metadata.labels[MIRROR_LABEL] !== "copy";
    return [...invalid(readStaging(object).problems), ...isOwn ? strays : []];
  }

  followedBy(consumer: Consumer): Followed[] {
    const { namespace } = consumer.ref;
    const annotationsOf = (id: string) => this.lineage.find(refIn(namespace, id))?.metadata.annotations;
    const ids = () =>
      this.informers.flatMap(({ kind, store }) =>
        store.within(namespace).filter((each) => !isReserved(each)).map((each) => idOf(refTo(kind.kind, each)))
      );
    const obeysIgnore = this.caches.settings.compat.has("reloader");
    const asked = followedBy(consumer, { annotationsOf, ids }, obeysIgnore);
    const followed = this.#underFlags(consumer, asked.filter(({ id }) => this.mounts || !isClassId(id)));
    // Over the limit, deleted objects that a pattern once matched are dropped first.
    return followed.length <= MOST_FOLLOWED ? followed : followed.filter(({ id, read }) => read || annotationsOf(id));
  }

  /** The policies of an object's own chain, and of each input of a template that one of these keys comes from. */
  policies(ref: Ref, keys?: string[]): RolloutPolicy[] {
    const chains = this.lineage.branches(ref, keys).filter(({ keys }, at) => at === 0 || keys?.length !== 0)
      .map(({ chain }) => chain.map((link) => ({ ...link, lostSource: this.#lostSourceOf(link) })));
    const hasBatch = chains.flat().some(({ object }) => batchOf(object) !== undefined);
    const isMade = (chain: Link[]) => chain.slice(-1).some(({ object }) => templatedOf(object));
    const { defaultRolloutBatch } = this.caches.settings;
    return chains.flatMap((chain) => policiesOn(chain, hasBatch || isMade(chain) ? undefined : defaultRolloutBatch));
  }

  /** Whether an object lacks the value of `source`, which it comes from, and is not held back from it. */
  lags(ref: Ref, source: Ref): Promise<boolean> {
    return lagsBehind(this.caches, ref, source);
  }

  isCutOff(ref: Ref, source: Ref): Promise<boolean> {
    return isCutOff(this.caches, ref, source);
  }

  #underFlags({ ref: { namespace }, template }: Consumer, followed: Followed[]): Followed[] {
    const { lineage, caches: { settings } } = this;
    if (!settings.reloadOnDelete && !settings.resourcesToIgnore && !settings.resourceLabelSelector) return followed;
    const canStart = template.references.filter(isRequired).every((each) => lineage.find({ ...each, namespace }));
    return followed.map((each) => {
      const ref = refIn(namespace, each.id);
      const leftOut = dataLeftOut(settings, ref.kind, lineage.find(ref));
      if (leftOut) return { ...each, muted: true, leftOut };
      // An object that keywake may not read is not known to be deleted.
      const seesDeletion = settings.reloadOnDelete && !isClass(ref) && lineage.inScope(ref);
      return seesDeletion ? { ...each, deletion: canStart ? "restarts" : "withheld" } : each;
    });
  }

  #lostSourceOf(link: Link): Ref | undefined {
    const upstream = upstreamOf(link.object);
    return recordedSources(link).find((source) => {
      if (this.caches.informers.quota.exceeded.has(source.namespace)) return true;
      const found = this.lineage.find(source);
      return this.lineage.inScope(source) && (upstream ? isLost(upstream, found) : found === undefined);
    });
  }
}

/** A class's content is the versions that its pods report. It has none until a pod has mounted it. */
function reported({ metadata }: KubeObject, report: Report | undefined, remembered: boolean): Existing | undefined {
  if (report === undefined) return undefined;
  const { content, previous, firstAt, lastAt } = report;
  const past = remembered && previous ? [{ content: previous, seenAt: -Infinity }] : [];
  return {
    content,
    versions: [{ content, writtenAt: firstAt, seenAt: Infinity, afterGap: true }, ...past],
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    createdAt: secondOf(metadata.creationTimestamp) ?? 0,
    writtenAt: lastAt,
    justCreated: false,
  };
}
