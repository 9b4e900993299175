// The `Service` that asks a running keywake, with the rights of the caller's token.
import type * as v from "valibot";
import { kindSpelled } from "../../api/kind.ts";
import { CRDS } from "../../api/resources/all.ts";
import { messageOf, UserError } from "../../errors.ts";
import { type Operation, OPERATIONS, RequestedSchema, SteeredSchema } from "../../http/operations.ts";
import { FoundSchema } from "../../http/page_operations.ts";
import { NO_NAMESPACE } from "../../http/subject.ts";
import { findTarget } from "../../kube/connect/find_target.ts";
import { readPem } from "../../kube/connect/pem.ts";
import { PlanSchema } from "../../query/plan/schema.ts";
import { HistorySchema, RolloutSchema } from "../../query/rotation_schema.ts";
import { StatusSchema, TraceSchema } from "../../query/schema.ts";
import { SnapshotsSchema } from "../../query/snapshots_schema.ts";
import { expandHome } from "../../text_file.ts";
import { type Environment, flagName, type Given, readFlags } from "../flag.ts";
import { CONNECTION_FLAGS, SETTINGS_FLAGS } from "../flags.ts";
import { HOOK_FLAGS, RELOADER_FLAGS } from "../reloader_flags.ts";
import { SERVER_FLAGS, WITHOUT_SERVER } from "../server_flags.ts";
import { type Call, Forbidden, HttpClient, PATIENCE } from "./http_client.ts";
import { waitOverHttp } from "./http_wait.ts";
import type { Named, Service } from "./service.ts";
import { tokenSource } from "./token.ts";

/** A plan reads the whole cluster. In milliseconds. */
const LONGEST_PLAN = 15 * 60_000;

type Parameters = Record<string, string | number | boolean | undefined>;

export async function overHttp<T>(
  server: string,
  given: Given,
  env: Environment,
  use: (service: Service) => Promise<T>,
): Promise<T> {
  refuseIdleFlags(given);
  const { certificateAuthority: caFile } = readFlags(SERVER_FLAGS, given, env);
  const ca = await readPem("certificate-authority", undefined, caFile && expandHome(caFile, env.HOME));
  const client = new HttpClient({ server, ca }, await tokenSource(server, given, env));

  async function defaultNamespace(): Promise<string> {
    const target = await findTarget({ ...readFlags(CONNECTION_FLAGS, given, env), env }).catch((error) => {
      throw new UserError(`Name the namespace with -n, since no kubeconfig gives one. ${messageOf(error)}`);
    });
    return target.namespace ?? target.podNamespace ?? "default";
  }

  async function callTo({ method, path }: Operation, named?: Named, parameters: Parameters = {}): Promise<Call> {
    if (named) {
      const isClusterWide = kindSpelled(named.kind, CRDS)?.namespaced === false;
      const namespace = isClusterWide ? NO_NAMESPACE : named.namespace ?? await defaultNamespace();
      path = path.replace(
        ":kind/:namespace/:name",
        [named.kind, namespace, named.name].map(encodeURIComponent).join("/"),
      );
    }
    const pairs = Object.entries(parameters).flatMap(([key, value]) => value === undefined ? [] : [[key, `${value}`]]);
    return { method: method.toUpperCase(), path: pairs.length > 0 ? `${path}?${new URLSearchParams(pairs)}` : path };
  }

  const read = async <Reply>(call: Promise<Call>, schema: v.GenericSchema<Reply>, deadline?: number) =>
    await client.ask({ ...await call, deadline }, 200, schema);

  async function request<Reply extends { status: "accepted" }>(call: Promise<Call>, schema: v.GenericSchema<Reply>) {
    const { status: _, ...rest } = await client.ask(await call, 202, schema);
    return rest;
  }

  const service: Service = {
    trace: (named, { pods }) => read(callTo(OPERATIONS.trace, named, { pods }), TraceSchema),
    status: (namespace) =>
      read(callTo(OPERATIONS.status, undefined, { namespace }), StatusSchema).catch((error) => {
        const mayNarrow = namespace === undefined && error instanceof Forbidden;
        throw mayNarrow ? new UserError(`${messageOf(error)}. For one namespace, add -n NAMESPACE`) : error;
      }),
    plan: (namespace, { reloaderNamespace: reloader }) =>
      read(callTo(OPERATIONS.plan, undefined, { namespace, reloader }), PlanSchema, LONGEST_PLAN),
    history: (named) => read(callTo(OPERATIONS.history, named), HistorySchema),
    rollout: (named) => read(callTo(OPERATIONS.rollout, named), RolloutSchema),
    wait(named, wanted) {
      const { strict, namespaces, after, rotation } = wanted;
      const parameters = { strict, namespaces: namespaces?.entries.join(), after, rotation, stream: true };
      const callFor = (timeout: number) => callTo(OPERATIONS.wait, named, { timeout: `${timeout}ms`, ...parameters });
      return waitOverHttp(client, callFor, wanted, () => service.trace(named, {}));
    },
    steer: (named, verb) => request(callTo(OPERATIONS[verb], named), SteeredSchema),
    rotate: (named, { abort }) =>
      request(callTo(OPERATIONS[abort ? "abortRotation" : "rotate"], named), RequestedSchema),
    async names({ plural, group, namespaced }, given, q) {
      const [kind, namespace] = [`${plural}.${group}`, namespaced ? given ?? await defaultNamespace() : undefined];
      const { objects } = await read(
        callTo(OPERATIONS.search, undefined, { kind, namespace, q, limit: 1000 }),
        FoundSchema,
      );
      return objects.map(({ name }) => name);
    },
    snapshots: (named, { timeout }) =>
      read(callTo(OPERATIONS.snapshots, named, { timeout: `${timeout}ms` }), SnapshotsSchema, timeout + PATIENCE),
  };
  try {
    await client.open();
    return await use(service);
  } finally {
    client.close();
  }
}

/** Refuses flags that --server would ignore, or the answer would seem to be about other settings or another cluster. */
function refuseIdleFlags(given: Given): void {
  const firstGiven = (keys: string[]) => keys.find((key) => given[key] !== undefined);
  const setting = firstGiven(
    [SETTINGS_FLAGS, RELOADER_FLAGS, HOOK_FLAGS].flatMap(({ flags }) => Object.keys(flags))
      .concat(SETTINGS_FLAGS.flags.csi.alias),
  );
  if (setting) {
    throw new UserError(
      `A running keywake answers with its own settings; leave out ${flagName(setting)}, or ${WITHOUT_SERVER}`,
    );
  }
  const cluster = given.server === undefined ? firstGiven(Object.keys(CONNECTION_FLAGS.flags)) : undefined;
  if (cluster) {
    throw new UserError(
      `${flagName(cluster)} names a cluster, and KEYWAKE_SERVER may be another's; give --server too, or unset it`,
    );
  }
}
