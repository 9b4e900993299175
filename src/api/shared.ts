// Objects that arrive together repeat much: a list comes by namespace, and a workload's pods are alike. The caches
// then hold one copy of each such value. Neither copy may be changed afterwards.

const MOST_CHARACTERS = 128 << 10;

/** Gives the first value that lately came with a key. It forgets all once its keys are too long together. */
function pool<T>(): (key: string, value: T) => T {
  const recent = new Map<string, T>();
  let characters = 0;
  return (key, value) => {
    const known = recent.get(key);
    if (known !== undefined) return known;
    characters += key.length;
    if (characters > MOST_CHARACTERS) {
      recent.clear();
      characters = key.length;
    }
    recent.set(key, value);
    return value;
  };
}

const [texts, objects] = [pool<string>(), pool<object>()];

/** V8 also copies a joined text to look it up, so the result keeps no longer text alive that a part was cut from. */
export function sharedText<T extends string | undefined>(text: T): T {
  return text && texts(text, text) as T;
}

export function shared<T extends object>(value: T): T {
  return objects(JSON.stringify(value), value) as T;
}
