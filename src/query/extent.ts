import { NAMESPACE } from "../api/kinds/core.ts";
import { isNamespaceName, type NameFilter } from "../api/names.ts";
import type { KubeObject } from "../api/object.ts";
import type { Ref } from "../api/ref.ts";
import { mirrorCacheOf } from "../model/mirror/cache.ts";
import type { Policy } from "../model/mirror/policy.ts";
import type { Manager } from "../runtime/manager.ts";
import { isMirrorable } from "./items.ts";

/** Where in the cluster an object could be that belongs to a chain, though a lagging cache does not show it yet. */
export interface Extent {
  /** The namespaces of the chain's objects, and keywake's own. Only a copy depends on an object of another namespace. */
  inhabited: Set<string>;
  /** The same, and the namespaces that could push or pull a copy. */
  reachable: Set<string>;
  /** A pattern or a selector could reach a namespace that is not cached. */
  isOpen: boolean;
  /** The chain has an object without a namespace, such as an ObjectStore, on which any namespace can depend. */
  isClusterWide: boolean;
  /** The kinds of the objects above the root that do not exist. A source in any namespace could be about to push one. */
  absentKinds: Set<string>;
  /** The chain's cached objects of the kinds that can have copies, each with its kind. */
  data: Map<KubeObject, string>;
}

/** `below` is the root and what depends on it; `above` is what the root comes from. */
export function extentOf(manager: Manager, below: Ref[], above: Ref[], awaited: NameFilter | undefined): Extent {
  const { informers, settings } = manager;
  const refs = [...below, ...above];
  const inhabited = new Set([settings.systemNamespace, ...refs.map(({ namespace }) => namespace)]);
  const data = new Map<KubeObject, string>();
  for (const ref of refs.filter(isMirrorable)) {
    const object = informers.find(ref);
    if (object) data.set(object, ref.kind);
  }

  // A misspelt namespace in the wait's own filter ends it, so those names must be fresh too.
  const entries = awaited?.entries ?? [];
  const reachable = new Set([...inhabited, ...entries.filter(isNamespaceName)]);
  let isOpen = !entries.every(isNamespaceName);
  for (const policy of policiesOf(manager, below)) {
    const named = policy.named();
    isOpen ||= named === undefined;
    for (const name of named ?? reachedBy(manager, policy)) reachable.add(name);
  }
  const absentKinds = new Set(above.filter((ref) => isMirrorable(ref) && !informers.find(ref)).map(({ kind }) => kind));
  return { inhabited, reachable, isOpen, isClusterWide: inhabited.has(""), absentKinds, data };
}

function policiesOf(manager: Manager, refs: Ref[]): Policy[] {
  if (!manager.settings.controllers.includes("mirror")) return [];
  const cache = mirrorCacheOf(manager);
  return refs.filter((ref) => cache.mirrors(ref)).flatMap((ref) => cache.find(ref)?.policy ?? []);
}

function reachedBy({ informers }: Manager, { pushes, grants }: Policy): string[] {
  const tests = [...pushes.map(({ reaches }) => reaches), ...grants];
  return [...informers.of(NAMESPACE).store.all()].map(({ metadata }) => metadata)
    .filter((namespace) => tests.some((test) => test(namespace))).map(({ name }) => name);
}
