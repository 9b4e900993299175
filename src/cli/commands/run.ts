import type { Command } from "commander";
import { CONTROLLERS } from "../../controllers/all.ts";
import { UserError } from "../../errors.ts";
import { collectGarbage } from "../../garbage.ts";
import { createApp } from "../../http/app.ts";
import { Reviewer } from "../../http/auth/reviewer.ts";
import { serve } from "../../http/server.ts";
import { Waiters } from "../../http/waiters.ts";
import { connect } from "../../kube/connect.ts";
import { ServerApi } from "../../kube/server_api.ts";
import type { Listener } from "../../listener.ts";
import { getLogger } from "../../log.ts";
import { landingOf } from "../../query/landing.ts";
import { Tracer } from "../../query/tracer.ts";
import { steererOf } from "../../rollout/steer.ts";
import { Replica } from "../../runtime/replica.ts";
import { VERSION } from "../../version.ts";
import { readDestinations } from "../destinations.ts";
import { addFlags, type Environment, type Given, readFlags } from "../flag.ts";
import { ALL_FLAGS, CONNECTION_FLAGS, ELECTION_FLAGS } from "../flags.ts";
import { readHttpSetup, triggerHint } from "../http_setup.ts";
import { cannotRead, logIn } from "../log_in.ts";
import { startLogging } from "../logging.ts";
import { readHooks, unneededSettings } from "../reloader_setup.ts";
import { readSettings, requireTrustedSources } from "../settings.ts";
import { stopSignal } from "../stop_signal.ts";

const log = getLogger("run");

const EPILOGUE = `
Each flag has a variable: --log-level is KEYWAKE_LOG_LEVEL. The flag wins.
Reloader's other flags, such as --enable-ha, are accepted and do nothing.

Examples:
  # Against kubectl's current cluster
  keywake run

  # Only the namespace "platform" may push copies
  keywake run --context staging --source-namespaces platform

  # With Roles alone, and a static token for triggers
  keywake run --namespaces platform,team-a --system-namespace platform \\
    --token-file ./token`;

export function addRunCommand(program: Command, env: Environment): void {
  const command = program.command("run")
    .description("Run the operator until it is stopped")
    .addHelpText("after", EPILOGUE)
    .action((given: Given) => run(given, env));
  addFlags(command, ALL_FLAGS);
}

async function run(given: Given, env: Environment): Promise<void> {
  const settingsFor = readSettings(given, env);
  requireTrustedSources(settingsFor());
  const search = readFlags(CONNECTION_FLAGS, given, env);
  const { leaderElect } = readFlags(ELECTION_FLAGS, given, env);
  const http = await readHttpSetup(given, env, Deno.stderr.isTerminal());
  const destinations = await readDestinations(given, env);
  if (destinations?.length && !settingsFor().controllers.includes("notification")) {
    throw new UserError("--notify-file needs the notification controller; add that to --controllers");
  }
  const { hooks, warnings } = readHooks(given, env, settingsFor().controllers.includes("notification"));
  startLogging(given, env);
  for (const line of unneededSettings(given, env)) log.info(line);
  for (const line of warnings) log.warn(line);

  // Loading the program leaves garbage, which would otherwise stay and count towards the peak.
  collectGarbage();
  const stopped = stopSignal();
  const client = await Promise.race([connect({ ...search, env }).then(logIn), stopped.then(() => undefined)]);
  if (!client) return;

  const { server: cluster, podNamespace } = client.connection;
  const settings = { ...settingsFor(podNamespace), destinations, hooks };
  const controllers = CONTROLLERS.filter(({ name }) => settings.controllers.includes(name));
  const replica = new Replica({ client, settings, controllers, leaderElect, landing: landingOf });
  const reviewer = settings.namespaces ? undefined : new Reviewer(client);
  const waiters = new Waiters();
  const checks = { staticTokens: http.staticTokens, reviewer };
  const { manager } = replica;
  const api = new ServerApi(client);
  const app = createApp(replica, checks, new Tracer(manager), waiters, steererOf(manager), { manager, api });
  // Listen first, so that a port in use ends the command before it acquires the Lease.
  const server = await serve(app, http.address, http.keyFiles);
  let admission: Listener | undefined;
  try {
    if (http.admissionAddress) {
      const { informers, contents } = manager;
      const { serveAdmission } = await import("../../admission/server.ts");
      admission = await serveAdmission({ settings, informers, contents }, http.admissionAddress);
    }
    if (await Promise.race([replica.start().then(() => true, cannotRead), stopped.then(() => false)])) {
      const { systemNamespace } = settings;
      log.info("Started", { version: VERSION, cluster, systemNamespace, controllers: settings.controllers });
      log.info("Listening", { url: server.url, ...admission && { admissionPort: admission.address.port } });
      // The token bypasses the log, which may be shipped elsewhere.
      if (http.oneOffToken) console.error("%s", triggerHint(server.url, http.oneOffToken));
    }
    log.info("Stopping", { signal: await stopped });
  } finally {
    waiters.dismiss();
    await replica.stop();
    await Promise.all([server.close(), admission?.close()]);
    client.connection.close();
  }
}
