import assert from "node:assert/strict";
import { ControlPlane, inParallel } from "../control_plane.ts";
import { Operator } from "../operator.ts";
import { Rollouts } from "../rollouts.ts";
import type { Scenario } from "../scenario.ts";
import { NAME, randomData, secretIn, secretsIn, SOURCE_NAMESPACE } from "../secrets.ts";
import { waitFor } from "../wait.ts";
import { appNames, deploymentOf, DEPLOYMENTS } from "../workloads.ts";

/** One at a time has the most stages, and so the most decisions about all the others. */
const STAGES = { "keywake.dev/rollout-batch": "1", "keywake.dev/rollout-soak": "0s" };

/**
 * CPU time for each workload of a staged rotation, with 500 workloads and with 50. One process does both, and the small
 * rotations come before and after the large one, so that neither size has the warmer code or the quieter machine.
 */
export const staged: Scenario = async ({ scaled }) => {
  const [few, many] = [scaled(50), scaled(500)];
  const names = appNames(many);
  await using plane = await ControlPlane.start();
  await plane.createNamespaces([SOURCE_NAMESPACE]);
  await plane.create(`/api/v1/namespaces/${SOURCE_NAMESPACE}/serviceaccounts`, { metadata: { name: "default" } });
  await plane.create(secretsIn(SOURCE_NAMESPACE), {
    metadata: { name: NAME, annotations: STAGES },
    data: randomData(),
  });
  await using rollouts = new Rollouts(plane);
  await using operator = await Operator.start(plane, "--restart-debounce", "0s");

  /** Makes a change, and waits until it has brought so many rollouts and all is quiet. */
  async function rollOut(count: number, change: () => Promise<void>): Promise<void> {
    const recording = plane.record();
    const wanted = rollouts.finished + count;
    await change();
    await waitFor(`${count} rollouts`, () => Promise.resolve(rollouts.finished >= wanted), 3600_000);
    await recording.silence();
    await operator.settled();
    assert.equal(rollouts.finished, wanted, "Some Deployment was restarted twice");
  }
  const create = (added: string[]) =>
    rollOut(added.length, () => inParallel(added, (name) => plane.create(DEPLOYMENTS, deploymentOf(name))));
  async function cpuForEach(count: number, rotations: number): Promise<number> {
    const before = await operator.cpuTime();
    for (let done = 0; done < rotations; done++) {
      await rollOut(count, () => plane.patch(secretIn(SOURCE_NAMESPACE), { data: randomData() }));
    }
    const used = await operator.cpuTime() - before;
    await operator.ask(`/v1/trigger/secret/${SOURCE_NAMESPACE}/${NAME}?wait=1m`, "POST");
    await operator.settled();
    return used / count / rotations;
  }

  await create(names.slice(0, few));
  await cpuForEach(few, 2);
  const first = await cpuForEach(few, 2);
  await create(names.slice(few));
  const large = await cpuForEach(many, 1);
  await rollOut(0, () => inParallel(names.slice(few), (name) => plane.delete(`${DEPLOYMENTS}/${name}`)));
  const last = await cpuForEach(few, 2);

  return [{
    what: `CPU time for each of ${many} staged workloads, over that for each of ${few}`,
    value: large / ((first + last) / 2),
    unit: "×",
    limit: 1.5,
    detail: `${large.toFixed(1)} ms, over ${first.toFixed(1)} ms before and ${last.toFixed(1)} ms after`,
  }];
};
