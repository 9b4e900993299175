// Objects that arrive together repeat much: a list comes by namespace, and a workload's pods are alike. The caches
// then hold one copy of each such value. Neither copy may be changed afterwards.
import { perRecentText } from "../per_object.ts";

const [texts, objects] = [perRecentText<string>(), perRecentText<object>()];

/** V8 also copies a joined text to look it up, so the result keeps no longer text alive that a part was cut from. */
export function sharedText<T extends string | undefined>(text: T): T {
  return text && texts(text, () => text) as T;
}

export function shared<T extends object>(value: T): T {
  return objects(JSON.stringify(value), () => value) as T;
}

/**
 * An object whose keys are the names of other objects. V8 gives an ordinary one a hidden class for each key, and once
 * some 1,500 of those are alive it stops sharing new classes, which makes all other objects larger and slower.
 */
export function byName<T>(entries: Iterable<readonly [string, T]> = []): Record<string, T> {
  const record: Record<string, T> = Object.create(null);
  for (const [name, value] of entries) record[name] = value;
  return Object.setPrototypeOf(record, Object.prototype);
}
