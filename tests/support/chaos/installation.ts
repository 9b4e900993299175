import { rule, serviceAccount } from "../kubeconfig.ts";
import { startOperator } from "../operator.ts";
import { startProxy } from "../proxy.ts";
import { diceFor } from "./dice.ts";
import { leaderOf } from "./faults.ts";
import { tokenLogin } from "./login.ts";
import { Waits } from "./waits.ts";

const ALL = "get list watch create update patch delete";
const RULES = [
  rule(ALL, "secrets"),
  rule(ALL, "configmaps"),
  rule(ALL, "namespaces"),
  rule(ALL, "events pods services persistentvolumeclaims serviceaccounts"),
  rule(ALL, "*", "apps"),
  rule(ALL, "*", "coordination.k8s.io"),
  rule(ALL, "*", "batch"),
  rule(ALL, "*", "keywake.dev"),
  {
    ...rule(ALL, "*"),
    apiGroups: ["cert-manager.io", "argoproj.io", "apiextensions.k8s.io", "admissionregistration.k8s.io"],
  },
];

/**
 * Runs `play` against two replicas that serve the namespaces of `prefix`, behind a proxy that shows the model their
 * writes. Then checks what must never have happened, and returns the waits that were asked for. A keywake that
 * runs `alone` has no standby, and the command line is not asked.
 */
export async function withKeywake(cluster, { model, seed, prefix, flags, resources = [], alone = false }, play) {
  await using proxy = await startProxy(cluster);
  const { user, roles: [role] } = await serviceAccount(cluster, { clusterRules: RULES });
  proxy.observe({ write: true }, (request, forward) => model.witness(request, forward));
  const login = await tokenLogin(cluster, proxy.server, user);
  const systemNamespace = `${prefix}-system`;
  const allFlags = {
    "kubeconfig": login.kubeconfig,
    "leader-elect": true,
    "system-namespace": systemNamespace,
    "exclude-namespaces": `*,!default,!${prefix}-*`,
    "watch-timeout": alone ? undefined : "5s",
    "delete-grace": "2s",
    // These have no objects here, and each wait would pay for the discovery of their kinds.
    "controllers": "!backup,!topic,!ca-bundle,!serving-certificate",
    ...flags,
  };
  await using running = new AsyncDisposableStack();
  const start = async () => running.use(await startOperator(cluster, allFlags));
  const replicas = await Promise.all(alone ? [start()] : [start(), start()]);
  const logs = [];
  const revive = (replica) => {
    logs.push(...replica.logs);
    return replica.start();
  };
  const commandLine = { "kubeconfig": cluster.kubeconfig, "system-namespace": systemNamespace };
  const waits = new Waits(model, diceFor(`${seed} waits`), replicas, alone ? undefined : commandLine);
  try {
    await leaderOf(replicas);
    await play({ cluster, proxy, replicas, role, login, systemNamespace, revive, waits });
    await waits.stop();
    const metrics = await Promise.all(replicas.map(async (replica) => (await replica.metrics()).text));
    await model.assertHarmless([...logs, ...replicas.flatMap((each) => each.logs)], metrics, resources);
    return waits;
  } catch (error) {
    console.log(`The story of seed ${seed}${alone ? ", without faults" : ""}:\n${model.story.join("\n")}`);
    throw error;
  } finally {
    await Promise.all([waits.stop(), model.stop()]);
    // Released, or the next run's keywake would refuse to overlap with this one.
    for (const replica of replicas) replica.signal("SIGCONT");
    await Promise.all(replicas.map((replica) => replica.stop()));
  }
}
