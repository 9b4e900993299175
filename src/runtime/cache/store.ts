import type { KubeObject } from "../../api/object.ts";
import { namespacedName } from "../../api/ref.ts";
import { getLogger } from "../../log.ts";
import { ThrottledLog } from "../../throttled_log.ts";

const log = new ThrottledLog(getLogger("cache"));

/** Called with `undefined` for the side on which the object does not exist. */
export type Listener<T> = (before: T | undefined, after: T | undefined) => void;

/** Looks up the objects that have one value in an index. */
export type Index<T> = (value: string) => T[];

interface IndexData<T> {
  valuesOf(object: T): readonly string[];
  /** Most values have one object or a few, which take less memory without a Set around them. */
  objects: Map<string, T | T[] | Set<T>>;
}

const LONGEST_ARRAY = 8;

/**
 * The cached objects of one kind. They are never changed in place, so an object's identity stands for its version.
 * If an index or a listener throws, only it misses the object: the cache is shared, and must stay complete.
 */
export class Store<T extends KubeObject> {
  /** By namespace, then name. One map would need a joined key for each object, and make another for each lookup. */
  readonly #objects = new Map<string, Map<string, T>>();
  readonly #indexes: IndexData<T>[] = [];
  readonly #listeners: Listener<T>[] = [];

  get(namespace: string, name: string): T | undefined {
    return this.#objects.get(namespace)?.get(name);
  }

  get isEmpty(): boolean {
    return this.#objects.size === 0;
  }

  get size(): number {
    return this.#objects.values().reduce((sum, { size }) => sum + size, 0);
  }

  *all(): Iterable<T> {
    for (const named of this.#objects.values()) yield* named.values();
  }

  within(namespace: string): T[] {
    return [...this.#objects.get(namespace)?.values() ?? []];
  }

  /** Adds an index. `valuesOf` must always give the same answer for one object. */
  index(valuesOf: (object: T) => readonly string[]): Index<T> {
    const index: IndexData<T> = { valuesOf, objects: new Map() };
    for (const object of this.all()) addTo(index, object);
    this.#indexes.push(index);
    return (value) => {
      // Most kinds have no objects, and a lookup would first have to join and hash the value.
      const found = index.objects.size === 0 ? undefined : index.objects.get(value);
      return found === undefined ? [] : found instanceof Set || Array.isArray(found) ? Array.from(found) : [found];
    };
  }

  subscribe(listener: Listener<T>): void {
    this.#listeners.push(listener);
  }

  put(object: T): void {
    this.#swap(object, object);
  }

  remove(object: T): void {
    this.#swap(object, undefined);
  }

  #swap({ metadata }: T, after: T | undefined): void {
    const { namespace, name } = metadata;
    const named = this.#objects.get(namespace) ?? new Map<string, T>();
    const before = named.get(name);
    if (before === after) return;
    if (after !== undefined) this.#objects.set(namespace, named.set(name, after));
    else if (named.delete(name) && named.size === 0) this.#objects.delete(namespace);
    for (const index of this.#indexes) {
      if (before !== undefined) removeFrom(index, before);
      if (after !== undefined) addTo(index, after);
    }
    for (const listener of this.#listeners) {
      try {
        listener(before, after);
      } catch (error) {
        log.write("listener", "error", `Cannot pass on a change of ${namespacedName(metadata)}`, { error });
      }
    }
  }
}

function valuesIn<T extends KubeObject>({ valuesOf }: IndexData<T>, object: T): readonly string[] {
  try {
    return valuesOf(object);
  } catch (error) {
    log.write("index", "error", `Cannot index ${namespacedName(object.metadata)}`, { error });
    return [];
  }
}

function addTo<T extends KubeObject>(index: IndexData<T>, object: T): void {
  const { objects } = index;
  for (const value of valuesIn(index, object)) {
    const found = objects.get(value);
    if (found === undefined || found === object) objects.set(value, object);
    else if (found instanceof Set) found.add(object);
    else if (!Array.isArray(found)) objects.set(value, [found, object]);
    else if (found.length === LONGEST_ARRAY) objects.set(value, new Set(found).add(object));
    // Unlike `push`, this leaves no room to grow.
    else if (!found.includes(object)) objects.set(value, found.concat([object]));
  }
}

function removeFrom<T extends KubeObject>(index: IndexData<T>, object: T): void {
  const { objects } = index;
  for (const value of valuesIn(index, object)) {
    const found = objects.get(value);
    if (Array.isArray(found)) {
      const at = found.indexOf(object);
      if (at >= 0 && found.length === 1) objects.delete(value);
      else if (at >= 0) objects.set(value, found.toSpliced(at, 1));
    } else if (found instanceof Set ? found.delete(object) && found.size === 0 : found === object) {
      objects.delete(value);
    }
  }
}
