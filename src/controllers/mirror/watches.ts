import { DATA_KINDS, NAMESPACE } from "../../api/kinds/core.ts";
import type { KubeObject, Metadata } from "../../api/object.ts";
import { keyOf } from "../../api/ref.ts";
import { secretOf } from "../../model/certificate/cache.ts";
import type { MirrorCache } from "../../model/mirror/cache.ts";
import { copyIn, declaredSource, type MirrorObject, NO_POLICY } from "../../model/mirror/policy.ts";
import { readNamespace } from "../../model/permission.ts";
import type { Informers } from "../../runtime/cache/informers.ts";
import { keyFor } from "../../runtime/keys.ts";
import { type Watch, watch } from "../../runtime/reconciler.ts";

export function mirrorWatches(cache: MirrorCache, informers: Informers): Watch[] {
  const namespaces = informers.of(NAMESPACE);

  /** The object itself, and the targets that sync from it or should. */
  function keysForData(source: MirrorObject): Set<string> {
    const { ref, policy } = source;
    const keys = new Set(cache.dependents("copy", ref).map(keyOf));
    if (policy !== NO_POLICY || cache.pushers(ref.kind, ref.name).length > 0) keys.add(keyOf(ref));
    if (policy.pushes.length > 0) {
      for (const { metadata } of namespaces.store.all()) {
        addCopy(keys, source, metadata);
      }
    }
    // Down the whole chain of pulls, since this object may have closed or opened a cycle.
    const pulled = new Map([[keyOf(ref), ref]]);
    for (const link of pulled.values()) {
      for (const puller of cache.dependents("pull", link)) {
        keys.add(keyOf(puller));
        pulled.set(keyOf(puller), puller);
      }
    }
    return keys;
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
      return secret ? keysForData(secret) : cache.dependents("copy", secretOf(certificate)).map(keyOf);
    },
  });
  return [
    ...DATA_KINDS.map((kind) =>
      watch({ informer: informers.of(kind), keys: (each) => keysForData(cache.read(kind.kind, each)) })
    ),
    { informer: namespaces, required: true, keys: keysForNamespace },
    ...certificates ? [certificates] : [],
  ];
}

function addCopy(keys: Set<string>, source: MirrorObject, namespace: Metadata): void {
  if (source.policy.pushes.some(({ reaches }) => reaches(namespace))) keys.add(keyOf(copyIn(namespace.name, source)));
}
