import { parseServer } from "../../api/registry_server.ts";
import type { Login, RegistrySpec } from "../../api/resources/registry.ts";
import { counter } from "../../metrics.ts";
import { type Caches, OUTSIDE_DEADLINE, type Prober } from "../../runtime/reconciler.ts";
import { readInputs, type Source, versionOf } from "./inputs.ts";

const attempts = counter("registry_logins_total", "Attempts to log in to a registry.", ["result"]);

/** Logs in to a registry. The output is a `Login`. */
export function loginProber({ contents, settings }: Caches): Prober<{ spec: RegistrySpec; sources: Source[] }> {
  const plainHttp = settings.plainHttpRegistries ?? [];
  return {
    longestRetry: 5 * 60_000,
    success: (inputs) => ({
      output: { inputs, result: "Accepted", message: "" } satisfies Login,
      assumption: "The plan takes it that the registry accepts this login; if not, its pull Secret stays as it is",
    }),
    async call({ spec, sources }, signal) {
      const { credentials, ca } = await readInputs(spec, sources, contents);
      const { logIn } = await import("./log_in.ts");
      const target = { server: parseServer(spec.server), credentials, ca, plainHttp };
      const answer = await logIn(target, AbortSignal.any([signal, AbortSignal.timeout(OUTSIDE_DEADLINE)]));
      signal.throwIfAborted();
      attempts.inc({ result: answer.result });
      const output: Login = { inputs: versionOf(spec, sources), ...answer };
      return { output, failed: answer.result !== "Accepted" };
    },
  };
}
