import { ROTATION } from "../../api/annotations/rotation.ts";
import { DATA_KINDS, NAMESPACE } from "../../api/kinds/core.ts";
import type { KubeObject, Metadata } from "../../api/object.ts";
import { keyOf, type Ref, refOf, refTo } from "../../api/ref.ts";
import { secretOf } from "../../model/certificate.ts";
import { KEYRING_KEY } from "../../model/keyring.ts";
import { descendants } from "../../model/lineage.ts";
import { mirrorCacheOf } from "../../model/mirror/cache.ts";
import { copyIn, declaredSource, type MirrorObject, NO_POLICY } from "../../model/mirror/policy.ts";
import { readNamespace } from "../../model/permission.ts";
import { recordsOf } from "../../model/rotation/records.ts";
import { lastGoodRef, sourceKeptBy } from "../../model/staging/last_good.ts";
import { asksForStaging, stagingOf } from "../../model/staging/staging.ts";
import { keyFor } from "../../runtime/keys.ts";
import { type Context, type Watch, watch } from "../../runtime/reconciler.ts";
import { keeperKey } from "./last_good.ts";

export function watchesOf(context: Context): Watch[] {
  const { informers } = context;
  const cache = mirrorCacheOf(context);
  const namespaces = informers.of(NAMESPACE);

  /** The object itself, and the targets that sync from it or should. */
  function keysForData(source: MirrorObject): Set<string> {
    const { ref, policy } = source;
    const keys = new Set(cache.dependents("copy", ref).map(keyOf));
    if (policy !== NO_POLICY || cache.pushers(ref.kind, ref.name).length > 0) keys.add(keyOf(ref));
    if (policy.pushes.length > 0) {
      for (const { metadata } of namespaces.store.all()) addCopy(keys, source, metadata);
    }
    // Down the whole chain of pulls, since this object may have closed or opened a cycle.
    for (const puller of descendants(ref, (link) => cache.dependents("pull", link)).slice(1)) keys.add(keyOf(puller));
    return keys;
  }

  /** A staged source decides for its copies at every depth. */
  function keysForStage(root: Ref): string[] {
    const tree = descendants(root, (link) => [...cache.dependents("copy", link), ...cache.dependents("pull", link)]);
    const links = tree.flatMap((ref) => cache.find(ref) ?? []);
    const pushed = links.filter(({ policy }) => policy.pushes.length > 0).flatMap((each) => [...keysForData(each)]);
    // A link that asks for staging itself is told when that has no effect.
    const askers = links.filter(({ object }) => asksForStaging(object)).map(({ ref }) => ref);
    return [...[root, ...askers].map(keeperKey), ...tree.map(keyOf), ...pushed];
  }

  function keysForObject(kind: string, object: KubeObject): Iterable<string> {
    const ref = refTo(kind, object);
    const keys = keysForData(cache.read(kind, object));
    const root = asksForStaging(object) || cache.find(lastGoodRef(ref)) ? ref : sourceKeptBy({ ref, object });
    return root ? [...keys, ...keysForStage(root)] : keys;
  }

  function keysForNamespace(namespace: KubeObject): Set<string> {
    const { metadata } = namespace;
    const keys = new Set(readNamespace(metadata.annotations).problems.length > 0 ? [keyFor(NAMESPACE, namespace)] : []);
    for (const kind of DATA_KINDS) {
      for (const object of informers.of(kind).store.within(metadata.name)) {
        if (declaredSource(cache.read(kind.kind, object))) keys.add(keyFor(kind, object));
      }
      for (const source of cache.pushers(kind.kind)) {
        addCopy(keys, source, metadata);
        // The source's own conditions change if it waits for this name, or one of its patterns times out on it.
        const named = source.policy.pushes.some(({ listed }) => listed.includes(metadata.name));
        if (named || source.policy.issues().length > 0) keys.add(keyOf(source.ref));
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
    { informer: namespaces, required: true, keys: keysForNamespace },
    ...certificates ? [certificates] : [],
    ...stageWatches(context, keysForStage),
  ];
}

/** A stage also follows from the source's records, and from the key that seals them. */
function stageWatches(context: Context, keysForStage: (root: Ref) => string[]): Watch[] {
  const staging = stagingOf(context);
  if (staging === undefined) return [];
  const records = recordsOf(context);
  const { informer, keys } = staging.keyring.watch(() => staging.sources().flatMap(keysForStage));
  return [
    { informer, keys: (secret) => [...keys(secret)].filter((key) => key !== KEYRING_KEY) },
    watch({
      informer: records.informer,
      keys(object) {
        const root = ROTATION in object.metadata.annotations ? records.claimOf(object)?.source : undefined;
        return root && !records.onlyProgressed(object) && staging.find(refOf(root)) ? keysForStage(refOf(root)) : [];
      },
    }),
  ];
}

function addCopy(keys: Set<string>, source: MirrorObject, namespace: Metadata): void {
  if (source.policy.pushes.some(({ reaches }) => reaches(namespace))) keys.add(keyOf(copyIn(namespace.name, source)));
}
