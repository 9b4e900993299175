import assert from "node:assert/strict";
import { isFromOperator, isWrite } from "../audit_log.ts";
import { ControlPlane, inParallel } from "../control_plane.ts";
import { Operator } from "../operator.ts";
import { Rollouts } from "../rollouts.ts";
import type { Measurement, Scenario } from "../scenario.ts";
import { isAboutCopy, NAME, randomData, secretIn, secretsIn, SOURCE_NAMESPACE } from "../secrets.ts";
import { waitFor } from "../wait.ts";
import { appNames, deploymentOf, deploymentsIn } from "../workloads.ts";

/** One at a time has the most stages, and so the most decisions about all the others. */
const STAGES = { "keywake.dev/rollout-batch": "1", "keywake.dev/rollout-soak": "0s" };
const SOURCE = secretIn(SOURCE_NAMESPACE);

interface Options {
  copies: boolean;
  /** The most CPU time for each workload that is good enough, in milliseconds. */
  cpuLimit?: number;
}

/**
 * CPU time for each workload of a staged rotation, with so many workloads and with 50. One process does both, and the small
 * rotations come before and after the large one, so that neither size has the warmer code or the quieter machine. With
 * `copies`, each workload reads a staged copy in a namespace of its own.
 */
export const staged = (fullSize: number, { copies, cpuLimit }: Options): Scenario => async ({ scaled }) => {
  const [few, many] = [scaled(50), scaled(fullSize)];
  const names = appNames(many);
  const homeOf = (name: string) => copies ? `tenant-${name}` : SOURCE_NAMESPACE;
  await using plane = await ControlPlane.start();
  const namespaces = [...new Set([SOURCE_NAMESPACE, ...names.map(homeOf)])];
  await plane.createNamespaces(namespaces);
  await inParallel(
    namespaces,
    (namespace) => plane.create(`/api/v1/namespaces/${namespace}/serviceaccounts`, { metadata: { name: "default" } }),
  );
  const annotations = { ...STAGES, ...copies && { "keywake.dev/rollout-copies": "staged" } };
  await plane.create(secretsIn(SOURCE_NAMESPACE), { metadata: { name: NAME, annotations }, data: randomData() });
  await using rollouts = new Rollouts(plane);
  await using operator = await Operator.start(plane, "--restart-debounce", "0s");

  /** Makes a change, and waits until it has brought so many rollouts and all is quiet. Returns the writes to copies. */
  async function rollOut(count: number, change: () => Promise<void>): Promise<number> {
    const recording = plane.record();
    const wanted = rollouts.finished + count;
    await change();
    await waitFor(`${count} rollouts`, () => Promise.resolve(rollouts.finished >= wanted), 3600_000);
    await recording.silence();
    await operator.settled();
    assert.equal(rollouts.finished, wanted, "Some Deployment was restarted twice");
    return recording.requests.filter((each) => isFromOperator(each) && isWrite(each) && isAboutCopy(each)).length;
  }
  async function shareWith(count: number): Promise<void> {
    const annotations = { "keywake.dev/mirror-to": names.slice(0, count).map(homeOf).join() };
    if (copies) await rollOut(0, () => plane.patch(SOURCE, { metadata: { annotations } }));
  }
  const create = (added: string[]) =>
    rollOut(
      added.length,
      () => inParallel(added, (name) => plane.create(deploymentsIn(homeOf(name)), deploymentOf(name))),
    );
  async function costForEach(count: number, rotations: number): Promise<{ cpu: number; writes: number }> {
    const before = await operator.cpuTime();
    let writes = 0;
    for (let done = 0; done < rotations; done++) {
      writes += await rollOut(count, () => plane.patch(SOURCE, { data: randomData() }));
    }
    const used = await operator.cpuTime() - before;
    await operator.ask(`/v1/trigger/secret/${SOURCE_NAMESPACE}/${NAME}?wait=1m`, "POST");
    await operator.settled();
    return { cpu: used / count / rotations, writes: writes / count / rotations };
  }

  await shareWith(few);
  await create(names.slice(0, few));
  await costForEach(few, 2);
  const first = await costForEach(few, 2);
  await shareWith(many);
  await create(names.slice(few));
  const large = await costForEach(many, 1);
  await rollOut(
    0,
    () => inParallel(names.slice(few), (name) => plane.delete(`${deploymentsIn(homeOf(name))}/${name}`)),
  );
  await shareWith(few);
  const last = await costForEach(few, 2);

  const measurements: Measurement[] = [
    { what: `CPU time for each of ${many} staged workloads`, value: large.cpu, unit: "ms", limit: cpuLimit },
    {
      what: `that, over the time for each of ${few}`,
      value: large.cpu / ((first.cpu + last.cpu) / 2),
      unit: "×",
      limit: 1.5,
      detail: `${large.cpu.toFixed(1)} ms, over ${first.cpu.toFixed(1)} ms before and ${last.cpu.toFixed(1)} ms after`,
    },
  ];
  if (copies) measurements.push({ what: "writes for each copy", value: large.writes, unit: "×", limit: 1 });
  return measurements;
};
