/** Computes once for each object. Cached objects never change in place, so that is once for each version. */
export function perObject<T extends object, R>(
  compute: (object: T) => R,
  identify: (object: T) => object = (object) => object,
): (object: T) => R {
  const results = new WeakMap<object, R>();
  return (object) => {
    const identity = identify(object);
    if (!results.has(identity)) results.set(identity, compute(object));
    return results.get(identity) as R;
  };
}
