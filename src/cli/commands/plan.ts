import { UserError } from "../../errors.ts";
import { readFlags } from "../flag.ts";
import { LOG_FLAGS, SCOPE_FLAGS } from "../flags.ts";
import { MANIFEST_FLAGS } from "../manifests/flags.ts";
import type { Query } from "../query.ts";
import { HOOK_FLAGS, META_INFO_FLAGS, UNNEEDED_FLAGS } from "../reloader_flags.ts";
import { renderPlan } from "../render/plan.ts";
import { withService } from "../service/open.ts";
import { scopeOf } from "../subject.ts";

const SCOPE = {
  ...SCOPE_FLAGS,
  flags: {
    ...SCOPE_FLAGS.flags,
    namespace: {
      ...SCOPE_FLAGS.flags.namespace,
      help: "only this namespace; with -f, that of the manifests that name none (default: the context's)",
    },
  },
};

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
    SCOPE,
    META_INFO_FLAGS,
    ...[HOOK_FLAGS, UNNEEDED_FLAGS, LOG_FLAGS].map((group) => ({ ...group, hidden: true })),
  ],
  refusesServer: ({ filename }) =>
    filename === undefined ? undefined : "plan -f compares values, so a running keywake would confirm a guess at one",
  async run(invocation) {
    const { given, env, showProgress: onProgress } = invocation;
    if (given.filename !== undefined) return (await import("../manifests/command.ts")).planManifests(invocation);
    if (given.recursive) throw new UserError("-R is for a folder of manifests; name it with -f");
    const [namespace, options] = [scopeOf(invocation), { ...readFlags(META_INFO_FLAGS, given, env), onProgress }];
    const json = await withService(invocation, (service) => service.plan(namespace, options));
    return { json, lines: [renderPlan(json, invocation)], exitCode: json.changes.length > 0 ? 2 : 0 };
  },
};
