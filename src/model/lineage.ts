import { MIRROR_FIELDS, MIRROR_LABEL, type Mirrored, MIRRORED_ANNOTATION } from "../api/annotations/mirror.ts";
import { readAnnotations } from "../api/annotations/read.ts";
import { dataKindNamed, NAMESPACE } from "../api/kinds/core.ts";
import { parseNamespacedName } from "../api/names.ts";
import type { KubeObject, Metadata, StringMap } from "../api/object.ts";
import { keyOf, type NamespacedName, namespacedName, type Ref, refTo, sameRef } from "../api/ref.ts";
import type { Informer } from "../runtime/cache/informer.ts";
import type { Informers } from "../runtime/cache/informers.ts";
import type { Index } from "../runtime/cache/store.ts";
import { perCaches } from "../runtime/reconciler.ts";

/** A Secret or ConfigMap that exists. */
export interface Link {
  ref: Ref;
  object: KubeObject;
}

/** The source that the mirror controller has recorded on an object. */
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

/** `from`, its source, that source's source and so on. It ends before a repeat, or with `most` entries. */
export function ancestry(from: Ref, sourceOf: (ref: Ref) => Ref | undefined, most = Infinity): Ref[] {
  const refs = [from];
  for (let ref = sourceOf(from); ref && refs.length < most; ref = sourceOf(ref)) {
    if (refs.some((seen) => sameRef(seen, ref))) break;
    refs.push(ref);
  }
  return refs;
}

/** Secrets and ConfigMaps from the caches, along the links that the mirror controller has recorded on them. */
export class Lineage {
  /** Made on first use: most clusters need none, and each costs memory for every copy. */
  readonly #bySource = new Map<string, Index<KubeObject>>();

  constructor(private readonly informers: Informers) {}

  inScope({ kind, namespace }: Ref): boolean {
    return this.#informer(kind).inScope(namespace);
  }

  find(ref: Ref): KubeObject | undefined {
    const informer = this.#informer(ref.kind);
    return informer.inScope(ref.namespace) ? informer.get(ref.namespace, ref.name) : undefined;
  }

  namespace(name: string): Metadata | undefined {
    const namespaces = this.informers.of(NAMESPACE);
    return namespaces.inScope(name) ? namespaces.get("", name)?.metadata : undefined;
  }

  /** An object, its source, that source's source and so on, as far as they exist. */
  chain(from: Ref): Link[] {
    const chain: Link[] = [];
    ancestry(from, (ref) => {
      const object = this.find(ref);
      const upstream = object && upstreamOf(object);
      if (object) chain.push({ ref, object });
      return upstream && { kind: ref.kind, namespace: upstream.namespace, name: upstream.name };
    });
    return chain;
  }

  /** An object and all that is synced from it, at any depth. */
  withCopies(source: Ref): Ref[] {
    const bySource = this.#bySource.get(source.kind) ??
      this.#informer(source.kind).store.index((object) => [upstreamOf(object) ?? []].flat().map(namespacedName));
    this.#bySource.set(source.kind, bySource);
    const found = new Map([[keyOf(source), source]]);
    for (const ref of found.values()) {
      for (const copy of bySource(namespacedName(ref)).map((each) => refTo(source.kind, each))) {
        found.set(keyOf(copy), copy);
      }
    }
    return [...found.values()];
  }

  #informer(kind: string): Informer {
    return this.informers.of(dataKindNamed(kind));
  }
}

/** The one `Lineage` of these caches. Whoever follows copies also reads their content, so that is listed in pages. */
export const lineageOf = perCaches(({ informers, contents }) => {
  contents.listInPages(MIRROR_LABEL);
  return new Lineage(informers);
});
