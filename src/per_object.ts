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

const MOST_CHARACTERS = 128 << 10;

/** Computes once for each text that has come lately. It forgets all once those texts are too long together. */
export function perRecentText<R>(): (text: string, compute: (text: string) => R) => R {
  const results = new Map<string, R>();
  let characters = 0;
  return (text, compute) => {
    const known = results.get(text);
    if (known !== undefined) return known;
    characters += text.length;
    if (characters > MOST_CHARACTERS) {
      results.clear();
      characters = text.length;
    }
    const result = compute(text);
    results.set(text, result);
    return result;
  };
}
