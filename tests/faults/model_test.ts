import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { diceFor, shareOf } from "../support/chaos/dice.ts";
import { endStateOf } from "../support/chaos/end_state.ts";
import { FAULTS, leaderOf } from "../support/chaos/faults.ts";
import { withKeywake } from "../support/chaos/installation.ts";
import { mayHaveGoneUnseen } from "../support/chaos/landed.ts";
import { Model } from "../support/chaos/model.ts";
import { underOlderView } from "../support/chaos/older_view.ts";
import { HIDDEN_CHANGES, PLOTS, wrongValueIsContained } from "../support/chaos/plots.ts";
import { RESOURCES, Scene } from "../support/chaos/scene/scene.ts";
import { startCluster } from "../support/cluster.ts";
import { installCrds } from "../support/crds.ts";
import { eventually, test } from "../support/mod.ts";
import { pathOf } from "../support/rotation.ts";

// scripts/faults runs many seeds side by side.
const SEEDS = Deno.env.get("FAULT_SEEDS");
const [first, last = first] = (SEEDS ?? "1-3").split("-").map(Number);
const IDLE_EDITS = [
  "change a key that nobody reads",
  "label the Secret",
  "label the ConfigMap",
  "edit the template",
  "change the registry's password",
  "annotate a workload",
];
const PATIENCE = { timeout: 120_000, pauses: [50, 500] };

const laggingKindOf = (seed) => seed % 4 < 2 ? "Pod" : "Deployment";

test("random edits under faults end as they do without, and every 200 is true", async () => {
  // Side by side, since a seed mostly waits.
  const runs = await Promise.allSettled(Array.from({ length: last - first + 1 }, (_, at) => runSeed(first + at)));
  const failures = runs.flatMap(({ reason }, at) => reason ? `seed ${first + at}: ${Deno.inspect(reason)}` : []);
  assert.ok(failures.length === 0, failures.join("\n"));
});

async function runSeed(seed) {
  const crowded = [laggingKindOf(seed), ...shareOf(["Secret", "ConfigMap"], seed)];
  let twin;
  const { waits, description } = await withScene(seed, { crowded }, async (stage) => {
    const { scene, model } = stage;
    await playHiddenChanges(stage);
    await playPlots(stage);
    await playFaults(stage);
    await scene.putRight();
    // A second control plane is costly, so CI has one for a single seed.
    if (SEEDS !== undefined || seed === 1) {
      twin = endStateWithoutFaults(seed, [...scene.edited, ...IDLE_EDITS.map((name) => [name])]);
      twin.catch(() => {});
    }
    // A wait reads afresh, and would hide a change that keywake has missed.
    if (seed % 2 === 0) await eventually(() => doAsTold(stage).then(() => assertConverged(stage)), PATIENCE);
    await land(stage);
    await eventually(() => assertSettled(stage), PATIENCE);

    // With no restart owed, one that has no cause stands out.
    model.oweNothing();
    for (const name of IDLE_EDITS) await scene.edit(name);
    await eventually(() => assertAtRest(stage), PATIENCE);
    if (twin) assert.deepEqual(await endStateOf(scene), await twin);
  }).finally(() => twin?.catch(() => {}));
  console.log(`seed ${seed}: every 200 was true: ${waits}; ${description}`);
}

/** Runs `play` once the seed's scene stands on a control plane of its own, and all its workloads are healthy. */
async function withScene(seed, { crowded, alone }, play) {
  const cluster = await startCluster();
  await installCrds(cluster, ...RESOURCES);
  const model = new Model(cluster.admin, seed);
  const scene = new Scene(cluster.admin, model, seed, crowded);
  await scene.build();
  const flags = {
    "restart-debounce": diceFor(`${seed} flags`).pick(["0s", "200ms"]),
    "compat": "reflector,replicator,reloader,kubed",
  };
  const setting = { model, seed, prefix: scene.prefix, flags, resources: RESOURCES, alone };
  const waits = await withKeywake(cluster, setting, async (installation) => {
    const stage = { ...installation, seed, scene, model };
    await eventually(() => scene.assertRight(), PATIENCE);
    await scene.deploy();
    await eventually(() => assertSettled(stage), PATIENCE);
    await play(stage);
  });
  return { waits, description: scene.description };
}

async function playHiddenChanges(stage) {
  const { seed, scene, model, waits } = stage;
  for (const resource of ["namespaces", "secrets", "serviceaccounts", `${laggingKindOf(seed).toLowerCase()}s`]) {
    model.tell(`PLOT: a change that only ${resource} show`);
    await underOlderView(stage, new RegExp(`^${resource}`), () => HIDDEN_CHANGES[resource](stage));
  }
  await waits.demandLanded(scene.settings.source, { ...PATIENCE, onUnproven: replacePods(model), askers: "replicas" });
}

async function playPlots(stage) {
  const { seed, scene, model, waits } = stage;
  const { source } = scene.database;
  const [plot] = shareOf(Object.keys(PLOTS), seed);
  const plots = { ...source.staged && { "a wrong value is staged": wrongValueIsContained }, [plot]: PLOTS[plot] };
  for (const [name, play] of Object.entries(plots)) {
    model.tell(`PLOT: ${name}`);
    await play({ ...stage, dice: diceFor(`${seed} ${name}`) });
    await scene.putRight();
    await waits.demandLanded(source, PATIENCE);
  }
}

async function playFaults(stage) {
  const { seed, scene, model, waits } = stage;
  const dice = diceFor(`${seed} pace`);
  const edits = async () => {
    for (let count = 3 + dice.below(4); count > 0; count--) {
      await scene.edit();
      await pause(dice.pick([0, 20, 300]));
    }
  };
  const rotate = async () => {
    const names = ["release the restarts", "ask for a rotation", "change the registry's password", "rotate the Secret"];
    for (const name of names) await scene.edit(name);
  };
  waits.start();
  for (const name of shareOf(Object.keys(FAULTS), seed)) {
    model.tell(`FAULT: ${name}`);
    await FAULTS[name]({ ...stage, dice: diceFor(`${seed} ${name}`), edits, rotate });
  }
  await waits.stop();
  await edits();
}

async function endStateWithoutFaults(seed, edits) {
  let state;
  await withScene(seed, { alone: true }, async (stage) => {
    const { scene } = stage;
    const dice = diceFor(`${seed} pace`);
    for (const edit of edits) {
      await scene.edit(...edit);
      await pause(dice.pick([0, 20, 100]));
    }
    await scene.stopUndoing();
    await land(stage);
    await eventually(() => assertSettled(stage), PATIENCE);
    state = await endStateOf(scene);
  });
  return state;
}

/** Takes the steps that keywake leaves to a person. The leader's traces tell of them, and read nothing afresh. */
async function doAsTold({ scene, model, waits, replicas }) {
  await waits.retryIfRejected(scene.database.source);
  const leader = await leaderOf(replicas);
  const below = ({ dependents }) => dependents.flatMap((each) => [each, ...below(each)]);
  for (const source of model.sources) {
    const { object } = JSON.parse((await leader.request("GET", `/v1/trace/${pathOf(source.ref)}`)).text);
    for (const item of below(object).filter(({ advisory }) => advisory === "unproven")) {
      const workload = workloadOf(model, item);
      const values = workload.pods.flatMap(({ container }) => container?.value ?? []);
      const missed = values.find((value) => value !== workload.source.value && !mayHaveGoneUnseen(value, workload));
      assert.equal(missed, undefined, `${workload.name} has missed a change that was there to be seen`);
      replacePods(model)(item);
    }
  }
}

async function assertConverged({ scene, model }) {
  model.assertLanded();
  await scene.assertRight();
}

async function land({ seed, model, waits }) {
  // The command line is costly, so it gets the first source and one other.
  const other = 1 + seed % (model.sources.length - 1);
  await Promise.all(
    model.sources.map((source, at) =>
      waits.demandLanded(source, {
        ...PATIENCE,
        onUnproven: replacePods(model),
        askers: at === 0 || at === other ? "all" : "replicas",
      })
    ),
  );
}

const workloadOf = (model, { namespace, name }) => model.workloads.find((each) => each.name === `${namespace}/${name}`);

/** An edit that keywake did not see leaves older pods unproven, and a strict wait then needs new ones. */
const replacePods = (model) => (item) => {
  const workload = workloadOf(model, item);
  if (workload.isAtRest) { for (const pod of workload.pods) pod.terminating = true; }
};

async function assertSettled(stage) {
  await assertConverged(stage);
  await (await leaderOf(stage.replicas)).settled();
  await assertConverged(stage);
}

async function assertAtRest(stage) {
  const { proxy, replicas } = stage;
  await assertSettled(stage);
  // Two watch cycles outlast every timer that is set here.
  const since = proxy.record();
  await eventually(() => since({ verb: "watch", resource: "namespaces" }).length >= 2 * replicas.length, PATIENCE);
  assert.deepEqual(since(({ write, resource }) => write && resource !== "leases").map(({ path }) => path), []);
  await assertConverged(stage);
}
