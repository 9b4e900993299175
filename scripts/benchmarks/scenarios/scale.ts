import { isFromOperator, isWrite } from "../audit_log.ts";
import { ControlPlane } from "../control_plane.ts";
import { Operator } from "../operator.ts";
import type { Measurement, Scenario } from "../scenario.ts";
import * as secrets from "../secrets.ts";
import { changeSmall, changeSmallDuring, createSmall, SMALL } from "../small.ts";
import { median, percentile, range } from "../statistics.ts";
import { createTenants } from "../tenants.ts";
import { isAboutDeployment } from "../workloads.ts";

const GROWTH = 10;
const MEMORY_LIMIT = 200;
const CHANGES = 200;
/** The resources of which keywake lists only the metadata. */
const METADATA_ONLY = ["secrets", "configmaps", "namespaces", "customresourcedefinitions"];

/** Grows a usual cluster to ten times its size: 5,000 namespaces, 50,000 Secrets, 5,000 workloads and 20,000 Pods. */
export const scale: Scenario = async ({ rounds, scaled }) => {
  const usualCount = scaled(500);
  const namespaces = secrets.tenants(GROWTH * usualCount);
  await using plane = await ControlPlane.start();
  await plane.createNamespaces([secrets.SOURCE_NAMESPACE]);
  const data = secrets.randomData();
  await secrets.createSource(plane, data);
  await createSmall(plane);

  const usual = await growAndRestart(plane, namespaces.slice(0, usualCount), data);
  const usualWait = await timeWaits(plane, usual.operator, rounds);
  await usual.operator[Symbol.asyncDispose]();
  const large = await growAndRestart(plane, namespaces.slice(usualCount), data);
  await using operator = large.operator;
  const growth = (what: string, figure: "ready" | "cpu" | "peak", unit: Measurement["unit"]): Measurement[] => [
    { what: `${what}, ${usualCount} namespaces`, value: usual[figure], unit },
    { what: `${what}, ${namespaces.length} namespaces`, value: large[figure], unit },
    { what: `${what}, growth`, value: large[figure] / usual[figure], unit: "×", limit: GROWTH },
  ];

  const quiet: number[] = [];
  while (quiet.length < CHANGES) quiet.push(await changeSmall(plane));
  const { time, meanwhile } = await rotate(plane, namespaces.length);
  await operator.idle();
  await operator.ask(`/v1/trace/secret/${secrets.SOURCE_NAMESPACE}/${secrets.NAME}`);
  const wait = await timeWaits(plane, operator, rounds);
  const peak = await operator.peakMemory();
  await operator[Symbol.asyncDispose]();
  const starts = await raceTheLists(plane, rounds);
  return [
    ...starts,
    ...growth("a restart's time to ready", "ready", "ms"),
    ...growth("a restart's CPU time", "cpu", "ms"),
    ...growth("a restart's peak memory", "peak", "MiB"),
    { what: "writes by the two restarts", value: usual.writes + large.writes, unit: "", limit: 0 },
    { what: "one change, median", value: median(quiet), unit: "ms", detail: `of ${CHANGES}` },
    { what: "one change, p99", value: percentile(quiet, 99), unit: "ms", detail: range(quiet) },
    { what: `rotating ${namespaces.length} copies and restarting their readers`, value: time, unit: "ms" },
    { what: "one change meanwhile, median", value: median(meanwhile), unit: "ms", detail: `of ${meanwhile.length}` },
    { what: "one change meanwhile, slowest", value: Math.max(...meanwhile), unit: "ms", limit: 1000 },
    {
      what: "a wait with nothing to wait for",
      value: median(wait.times),
      unit: "ms",
      limit: 500,
      detail: range(wait.times),
    },
    {
      what: `its requests, over those with ${usualCount} namespaces`,
      value: wait.requests / usualWait.requests,
      unit: "×",
      limit: 1,
      detail: `${wait.requests} over ${usualWait.requests}`,
    },
    { what: "peak memory of the first start", value: large.firstPeak, unit: "MiB" },
    { what: "peak memory with the rotation, its trace and the waits", value: peak, unit: "MiB", limit: MEMORY_LIMIT },
  ];
};

/** Starts take turns with their floor: the very pages that the start listed, fetched and thrown away. */
async function raceTheLists(plane: ControlPlane, rounds: number): Promise<Measurement[]> {
  const [times, floors]: [number[], number[]] = [[], []];
  while (times.length < rounds) {
    const operator = await Operator.start(plane);
    await operator[Symbol.asyncDispose]();
    // Lists of the copies' content may begin meanwhile, but readiness does not wait for them.
    const pages = operator.untilReady.filter(({ verb, requestURI }) =>
      verb === "list" && !/Selector=/.test(requestURI)
    );
    const started = performance.now();
    await Promise.all(
      [...Map.groupBy(pages, ({ objectRef }) => objectRef.resource ?? "")].map(async ([resource, list]) => {
        for (const { requestURI } of list) await plane.discard(requestURI, METADATA_ONLY.includes(resource));
      }),
    );
    floors.push(performance.now() - started);
    times.push(operator.timeToReady);
  }
  const ratios = times.map((time, round) => time / (floors[round] ?? NaN));
  return [
    { what: "floor of a start", value: median(floors), unit: "ms", detail: range(floors) },
    { what: "time to ready", value: median(times), unit: "ms", detail: range(times) },
    { what: "time to ready over the floor", value: median(ratios), unit: "×", limit: 1.5, detail: range(ratios, 2) },
  ];
}

/** One operator adopts the new copies and records baselines. The next finds nothing to do, and is left running. */
async function growAndRestart(plane: ControlPlane, namespaces: string[], data: secrets.Data) {
  await createTenants(plane, namespaces, data);
  const copies = plane.record();
  await using first = await Operator.start(plane);
  await copies.written(namespaces.length, secrets.isAboutCopy);
  await first.settled();
  const firstPeak = await first.peakMemory();
  await first[Symbol.asyncDispose]();

  const recording = plane.record();
  const operator = await Operator.start(plane);
  await operator.settled();
  await recording.silence();
  const writes = recording.requests.filter((request) => isFromOperator(request) && isWrite(request)).length;
  const [cpu, peak] = [await operator.cpuTime(), await operator.peakMemory()];
  return { operator, firstPeak, ready: operator.timeToReady, cpu, peak, writes };
}

/** Rotates the Secret that every tenant reads, and keeps changing the small one until the last restart. */
async function rotate(plane: ControlPlane, tenants: number): Promise<{ time: number; meanwhile: number[] }> {
  const recording = plane.record();
  const data = secrets.randomData();
  await plane.patch(secrets.secretIn(secrets.SOURCE_NAMESPACE), { data });
  const restarted = recording.written(tenants, isAboutDeployment);
  const meanwhile = await changeSmallDuring(plane, restarted);
  await recording.silence();
  await secrets.assertMirrored(plane, tenants, data);
  return { time: await restarted - recording.startedAt, meanwhile };
}

/** `requests` is the fewest during one wait, since watches that are renewed meanwhile only add to them. */
async function timeWaits(plane: ControlPlane, operator: Operator, rounds: number) {
  const times: number[] = [];
  let requests = Infinity;
  await operator.settled();
  while (times.length < rounds) {
    const [recording, started] = [plane.record(), performance.now()];
    await operator.ask(`/v1/trigger/secret/${secrets.SOURCE_NAMESPACE}/${SMALL}?wait=5m`, "POST");
    times.push(performance.now() - started);
    await recording.silence();
    requests = Math.min(requests, recording.requests.length);
  }
  return { times, requests };
}
