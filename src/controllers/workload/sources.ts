import { DATA_KINDS, dataKindNamed } from "../../api/kinds/core.ts";
import type { KubeObject } from "../../api/object.ts";
import { type Ref, refTo, sameRef } from "../../api/ref.ts";
import { Lineage, type Link, upstreamOf } from "../../model/lineage.ts";
import type { Context } from "../../runtime/reconciler.ts";
import { type Fingerprint, sameEntry } from "../../runtime/cache/fingerprint.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { PlannedWrite } from "../../runtime/result.ts";
import type { Interlude } from "./baseline.ts";
import { idOf, refIn } from "./consumer.ts";
import type { Neighbours } from "./follow.ts";
import { type Gate, gatesOn, isBehind } from "./gates.ts";

/** A staged rotation waits this long for a copy that is behind; one that is refused must not stop it for good. */
export const COPY_PATIENCE = 30_000;

/** The Secrets and ConfigMaps that workloads read. */
export class Sources extends Lineage {
  readonly informers: Informer[];
  readonly #justCreated = new WeakSet<KubeObject>();
  /** The last one of each copy, handed on from version to version. */
  readonly #interludes = new WeakMap<KubeObject, Interlude>();
  #firstNeeded = new WeakMap<KubeObject, number>();

  constructor(private readonly context: Context) {
    super(context.informers);
    this.informers = DATA_KINDS.map((kind) => context.informers.of(kind));
    for (const informer of this.informers) {
      informer.store.subscribe((before, after) => {
        if (after && !before && informer.inScope(after.metadata.namespace)) this.#justCreated.add(after);
        if (before && after) this.#noteInterlude(before, after);
      });
    }
  }

  content({ ref, object }: Link): Promise<Fingerprint> {
    return this.context.contents.fingerprint(dataKindNamed(ref.kind), object);
  }

  /** Whether someone other than keywake wrote the object last. */
  async isEdited(ref: Ref): Promise<boolean> {
    const object = this.find(ref);
    return object !== undefined && (await this.content({ ref, object })).edited === true;
  }

  /** Whether `content` is someone's edit of a copy, such as a placeholder from Git, that keywake will write over. */
  async isAwaitingRepair(ref: Ref, { edited, entries }: Fingerprint): Promise<boolean> {
    const writes = edited
      ? (await this.context.upcoming(ref)).flatMap((change) => change.writes as PlannedWrite[])
      : [];
    return writes.some(({ content }) =>
      content && [...entries.keys(), ...content.entries.keys()]
        .some((key) => !sameEntry(entries.get(key), content.entries.get(key)))
    );
  }

  /** Whether this process saw the object appear, and not change since. */
  wasJustCreated(object: KubeObject): boolean {
    return this.#justCreated.has(object);
  }

  interludeOf(object: KubeObject): Interlude | undefined {
    return this.#interludes.get(object);
  }

  neighbours(namespace: string): Neighbours {
    return {
      annotationsOf: (id) => this.find(refIn(namespace, id))?.metadata.annotations,
      ids: () =>
        this.informers.flatMap(({ kind: { kind }, store }) =>
          store.within(namespace).map((each) => idOf(refTo(kind, each)))
        ),
    };
  }

  gates(ref: Ref): Gate[] {
    const chain = this.chain(ref).map((link) => ({ ...link, lostSource: this.#lostSourceOf(link) }));
    return gatesOn(chain, this.context.settings.defaultRolloutBatch);
  }

  /** If `copy` lacks the value that `source`, further up its chain, has: for how much longer to wait for it. */
  async lag(copy: Ref, source: Link): Promise<number | undefined> {
    const chain = this.chain(copy);
    const latest = this.find(source.ref) ?? source.object;
    let behind = false;
    for (const [at, link] of chain.entries()) {
      const next = chain[at + 1];
      if (next === undefined || sameRef(link.ref, source.ref)) break;
      behind ||= isBehind(link.object, await this.content(link), next.object, await this.content(next));
    }
    if (!behind) return undefined;
    const since = this.#firstNeeded.get(latest) ?? performance.now();
    this.#firstNeeded.set(latest, since);
    return Math.max(0, since + COPY_PATIENCE - performance.now());
  }

  forgetWaits(): void {
    this.#firstNeeded = new WeakMap();
  }

  #noteInterlude(before: KubeObject, after: KubeObject): void {
    const content = this.context.contents.known(before);
    const interlude = content?.edited && upstreamOf(after)
      ? { content, from: before.metadata.resourceVersion, until: after.metadata.resourceVersion }
      : this.#interludes.get(before);
    if (interlude) this.#interludes.set(after, interlude);
  }

  #lostSourceOf({ ref: { kind }, object }: Link): Ref | undefined {
    const upstream = upstreamOf(object);
    if (upstream === undefined) return undefined;
    const source = { kind, namespace: upstream.namespace, name: upstream.name };
    const uid = this.find(source)?.metadata.uid;
    return this.inScope(source) && (uid === undefined || uid !== (upstream.uid ?? uid)) ? source : undefined;
  }
}
