import type { KubeObject } from "../api/object.ts";
import { keyOf, type NamespacedName, namespacedName, type Ref, refOf, refTo } from "../api/ref.ts";
import type { Informer } from "./cache/informer.ts";

/** The queue key that stands for this very object. */
export function keyFor({ kind }: { kind: string }, object: KubeObject): string {
  return keyOf(refTo(kind, object));
}

/** The object that a queue key such as `Secret/a/db` or `rotation Secret/a/db` names. Other keys give an empty name. */
export function namedBy(key: string): Ref {
  return refOf(key.slice(key.lastIndexOf(" ") + 1));
}

/** Indexes a cache by what each object names, such as its Secrets, and gives the keys of those that name an object. */
export function keysNaming<T extends KubeObject>(
  { kind, store }: Informer<T>,
  namesIn: (object: T) => (NamespacedName | undefined)[],
): (named: KubeObject) => string[] {
  const naming = store.index((object) => namesIn(object).flatMap((name) => name ? namespacedName(name) : []));
  return ({ metadata }) => naming(namespacedName(metadata)).map((object) => keyFor(kind, object));
}
