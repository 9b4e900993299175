import { Command } from "commander";
import { LONGEST_PERIOD, parseDuration } from "../../api/duration.ts";
import { splitList } from "../../api/names.ts";
import { quote } from "../../api/text.ts";
import { typed } from "../../api/values.ts";
import { UserError } from "../../errors.ts";
import { connect } from "../../kube/connect.ts";
import { ServerApi } from "../../kube/server_api.ts";
import type { SettingsReader } from "../../query/audit/restarters.ts";
import { type Audit, COMPARISONS, FINDING_TYPES, type FindingType } from "../../query/audit/schema.ts";
import { addFlags, type Environment, type FlagGroup, type Given, readFlags } from "../flag.ts";
import { CONNECTION_FLAGS, SCOPE_FLAGS, SETTINGS_FLAGS } from "../flags.ts";
import { cannotRead, logIn } from "../log_in.ts";
import type { Query } from "../query.ts";
import { HOOK_FLAGS, RELOADER_FLAGS } from "../reloader_flags.ts";
import { readSettings } from "../settings.ts";
import { scopeOf } from "../subject.ts";
import { someOf } from "../values.ts";

/** A duration that also accepts days, which are usual for certificates and which Go's durations lack. */
export const period = typed((text) => {
  try {
    const inHours = text.replace(/(\d+(?:\.\d+)?)\s*d(?:ays?)?/i, (_, days) => `${days * 24}h`);
    return parseDuration(inHours, LONGEST_PERIOD);
  } catch {
    throw new UserError(`${quote(text)} is not a period of up to 3650d; write it like "30d" or "12h"`);
  }
});

const AUDIT_FLAGS = {
  title: "Auditing",
  flags: {
    within: { value: "<period>", help: "report certificates that expire this soon", schema: period, fallback: "30d" },
    failOn: {
      value: "<list>",
      help: `exit with 2 for these findings: all, or some of ${FINDING_TYPES.join(", ")}; !name leaves one out`,
      schema: someOf(FINDING_TYPES),
      list: true,
    },
  },
} satisfies FlagGroup;

export const AUDIT: Query = {
  name: "audit",
  description: "Find copied Secrets, old pods, expiring certificates and broken references; needs nothing installed",
  epilogue: `
It only gets and lists, and shows no value. The exit code is 0 unless --fail-on is given. Then it is 2 for such a
finding, and 1 if something that could hide one was not checked.

Examples:
  keywake audit
  keywake audit -n shop --within 14d
  keywake audit --fail-on missing,expiring,stale,possibly-stale -o json`,
  flags: [SCOPE_FLAGS, AUDIT_FLAGS],
  refusesServer: "audit reads the values itself, and needs no running keywake",
  async run(invocation) {
    const { given, env, paint, wide, showProgress } = invocation;
    const [namespace, { within, failOn = [] }] = [scopeOf(invocation), readFlags(AUDIT_FLAGS, given, env)];
    // Only flags narrow the audit. A variable that was set for other commands would hide findings.
    const { namespaces: listed, excludeNamespaces } = readFlags(SETTINGS_FLAGS, given, {});
    const namespaces = given.allNamespaces ? undefined : namespace ? [namespace] : listed;
    const named = splitList(String(given.failOn ?? env.KEYWAKE_FAIL_ON ?? "").toLowerCase());
    const comparison = COMPARISONS.find((type) => named.includes(type));
    if (namespaces?.length === 1 && comparison) {
      throw new UserError(`--fail-on ${comparison} compares namespaces, so in one it could never fail; use -A`);
    }
    if (namespaces?.every((name) => excludeNamespaces?.matches(name))) {
      throw new UserError("--exclude-namespaces leaves nothing to audit; narrow it");
    }
    const scope = { namespaces, excludes: (name: string) => excludeNamespaces?.matches(name) ?? false };
    const { audit } = await import("../../query/audit/audit.ts");
    const { renderAudit, progressLine } = await import("../render/audit.ts");
    const onProgress = showProgress && progressLine(showProgress);

    // `withCluster` is not used, since it needs a single installation and an audit covers all of them.
    const cluster = readFlags(CONNECTION_FLAGS, given, env);
    const connection = await connect({ ...cluster, env });
    const json = await logIn(connection)
      .then((client) => new ServerApi(client))
      .then((api) => audit({ api, scope, settings: settingsReader(given, env), now: Date.now(), within, onProgress }))
      .catch(cannotRead).finally(() => connection.close());
    const kubectl = kubectlFor(cluster);
    for (const each of json.findings) each.fix &&= each.fix.map((command) => kubectl + command.slice("kubectl".length));
    return { json, lines: renderAudit(json, paint, wide), exitCode: exitCodeOf(json, failOn) };
  },
};

/** A pasted command must reach the cluster that was audited, which need not be kubectl's current one. */
export function kubectlFor({ kubeconfig, context }: { kubeconfig?: string; context?: string }): string {
  const forShell = (text: string) => /^[-\w./:@]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
  const flags = Object.entries({ kubeconfig, context }).flatMap(([name, text]) =>
    text ? `--${name}=${forShell(text)}` : []
  );
  return ["kubectl", ...flags].join(" ");
}

function exitCodeOf({ findings, notChecked }: Audit, failOn: FindingType[]): number {
  if (findings.some(({ type }) => failOn.includes(type))) return 2;
  return notChecked.some(({ affects }) => affects.some((type) => failOn.includes(type))) ? 1 : 0;
}

export function settingsReader(given: Given, env: Environment): SettingsReader {
  return {
    // The audit's own scope says nothing about what a keywake serves.
    ofKeywake: (variables, namespace) =>
      readSettings({ ...given, namespaces: undefined, excludeNamespaces: undefined }, { ...variables, ...env })(
        namespace,
      ),
    ofReloader(args, variables) {
      const command = new Command().allowUnknownOption().allowExcessArguments().helpOption(false)
        .configureOutput({ writeErr: () => {} })
        .exitOverride(({ message }) => {
          throw new UserError(message);
        });
      const flags = addFlags(command, [RELOADER_FLAGS, HOOK_FLAGS]).option("--namespaces <list>")
        .parse(args, { from: "user" }).opts();
      // In Reloader's own pod, KUBERNETES_NAMESPACE is the namespace that it watches.
      return readSettings(flags, { KUBERNETES_NAMESPACE: variables.KUBERNETES_NAMESPACE, RELOADER_NAMESPACE: "own" })();
    },
  };
}
