import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { isFromOperator, isWrite } from "../audit_log.ts";
import { churn, LIFETIME, secretsLeft, sourceOf } from "../churn.ts";
import { ControlPlane } from "../control_plane.ts";
import { Operator } from "../operator.ts";
import { Relay } from "../relay.ts";
import type { Measurement, Scenario } from "../scenario.ts";
import * as secrets from "../secrets.ts";
import { median, range } from "../statistics.ts";
import { waitFor } from "../wait.ts";

const SECONDS = 60 * 60;
const STEP = 1000;
/** Samples are summed up for each twelfth of the run: five minutes. */
const PERIODS = 12;
const LASTING_COPIES = 20;
const STEPS_BETWEEN_DROPS = 30;

/** Steady churn, under which memory and sockets must stay level. `--scale` shortens it. */
export const soak: Scenario = async ({ scaled }) => {
  await using plane = await ControlPlane.start();
  using relay = new Relay(plane.port);
  const kubeconfig = await plane.writeKubeconfig(relay.port);
  await using operator = await Operator.start(plane, "--kubeconfig", kubeconfig);
  await secrets.mirrorTo(plane, secrets.tenants(LASTING_COPIES), secrets.randomData());

  const recording = plane.record();
  const samples: Sample[] = [];
  const replies: Promise<string>[] = [];
  const [started, duration] = [performance.now(), scaled(SECONDS) * 1000];
  let steps = 0;
  for (; performance.now() < started + duration; steps++) {
    const next = pause(STEP);
    await churn(plane, steps);
    replies.push(call(operator, steps));
    if (steps % STEPS_BETWEEN_DROPS === STEPS_BETWEEN_DROPS - 1) relay.drop();
    await next;
    const period = Math.floor(PERIODS * (performance.now() - started) / duration);
    samples.push({ period, ...await sample(operator.pid) });
  }

  // An operator that had stopped working would be level too.
  const living = Array.from({ length: Math.min(steps, LIFETIME) }, (_, age) => sourceOf(steps - 1 - age)).sort();
  await waitFor("the copies of the living sources to be the only ones", async () => {
    return (await secretsLeft(plane)).sort().join() === living.join();
  });
  await recording.silence();
  const writes = recording.requests.filter((request) => isWrite(request) && isFromOperator(request));
  const outcomes = Map.groupBy(await Promise.all(replies), (outcome) => outcome);
  assert.ok(outcomes.has("wait 200") && outcomes.has("wait hung up"), `The calls ended as ${[...outcomes.keys()]}`);
  const calls = [...outcomes].sort().map(([outcome, { length }]) => `${length} ${outcome}`).join(", ");
  return [
    growth("resident memory", samples, "memory", 1.02),
    growth("open sockets", samples, "sockets", 1.25),
    { what: "peak memory", value: await operator.peakMemory(), unit: "MiB" },
    { what: "steps", value: steps, unit: "", detail: `${writes.length} writes by keywake; ${calls}` },
  ];
};

interface Sample {
  period: number;
  memory: number;
  sockets: number;
}

async function sample(pid: number): Promise<Omit<Sample, "period">> {
  const status = await Deno.readTextFile(`/proc/${pid}/status`);
  const descriptors = await Array.fromAsync(Deno.readDir(`/proc/${pid}/fd`));
  // One may have been closed since it was listed.
  const targets = await Promise.all(
    descriptors.map(({ name }) => Deno.readLink(`/proc/${pid}/fd/${name}`).catch(() => "")),
  );
  return {
    memory: Number(status.match(/^VmRSS:\s*(\d+) kB/m)?.[1]) / 1024,
    sockets: targets.filter((target) => target.startsWith("socket:")).length,
  };
}

/** The first half is left out, since the heap and the compiled code grow to their working size in it. */
function growth(what: string, samples: Sample[], field: "memory" | "sockets", limit: number): Measurement {
  const medians = Array.from(
    { length: PERIODS },
    (_, at) => median(samples.filter(({ period }) => period === at).map((each) => each[field])),
  );
  const value = (medians.at(-1) ?? NaN) / (medians[PERIODS / 2] ?? NaN);
  const detail = `medians ${medians.map(Math.round).join(", ")}; ${range(samples.map((each) => each[field]))}`;
  return { what: `${what}, end over start of the second half`, value, unit: "×", limit, detail };
}

/** One call of the HTTP API for each step. No pod ever starts, so a wait that follows a rotation does not end. */
async function call(operator: Operator, step: number): Promise<string> {
  const subject = (name: string) => `secret/${secrets.SOURCE_NAMESPACE}/${name}`;
  const [what, method, path, patience] = ([
    ["trace", "GET", `/v1/trace/${subject(secrets.NAME)}`, 60_000],
    ["wait", "POST", `/v1/trigger/${subject(sourceOf(step))}?wait=5s`, 60_000],
    ["status", "GET", "/v1/status", 60_000],
    ["metrics", "GET", "/metrics", 60_000],
    ["wait", "POST", `/v1/trigger/${subject(secrets.NAME)}?wait=10m`, 1500],
  ] as const)[step % 5 as 0];
  try {
    const response = await operator.request(path, { method, signal: AbortSignal.timeout(patience) });
    await response.bytes();
    return `${what} ${response.status}`;
  } catch (error) {
    return `${what} ${error instanceof DOMException ? "hung up" : "failed"}`;
  }
}
