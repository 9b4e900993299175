// Estimates of memory, in bytes. They depend on the object alone, so every replica comes to the same sum.

/** An object of ordinary size counts for nothing: the number of objects is for a ResourceQuota to limit. */
const ORDINARY = 4096;
const FIELD = 32;
/** An object with more fields is a map, such as of labels. It has a hash table, and strings of its own as keys. */
const MAP = { fields: 32, entry: 64 };
/** One entry of a list or a record in an annotation, once it is parsed. A workload is also indexed by each. */
const ENTRY = 64;
/** A data key and its digest, in the fingerprints of this version and of one before. */
const DATA_KEY = 320;
/** Shorter texts are names and times, and longer ones may be parsed or hold two bytes for each character. */
const SHORT = 80;

/** What an object takes beyond the ordinary, with its parsed annotations and, once it is read, its data keys. */
export function excessOf(object: object, dataKeys: number): number {
  let bytes = dataKeys * DATA_KEY;
  for (const left: unknown[] = [object]; left.length > 0;) {
    const value = left.pop();
    if (typeof value === "string") {
      bytes += value.length <= SHORT ? value.length : sizeOfText(value, "template" in object);
    } else if (Array.isArray(value)) {
      bytes += FIELD * value.length;
      for (const each of value) left.push(each);
    } else if (isPlain(value)) {
      let fields = 0;
      for (const key in value) {
        if (value[key] === undefined) continue;
        bytes += FIELD + key.length + (++fields > MAP.fields ? MAP.entry : 0);
        left.push(value[key]);
      }
    }
  }
  return Math.max(0, bytes - ORDINARY);
}

function isPlain(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

function sizeOfText(text: string, isOfWorkload: boolean): number {
  let entries = 0;
  for (const separators = /[\s,;]+/g; separators.test(text);) entries++;
  const isIndexed = isOfWorkload && !text.startsWith("{");
  return (2 * text.length + ENTRY * entries) * (isIndexed ? 2 : 1);
}
