import assert from "node:assert/strict";
import { transform } from "../../../src/api/kind.ts";
import { DEPLOYMENT } from "../../../src/api/kinds/workloads.ts";
import { stagesOf } from "../../../src/query/stages.ts";
import { native } from "../../support/objects.ts";
import { deployment } from "../../support/workloads.ts";

/** Each workload is named after its `rollout-order`, and the first `done` are Current. Gives `from-to:size`. */
function stages(orders, done, takesTurns = true) {
  const find = ({ name }) => {
    const annotations = native({ restart: "true", ...name !== "none" && { "rollout-order": name } });
    const { metadata, ...rest } = deployment("shop", name, [], annotations);
    return transform(DEPLOYMENT, { ...rest, metadata: { ...metadata, uid: name, resourceVersion: "1" } });
  };
  const nodes = orders.split(" ").map((name, at) => (
    { kind: "Deployment", namespace: "shop", name, state: at < done ? "Current" : "Pending", dependents: [] }
  ));
  return stagesOf({ informers: { find }, settings: { compat: new Set(), workloadKinds: [] } }, nodes, takesTurns, 20)
    .map(({ from = "", to = "", counts }) => `${from}-${to}:${counts.Current + counts.Pending}`).join(" ");
}

for (
  const [name, given, wanted] of [
    ["those without an order go last", ["none 10 2 2", 0], "2-2:2 10-10:1 -:1"],
    ["without turns the order means nothing", ["1 2 none", 0, false], "-:3"],
    ["of many, the first are apart at the start", ["1 2 3 4 5 6 7 8 none", 0], "1-1:1 2-2:1 3-3:1 4-4:1 5-:5"],
    ["of many, the one in its turn is apart", ["1 2 3 4 5 6 7 8 9", 4], "1-4:4 5-5:1 6-6:1 7-7:1 8-9:2"],
    ["of many, the last are apart at the end", ["1 2 3 4 5 6 7 8 9", 8], "1-5:5 6-6:1 7-7:1 8-8:1 9-9:1"],
  ]
) Deno.test(`among stages, ${name}`, () => assert.equal(stages(...given), wanted));
