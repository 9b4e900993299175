import assert from "node:assert/strict";
import { answer, waitByCommand } from "../../support/answers.ts";
import { test } from "../../support/mod.ts";
import { waitFor } from "../../support/rotation.ts";
import { admin, given, lands, node, ONE_BY_ONE, operator, restarts, staysAt, SYSTEM } from "./scene.ts";

test("what happened while keywake was down, or before it started, gets the same answer", async (context) => {
  const [staged, failing] = await Promise.all([
    given(ONE_BY_ONE, { canary: { gated: true }, rest: {} }),
    given({}, { web: {} }),
  ]);
  await Promise.all([staged.rotate("two"), failing.rotate("two")]);
  await failing.web.breakDown(await failing.web.runsOn("two"));
  const before = await waitFor(operator, failing.db);
  await staysAt(staged.db, 504, "canary Pending RolloutSlow", "rest Pending WaitingForSlot");

  await operator.kill();
  await admin.request("PUT", await admin.path(staged.rest), staged.rest.manifest);
  await operator.start();

  await context.step("a workload that was ready and then failed was not unhealthy before", async () => {
    const replies = await Promise.all([
      waitFor(operator, failing.db),
      waitByCommand(node, failing.db, "--system-namespace", SYSTEM),
    ]);
    for (const { body } of [before, ...replies]) {
      assert.deepEqual(answer(body), { outstanding: ["web Blocked Crashing"], advisories: [] });
    }
  });

  await context.step("a workload that lost its baseline while it waited is restarted in its turn", async () => {
    const { db, canary, rest } = staged;
    assert.equal((await waitFor(operator, db, "wait=3s")).status, 504);
    assert.equal(await rest.restarts(), 0);
    await canary.runsOn("two");
    await lands(db, "two", canary, rest);
    assert.deepEqual(await restarts(canary, rest), [1, 1]);
  });
});
