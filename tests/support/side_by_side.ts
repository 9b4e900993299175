import assert from "node:assert/strict";
import { test } from "./test.ts";

/**
 * One test whose scenarios, `{ name: async () => {} }`, run at the same time, each as a step. They cannot use
 * `operator.settled()` or the metrics, since the others keep the operator busy.
 */
export function sideBySide(name, scenarios) {
  test(name, async (context) => {
    const unsanitized = { sanitizeOps: false, sanitizeResources: false, sanitizeExit: false };
    const steps = Object.entries(scenarios).map(([name, fn]) => context.step({ name, fn, ...unsanitized }));
    assert.ok((await Promise.all(steps)).every(Boolean), "A scenario has failed");
  });
}

/**
 * Like `sideBySide`, for scenarios that must show that something does not happen. Each is given `settled`, which waits
 * until all the others have called theirs or have ended, and then runs `settle` once for all of them.
 */
export function inLockstep(name, settle, scenarios) {
  let running = Object.keys(scenarios).length;
  const waiting = [];
  const release = () => {
    if (running === 0 || waiting.length < running) return;
    const quiet = settle();
    for (const resolve of waiting.splice(0)) resolve(quiet);
  };
  const settled = () =>
    new Promise((resolve) => {
      waiting.push(resolve);
      release();
    });
  const play = (scenario) => () =>
    scenario(settled).finally(() => {
      running--;
      release();
    });
  sideBySide(name, Object.fromEntries(Object.entries(scenarios).map(([name, scenario]) => [name, play(scenario)])));
}
