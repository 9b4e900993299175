import assert from "node:assert/strict";
import * as fc from "fast-check";
import { cutAfter, MOST_NAMED } from "../../../../src/controllers/workload/proof.ts";
import { isProven } from "../../../../src/model/workload/proven.ts";
import { holds, holdsAsync } from "../../../support/property.ts";
import { NOON, podAt } from "./fixtures.ts";
import { World } from "./world.ts";

const DAY = 86_400_000;

Deno.test("a cut leaves every suspect unproven and every later pod proven, and names a bounded number", async () => {
  const seconds = fc.array(fc.nat(2), { maxLength: 4 * MOST_NAMED, size: "max" });
  await holds(seconds, fc.nat(3), fc.boolean(), (seconds, earliest, byEnvironment) => {
    const suspects = seconds.map((second, at) => ({ pod: podAt(NOON + second, { name: `${at}` }) }));
    const cut = cutAfter(suspects, NOON + earliest, { byEnvironment });
    const proves = (pod) => isProven(pod, cut, { byEnvironment });
    assert.ok(!suspects.some(({ pod }) => proves(pod)) && !proves(podAt(NOON + earliest - 1)));
    assert.ok(proves(podAt(NOON + Math.max(earliest, ...seconds) + 1)));
    assert.ok((cut.doubted?.length ?? 0) <= MOST_NAMED);
  });
});

const name = fc.constantFrom("web-p", "web-q", "web-r");
const writes = (...data) => ({ weight: 3, arbitrary: fc.tuple(fc.constant("write"), fc.constantFrom(...data)) });
const POD_ACTIONS = [
  {
    weight: 4,
    arbitrary: fc.tuple(fc.constantFrom("start", "start", "restart", "restart"), name, fc.nat(1), fc.boolean()),
  },
  { weight: 2, arbitrary: fc.tuple(fc.constantFrom("create", "report", "crash", "remove"), name, fc.nat(1)) },
];

async function perform(world, [what, subject, container, quietly]) {
  const index = container % world.containers;
  if (what === "write") world.write(subject);
  else if (what === "stop" || what === "lead") await world[what]();
  else if (what === "remove") world.pods.has(subject) && world.remove(subject);
  else {
    world.onPod(subject, (pod) => {
      if (what === "crash" || what === "restart") pod.crash(world.now, index);
      if (what === "start" || what === "restart") pod.start(world.now, world.values);
    }, quietly);
  }
}

/** Plays random actions, and asks after each, or only `onceStored` by the leader, whether a pod on other values passes. */
async function provesNoOtherPod(actions, { onceStored = false } = {}) {
  const setting = fc.record({
    skew: fc.oneof(fc.integer({ min: -3000, max: 3000 }), fc.integer({ min: -DAY, max: DAY })),
    containers: fc.constantFrom(1, 2),
  });
  const step = fc.tuple(fc.constantFrom(10, 300, 700, 1000, 4000, 200_000), fc.oneof(...actions), fc.boolean());
  const seen = { proven: 0, other: 0 };
  await holdsAsync(
    200,
    setting,
    fc.array(step, { maxLength: 20, size: "max" }),
    async (setting, steps) => {
      const world = await World.create({ ...setting, started: false });
      const check = async (direct) => {
        const { links: [{ pods = [], state, advisory }] } = await world.trace("db", direct);
        for (const [name, values] of world.reported) {
          const isListed = pods.some((pod) => pod.name === name);
          if (values.every((each) => each === world.values)) seen.proven += Number(values.length > 0 && !isListed);
          else assert.ok(++seen.other && isListed && state !== "Current", `${name}: ${state} ${advisory} ${direct}`);
        }
      };
      for (const [pause, action, keepsUp] of steps) {
        await world.pass(pause);
        await perform(world, action);
        if (keepsUp) await world.reconcile();
        // Either way the leader reads each version.
        await (keepsUp || !onceStored ? check(false) : world.trace("db", false));
      }
      if (onceStored) await world.reconcile();
      await check(true);
    },
  );
  assert.ok(seen.proven > 100 && seen.other > 100, JSON.stringify(seen));
}

Deno.test("whatever the node's clock says, a pod that started a container on another value is never proven", async () => {
  const leaders = { weight: 1, arbitrary: fc.tuple(fc.constantFrom("stop", "lead")) };
  await provesNoOtherPod([writes({ password: "one" }, { password: "two" }), ...POD_ACTIONS, leaders]);
});

// A removal leaves no time in the object, so a wait knows of it only what the leader has stored.
Deno.test("a pod that started with a key that the leader saw removed is never proven", async () => {
  const data = [{ password: "one" }, { password: "one", spare: "two" }, { password: "one", spare: "three" }];
  await provesNoOtherPod([writes(...data), ...POD_ACTIONS], { onceStored: true });
});
