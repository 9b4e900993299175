import { dataKindNamed, NAMESPACE } from "../../api/kinds/core.ts";
import { isNamespaceName } from "../../api/names.ts";
import { refOf } from "../../api/ref.ts";
import { getLogger } from "../../log.ts";
import { assign } from "../../model/mirror/assign.ts";
import { mirrorCacheOf } from "../../model/mirror/cache.ts";
import { canPush, type MirrorObject } from "../../model/mirror/policy.ts";
import { ownedKeys } from "../../model/mirror/sync.ts";
import type { Context, Reconciler } from "../../runtime/reconciler.ts";
import { decide, type Observed } from "./decide.ts";
import type { ListedNamespaces } from "./source.ts";
import { mirrorWatches } from "./watches.ts";

/** A queue key is one target, so each copy fails, retries and waits on its own; or a Namespace, for its mistakes. */
export function reconciler(context: Context): Reconciler<Observed> {
  const { settings, informers, contents } = context;
  const cache = mirrorCacheOf(context);
  const { lineage } = cache;
  const read = ({ ref, object }: MirrorObject) => contents.fingerprint(dataKindNamed(ref.kind), object);

  function listedBy({ ref, policy: { pushes } }: MirrorObject): ListedNamespaces {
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
    watches: mirrorWatches(cache, informers),
    async observe(key, view) {
      const ref = refOf(key);
      if (ref.kind === NAMESPACE.kind) {
        const namespace = lineage.namespace(ref.name);
        return namespace && { ref, namespace };
      }
      if (!lineage.inScope(ref)) return undefined;
      const target = cache.target(ref, view);
      const { existing } = target;
      // Content costs a request, so metadata settles first whose is needed.
      const { task, conditions, grace } = assign(target);
      const needsContent = existing && (canPush(existing, settings) || (task.do === "remove" && ownedKeys(existing)));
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
        listed: existing?.policy.pushes.length ? listedBy(existing) : undefined,
        forbidden: view.forbidden,
      };
    },
    decide,
  };
}
