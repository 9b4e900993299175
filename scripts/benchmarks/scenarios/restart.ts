import type { Contender } from "../contender.ts";
import { ControlPlane, inParallel } from "../control_plane.ts";
import { raceTheFloor, type Timing } from "../floor.ts";
import { Operator } from "../operator.ts";
import type { Scenario } from "../scenario.ts";
import { NAME, randomData, secretIn, secretsIn, SOURCE_NAMESPACE } from "../secrets.ts";
import * as workloads from "../workloads.ts";

/** Restarts 200 Deployments that read one Secret. */
export const restart: Scenario = async ({ rounds, scaled }, peer) => {
  const names = workloads.appNames(scaled(200));
  await using stack = new AsyncDisposableStack();
  const startPlane = async (reader?: Contender) => {
    const plane = stack.use(await ControlPlane.start());
    await plane.createNamespaces([SOURCE_NAMESPACE]);
    await plane.create(secretsIn(SOURCE_NAMESPACE), { metadata: { name: NAME }, data: randomData() });
    await inParallel(names, (name) => plane.create(workloads.DEPLOYMENTS, workloads.deploymentOf(name, 1, reader)));
    return plane;
  };
  const enter = async (contender: Contender) => {
    const plane = await startPlane(contender);
    const operator = stack.use(await contender.start(plane, "--restart-debounce", "0s"));
    return { operator, byOperator: () => rotate(plane, names.length) };
  };
  const twin = await startPlane();

  const stampAll = () => {
    const template = { metadata: { annotations: { [workloads.STAMP]: new Date().toISOString() } } };
    return inParallel(names, (name) => twin.patch(`${workloads.DEPLOYMENTS}/${name}`, { spec: { template } }));
  };
  return await raceTheFloor({
    ...await enter(Operator),
    peer: peer?.restarts ? await enter(peer) : undefined,
    rounds,
    limit: 1.3,
    objects: { count: names.length, one: "Deployment", many: "restarts", concerns: workloads.isAboutDeployment },
    byHand: () => rotate(twin, names.length, stampAll),
  });
};

function rotate(plane: ControlPlane, count: number, restartAll?: () => Promise<void>): Promise<Timing> {
  return workloads.assertRestartedBy(plane, async () => {
    const recording = plane.record();
    await plane.patch(secretIn(SOURCE_NAMESPACE), { data: randomData() });
    await restartAll?.();
    const finishedAt = await recording.written(count, workloads.isAboutDeployment);
    await recording.silence();
    return { time: finishedAt - recording.startedAt, requests: recording.requests };
  });
}
