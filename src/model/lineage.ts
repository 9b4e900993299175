import { PREFIX } from "../api/annotations/field.ts";
import { MIRROR_FIELDS, MIRROR_LABEL, type Mirrored, MIRRORED_ANNOTATION } from "../api/annotations/mirror.ts";
import { readAnnotations } from "../api/annotations/read.ts";
import { REFLECTOR, REPLICATOR } from "../api/dialects/keys.ts";
import { CERTIFICATE_NAME } from "../api/kinds/certificate.ts";
import { dataKindNamed, NAMESPACE } from "../api/kinds/core.ts";
import { parseNamespacedName } from "../api/names.ts";
import type { KubeObject, StringMap } from "../api/object.ts";
import { keyOf, type NamespacedName, namespacedName, type Ref, refTo, sameRef } from "../api/ref.ts";
import { perObject } from "../per_object.ts";
import type { Informer } from "../runtime/cache/informer.ts";
import { perCaches } from "../runtime/reconciler.ts";

/** A Secret or ConfigMap that exists. */
export interface Link {
  ref: Ref;
  object: KubeObject;
}

/** The source that the mirror controller has recorded on an object. */
export type Upstream = NamespacedName & Pick<Mirrored, "keys"> & { uid: Mirrored["sourceUid"] };

/** Keyed by the annotations, which keep their identity when only the data changes. */
const upstreams = new WeakMap<StringMap, Upstream>();

export function upstreamOf({ metadata }: KubeObject): Upstream | undefined {
  const { annotations } = metadata;
  if (upstreams.has(annotations) || !(MIRRORED_ANNOTATION in annotations)) return upstreams.get(annotations);
  const { mirrored } = readAnnotations("Secret or ConfigMap", { mirrored: MIRROR_FIELDS.mirrored }, annotations).values;
  if (mirrored?.at !== namespacedName(metadata)) return undefined;
  upstreams.set(annotations, { ...parseNamespacedName(mirrored.source), uid: mirrored.sourceUid, keys: mirrored.keys });
  return upstreams.get(annotations);
}

/**
 * Whether a source has no annotation left of keywake, Reflector or replicator, as after `kubectl replace`. A Secret that
 * is still marked as a Certificate's does not count, since keywake itself takes the annotations off those.
 */
export function isStripped({ metadata: { annotations } }: KubeObject): boolean {
  const marks = [PREFIX, REFLECTOR, REPLICATOR, CERTIFICATE_NAME];
  return !Object.keys(annotations).some((key) => marks.some((mark) => key.toLowerCase().startsWith(mark)));
}

/** Whether a copy's source is gone, replaced or stripped, so that what its annotations asked for is unknown. */
export function isLost({ uid }: Upstream, source: KubeObject | undefined): boolean {
  return source === undefined || (uid ?? source.metadata.uid) !== source.metadata.uid || isStripped(source);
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

/** `from`, what depends on it, what depends on those and so on. Each comes once, even in a cycle. */
export function descendants(from: Ref, dependentsOf: (ref: Ref) => Ref[]): Ref[] {
  const found = new Map([[keyOf(from), from]]);
  for (const ref of found.values()) for (const each of dependentsOf(ref)) found.set(keyOf(each), each);
  return [...found.values()];
}

/** Secrets and ConfigMaps from the caches, along the links that the mirror controller has recorded on them. */
export const lineageOf = perCaches(({ informers, contents }) => {
  // Every user of the lineage reads the copies' content, so that is listed in pages.
  contents.listInPages(MIRROR_LABEL);
  const informerOf = ({ kind }: Ref) => informers.of(dataKindNamed(kind));
  /** Made on first use: most clusters need none, and each costs memory for every copy. */
  const bySource = perObject(({ store }: Informer) =>
    store.index((object) => [upstreamOf(object) ?? []].flat().map(namespacedName))
  );
  const find = (ref: Ref) => watched(informerOf(ref), ref.namespace)?.get(ref.namespace, ref.name);
  return {
    find,
    inScope: (ref: Ref) => informerOf(ref).inScope(ref.namespace),
    namespace: (name: string) => watched(informers.of(NAMESPACE), name)?.get("", name)?.metadata,

    /** An object, its source, that source's source and so on, as far as they exist. */
    chain(from: Ref): Link[] {
      const chain: Link[] = [];
      ancestry(from, (ref) => {
        const object = find(ref);
        const upstream = object && upstreamOf(object);
        if (object) chain.push({ ref, object });
        return upstream && { kind: ref.kind, namespace: upstream.namespace, name: upstream.name };
      });
      return chain;
    },

    /** An object and all that is synced from it, at any depth. */
    withCopies(source: Ref): Ref[] {
      const copiesOf = bySource(informerOf(source));
      return descendants(source, (ref) => copiesOf(namespacedName(ref)).map((copy) => refTo(ref.kind, copy)));
    },
  };
});

export type Lineage = ReturnType<typeof lineageOf>;

function watched(informer: Informer, namespace: string): Informer | undefined {
  return informer.inScope(namespace) ? informer : undefined;
}
