import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Folded } from "../../../../src/controllers/workload/rotation/folded.ts";
import { holdsFor } from "../../../support/property.ts";
import { CRASHING, ROOT, Rotation, sourceAt } from "./rotation.ts";

/** Decides each pass twice: from every summary, and from groups that are kept for as long as a leader keeps them. */
class FoldedRotation extends Rotation {
  /** How many summaries each decision from groups has read. */
  read = [];
  #folded;
  #versions = new Map();

  stages(summaries, now) {
    const byName = new Map(summaries.map((summary) => [summary.ref.name, summary]));
    const members = this.apps.map(({ name }) => name).sort();
    const known = (names) => names.map((name) => byName.get(name) ?? null);
    const changed = members.filter((name) => {
      const [before, version] = [this.#versions.get(name), JSON.stringify(byName.get(name))];
      this.#versions.set(name, version);
      return before !== version;
    });
    const whole = super.stages(known(members).filter(Boolean), now);
    if (
      !this.#folded || this.#folded.hidesAny(changed) || !this.#folded.areAllWaiting(ROOT, known(this.#folded.keys))
    ) {
      this.#folded = new Folded(ROOT, members, known(members), new Set(changed.length > 2 ? [] : changed));
      return whole;
    }
    const few = [...known(this.#folded.keys).filter(Boolean), ...this.#folded.standIns];
    this.read.push(few.length);
    assert.deepEqual(outcomeOf(super.stages(few, now)), outcomeOf(whole));
    return whole;
  }
}

function outcomeOf({ changes, conditions, moreConditions, stalledSince, isStopped, obstacles }) {
  return {
    changes: changes.map(({ action, object, desiredHash }) => [action, object.name, desiredHash]),
    conditions: [...conditions, ...moreConditions?.() ?? []].map((each) => JSON.stringify(each)).sort(),
    ...{ stalledSince, isStopped, obstacles },
  };
}

Deno.test("a rotation decides and says the same whether or not its consumers are folded", async () => {
  const other = { key: "Secret/a/other", root: "Secret/a/other" };
  const oddity = fc.constantFrom(
    { broken: true },
    { broken: false },
    { wait: 500 },
    { wait: 0 },
    { order: -1 },
    { condition: CRASHING },
    { alsoBehind: other },
    { annotated: { "rollout-skip": "true" } },
    ...[{ copyLag: 500 }, { hold: true }, { object: sourceAt("1") }, {}].map((policy) => ({ policy })),
  );
  const step = fc.oneof(
    { weight: 1, arbitrary: fc.constantFrom("two", "three", "wrong") },
    { weight: 6, arbitrary: fc.constant("soak") },
    { weight: 2, arbitrary: fc.tuple(fc.nat(11), oddity) },
  );
  let compared = 0;
  await holdsFor(
    25,
    fc.integer({ min: 1, max: 2 }),
    fc.array(step, { minLength: 6, maxLength: 12 }),
    (batch, steps) => {
      const rotation = new FoldedRotation(Array(12).fill({}), { batch });
      rotation.set("two");
      for (const step of steps) {
        if (step === "soak") rotation.soak();
        else if (typeof step === "string") rotation.set(step);
        else {
          Object.assign(rotation.apps[step[0]], step[1]);
          rotation.run();
        }
      }
      compared += rotation.read.filter((count) => count < 12).length;
    },
  );
  assert.ok(compared > 100, `Only ${compared} decisions rested on groups`);
});

Deno.test("a decision reads about the square root of a rotation's consumers", () => {
  const rotation = new FoldedRotation(Array(100).fill({}));
  rotation.set("two");
  for (let stage = 0; stage < 4; stage++) rotation.soak();
  assert.deepEqual(rotation.restarts, ["w0", "w1", "w2", "w3", "w4"]);
  assert.ok(rotation.read.length > 4 && Math.max(...rotation.read) <= 15, `${rotation.read}`);
});
