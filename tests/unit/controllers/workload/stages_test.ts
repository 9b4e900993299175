import assert from "node:assert/strict";
import * as fc from "fast-check";
import { decideManaged } from "../../../../src/controllers/workload/decide_managed.ts";
import { PlannedChanges } from "../../../../src/query/plan/changes.ts";
import { holdsFor } from "../../../support/property.ts";
import { CRASHING, NOW, ROOT, Rotation, SOURCE, sourceAt } from "./rotation.ts";

Deno.test("whatever the values and the timing, wrong ones reach a batch at most, and a right one reaches all", async () => {
  const step = fc.oneof(fc.constantFrom("one", "two", "wrong", "wrong-too"), fc.nat(5));
  const apps = fc.array(fc.record({ broken: fc.constantFrom(false, false, true) }), { minLength: 1, maxLength: 6 });
  await holdsFor(100, apps, fc.integer({ min: 1, max: 3 }), fc.array(step, { maxLength: 15 }), (apps, batch, steps) => {
    const rotation = new Rotation(apps, { batch });
    for (const step of steps) {
      if (typeof step === "string") rotation.set(step);
      else rotation.soak(rotation.apps.slice(step, step + 1));
      assert.ok(
        rotation.apps.filter(({ broken, healthyFor }) => !broken && healthyFor === undefined).length <= batch,
      );
    }
    const before = rotation.restarts.length;
    rotation.set("right");
    for (const _ of apps) rotation.soak();
    assert.deepEqual(rotation.restarts.slice(before).sort(), rotation.apps.map(({ name }) => name));
  });
});

Deno.test("a workload that owes a restart or holds a slot is never shown as Current", async () => {
  const app = fc.record({
    broken: fc.boolean(),
    wait: fc.constantFrom(0, 0, 500),
    policy: fc.constantFrom({}, {}, { copyLag: 500 }, { hold: true }),
  });
  const step = fc.constantFrom("two", "wrong", "soak");
  await holdsFor(100, fc.array(app, { maxLength: 4 }), fc.array(step, { maxLength: 6 }), (apps, steps) => {
    const rotation = new Rotation(apps);
    for (const step of steps) {
      const { conditions } = step === "soak" ? rotation.soak() : rotation.set(step);
      for (const { name, running, baseline } of rotation.apps) {
        if (running === rotation.value && !baseline.restart?.holding) continue;
        const links = conditions.filter(({ object, source }) => source && object.name === name);
        assert.ok(links.length > 0 && links.every(({ state, advisory }) => state !== "Current" && !advisory));
      }
    }
  });
});

Deno.test("a slot frees at the soak time, and the plan says when that is", () => {
  const rotation = new Rotation([{}, {}]);
  rotation.set("two");
  rotation.apps[0].healthyFor = 29_000;
  assert.equal(rotation.run().requeueAfter, 1000);
  assert.deepEqual(rotation.restarts, ["w0"]);
  rotation.soak();
  assert.deepEqual(rotation.restarts, ["w0", "w1"]);
});

Deno.test("nobody takes the canary's place while its copy, its debounce or its view of the source is behind", () => {
  for (const delay of [{ policy: { copyLag: 500 } }, { wait: 500 }, { policy: { object: sourceAt("1") } }]) {
    const rotation = new Rotation([delay, {}]);
    rotation.set("two");
    assert.deepEqual(rotation.restarts, [], JSON.stringify(delay));
  }
});

Deno.test("a consumer whose copy got the value in its turn keeps that slot while it is on hold", () => {
  const shield = { phase: "staged", isExposed: true, releasedFor: "Deployment/w0", missing: [] };
  for (const [first, restarts] of [[{ shield }, []], [{}, ["w1"]]]) {
    const rotation = new Rotation([{ ...first, policy: { hold: true } }, {}]);
    rotation.set("two");
    assert.deepEqual(rotation.restarts, restarts);
  }
});

Deno.test("a broken workload is excused even if its debounce ends after the canary's", () => {
  const rotation = new Rotation([{}, { broken: true, wait: 20 }, {}]);
  rotation.set("two");
  rotation.apps[1].wait = 0;
  rotation.soak();
  assert.deepEqual(rotation.restarts, ["w0", "w1", "w2"]);
});

Deno.test("a workload that breaks after the rotation began holds its slot", () => {
  const rotation = new Rotation([{}, {}, {}]);
  rotation.set("two");
  rotation.apps[1].broken = true;
  rotation.soak();
  assert.deepEqual(rotation.restarts, ["w0", "w1"]);
});

Deno.test("a corrected value goes to the failed holder before one that is soaking", () => {
  const rotation = new Rotation([{}, {}, {}], { batch: 2 });
  rotation.set("two");
  rotation.apps[0].healthyFor = 1;
  rotation.set("three");
  assert.deepEqual(rotation.restarts, ["w0", "w1", "w1", "w0"]);
});

Deno.test("the source is warned at once of a holder that is blocked, and after the soak time of a slow one", () => {
  const rotation = new Rotation([{}, {}]);
  const warned = (
    { conditions, stalledSince },
  ) => [conditions.find(({ warn }) => warn === SOURCE)?.reason, stalledSince];
  assert.deepEqual(warned(rotation.set("two")), [undefined, undefined]);
  assert.deepEqual(warned(rotation.run(NOW + 30_000)), ["RolloutSlow", NOW]);
  rotation.apps[0].condition = CRASHING;
  assert.deepEqual(warned(rotation.run()), ["RolloutStalled", NOW]);
});

Deno.test("those that wait are told whose place is kept, and rollout-skip gives that place up", () => {
  const rotation = new Rotation([{ wait: 3_600_000 }, {}]);
  assert.match(rotation.set("two").conditions.at(-1).message, /behind Deployment a\/w0/);
  rotation.apps[0].annotated = { "rollout-skip": "true" };
  rotation.run();
  assert.deepEqual(rotation.restarts, ["w1"]);
});

Deno.test("the source gets the Warning if the server refuses a write that its rotation waits for", () => {
  for (const canary of [{}, { broken: true }]) {
    const rotation = new Rotation([canary]);
    rotation.value = "two";
    assert.equal(rotation.pass().changes[0].warn, SOURCE);
  }
});

Deno.test("a workload that waits for one source's stalled rotation does not stall another's", () => {
  const other = { key: "Secret/a/other", root: "Secret/a/other" };
  const rotation = new Rotation([{ policy: other }, { alsoBehind: other }, {}]);
  rotation.set("two");
  assert.deepEqual(rotation.restarts, ["w0"]);
  rotation.apps[0].condition = CRASHING;
  rotation.run();
  assert.deepEqual(rotation.restarts, ["w0", "w2"]);
});

Deno.test("nor does one that waits behind a canary whose restart is refused", () => {
  const other = { key: "Secret/a/other", root: "Secret/a/other" };
  const rotation = new Rotation([{ policy: other }, { alsoBehind: other }, {}]);
  rotation.value = "two";
  const restarts = () => rotation.pass().changes.map(({ object }) => object.name);
  assert.deepEqual(restarts(), ["w0"]);
  rotation.unwritable.set("Deployment/a/w0", "a webhook denies it");
  assert.deepEqual(restarts(), ["w0", "w2"]);
});

Deno.test("a workload whose copy does not get the source's value is held, and keeps nobody waiting", () => {
  const rotation = new Rotation([{ policy: { staleCopy: { ...SOURCE, namespace: "b" } } }, {}]);
  rotation.set("two");
  assert.deepEqual(rotation.restarts, ["w1"]);
  const { conditions } = decideManaged(rotation.state(rotation.apps[0]), "enforce", NOW);
  assert.match(conditions.find(({ warn }) => warn === SOURCE).message, /Secret b\/db does not have its value/);
});

Deno.test("a holder that is gone, or cannot be judged, keeps its slot, and the source is told why", () => {
  for (
    const [why, fix] of [["deleted", /was then deleted/], ["opted out", /no longer follows/], ["invalid", /not valid/]]
  ) {
    const rotation = new Rotation([{}]);
    rotation.absentees = [{ ref: { kind: "Deployment", namespace: "a", name: "canary" }, root: ROOT, why }];
    const { conditions, stalledSince } = rotation.set("two");
    assert.deepEqual([rotation.restarts, stalledSince], [[], NOW]);
    assert.match(conditions.find(({ warn }) => warn).message, fix);
    assert.ok(conditions.some(({ object, reason }) => object.name === "w0" && reason === "RolloutStopped"));
    rotation.policy.batch = 2;
    rotation.run();
    assert.deepEqual(rotation.restarts, ["w0"]);
  }
});

Deno.test("a pause-period that holds up the rotation gives a Warning with its end, and counts as a stall", () => {
  const paused = { wait: 23 * 3600_000, foreign: { "deployment.reloader.stakater.com/pause-period": "24h" } };
  const { conditions, stalledSince } = new Rotation([paused, {}]).set("two");
  assert.match(conditions.find(({ warn }) => warn === SOURCE).message, /until 2026-01-02T11:00Z for Deployment a\/w0/);
  assert.equal(stalledSince, NOW - 3600_000);
});

Deno.test("a holder goes on soaking while its source is being created again", () => {
  const rotation = new Rotation([{}, {}]);
  rotation.set("two");
  rotation.apps[0].healthyFor = 1;
  for (const policy of [{ key: "copy", batch: undefined, soaks: false, lostSource: SOURCE }, undefined]) {
    for (const app of rotation.apps) app.policy = policy;
    rotation.run();
  }
  assert.deepEqual(rotation.restarts, ["w0"]);
});

for (
  const [what, apps, details, left] of [
    ["that waits out a pause", [{ wait: 500, policy: { batch: undefined } }], ["Secret db changed; after a wait"], []],
    ["that has its slot and waits out a pause", [{ wait: 500 }], ["Secret db changed; after a wait"], []],
    ["that waits for a slot", [{}, {}], ["Secret db changed; in a later stage"], []],
    ["behind a failed canary", [{ fails: true }, {}], [], ["RestartDue", "RolloutStopped"]],
    ["on hold", [{ policy: { hold: true } }], [], ["Held"]],
  ]
) {
  Deno.test(`whether a workload ${what} is planned to restart`, () => {
    const rotation = new Rotation(apps);
    rotation.set("two");
    for (const app of rotation.apps) if (app.fails) app.condition = CRASHING;
    const last = rotation.apps.at(-1);
    const result = rotation.run();
    const planned = new PlannedChanges();
    planned.postpone("workload", ROOT, result.postponed);
    const links = result.conditions.filter((each) => each.source && each.object.name === last.name);
    const { changes, conditions } = planned.finish(links);
    assert.deepEqual([changes.map(({ detail }) => detail), conditions.map(({ reason }) => reason)], [details, left]);
  });
}
