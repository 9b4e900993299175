import { ControlPlane } from "../control_plane.ts";
import { Operator, TOKEN } from "../operator.ts";
import { Rollouts } from "../rollouts.ts";
import type { Scenario } from "../scenario.ts";
import { mirrorTo, NAME, randomData, secretIn, SOURCE_NAMESPACE, tenants } from "../secrets.ts";
import { median, range } from "../statistics.ts";
import { waitFor } from "../wait.ts";
import { deploymentOf, deploymentsIn } from "../workloads.ts";

const STAGED = { "keywake.dev/rollout-copies": "staged", "keywake.dev/rollout-soak": "1h" };
const SOURCE = secretIn(SOURCE_NAMESPACE);

/** The status page in Chromium, while a canary soaks and all the other copies are held back. */
export const page: Scenario = async ({ rounds, scaled }) => {
  const namespaces = tenants(scaled(5000));
  await using plane = await ControlPlane.start();
  await using operator = await Operator.start(plane);
  await mirrorTo(plane, namespaces, randomData());
  await plane.create("/api/v1/namespaces/tenant-0/serviceaccounts", { metadata: { name: "default" } });
  await using rollouts = new Rollouts(plane);
  await plane.create(deploymentsIn("tenant-0"), deploymentOf("canary"));
  await waitFor("the canary's pod", () => Promise.resolve(rollouts.finished === 1));
  for (const change of [{ metadata: { annotations: STAGED } }, { data: randomData() }]) {
    await plane.patch(SOURCE, change);
    await operator.settled();
  }
  await waitFor("the canary's restart", () => Promise.resolve(rollouts.finished === 2));
  await operator.settled();

  const { chromium } = await import("playwright-core");
  await using browser = await chromium.launch({ executablePath: Deno.env.get("CHROMIUM") ?? "/usr/bin/chromium" });
  const tab = await browser.newPage();
  await tab.goto(`${operator.url}/`);
  await tab.getByLabel("Token").fill(TOKEN);
  await tab.keyboard.press("Enter");
  const copies = tab.getByRole("region", { name: "Copies" });
  const last = namespaces.at(-1) ?? "";
  const steps = {
    "the first screen": async () => {
      await tab.getByRole("link", { name: "keywake" }).click();
      await tab.getByRole("heading", { name: "Rotations that have not landed" }).waitFor();
    },
    [`a source with ${namespaces.length} staged copies`]: async () => {
      await tab.getByRole("link", { name: `${SOURCE_NAMESPACE}/${NAME}` }).first().click();
      await tab.getByRole("timer").waitFor();
    },
    "one of those copies, by the filter": async () => {
      await copies.getByText(/\d copies/).click();
      await copies.getByLabel("Filter by name").fill(last);
      await copies.getByRole("link", { name: `${last}/${NAME}` }).waitFor();
    },
  };
  const times = new Map(Object.keys(steps).map((what) => [what, [] as number[]]));
  for (let round = 0; round < rounds; round++) {
    for (const [what, step] of Object.entries(steps)) {
      const started = performance.now();
      await step();
      times.get(what)?.push(performance.now() - started);
    }
  }

  // The filter is still set, so each refresh brings every name.
  const devTools = await tab.context().newCDPSession(tab);
  await devTools.send("Performance.enable", { timeDomain: "threadTicks" });
  const busy = async () =>
    1000 *
    ((await devTools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration")?.value ?? NaN);
  await tab.waitForEvent("requestfinished");
  const [inBrowser, inLeader] = [await busy(), await operator.cpuTime()];
  for (let round = 0; round < rounds; round++) await tab.waitForEvent("requestfinished");
  return [
    ...[...times].map(([what, all]) => ({ what, value: median(all), unit: "ms", detail: range(all) } as const)),
    { what: "the page's CPU time for each refresh", value: (await busy() - inBrowser) / rounds, unit: "ms" },
    { what: "the leader's", value: (await operator.cpuTime() - inLeader) / rounds, unit: "ms" },
  ];
};
