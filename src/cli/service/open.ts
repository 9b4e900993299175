import type { Invocation } from "../query.ts";
import { serverOf } from "../server_flags.ts";
import type { Service } from "./service.ts";

/** Runs a command against the running keywake that --server names, or else against the cluster. */
export async function withService<T>(
  { given, env }: Pick<Invocation, "given" | "env">,
  use: (service: Service) => Promise<T>,
): Promise<T> {
  const server = serverOf(given, env);
  if (server === undefined) return await (await import("./from_cluster.ts")).fromCluster(given, env, use);
  return await (await import("./over_http.ts")).overHttp(server, given, env, use);
}
