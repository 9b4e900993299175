import { isDeepStrictEqual } from "node:util";
import type { Json } from "./api.ts";

export function isMap(value: unknown): value is Json {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The JSON merge patch (RFC 7386) that turns one object into another. Fields that are `undefined` do not exist. */
export function diff(from: object, to: object): Json {
  const [before, after]: Json[] = JSON.parse(JSON.stringify([from, to]));
  const patch: Json = {};
  for (const key of Object.keys({ ...before, ...after })) {
    const [old, wanted] = [before, after].map((side) => side && Object.hasOwn(side, key) ? side[key] : null);
    if (!isDeepStrictEqual(old, wanted)) patch[key] = isMap(old) && isMap(wanted) ? diff(old, wanted) : wanted;
  }
  return patch;
}

/** Whether `diff` would be empty. It copies nothing, and so is many times faster. */
export function needsNoPatch(from: unknown, to: unknown): boolean {
  if ((from ?? null) === (to ?? null)) return true;
  if (Array.isArray(from) && Array.isArray(to)) {
    return from.length === to.length && from.every((each, at) => needsNoPatch(each, to[at]));
  }
  if (!isMap(from) || !isMap(to)) return false;
  for (const key in from) if (!needsNoPatch(from[key], to[key])) return false;
  for (const key in to) if (!Object.hasOwn(from, key) && !needsNoPatch(undefined, to[key])) return false;
  return true;
}

export function merged(target: unknown, patch: Json): Json {
  const result = { ...isMap(target) ? target : {} };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = isMap(value) ? merged(result[key], value) : value;
  }
  return result;
}
