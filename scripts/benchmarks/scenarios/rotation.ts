import type { Contender } from "../contender.ts";
import { ControlPlane, inParallel } from "../control_plane.ts";
import { raceTheFloor, type Timing } from "../floor.ts";
import { Operator } from "../operator.ts";
import { besidePeer, type Measurement, type Scenario } from "../scenario.ts";
import * as secrets from "../secrets.ts";

/** Rotates a Secret with this many copies. */
export function rotation(fullSize: number, { memoryLimit }: { memoryLimit?: number } = {}): Scenario {
  return async ({ rounds, scaled }, peer) => {
    const namespaces = secrets.tenants(scaled(fullSize));
    const copies = namespaces.length;
    await using stack = new AsyncDisposableStack();
    const enter = async (contender: Contender) => {
      const plane = stack.use(await ControlPlane.start());
      const operator = stack.use(await contender.start(plane));
      await secrets.mirrorTo(plane, namespaces, secrets.randomData(), contender);
      const peaks = async (): Promise<Measurement[]> => {
        const peak = await operator.peakMemory();
        await operator[Symbol.asyncDispose]();
        await using restarted = await contender.start(plane);
        return [
          { what: "peak memory", value: peak, unit: "MiB", limit: memoryLimit },
          { what: "peak memory of a restart", value: await restarted.peakMemory(), unit: "MiB", limit: memoryLimit },
        ];
      };
      return { plane, operator, byOperator: () => rotate(plane, copies), peaks };
    };
    const own = await enter(Operator);
    const rival = peer?.mirrors ? await enter(peer) : undefined;
    await using twin = await ControlPlane.start();
    await twin.createNamespaces([secrets.SOURCE_NAMESPACE, ...namespaces]);
    await inParallel(
      await secrets.listMirrored(own.plane),
      ({ metadata: { resourceVersion: _, ...metadata }, data }) => {
        return twin.create(secrets.secretsIn(metadata.namespace), { metadata, data });
      },
    );

    const byHand = async (verb: "put" | "patch") => {
      // Guarded by their versions, as keywake's writes are. Those are read before the clock starts.
      const old = (await secrets.listMirrored(twin)).map(({ metadata }) => metadata)
        .filter(({ namespace }) => namespace !== secrets.SOURCE_NAMESPACE);
      return await rotate(twin, copies, (data) =>
        inParallel(old, (whole) => {
          const metadata = verb === "put" ? whole : { resourceVersion: whole.resourceVersion };
          return twin[verb](secrets.secretIn(whole.namespace), { metadata, data });
        }));
    };
    const timings = await raceTheFloor({
      ...own,
      peer: rival,
      rounds,
      limit: 1.15,
      objects: { count: copies, one: "copy", many: "copies", concerns: secrets.isAboutCopy },
      byHand: () => byHand("put"),
      byPatches: () => byHand("patch"),
    });
    return [...timings, ...besidePeer(await own.peaks(), await rival?.peaks())];
  };
}

async function rotate(
  plane: ControlPlane,
  copies: number,
  writeCopies?: (data: secrets.Data) => Promise<void>,
): Promise<Timing> {
  const data = secrets.randomData();
  const recording = plane.record();
  await plane.patch(secrets.secretIn(secrets.SOURCE_NAMESPACE), { data });
  await writeCopies?.(data);
  const finishedAt = await recording.written(copies, secrets.isAboutCopy);
  await recording.silence();
  await secrets.assertMirrored(plane, copies, data);
  return { time: finishedAt - recording.startedAt, requests: recording.requests };
}
