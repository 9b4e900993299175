import assert from "node:assert/strict";
import { guide } from "../support/guide.ts";
import { startOperator, test, useNode } from "../support/mod.ts";

const node = useNode();

test("with a keywake outside the cluster, the tutorial mirrors, restarts, and rolls a typo back", async () => {
  await using _ = await startOperator(node, { "restart-debounce": "0s" });
  const tutorial = guide("docs/tutorial.md", node, [
    ["platform", `${node.stem}-platform`],
    ["shop-", `${node.stem}-shop-`],
    ["busybox:1.37", node.busybox],
    ["soak=5s", "soak=1s"],
  ]);
  assert.match(await tutorial.step("mirror-to"), /has landed: 3 of 3/);
  await tutorial.step("kind: Deployment");
  assert.match(await tutorial.step('"second"'), /has landed: 5 of 5[^]*password: second/);
  await tutorial.step("rollout-copies=staged");
  const typo = tutorial.step('"typo"', [["keywake wait", ">&2 keywake wait"]]);
  await assert.rejects(typo, /Its value was rolled back\. It failed at Deployment \S+-shop-api\/app/);
  assert.match(await tutorial.step("get pods"), /password: second\n(.*\n)?password: second\n$/);
});
