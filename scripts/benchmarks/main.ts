import { Argument, Command, InvalidArgumentError } from "commander";
import { Peer } from "./peer.ts";
import { PeerError } from "./peer_process.ts";
import { describeMachine, describePeer, formatTable, isMissed } from "./report.ts";
import type { Result, Scenario, Size } from "./scenario.ts";
import { audit } from "./scenarios/audit.ts";
import { greedy } from "./scenarios/greedy.ts";
import { largeSource } from "./scenarios/large_source.ts";
import { idleMemory, unrelatedSecrets } from "./scenarios/memory.ts";
import { newNamespace } from "./scenarios/new_namespace.ts";
import { page } from "./scenarios/page.ts";
import { pods } from "./scenarios/pods.ts";
import { restart } from "./scenarios/restart.ts";
import { rotation } from "./scenarios/rotation.ts";
import { scale } from "./scenarios/scale.ts";
import { soak } from "./scenarios/soak.ts";
import { staged } from "./scenarios/staged.ts";
import { stalled } from "./scenarios/stalled.ts";
import { trace } from "./scenarios/trace.ts";

const SCENARIOS: Record<string, Scenario> = {
  "rotate-500": rotation(500),
  "rotate-5000": rotation(5000, { memoryLimit: 160 }),
  "new-namespace": newNamespace,
  "restart-200": restart,
  "staged": staged(500, { copies: false, cpuLimit: 20 }),
  "staged-5000": staged(5000, { copies: false, cpuLimit: 20 }),
  "staged-copies": staged(500, { copies: true }),
  "stalled": stalled,
  "trace-5000": trace(5000),
  "page": page,
  "idle": idleMemory,
  "unrelated": unrelatedSecrets({ lastApplied: false }),
  "unrelated-applied": unrelatedSecrets({ lastApplied: true }),
  "pods": pods,
  "large-source": largeSource,
  "scale": scale,
  "greedy": greedy,
  "audit": audit,
  "soak": soak,
};

function positive(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError("Give a number above 0.");
}

const command = new Command("scripts/bench")
  .description("Measures keywake on real control planes. Prints a Markdown table, and exits 1 if a target is missed.")
  .addArgument(
    new Argument("[scenario...]", "by default all but soak, which takes an hour, and page, which needs Chromium")
      .choices(Object.keys(SCENARIOS)),
  )
  .option("--rounds <count>", "how often to repeat each timing", positive, 5)
  .option("--scale <factor>", "multiplies the number of objects: 0.1 gives a quick look", positive, 1)
  .option(
    "--peer <command>",
    "gives the same work to another operator: a foreground shell command that uses $KUBECONFIG",
  )
  .showHelpAfterError()
  .parse(Deno.args, { from: "user" });

if (Deno.build.os !== "linux") command.error("The benchmark reads peak memory from /proc; run it on Linux");

const { rounds, scale: factor, peer: peerCommand } = command.opts<{ rounds: number; scale: number; peer?: string }>();
const peer = peerCommand === undefined ? undefined : new Peer(peerCommand);
const size: Size = { rounds: Math.ceil(rounds), scaled: (count) => Math.ceil(count * factor) };
const results: Result[] = [];

async function runScenarios(): Promise<void> {
  await peer?.findAbilities();
  if (peer) console.log(describePeer(peer));
  for (const [name, scenario] of Object.entries(SCENARIOS)) {
    if (command.args.length > 0 ? !command.args.includes(name) : ["soak", "page"].includes(name)) continue;
    console.error(`Running ${name}`);
    for (const measurement of await scenario(size, peer)) results.push({ scenario: name, ...measurement });
  }
}

// A failure late in a long run does not cost the figures before it.
let failed = false;
try {
  await (peer ? peer.watchOver(runScenarios()) : runScenarios());
} catch (error) {
  console.error(error instanceof PeerError ? error.message : error);
  failed = true;
}
if (results.length > 0) console.log(`\n${await describeMachine()}\n\n${formatTable(results)}`);
Deno.exit(failed ? 2 : results.some(isMissed) ? 1 : 0);
