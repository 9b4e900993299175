import type { KubeObject } from "../api/object.ts";
import { keyOf, type NamespacedName, namespacedName, refTo } from "../api/ref.ts";
import type { Informer } from "./cache/informer.ts";

/** The queue key that stands for this very object. */
export function keyFor({ kind }: { kind: string }, object: KubeObject): string {
  return keyOf(refTo(kind, object));
}

/** Indexes a cache by what each object names, such as its Secrets, and gives the keys of those that name an object. */
export function keysNaming<T extends KubeObject>(
  { kind, store }: Informer<T>,
  namedBy: (object: T) => (NamespacedName | undefined)[],
): (named: KubeObject) => string[] {
  const naming = store.index((object) => namedBy(object).flatMap((name) => name ? namespacedName(name) : []));
  return ({ metadata }) => naming(namespacedName(metadata)).map((object) => keyFor(kind, object));
}
