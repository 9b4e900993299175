import assert from "node:assert/strict";
import { parseNameFilter } from "../../../src/api/names.ts";
import { gravest } from "../../../src/query/items.ts";
import { progressOf, summaryOf } from "../../../src/query/progress.ts";
import { conditionsOf } from "../../../src/query/conditions.ts";

const ROOT = { kind: "Secret", namespace: "a", name: "db" };

/** "Deployment b/web Pending unmanaged" */
function item(text) {
  const [kind, namespace, name, state, advisory] = text.split(/[ /]/);
  return { kind, namespace, name, state, advisory };
}

const [strict, onlyB] = [{ strict: true }, { namespaces: parseNameFilter("b") }];

for (
  const [name, dependents, expectation, wanted, root = "Current"] of [
    ["nothing depends on it", [], {}, "done"],
    ["a copy is on its way", ["Secret b/db Pending"], {}, "waiting"],
    ["a workload is blocked and another pending", ["Deployment b/x Blocked", "Deployment b/y Pending"], {}, "blocked"],
    [
      "a workload is blocked, but a value is on its way",
      ["Deployment b/x Blocked", "Secret b/db Pending"],
      {},
      "waiting",
    ],
    ["it is missing, and a workload blocked", ["Deployment a/x Blocked"], {}, "blocked", "Pending"],
    ["one of two paths to a workload is behind", ["Deployment b/x Pending", "Deployment b/x Current"], {}, "waiting"],
    [
      "an advisory could hide a managed path",
      ["Deployment b/x Blocked unhealthy", "Deployment b/x Pending"],
      {},
      "waiting",
    ],
    ["a reader has not opted in", ["Deployment b/x Pending unmanaged"], {}, "done"],
    ["it is strict and a reader has not opted in", ["Deployment b/x Pending unmanaged"], strict, "blocked"],
    ["old pods are unproven", ["Deployment b/x Pending unproven"], {}, "done"],
    ["it is strict and old pods are unproven", ["Deployment b/x Pending unproven"], strict, "blocked"],
    ["a workload was unhealthy", ["Deployment b/x Blocked unhealthy"], {}, "done"],
    ["it is strict and a workload may yet recover", ["Deployment b/x Pending unhealthy"], strict, "waiting"],
    ["the trouble is in other namespaces", ["Secret c/db Blocked", "Deployment a/x Pending"], onlyB, "done"],
    ["the trouble is at the top, outside the namespaces", [], onlyB, "blocked", "Blocked"],
  ]
) {
  Deno.test(`a wait is ${wanted} when ${name}`, () => {
    const { status, outstanding } = progressOf(ROOT, [{ ...ROOT, state: root }, ...dependents.map(item)], expectation);
    assert.deepEqual([status, outstanding.length === 0], [wanted, wanted === "done"]);
  });
}

Deno.test("a doubt about the trace holds up a wait in any namespace", () => {
  assert.equal(
    progressOf(ROOT, [{ ...ROOT, state: "Current" }], onlyB, [item("Rollout /* Pending")]).status,
    "waiting",
  );
});

Deno.test("of two conditions the more severe counts, or else the one that explains more, in either order", () => {
  for (
    const [winner, loser] of [
      [{ state: "Blocked" }, { state: "Pending", message: "a long story" }],
      [{ state: "Pending" }, { state: "Blocked", advisory: "unhealthy" }],
      [{ state: "Pending", advisory: "unmanaged" }, { state: "Current" }],
      [{ state: "Pending", message: "It is due, and waits for the canary" }, {
        state: "Pending",
        message: "It is due",
      }],
    ]
  ) assert.deepEqual([gravest([winner, loser]), gravest([loser, winner])], [winner, winner]);
});

Deno.test("an object that the leader has yet to change is not Current", () => {
  const [web, api] = ["Deployment b/web", "Deployment b/api"].map(item);
  const conditions = [{ object: web, state: "Current" }, { object: web, state: "Blocked" }, {
    object: api,
    state: "Current",
  }];
  const states = conditionsOf({ conditions, changes: [{ action: "record", object: web }] }).map(({ state }) => state);
  assert.deepEqual(states, ["Pending", "Blocked", "Current"]);
});

Deno.test("a summary counts the objects, unless there are none", () => {
  const summary = (...items) => summaryOf(progressOf(ROOT, items.map(item), {}));
  assert.equal(summary("Secret b/db Current"), "Secret a/db has landed: 1 of 1 objects are current");
  assert.equal(summary(), "Secret a/db has landed: there is nothing to wait for");
});
