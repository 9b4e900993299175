import { CONTROLLERS } from "../../controllers/all.ts";
import { plan } from "../../query/plan/plan.ts";
import { withCluster } from "../cluster.ts";
import type { Query } from "../query.ts";
import { renderPlan } from "../render/plan.ts";

export const PLAN: Query = {
  name: "plan",
  description: "Show what run would do now, and write nothing",
  epilogue: `
It needs to read Secrets, and shows no value. The exit code is 0 for nothing to do, 2 for changes and 1 for an error.

Examples:
  keywake plan
  keywake plan --namespaces platform,team-a -o json`,
  async run({ given, env, paint, showProgress: onProgress }) {
    const json = await withCluster(given, env, (cluster) => plan({ ...cluster, controllers: CONTROLLERS, onProgress }));
    return { json, lines: [renderPlan(json, paint)], exitCode: json.changes.length > 0 ? 2 : 0 };
  },
};
