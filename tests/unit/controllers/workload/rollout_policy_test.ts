import assert from "node:assert/strict";
import { isBehind, isOnHold, policiesOn } from "../../../../src/model/workload/rollout_policy.ts";
import { native } from "../../../support/objects.ts";
import { contentOf } from "./fixtures.ts";

const objectIn = (namespace, annotations) => ({
  metadata: { namespace, name: "db", annotations: native(annotations) },
});

Deno.test("each link of a chain can have a rollout policy, and the default batch goes to the first source", () => {
  for (
    const [copy, source, wanted] of [
      [{}, {}, ["source 5"]],
      [{}, { "rollout-batch": "2" }, ["source 2"]],
      [{ "rollout-batch": "1" }, {}, ["copy 1"]],
      [{ hold: "TRUE" }, { "rollout-batch": "2", "hold": "false" }, ["copy shut", "source 2"]],
      [{}, { "rollout-batch": "0" }, ["source shut"]],
      [{}, { "rollout-soak": "30" }, ["source shut"]],
      [{}, { holf: "true" }, ["source shut"]],
    ]
  ) {
    const chain = Object.entries({ copy, source }).map(([namespace, annotations]) => (
      { ref: { kind: "Secret", namespace, name: "db" }, object: objectIn(namespace, annotations) }
    ));
    assert.deepEqual(
      policiesOn(chain, 5).map((policy) => `${policy.ref.namespace} ${isOnHold(policy) ? "shut" : policy.batch}`),
      wanted,
    );
  }
});

Deno.test("a copy is behind while a key that it should have is different, missing or left over", () => {
  for (
    const [held, offered, wanted, { keys, annotations = {} } = {}] of [
      [{ a: "1" }, { a: "1" }, false],
      [{ a: "1" }, { a: "2" }, true],
      [{ a: "1" }, { a: "1", b: "1" }, true],
      [{ a: "1", b: "1" }, { a: "1" }, true],
      [{ a: "1" }, { a: "1", b: "1" }, false, { annotations: { "mirror-keys": "a" } }],
      [{ a: "1", own: "1" }, { a: "1" }, false, { keys: ["a"] }],
    ]
  ) {
    const record = { v: 1, role: "copy", source: "a/db", at: "b/db", dialect: "keywake", onDelete: "delete", keys };
    const copy = objectIn("b", { mirrored: JSON.stringify(record) });
    const behind = isBehind(copy, contentOf(held), objectIn("a", annotations), contentOf(offered));
    assert.equal(behind, wanted, JSON.stringify([held, offered]));
  }
});
