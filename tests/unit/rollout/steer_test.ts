import assert from "node:assert/strict";
import { RULES, steeringOf } from "../../../src/rollout/steer.ts";

const ref = { kind: "Secret", namespace: "platform", name: "db" };
const rotation = { number: 4, failed: ["Deployment/shop/web"], proved: [] };
const SITUATIONS = {
  "unstaged": { rotation },
  "no rotation": { stage: { phase: "open", lastGood: {} } },
  "on trial": { rotation, stage: { phase: "staged", lastGood: {} } },
  "no last good value": { rotation, stage: { phase: "staged" } },
  "rejected": { rotation: { ...rotation, rollback: {} }, stage: { phase: "rejected", lastGood: {} } },
  "promoted": { rotation: { ...rotation, promoted: {} }, stage: { phase: "open", lastGood: {} } },
  "promoted, then held": { rotation: { ...rotation, promoted: {} }, isHeld: true },
  "landed": { rotation: { ...rotation, landed: {} }, stage: { phase: "open", lastGood: {} } },
};

/** The number and the marks of the record that it writes, or else its refusal. */
function effectOf(verb, situation) {
  try {
    const { next } = RULES[verb]({ ref, isHeld: false, ...situation }, "ci", "noon");
    return next ? [next.number, ...["approved", "rollback", "retriedBy"].filter((mark) => next[mark])].join(" ") : "-";
  } catch (error) {
    return error.reason;
  }
}

Deno.test("promote, abort and retry each do one thing in each situation", () => {
  const effects = Object.entries(SITUATIONS).map((
    [name, situation],
  ) => [name, ...["promote", "abort", "retry"].map((verb) => effectOf(verb, situation))]);
  assert.deepEqual(effects, [
    ["unstaged", "4 approved", "NotStaged", "NotRolledBack"],
    ["no rotation", "-", "NothingToAbort", "NotRolledBack"],
    ["on trial", "4 approved", "4 rollback", "NotRolledBack"],
    ["no last good value", "4 approved", "LastGoodLost", "NotRolledBack"],
    ["rejected", "5 approved", "-", "5 retriedBy"],
    ["promoted", "-", "NothingToAbort", "NotRolledBack"],
    ["promoted, then held", "4 approved", "NotStaged", "NotRolledBack"],
    ["landed", "-", "NothingToAbort", "NotRolledBack"],
  ]);
});

Deno.test("only what would change something is offered, under a version that progress alone does not change", () => {
  const offered = Object.values(SITUATIONS).map((each) => steeringOf({ ref, isHeld: false, ...each })?.verbs.join(" "));
  assert.deepEqual(offered, ["promote", undefined, "promote abort", "promote", "promote retry", "", "promote", ""]);
  const versionWith = (more) => steeringOf({ ref, isHeld: false, rotation: { ...rotation, ...more } }).version;
  assert.equal(versionWith({ failed: [], stall: {} }), versionWith({}));
  assert.equal(new Set([{}, { number: 5 }, { digest: "other" }, { rollback: {} }].map(versionWith)).size, 4);
});
