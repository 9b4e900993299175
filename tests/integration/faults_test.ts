import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { diceFor } from "../support/chaos/dice.ts";
import { FAULTS, leaderOf } from "../support/chaos/faults.ts";
import { withKeywake } from "../support/chaos/installation.ts";
import { Model } from "../support/chaos/model.ts";
import { PLOTS, wrongValueIsContained } from "../support/chaos/plots.ts";
import { Scene } from "../support/chaos/scene.ts";
import { startCluster } from "../support/cluster.ts";
import { eventually, test } from "../support/mod.ts";

// scripts/faults runs many seeds side by side.
const [first, last = first] = (Deno.env.get("FAULT_SEEDS") ?? "1-3").split("-").map(Number);
const FAULTS_PER_RUN = 5;
const IDLE_EDITS = ["change a key that nobody reads", "touch a source", "annotate a workload"];
const STAGING = [undefined, "hold", "rollback"];
const PATIENCE = { timeout: 120_000 };

/** The seeds take `count` names each in turn, so that three seeds cover every fault and every plot. */
function inTurn(table, seed, count) {
  const names = Object.keys(table);
  return Array.from({ length: count }, (_, at) => names[(seed * count + at) % names.length]);
}

test("random edits under faults end in the right state, and every 200 is true", async () => {
  // Side by side, since a seed mostly waits.
  const runs = await Promise.allSettled(Array.from({ length: last - first + 1 }, (_, at) => runSeed(first + at)));
  const failures = runs.flatMap(({ reason }, at) => reason ? `seed ${first + at}: ${Deno.inspect(reason)}` : []);
  assert.ok(failures.length === 0, failures.join("\n"));
});

async function runSeed(seed) {
  const cluster = await startCluster();
  const { admin } = cluster;
  const dice = diceFor(seed);
  const model = new Model(admin, seed);
  // Shifted every three seeds, so that nine pair each with every plot and fault.
  const staged = STAGING[(seed + Math.floor((seed - 1) / 3)) % STAGING.length];
  const scene = new Scene(admin, dice, model, staged);
  await scene.build();
  const { prefix, sources } = scene;
  const flags = { "restart-debounce": dice.pick(["0s", "200ms"]) };

  const edits = async () => {
    for (let count = 2 + dice.below(4); count > 0; count--) {
      await scene.edit();
      await pause(dice.pick([0, 20, 400]));
    }
  };
  const rotate = async () => {
    await scene.edit("release the restarts");
    await scene.edit("rotate the Secret");
  };
  const assertConverged = async () => {
    model.assertLanded();
    await scene.assertMirrored();
  };

  const waits = await withKeywake(cluster, { model, seed, prefix, sources, flags }, async (stage) => {
    const { proxy, replicas, waits } = stage;
    const comeToRest = () =>
      eventually(async () => {
        await assertConverged();
        await (await leaderOf(replicas)).settled();
        // Two watch cycles outlast every timer that is set here.
        const since = proxy.record();
        await eventually(
          () => since({ verb: "watch", resource: "namespaces" }).length >= 2 * replicas.length,
          PATIENCE,
        );
        assert.deepEqual(since(({ write, resource }) => write && resource !== "leases").map(({ path }) => path), []);
        await assertConverged();
      }, PATIENCE);

    await scene.deploy();
    await eventually(() => model.assertLanded(), PATIENCE);
    await (await leaderOf(replicas)).settled();

    const [plot] = inTurn(PLOTS, seed, 1);
    const plots = { ...staged && { [`staged copies, and ${staged}`]: wrongValueIsContained }, [plot]: PLOTS[plot] };
    for (const [name, play] of Object.entries(plots)) {
      model.tell(`PLOT: ${name}`);
      await play({ scene, model, waits, dice: diceFor(`${seed} ${name}`) });
      await scene.putRight();
      await waits.demandLanded(sources[0], PATIENCE);
    }

    waits.start();
    const chosen = inTurn(FAULTS, seed, FAULTS_PER_RUN);
    while (chosen.length > 0) {
      const [name] = chosen.splice(dice.below(chosen.length), 1);
      model.tell(`FAULT: ${name}`);
      await FAULTS[name]({ ...stage, model, dice: diceFor(`${seed} ${name}`), edits, rotate });
    }
    await waits.stop();
    await edits();
    await scene.putRight();
    // A wait over HTTP is a trigger too, and would hide a change that keywake has missed.
    if (seed % 2 === 0) await eventually(() => waits.retryIfRejected(sources[0]).then(assertConverged), PATIENCE);
    // An edit that a fault hid from the watch leaves older pods unproven, and a strict wait then needs new ones.
    const replacePods = ({ namespace, name }) => {
      const workload = model.workloads.find((each) => each.name === `${namespace}/${name}`);
      if (workload.isAtRest) { for (const pod of workload.pods) pod.terminating = true; }
    };
    for (const source of sources) await waits.demandLanded(source, PATIENCE, replacePods);
    await comeToRest();

    // With no restart owed, one that has no cause stands out.
    model.oweNothing();
    for (const name of IDLE_EDITS) await scene.edit(name);
    await comeToRest();
    await scene.assertStrangersUntouched();
  });
  console.log(`seed ${seed}: every 200 was true: ${waits}${staged ? `; staged copies, and ${staged}` : ""}`);
}
