import assert from "node:assert/strict";
import { refOf } from "../../../src/api/ref.ts";
import { rotatingSecret as definition } from "../../../src/controllers/rotating/controller.ts";
import { watchRequest } from "../../../src/query/rotating_secret.ts";
import { loadReconciler } from "../../support/caches.ts";
import { native } from "../../support/objects.ts";
import { rotatingSecret } from "../../support/rotating.ts";

Deno.test("a request that was made but is not on the resource when the wait begins counts as taken back", async () => {
  for (const [stored, reasons] of [["2", []], ["3", []], ["1", ["RequestWithdrawn"]]]) {
    const resource = rotatingSecret("a", "db");
    resource.metadata.annotations = native({ rotate: stored });
    const caches = await loadReconciler(definition, { objects: [resource] });
    assert.deepEqual(watchRequest(caches, refOf("RotatingSecret/a/db"), 2)().map(({ reason }) => reason), reasons);
  }
});
