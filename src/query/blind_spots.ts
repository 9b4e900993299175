import { isDeclared } from "../api/kind.ts";
import { NAMESPACE } from "../api/kinds/core.ts";
import { isNamespaceName, type NameFilter } from "../api/names.ts";
import type { KubeObject } from "../api/object.ts";
import type { Ref } from "../api/ref.ts";
import { listSome } from "../api/text.ts";
import { mirrorCacheOf } from "../model/mirror/cache.ts";
import { copyIn } from "../model/mirror/policy.ts";
import { SCOPE_FIX } from "../model/mirror/refusals.ts";
import type { Watcher } from "../runtime/cache/watcher.ts";
import type { Manager } from "../runtime/manager.ts";
import { blocked, pending } from "../runtime/result.ts";
import { itemOf } from "./items.ts";
import type { Item } from "./schema.ts";

export type AnyWatcher = Watcher<KubeObject>;

/**
 * Reports the kinds that cannot be read: an empty cache may hide dependents, and must not look like success. A right
 * may be withheld on purpose, so a forbidden kind is only an advisory, unless it is required, declared or `missed`.
 */
export function unreadKinds({ watches }: Manager, missed = (watcher: AnyWatcher) => watcher.hadSynced): Item[] {
  return watches.flatMap(({ informer: { kind, watchers, available }, required }) =>
    watchers.flatMap((watcher): Item[] => {
      const { status, lastError } = watcher;
      if (status === "failing") {
        return [itemOf(allOf(watcher), pending("Unreadable", `keywake cannot read them: ${lastError}`))];
      }
      if (status !== "forbidden") return [];
      const vital = (required && !available && kind.version !== undefined) || isDeclared(kind) || missed(watcher);
      return [{ ...forbiddenKind(watcher), advisory: vital ? undefined : "unmanaged" }];
    })
  );
}

/** The namespaces whose objects are not known, since they take more memory than one may. */
export function overLimit({ informers: { quota } }: Manager): Item[] {
  return [...quota.exceeded].map((name) =>
    itemOf({ kind: NAMESPACE.kind, namespace: "", name }, quota.conditionIn(name))
  );
}

export function forbiddenKind(watcher: AnyWatcher): Item {
  const { source: { kind }, hadSynced } = watcher;
  const message = `keywake may ${
    hadSynced ? "no longer" : "not"
  } read ${kind.plural}; its log gives the RBAC rule to grant`;
  return itemOf(allOf(watcher), blocked("Forbidden", message));
}

function allOf({ source: { kind, namespace = "" } }: AnyWatcher): Ref {
  return { kind: kind.kind, namespace, name: "*" };
}

/** The copies that these objects ask for by name in namespaces that keywake does not serve. Those may be out of date. */
export function unservedCopies(manager: Manager, objects: Ref[]): Item[] {
  if (!manager.settings.controllers.includes("mirror")) return [];
  const cache = mirrorCacheOf(manager);
  const condition = pending("TargetOutOfScope", `keywake does not serve this namespace; ${SCOPE_FIX}`);
  return objects.flatMap((ref) => cache.mirrors(ref) && cache.find(ref) || []).flatMap((source) =>
    cache.unservedTargets(source).map((name) => itemOf(copyIn(name, source), { ...condition, advisory: "unmanaged" }))
  );
}

/** A wait for a misspelt namespace would have nothing to wait for, and look like success. */
export function unknownNamespaces({ informers }: Manager, filter: NameFilter | undefined): Item[] {
  const informer = informers.named(NAMESPACE.kind);
  if (filter === undefined || !informer?.available) return [];
  const known = [...informer.store.all()].map(({ metadata }) => metadata.name);
  const unknown = known.some((name) => filter.matches(name))
    ? filter.entries.filter((entry) => isNamespaceName(entry) && informer.get("", entry) === undefined)
    : filter.entries;
  if (unknown.length === 0) return [];
  const message = `No namespace that keywake serves matches ${listSome([...unknown])}; check the spelling`;
  return [itemOf({ kind: NAMESPACE.kind, namespace: "", name: "*" }, blocked("UnknownNamespace", message))];
}
