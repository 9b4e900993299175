import { setTimeout as pause } from "node:timers/promises";
import { ControlPlane, inParallel } from "../control_plane.ts";
import { Operator } from "../operator.ts";
import { Rollouts } from "../rollouts.ts";
import type { Measurement, Scenario } from "../scenario.ts";
import { NAME, randomData, secretIn, secretsIn, SOURCE_NAMESPACE } from "../secrets.ts";
import { waitFor } from "../wait.ts";
import { appNames, deploymentOf, DEPLOYMENTS, isAboutDeployment } from "../workloads.ts";

const SECONDS = 10;
const SECRETS = secretsIn(SOURCE_NAMESPACE);

/** What changes that concern no stage cost, while 500 staged workloads wait for a canary that never gets ready. */
export const stalled: Scenario = async ({ scaled }) => {
  const names = appNames(scaled(500));
  await using plane = await ControlPlane.start();
  await plane.createNamespaces([SOURCE_NAMESPACE]);
  await plane.create(`/api/v1/namespaces/${SOURCE_NAMESPACE}/serviceaccounts`, { metadata: { name: "default" } });
  const annotations = { "keywake.dev/rollout-batch": "1" };
  for (const name of [NAME, "unread"]) {
    await plane.create(SECRETS, { metadata: { name, annotations }, data: randomData() });
  }
  {
    await using rollouts = new Rollouts(plane);
    await inParallel(names, (name) => plane.create(DEPLOYMENTS, deploymentOf(name)));
    await waitFor("the first pods", () => Promise.resolve(rollouts.finished === names.length));
  }
  await using operator = await Operator.start(plane, "--restart-debounce", "0s");
  await operator.settled();
  const recording = plane.record();
  await plane.patch(secretIn(SOURCE_NAMESPACE), { data: randomData() });
  await recording.written(1, isAboutDeployment);
  await operator.settled();

  async function costOf(what: string, rate: number, change: (count: number) => Promise<void>): Promise<Measurement> {
    const [cpu, started] = [await operator.cpuTime(), performance.now()];
    for (let count = 1; count <= rate * SECONDS; count++) await Promise.all([change(count), pause(1000 / rate)]);
    const value = (await operator.cpuTime() - cpu) / (performance.now() - started);
    return { what: `share of a core for ${what}, ${rate} times a second`, value, unit: "", limit: 0.1 };
  }
  const updateStatus = (collisionCount: number) =>
    plane.patch(`${DEPLOYMENTS}/${names[collisionCount % names.length]}/status`, { status: { collisionCount } });
  return [
    await costOf("an unread Secret's change", 50, () => plane.patch(`${SECRETS}/unread`, { data: randomData() })),
    await costOf("a workload's status", 5, updateStatus),
  ];
};
