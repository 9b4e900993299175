import { MIRROR_FIELDS, type Mirrored, MIRRORED_ANNOTATION } from "../api/annotations/mirror.ts";
import { readAnnotations } from "../api/annotations/read.ts";
import { dataKindNamed } from "../api/kinds/core.ts";
import { parseNamespacedName } from "../api/names.ts";
import type { KubeObject, StringMap } from "../api/object.ts";
import { keyOf, type NamespacedName, namespacedName, type Ref, refTo, sameRef } from "../api/ref.ts";
import type { Informer } from "../runtime/cache/informer.ts";
import type { Informers } from "../runtime/cache/informers.ts";
import { perObject } from "../per_object.ts";
import type { Caches } from "../runtime/reconciler.ts";
import type { Index } from "../runtime/cache/store.ts";

/** A Secret or ConfigMap that exists. */
export interface Link {
  ref: Ref;
  object: KubeObject;
}

/** Where the mirror controller says that an object's data comes from. */
export type Upstream = NamespacedName & Pick<Mirrored, "keys"> & { uid: Mirrored["sourceUid"] };

/** By annotations, which an object keeps through a change of its data. */
const upstreams = new WeakMap<StringMap, Upstream>();

export function upstreamOf({ metadata }: KubeObject): Upstream | undefined {
  const { annotations } = metadata;
  if (upstreams.has(annotations) || !(MIRRORED_ANNOTATION in annotations)) return upstreams.get(annotations);
  const { mirrored } = readAnnotations("Secret or ConfigMap", { mirrored: MIRROR_FIELDS.mirrored }, annotations).values;
  if (mirrored?.at !== namespacedName(metadata)) return undefined;
  upstreams.set(annotations, { ...parseNamespacedName(mirrored.source), uid: mirrored.sourceUid, keys: mirrored.keys });
  return upstreams.get(annotations);
}

/** Secrets and ConfigMaps from the caches, along the links that the mirror controller has recorded on them. */
export class Lineage {
  /** Made on first use: most clusters need none, and each costs memory for every copy. */
  readonly #filledFrom = new Map<string, Index<KubeObject>>();

  constructor(private readonly caches: Informers) {}

  inScope({ kind, namespace }: Ref): boolean {
    return this.#informer(kind).inScope(namespace);
  }

  find(ref: Ref): KubeObject | undefined {
    return this.inScope(ref) ? this.#informer(ref.kind).get(ref.namespace, ref.name) : undefined;
  }

  /** An object, its source, that source's source and so on. */
  chain(from: Ref): Link[] {
    const chain: Link[] = [];
    for (let ref: Ref | undefined = from; ref !== undefined && !chain.some((link) => sameRef(link.ref, ref));) {
      const object = this.find(ref);
      if (object === undefined) break;
      chain.push({ ref, object });
      const upstream = upstreamOf(object);
      ref = upstream && { kind: from.kind, namespace: upstream.namespace, name: upstream.name };
    }
    return chain;
  }

  /** An object and all that is filled from it, at any depth. */
  withCopies(source: Ref): Ref[] {
    const filledFrom = this.#filledFrom.get(source.kind) ??
      this.#informer(source.kind).store.index((object) => [upstreamOf(object) ?? []].flat().map(namespacedName));
    this.#filledFrom.set(source.kind, filledFrom);
    const found = new Map([[keyOf(source), source]]);
    for (const ref of found.values()) {
      for (const copy of filledFrom(namespacedName(ref)).map((each) => refTo(source.kind, each))) {
        found.set(keyOf(copy), copy);
      }
    }
    return [...found.values()];
  }

  #informer(kind: string): Informer {
    return this.caches.of(dataKindNamed(kind));
  }
}

const lineages = perObject((informers: Informers) => new Lineage(informers));

/** The one `Lineage` of these caches, so that all its users share its indexes. */
export function lineageOf({ informers }: Caches): Lineage {
  return lineages(informers);
}
