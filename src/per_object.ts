/** Computes once for each object. Cached objects never change in place, so that is once for each version. */
export function perObject<T extends object, R>(compute: (object: T) => R): (object: T) => R {
  const results = new WeakMap<T, R>();
  return (object) => {
    const result = results.get(object) ?? compute(object);
    results.set(object, result);
    return result;
  };
}
