import type { Settings } from "../api/settings.ts";
import { CONTROLLERS } from "../controllers/all.ts";
import { UserError } from "../errors.ts";
import { connect } from "../kube/connect.ts";
import { ServerApi } from "../kube/server_api.ts";
import { startReading } from "../query/start.ts";
import { findInstallations, type Installation } from "../runtime/leader/installation.ts";
import { Manager } from "../runtime/manager.ts";
import { type Environment, type Given, readFlags } from "./flag.ts";
import { CONNECTION_FLAGS, SETTINGS_FLAGS } from "./flags.ts";
import { cannotRead, logIn } from "./log_in.ts";
import { readSettings, requireTrustedSources } from "./settings.ts";

interface Cluster {
  api: ServerApi;
  settings: Settings;
  /** The namespace of the kubeconfig's context. */
  defaultNamespace: string;
  installation?: Installation;
}

/** Connects. Unset flags default to the installed keywake's settings, so that both give the same answer. */
export async function withCluster<T>(
  given: Given,
  env: Environment,
  use: (cluster: Cluster) => Promise<T>,
): Promise<T> {
  const settingsFor = readSettings(given, env);
  const { systemNamespace: asked } = readFlags(SETTINGS_FLAGS, given, env);
  const connection = await connect({ ...readFlags(CONNECTION_FLAGS, given, env), env });
  try {
    const api = new ServerApi(await logIn(connection));
    const installation = choose(await findInstallations(api, settingsFor(), Date.now()), asked);
    const settings = readSettings(given, { ...installation?.scope?.variables, ...env })(installation?.namespace);
    settings.systemNamespace = installation?.namespace ?? settings.systemNamespace;
    requireTrustedSources(settings);
    return await use({ api, settings, defaultNamespace: connection.namespace ?? "default", installation });
  } catch (error) {
    return cannotRead(error);
  } finally {
    connection.close();
  }
}

function choose(found: Installation[], asked: string | undefined): Installation | undefined {
  if (asked !== undefined) return found.find(({ namespace }) => namespace === asked);
  const running = found.filter(({ holder }) => holder !== undefined);
  const [only, ...others] = running.length > 0 ? running : found;
  if (others.length === 0) return only;
  const namespaces = [only, ...others].map((each) => each?.namespace).join(", ");
  throw new UserError(`keywake is installed in several namespaces (${namespaces}); choose one with --system-namespace`);
}

/** Connects, and syncs the caches of a manager that never gets the write permit. */
export function withManager<T>(
  given: Given,
  env: Environment,
  use: (manager: Manager, defaultNamespace: string) => Promise<T>,
): Promise<T> {
  return withCluster(given, env, async ({ api, settings, defaultNamespace }) => {
    const manager = new Manager({ api, settings, controllers: CONTROLLERS });
    try {
      await startReading(manager, "call a running keywake with curl");
      return await use(manager, defaultNamespace);
    } finally {
      manager.stop();
    }
  });
}
