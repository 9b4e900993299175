import { NAMESPACE } from "../api/kinds/core.ts";
import { isNamespaceName, type NameFilter } from "../api/names.ts";
import { listSome } from "../api/text.ts";
import type { Manager } from "../runtime/manager.ts";
import { blocked, pending } from "../runtime/result.ts";
import { itemOf } from "./items.ts";
import type { Item } from "./schema.ts";

/** The kinds that cannot be read, and so may hide dependents. An empty cache must not look like work well done. */
export function unreadKinds({ watches }: Manager): Item[] {
  return watches.flatMap(({ informer: { kind, watchers, available }, required }) =>
    watchers.flatMap(({ status, lastError, source: { namespace = "" } }): Item[] => {
      const all = { kind: kind.kind, namespace, name: "*" };
      if (status === "failing") return [itemOf(all, pending("Unreadable", `keywake cannot read them: ${lastError}`))];
      if (status !== "forbidden") return [];
      const message = `keywake may not read ${kind.plural}; its log gives the RBAC rule to grant`;
      // A right may be withheld on purpose, so only a required built-in kind holds up a wait.
      const vital = required && !available && kind.version !== undefined;
      return [itemOf(all, { ...blocked("Forbidden", message), advisory: vital ? undefined : "unmanaged" })];
    })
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
