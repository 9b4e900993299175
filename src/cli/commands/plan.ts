import { CONTROLLERS } from "../../controllers/all.ts";
import { plan } from "../../query/plan/plan.ts";
import { withCluster } from "../cluster.ts";
import { readFlags } from "../flag.ts";
import { LOG_FLAGS } from "../flags.ts";
import { MANIFEST_FLAGS } from "../manifests/flags.ts";
import type { Query } from "../query.ts";
import { HOOK_FLAGS, META_INFO_FLAGS, UNNEEDED_FLAGS } from "../reloader_flags.ts";
import { renderPlan } from "../render/plan.ts";

export const PLAN: Query = {
  name: "plan",
  description: "Show what run would do now, or what manifests would set off, and write nothing",
  epilogue: `
It needs to read Secrets, and shows no value. The exit code is 0 for nothing to do, 2 for changes and 1 for an error.
It takes Reloader's flags too, which keywake run --help lists.

Examples:
  keywake plan
  keywake plan -f deploy/ -R -n shop
  helm template shop ./chart | keywake plan -f -
  keywake plan --namespaces platform,team-a -o json`,
  flags: [
    MANIFEST_FLAGS,
    META_INFO_FLAGS,
    ...[HOOK_FLAGS, UNNEEDED_FLAGS, LOG_FLAGS].map((group) => ({ ...group, hidden: true })),
  ],
  async run(invocation) {
    const { given, env, paint, showProgress: onProgress } = invocation;
    if (given.filename !== undefined) return (await import("../manifests/command.ts")).planManifests(invocation);
    const options = { ...readFlags(META_INFO_FLAGS, given, env), controllers: CONTROLLERS, onProgress };
    const json = await withCluster(given, env, (cluster) => plan({ ...cluster, ...options }));
    return { json, lines: [renderPlan(json, paint)], exitCode: json.changes.length > 0 ? 2 : 0 };
  },
};
