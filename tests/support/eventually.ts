import { setTimeout as pause } from "node:timers/promises";

/**
 * Repeats `check` until it neither throws nor returns `false` or `null`, and returns its result.
 * Prefer assertions inside `check`: the last one to fail is what a timeout reports.
 */
export async function eventually(check, { timeout = 20_000, pauses: [shortest, longest] = [10, 200] } = {}) {
  const deadline = performance.now() + timeout;
  for (let interval = shortest;; interval = Math.min(interval * 1.5, longest)) {
    let failure;
    try {
      const result = await check();
      if (result !== false && result !== null) return result;
      failure = new Error(`Still ${result} after ${timeout} ms: ${check}`);
    } catch (error) {
      if (error instanceof Hopeless) throw error;
      failure = error;
    }
    if (performance.now() > deadline) throw failure;
    await pause(interval);
  }
}

/** Ends an `eventually` at once, when further waiting cannot help. */
export class Hopeless extends Error {}

/** The API server's times count whole seconds. */
export function nextSecond() {
  const second = Math.floor(Date.now() / 1000);
  return eventually(() => Date.now() >= (second + 1) * 1000);
}
