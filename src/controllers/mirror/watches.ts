import { DATA_KINDS, NAMESPACE } from "../../api/kinds/core.ts";
import type { KubeObject, Metadata } from "../../api/object.ts";
import { keyOf, type Ref, refTo } from "../../api/ref.ts";
import { targetOf } from "../../api/resources/secret_template.ts";
import { secretOf } from "../../model/certificate.ts";
import { descendants } from "../../model/lineage.ts";
import { mirrorCacheOf } from "../../model/mirror/cache.ts";
import { copyIn, declaredSource, isCostly, type MirrorObject, NO_POLICY } from "../../model/mirror/policy.ts";
import { readNamespace } from "../../model/permission.ts";
import { lastGoodRef, sourceKeptBy } from "../../model/staging/last_good.ts";
import { asksForStaging } from "../../model/staging/staging.ts";
import { guardsOf } from "../../model/staging/supply.ts";
import { stageWatches } from "../../model/staging/watches.ts";
import { templatesOf } from "../../model/template/templates.ts";
import { keyFor } from "../../runtime/keys.ts";
import { type Context, type Watch, watch } from "../../runtime/reconciler.ts";
import { accessWatches } from "./access_watches.ts";
import { keeperKey } from "./last_good.ts";

export function watchesOf(context: Context): Watch[] {
  const { informers } = context;
  const cache = mirrorCacheOf(context);
  const templates = templatesOf(context);
  const targetsOf = (input: Ref) => templates?.reading(input).flatMap((each) => targetOf(each) ?? []) ?? [];
  const namespaces = informers.of(NAMESPACE);

  /** The object itself, and the targets that sync from it or should. */
  function keysForData(source: MirrorObject): Set<string> {
    const { ref, object, policy } = source;
    const keys = new Set(cache.dependents("copy", ref).map(keyOf));
    // A large object is to be told if its namespace is over the memory limit.
    const isLarge = informers.quota.counts(object);
    if (policy !== NO_POLICY || isLarge || cache.pushers(ref.kind, ref.name).length > 0) keys.add(keyOf(ref));
    if (policy.pushes.length > 0) {
      for (const { metadata } of namespaces.store.all()) addCopy(keys, source, metadata);
    }
    // Down the whole chain of pulls, since this object may have closed or opened a cycle.
    for (const puller of descendants(ref, (link) => cache.dependents("pull", link)).slice(1)) keys.add(keyOf(puller));
    return keys;
  }

  function keysWithDisplaced(source: MirrorObject): Set<string> {
    const keys = keysForData(source);
    for (const other of cache.displacedBy(source)) {
      for (const key of [...keysForData(other), ...asksForStaging(other.object) ? keysForStage(other.ref) : []]) {
        keys.add(key);
      }
    }
    return keys;
  }

  /** A staged source decides for its copies at every depth. */
  function keysForStage(root: Ref): string[] {
    const tree = descendants(
      root,
      (link) => [...cache.dependents("copy", link), ...cache.dependents("pull", link), ...targetsOf(link)],
    );
    const links = tree.flatMap((ref) => cache.find(ref) ?? []);
    const pushed = links.filter(({ policy }) => policy.pushes.length > 0).flatMap((each) => [...keysForData(each)]);
    // A link that asks for staging itself is told when that has no effect.
    const askers = links.filter(({ object }) => asksForStaging(object)).map(({ ref }) => ref);
    return [...[root, ...askers].map(keeperKey), ...tree.map(keyOf), ...pushed];
  }

  function keysForObject(kind: string, object: KubeObject): Iterable<string> {
    const ref = refTo(kind, object);
    const keys = keysWithDisplaced(cache.read(kind, object));
    const root = asksForStaging(object) || cache.find(lastGoodRef(ref)) ? ref : sourceKeptBy({ ref, object });
    return root ? [...keys, ...keysForStage(root)] : [...keys, ...targetsOf(ref).flatMap(keysBelowTemplate)];
  }

  /** Below a staged source the copies of a template's target take their values from its inputs, and past the target. */
  function keysBelowTemplate(target: Ref): string[] {
    return guardsOf(context, [target]).length > 0 ? keysForStage(target) : [];
  }

  function keysForNamespace(namespace: KubeObject): Set<string> {
    const { metadata } = namespace;
    const keys = new Set(readNamespace(metadata.annotations).problems.length > 0 ? [keyFor(NAMESPACE, namespace)] : []);
    for (const kind of cache.kinds) {
      for (const object of informers.of(kind).store.within(metadata.name)) {
        if (declaredSource(cache.read(kind.kind, object))) keys.add(keyFor(kind, object));
      }
      for (const source of cache.pushers(kind.kind)) {
        addCopy(keys, source, metadata);
        // The source's own conditions change if it waits for this name.
        if (source.policy.pushes.some(({ listed }) => listed.includes(metadata.name))) keys.add(keyOf(source.ref));
      }
    }
    return keys;
  }

  const certificates = cache.certificates && watch({
    informer: cache.certificates.informer,
    keys(certificate) {
      const secret = cache.find(secretOf(certificate));
      return secret
        ? keysForObject(secret.ref.kind, secret.object)
        : cache.dependents("copy", secretOf(certificate)).map(keyOf);
    },
  });
  return [
    ...DATA_KINDS.map((kind) =>
      watch({ informer: informers.of(kind), keys: (each) => keysForObject(kind.kind, each) })
    ),
    ...accessWatches(cache, keysWithDisplaced),
    { informer: namespaces, required: true, keys: keysForNamespace },
    ...certificates ? [certificates] : [],
    ...[templates ?? []].flat().map(({ informer }) =>
      watch({ informer, keys: (template) => [targetOf(template) ?? []].flat().flatMap(keysBelowTemplate) })
    ),
    ...stageWatches(context, keysForStage),
  ];
}

/** A costly source is matched by the workers, which take turns with other work, and not while an event is handled. */
function addCopy(keys: Set<string>, source: MirrorObject, namespace: Metadata): void {
  const { policy } = source;
  if (isCostly(policy) || policy.pushes.some(({ reaches }) => reaches(namespace))) {
    keys.add(keyOf(copyIn(namespace.name, source)));
  }
}
