import { PREFIX } from "../api/annotations/field.ts";
import { MIRROR_FIELDS, MIRROR_LABEL, type Mirrored, MIRRORED_ANNOTATION } from "../api/annotations/mirror.ts";
import { readAnnotations } from "../api/annotations/read.ts";
import { type RecordedInput, TEMPLATE_FIELDS, TEMPLATED } from "../api/annotations/template.ts";
import { KUBED, REFLECTOR, REPLICATOR } from "../api/dialects/keys.ts";
import { CERTIFICATE_NAME } from "../api/kinds/certificate.ts";
import { DATA_KINDS, dataKindNamed, NAMESPACE } from "../api/kinds/core.ts";
import { isClass, PROVIDER_CLASS } from "../api/kinds/csi.ts";
import { parseNamespacedName } from "../api/names.ts";
import type { KubeObject, StringMap } from "../api/object.ts";
import { keyOf, type NamespacedName, namespacedName, type Ref, refTo, sameRef } from "../api/ref.ts";
import { perObject } from "../per_object.ts";
import type { Informer } from "../runtime/cache/informer.ts";
import { perCaches } from "../runtime/reconciler.ts";
import { recordReader } from "./target.ts";

/** The most Secrets and ConfigMaps that a template's target may come from, at any depth. */
export const MOST_ANCESTORS = 64;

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

/** What the template controller has recorded on its target. */
export const templatedOf = recordReader(TEMPLATED, TEMPLATE_FIELDS.templated);

/** What a copy is synced from, or a template's target made from, as recorded on it. */
export function recordedSources({ ref: { kind, namespace }, object }: Link): Ref[] {
  const upstream = upstreamOf(object);
  if (upstream) return [{ kind, namespace: upstream.namespace, name: upstream.name }];
  return templatedOf(object)?.inputs.map(({ kind, name }) => ({ kind, namespace, name })) ?? [];
}

/** A chain of copies, from the object that is read up to its first source. */
export interface Branch {
  chain: Link[];
  /** The source's data keys from which the values that are read come. Absent for all keys. */
  keys: string[] | undefined;
}

/** Maps data keys of a template's target to the keys of one input that they come from. `undefined` means all keys. */
function keysBehind({ copied, reads }: RecordedInput, keys: string[] | undefined): string[] | undefined {
  const read = reads?.filter(([key]) => keys?.includes(key) ?? true).map(([, key]) => key);
  if (read === undefined || read.includes("*") || (copied && keys === undefined)) return undefined;
  return [...new Set([...read, ...copied && keys || []])].sort();
}

/**
 * Whether a source has lost all mirroring annotations, as after `kubectl replace`. A cert-manager Secret never counts,
 * since keywake itself removes those annotations from it.
 */
export function isStripped({ metadata: { annotations } }: KubeObject): boolean {
  const prefixes = [PREFIX, REFLECTOR, REPLICATOR, KUBED, CERTIFICATE_NAME];
  return !Object.keys(annotations).some((key) => prefixes.some((prefix) => key.toLowerCase().startsWith(prefix)));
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

/** Secrets and ConfigMaps from the caches, along the links that keywake has recorded on them. */
export const lineageOf = perCaches(({ informers, contents }) => {
  // Every user of the lineage reads the copies' content, so that is listed in pages.
  contents.listInPages(MIRROR_LABEL);
  const informerOf = ({ kind }: Pick<Ref, "kind">) => informers.of(dataKindNamed(kind));
  /** Made on first use: most clusters need none, and each costs memory for every copy. */
  const bySource = perObject(({ kind, store }: Informer) =>
    store.index((object) => recordedSources({ ref: refTo(kind.kind, object), object }).map(keyOf))
  );
  // A SecretProviderClass is a chain of one link. It has a cache only with `--csi`.
  const cacheOf = (ref: Ref) =>
    watched(isClass(ref) ? informers.named(PROVIDER_CLASS.kind) : informerOf(ref), ref.namespace);
  const find = (ref: Ref) => cacheOf(ref)?.get(ref.namespace, ref.name);
  const linkTo = (ref: Ref): Link[] => [find(ref) ?? []].flat().map((object) => ({ ref, object }));
  const sourcesOf = (link: Link) => recordedSources(link).flatMap(linkTo);
  const dependentsOf = (ref: Ref): Link[] =>
    DATA_KINDS.flatMap((kind) =>
      bySource(informerOf(kind))(keyOf(ref)).map((object) => ({ ref: refTo(kind.kind, object), object }))
    );

  function chain(from: Ref): Link[] {
    const links: Link[] = [];
    ancestry(from, (ref) => {
      const [link] = linkTo(ref);
      if (link) links.push(link);
      return link && upstreamOf(link.object) && recordedSources(link)[0];
    });
    return links;
  }

  function branches(from: Ref, keys?: string[]): Branch[] {
    const found = new Map([[keyOf(from), { chain: chain(from), keys }]]);
    const queue = [...found.values()];
    for (const branch of queue) {
      const top = branch.chain.at(-1);
      if (!top || upstreamOf(top.object)) continue;
      for (const input of templatedOf(top.object)?.inputs ?? []) {
        const ref = { kind: input.kind, namespace: top.ref.namespace, name: input.name };
        const [known, wanted] = [found.get(keyOf(ref)), keysBehind(input, branch.keys)];
        if (known && (!known.keys || wanted?.every((key) => known.keys?.includes(key)))) continue;
        // An object that is reached by a second path counts with all its keys, so that it is visited twice at most.
        const next = { chain: known?.chain ?? chain(ref), keys: known ? undefined : wanted };
        if (next.chain.length === 0 || found.size > MOST_ANCESTORS) continue;
        found.set(keyOf(ref), next);
        queue.push(next);
      }
    }
    return [...found.values()];
  }

  function between(from: Ref, source: Ref): Link[] {
    const isBelow = new Map([[keyOf(source), true]]);
    const links: Link[] = [];
    const visit = (link: Link): boolean => {
      const key = keyOf(link.ref);
      if (isBelow.has(key) || isBelow.size > 2 * MOST_ANCESTORS) return isBelow.get(key) ?? false;
      isBelow.set(key, false);
      if (!sourcesOf(link).map(visit).includes(true)) return false;
      isBelow.set(key, true);
      links.unshift(link);
      return true;
    };
    linkTo(from).forEach(visit);
    return links;
  }

  return {
    find,
    inScope: (ref: Ref) => cacheOf(ref) !== undefined,
    namespace: (name: string) => watched(informers.of(NAMESPACE), name)?.get("", name)?.metadata,
    /** What an object is synced or made from, as far as that exists. */
    sourcesOf,
    /** The copies of an object, and the targets of the templates that read it. */
    dependentsOf,
    /** An object, the source that it is a copy of, that source's source and so on, as far as they exist. */
    chain,
    /** An object's own chain, then that of each input of a template at a chain's top, and so on. */
    branches,
    /** An object and every link between it and `source`, without `source`. Empty if `source` is not above it. */
    between,
    /** An object and all that is synced from it, at any depth. */
    withCopies: (source: Ref) =>
      descendants(
        source,
        (ref) => dependentsOf(ref).filter(({ object }) => upstreamOf(object)).map((link) => link.ref),
      ),
    /** The same, and through templates too. */
    withDerived: (source: Ref) => descendants(source, (ref) => dependentsOf(ref).map((link) => link.ref)),
  };
});

export type Lineage = ReturnType<typeof lineageOf>;

function watched(informer: Informer | undefined, namespace: string): Informer | undefined {
  return informer?.inScope(namespace) ? informer : undefined;
}
