// `keywake plan -f`. Only that command loads this.
import { CONTROLLERS } from "../../controllers/all.ts";
import { UserError } from "../../errors.ts";
import { planApply } from "../../query/plan/apply/plan.ts";
import { withCluster } from "../cluster.ts";
import { readFlags } from "../flag.ts";
import { SUBJECT_FLAGS } from "../flags.ts";
import type { Query } from "../query.ts";
import { renderApplyPlan } from "../render/apply_plan.ts";
import { readManifests } from "./files.ts";
import { MANIFEST_FLAGS } from "./flags.ts";

export const planManifests: Query["run"] = async ({ given, env, showProgress: onProgress, ...look }) => {
  const { filename: paths = [], recursive } = readFlags(MANIFEST_FLAGS, given, env);
  // Ignore KEYWAKE_NAMESPACE, since `kubectl apply` would ignore it too.
  const { namespace } = readFlags(SUBJECT_FLAGS, given, {});
  if (paths.includes("-") && Deno.stdin.isTerminal()) {
    throw new UserError("-f - reads stdin, which is a terminal; pipe the manifests in, or name a file");
  }
  const manifests = await readManifests({ paths, recursive, home: env.HOME, stdin: () => Deno.stdin.readable });
  const json = await withCluster(given, env, ({ api, settings, defaultNamespace }) => {
    const options = { api, settings, controllers: CONTROLLERS, onProgress };
    return planApply({ ...options, manifests, namespace: namespace ?? defaultNamespace });
  });
  const exitCode = { Nothing: 0, Invalid: 1, Changes: 2, Unknown: 2 }[json.verdict];
  return { json, lines: renderApplyPlan(json, look), exitCode };
};
