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
import { advising } from "./rights.ts";
import { serverOf, WITHOUT_SERVER } from "./server_flags.ts";
import { readSettings, requireTrustedSources } from "./settings.ts";

interface Cluster {
  api: ServerApi;
  settings: Settings;
  /** The namespace of the kubeconfig's context. */
  defaultNamespace: string;
  installation?: Installation;
  /** A manager that never gets the write permit. The first call syncs its caches. */
  manager(): Promise<Manager>;
}

/**
 * Connects to the cluster. Unset flags default to the installed keywake's settings, so that both give the same answer.
 */
export async function withCluster<T>(
  given: Given,
  env: Environment,
  use: (cluster: Cluster) => Promise<T>,
): Promise<T> {
  // Refuse --server here, or an answer from the kubeconfig's cluster would look like one from that server.
  if (serverOf(given, env)) throw new UserError(`This command works only with a kubeconfig; ${WITHOUT_SERVER}`);
  const settingsFor = readSettings(given, env);
  const { systemNamespace: asked } = readFlags(SETTINGS_FLAGS, given, env);
  const connection = await connect({ ...readFlags(CONNECTION_FLAGS, given, env), env });
  let running: Manager | undefined;
  try {
    const api = new ServerApi(await logIn(connection));
    const installation = choose(await findInstallations(api, settingsFor(), Date.now()), asked);
    const settings = readSettings(given, { ...installation?.scope?.variables, ...env })(installation?.namespace);
    settings.systemNamespace = installation?.namespace ?? settings.systemNamespace;
    requireTrustedSources(settings);
    let synced: Promise<Manager> | undefined;
    const sync = async () => {
      await startReading(running = new Manager({ api, settings, controllers: CONTROLLERS }));
      return running;
    };
    const defaultNamespace = connection.namespace ?? "default";
    const cluster = { api, settings, defaultNamespace, installation, manager: () => synced ??= sync() };
    return await use(cluster).catch(advising(cluster, { readsAll: true }));
  } catch (error) {
    return cannotRead(error);
  } finally {
    running?.stop();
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
