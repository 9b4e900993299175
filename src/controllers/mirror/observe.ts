import { DATA_KINDS, dataKindNamed, NAMESPACE } from "../../api/kinds/core.ts";
import { isNamespaceName } from "../../api/names.ts";
import type { KubeObject, Metadata } from "../../api/object.ts";
import { keyOf, refOf } from "../../api/ref.ts";
import { getLogger } from "../../log.ts";
import { secretOf } from "../../model/certificate.ts";
import { descendants } from "../../model/lineage.ts";
import { assign } from "../../model/mirror/assign.ts";
import { mirrorCacheOf } from "../../model/mirror/cache.ts";
import { canPush, copyIn, declaredSource, type MirrorObject, NO_POLICY } from "../../model/mirror/policy.ts";
import { ownedKeys } from "../../model/mirror/sync.ts";
import { unsharedOf } from "../../model/mirror/unshared.ts";
import { readNamespace } from "../../model/permission.ts";
import { keyFor } from "../../runtime/keys.ts";
import { type Context, type Reconciler, type Watch, watch } from "../../runtime/reconciler.ts";
import { decide, type Observed } from "./decide.ts";

/** A queue key is one target, so that each copy fails and retries on its own, or a Namespace with a mistake. */
export function reconciler(context: Context): Reconciler<Observed> {
  const { settings, informers, contents } = context;
  const cache = mirrorCacheOf(context);
  const { lineage } = cache;
  const read = ({ ref, object }: MirrorObject) => contents.fingerprint(dataKindNamed(ref.kind), object);

  function listedBy({ ref, policy: { pushes } }: MirrorObject) {
    const isServed = (namespace: string) => lineage.inScope({ ...ref, namespace });
    const names = (among: typeof pushes) => among.flatMap(({ listed }) => listed).filter(isNamespaceName);
    return {
      unserved: names(pushes).filter((name) => !isServed(name)),
      missing: names(pushes.filter(({ dialect }) => dialect === "keywake"))
        .filter((name) => isServed(name) && informers.of(NAMESPACE).inScope(name) && !lineage.namespace(name)),
    };
  }

  if (settings.sourceNamespaces === undefined) {
    getLogger("mirror").info(
      "Any namespace may push: whoever can write a Secret or ConfigMap can create copies of it in other namespaces, " +
        "except kube-* and keywake's own; --source-namespaces narrows that",
    );
  }
  return {
    watches: watchesOf(context),
    async observe(key, view) {
      const ref = refOf(key);
      if (ref.kind === NAMESPACE.kind) {
        const namespace = lineage.namespace(ref.name);
        return namespace && { ref, namespace };
      }
      if (!lineage.inScope(ref)) return undefined;
      const target = cache.target(ref, view);
      const { existing } = target;
      // Reading content costs a request, so the metadata first settles which content is needed.
      const { task, conditions, grace } = assign(target);
      // The trace of a source evaluates the keys of all who name it, so a stranger's key must need no read.
      const isSource = existing !== undefined && existing.policy.pushes.length > 0 && !unsharedOf(target);
      const needsContent = existing &&
        ((isSource && canPush(existing, settings)) || (task.do === "remove" && ownedKeys(existing)));
      return {
        target,
        task: task.do !== "sync" ? task : {
          ...task,
          offered: await read(task.source),
          existing: existing && { ...existing, content: await read(existing) },
        },
        conditions,
        grace,
        content: needsContent ? await read(existing) : undefined,
        listed: isSource ? listedBy(existing) : undefined,
        forbidden: view.forbidden,
      };
    },
    decide,
  };
}

function watchesOf(context: Context): Watch[] {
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
