import type { Informers } from "../runtime/cache/informers.ts";
import type { Caches } from "../runtime/reconciler.ts";

/** Creates something on first use and shares it among all readers of the same informers, so an index is built once. */
export function perCaches<T>(create: (caches: Caches) => T): (caches: Caches) => T {
  const instances = new WeakMap<Informers, T>();
  return (caches) => {
    const instance = instances.get(caches.informers) ?? create(caches);
    instances.set(caches.informers, instance);
    return instance;
  };
}
