import * as fc from "fast-check";

/** Seeded, so that a failure can be repeated. It must be awaited. */
export function holds(...args) {
  return holdsFor(300, ...args);
}

/** For a property whose runs are costly, or whose telling cases are rare. */
export function holdsFor(numRuns, ...args) {
  return fc.assert(fc.property(...args), { seed: 20_261_225, numRuns });
}

/** For a predicate that has to be awaited. */
export function holdsAsync(numRuns, ...args) {
  return fc.assert(fc.asyncProperty(...args), { seed: 20_261_225, numRuns });
}
