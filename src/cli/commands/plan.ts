import { readFlags } from "../flag.ts";
import { LOG_FLAGS, SCOPE_FLAGS } from "../flags.ts";
import type { Query } from "../query.ts";
import { HOOK_FLAGS, META_INFO_FLAGS, UNNEEDED_FLAGS } from "../reloader_flags.ts";
import { renderPlan } from "../render/plan.ts";
import { withService } from "../service/open.ts";
import { scopeOf } from "../subject.ts";

export const PLAN: Query = {
  name: "plan",
  description: "Show what run would do now, and write nothing",
  epilogue: `
It needs to read Secrets, and shows no value. The exit code is 0 for nothing to do, 2 for changes and 1 for an error.
It takes Reloader's flags too, which keywake run --help lists.

Examples:
  keywake plan
  keywake plan --namespaces platform,team-a -o json`,
  flags: [
    SCOPE_FLAGS,
    META_INFO_FLAGS,
    ...[HOOK_FLAGS, UNNEEDED_FLAGS, LOG_FLAGS].map((group) => ({ ...group, hidden: true })),
  ],
  async run(invocation) {
    const { given, env, paint, wide, showProgress: onProgress } = invocation;
    const [namespace, options] = [scopeOf(invocation), { ...readFlags(META_INFO_FLAGS, given, env), onProgress }];
    const json = await withService(invocation, (service) => service.plan(namespace, options));
    return { json, lines: [renderPlan(json, paint, wide)], exitCode: json.changes.length > 0 ? 2 : 0 };
  },
};
