/** Computes once for each object. Cached objects never change in place, so that is once for each version. */
export function perObject<T extends object, R>(compute: (object: T) => R): (object: T) => R {
  const results = new WeakMap<T, R>();
  return (object) => {
    if (!results.has(object)) results.set(object, compute(object));
    return results.get(object) as R;
  };
}
