import { isFromOperator, type Request, summarise } from "./audit_log.ts";
import type { Running } from "./contender.ts";
import { besidePeer, type Measurement } from "./scenario.ts";
import { median, range } from "./statistics.ts";

export interface Timing {
  /** From the source's patch reaching the API server to the last write's being answered, in milliseconds. */
  time: number;
  requests: Request[];
}

export interface Runner {
  operator: Running;
  byOperator(): Promise<Timing>;
}

export interface Race extends Runner {
  rounds: number;
  /** The highest time over the floor that is good enough. */
  limit: number;
  /** What a round writes, once each. */
  objects: { count: number; one: string; many: string; concerns(request: Request): boolean };
  /** The same writes sent directly, to a twin control plane: on a shared one, the operator would slow them down. */
  byHand(): Promise<Timing>;
  /** For an operator that patches where the floor does not: the floor's writes, as patches. */
  byPatches?(): Promise<Timing>;
  /** On a third control plane. */
  peer?: Runner | undefined;
}

type Lap = Timing & { floor: number; cpu: number };

/** Times the operator's answer to a changed Secret beside the floor and the peer's, in turns. */
export async function raceTheFloor(race: Race): Promise<Measurement[]> {
  const own: Lap[] = [];
  const peers: Lap[] = [];
  const patches: number[] = [];
  while (own.length <= race.rounds) {
    const floor = (await race.byHand()).time;
    if (race.byPatches) patches.push((await race.byPatches()).time / floor);
    own.push(await lap(race, floor));
    if (race.peer) peers.push(await lap(race.peer, floor));
  }
  // The first round opens connections and warms the clients' code.
  own.shift();
  peers.shift();
  patches.shift();
  const floors = own.map(({ floor }) => floor);
  return [
    { what: "floor", value: median(floors), unit: "ms", detail: range(floors) },
    ...patches.length > 0
      ? [{ what: "bare patches over the floor", value: median(patches), unit: "×", detail: range(patches, 2) } as const]
      : [],
    ...besidePeer(measure(race, own), race.peer && measure(race, peers)),
  ];
}

async function lap({ operator, byOperator }: Runner, floor: number): Promise<Lap> {
  const cpuBefore = await operator.cpuTime();
  const timing = await byOperator();
  await operator.idle();
  return { ...timing, floor, cpu: await operator.cpuTime() - cpuBefore };
}

function measure({ rounds, limit, objects }: Race, results: Lap[]): Measurement[] {
  const ratios = results.map(({ time, floor }) => time / floor);
  const times = results.map(({ time }) => time);
  const sent = results.flatMap(({ requests }) => requests).filter(isFromOperator);
  const others = sent.filter((request) => !objects.concerns(request));
  const perObject = (sent.length - others.length) / rounds / objects.count;
  return [
    { what: "time over the floor", value: median(ratios), unit: "×", limit, detail: range(ratios, 2) },
    { what: `time for ${objects.count} ${objects.many}`, value: median(times), unit: "ms", detail: range(times) },
    { what: "CPU time", value: median(results.map(({ cpu }) => cpu)), unit: "ms" },
    { what: `requests per ${objects.one}`, value: perObject, unit: "", limit: 1 },
    { what: "other requests per rotation", value: others.length / rounds, unit: "", detail: summarise(others, rounds) },
  ];
}
