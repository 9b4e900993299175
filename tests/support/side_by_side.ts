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
