import { once } from "node:events";
import { connect } from "node:net";
import { ControlPlane, inParallel } from "../control_plane.ts";
import { Operator } from "../operator.ts";
import type { Measurement, Scenario, Size } from "../scenario.ts";
import { secretsIn, SOURCE_NAMESPACE, tenants } from "../secrets.ts";
import { changeSmall, changeSmallDuring, createSmall } from "../small.ts";
import { median } from "../statistics.ts";
import { deploymentsIn, templateOf } from "../workloads.ts";

/** The chart's. */
const MEMORY_LIMIT = 512;
const NAMESPACE = "greedy";
const SECRETS = secretsIn(NAMESPACE);
const REFLECTOR = "reflector.v1.k8s.emberstack.com/reflection";

type Load = (plane: ControlPlane, scaled: Size["scaled"], operator: Operator) => Promise<void>;

const namesOf = (count: number, set: number) =>
  Array.from({ length: count }, (_, at) => (set * count + at).toString(36));

/** One after the other, as `kubectl apply` sends them. */
function annotated(count: number, annotationsOf: (at: number) => Record<string, string>): Load {
  return async (plane, scaled) => {
    for (const at of Array(scaled(count)).keys()) {
      await plane.create(SECRETS, { metadata: { name: `s-${at}`, annotations: annotationsOf(at) } });
    }
  };
}

const LOADS: Record<string, Load> = {
  "unfinished headers": async (_, scaled, { url = "" }) => {
    const headers = `GET /healthz HTTP/1.1\r\nx-padding: ${"x".repeat(60 << 10)}`;
    const closed: Promise<unknown>[] = [];
    await inParallel(Array(scaled(8000)).keys(), async () => {
      const socket = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {}).resume();
      closed.push(once(socket, "close").catch(() => {}));
      await new Promise((resolve) => socket.write(headers, resolve));
    });
    await Promise.all(closed);
  },
  "long lists": annotated(700, (at) => ({ "keywake.dev/allow-pull": namesOf(10_000, at).join() })),
  "many keys": async (plane, scaled) => {
    const data = Object.fromEntries(namesOf(50_000, 0).map((key) => [key, ""]));
    for (const at of Array(scaled(50)).keys()) {
      const name = `s-${at}`;
      // Without managedFields the API server takes so many keys much faster, and only a read shows them to keywake.
      await plane.create(SECRETS, { metadata: { name } });
      await plane.patch(`${SECRETS}/${name}`, { metadata: { managedFields: [{}] } });
      await plane.patch(`${SECRETS}/${name}`, { data });
      const { metadata } = templateOf(name);
      const containers = [{ name: "app", image: "app", envFrom: [{ secretRef: { name } }] }];
      await plane.create(deploymentsIn(NAMESPACE), {
        metadata: { name, annotations: { "keywake.dev/restart": "true" } },
        spec: { selector: { matchLabels: metadata.labels }, template: { metadata, spec: { containers } } },
      });
    }
  },
  "large annotations": annotated(1000, (at) => ({ "example.com/notes": `${at}`.padEnd(250 << 10, "x") })),
  "slow patterns": annotated(36, () => ({
    [`${REFLECTOR}-allowed`]: "true",
    [`${REFLECTOR}-auto-enabled`]: "true",
    [`${REFLECTOR}-auto-namespaces`]: "(?!.{63})(.?|.?){10}X0",
  })),
};

/** One namespace, or one caller without a token, takes all that it can. Another keeps changing a Secret meanwhile. */
export const greedy: Scenario = async ({ scaled }) => {
  const measurements: Measurement[] = [];
  for (const [name, load] of Object.entries(LOADS)) {
    await using plane = await ControlPlane.start();
    await plane.createNamespaces([SOURCE_NAMESPACE, NAMESPACE, ...tenants(scaled(500))]);
    await createSmall(plane);
    await using first = await Operator.start(plane);
    const times = await changeSmallDuring(plane, load(plane, scaled, first));
    times.push(await changeSmall(plane));
    await first.settled();
    const peak = await first.peakMemory();
    await first[Symbol.asyncDispose]();
    await using second = await Operator.start(plane);
    const peaks = [peak, await second.peakMemory()];
    measurements.push({
      what: `${name}: another namespace's slowest change`,
      value: Math.max(...times),
      unit: "ms",
      limit: 1000,
      detail: `of ${times.length}; median ${median(times)} ms`,
    }, {
      what: `${name}: peak memory`,
      value: Math.max(...peaks),
      unit: "MiB",
      limit: MEMORY_LIMIT,
      detail: `${peaks.map(Math.round).join(" as it arrives, ")} at a start`,
    });
  }
  return measurements;
};
