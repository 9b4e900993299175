import type { Contender } from "../contender.ts";
import { ControlPlane, inParallel } from "../control_plane.ts";
import { Operator } from "../operator.ts";
import { besidePeer, type Measurement, type Scenario, type Size } from "../scenario.ts";
import { randomData, secretsIn } from "../secrets.ts";
import { median, range } from "../statistics.ts";

/** Memory does not depend on the moment, so keywake and the peer go one after the other, each on a fresh cluster. */
function memoryScenario(
  measure: (plane: ControlPlane, contender: Contender, size: Size) => Promise<Measurement[]>,
): Scenario {
  return async (size, peer) => {
    const run = async (contender: Contender) => {
      await using plane = await ControlPlane.start();
      return await measure(plane, contender, size);
    };
    return besidePeer(await run(Operator), peer && await run(peer));
  };
}

export const idleMemory = memoryScenario(async (plane, contender, { rounds }) => {
  const peaks: number[] = [];
  while (peaks.length < rounds) peaks.push(await peakOfStart(plane, contender));
  return [{
    what: "peak memory on an empty cluster",
    value: median(peaks),
    unit: "MiB",
    limit: 80,
    detail: range(peaks, 1),
  }];
});

/** With `lastApplied`, each Secret's metadata repeats its data, as after `kubectl apply`, and so reaches keywake. */
export function unrelatedSecrets({ lastApplied }: { lastApplied: boolean }): Scenario {
  return memoryScenario((plane, contender, { scaled }) => {
    const count = scaled(2000);
    const fill = () => createSecrets(plane, count, lastApplied);
    return extraMemory(plane, { what: `${count} Secrets`, limit: 15, fill }, contender);
  });
}

/** How much the peak grows by the objects that `fill` creates: in a fresh start, and in an operator that is running. */
export async function extraMemory(
  plane: ControlPlane,
  { what, limit, fill }: { what: string; limit: number; fill: () => Promise<void> },
  contender: Contender = Operator,
): Promise<Measurement[]> {
  const { empty, arriving } = await peaksAround(plane, contender, fill);
  const started = await peakOfStart(plane, contender);
  const growth = (when: string, peak: number): Measurement => {
    const detail = `${empty.toFixed(1)} MiB to ${peak.toFixed(1)} MiB`;
    return { what: `extra memory, ${when}`, value: peak - empty, unit: "MiB", limit, detail };
  };
  return [growth(`started beside ${what}`, started), growth(`while ${what} arrive`, arriving), {
    what: "the higher of the two peaks",
    value: Math.max(started, arriving),
    unit: "MiB",
  }];
}

async function peakOfStart(plane: ControlPlane, contender: Contender): Promise<number> {
  await using operator = await contender.start(plane);
  return await operator.peakMemory();
}

async function peaksAround(plane: ControlPlane, contender: Contender, fill: () => Promise<void>) {
  await using operator = await contender.start(plane);
  const empty = await operator.peakMemory();
  await fill();
  await operator.idle();
  return { empty, arriving: await operator.peakMemory() };
}

function createSecrets(plane: ControlPlane, count: number, lastApplied: boolean): Promise<void> {
  return inParallel(Array(count).keys(), (index) => {
    const metadata = { name: `unrelated-${index}` };
    const secret = { apiVersion: "v1", kind: "Secret", metadata, data: randomData(100 * 1024) };
    const annotations = lastApplied
      ? { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(secret) }
      : undefined;
    return plane.create(secretsIn("default"), { ...secret, metadata: { ...metadata, annotations } });
  });
}
