// Turns Reloader's flags and variables into settings.
import { RELOADER_KEYS, type ReloaderSettings, RENAMINGS } from "../api/dialects/reloader_options.ts";
import { ALERT_HOOK, CHANGE_HOOK, type Hook, type HookFormat } from "../api/hooks.ts";
import { flagName, quote, unquote } from "../api/text.ts";
import { UserError } from "../errors.ts";
import { asVariables, type Environment, type Given, parseSetting, readFlags, readVariable } from "./flag.ts";
import { HOOK_FLAGS, RELOADER_FLAGS, UNNEEDED_FLAGS } from "./reloader_flags.ts";
import { namespaceName } from "./values.ts";

const WATCHED = "KUBERNETES_NAMESPACE";

export function readReloaderSettings(
  given: Given,
  env: Environment,
): { settings: ReloaderSettings; variables: Record<string, string> } {
  const all = { ...given, restartNamespaces: given.restartNamespaces ?? watchedNamespace(given, env) };
  const flags = readFlags(RELOADER_FLAGS, all, env);
  const isRenaming = ([key]: [string, unknown]) => Object.hasOwn(RELOADER_KEYS, key);
  const set = Object.entries(flags).filter(([, value]) => value);
  const settings: ReloaderSettings = Object.fromEntries(set.filter((each) => !isRenaming(each)));
  if (RENAMINGS.some((flag) => flags[flag])) {
    settings.reloaderKeys = { ...RELOADER_KEYS, ...Object.fromEntries(set.filter(isRenaming)) };
  }
  return { settings, variables: asVariables(RELOADER_FLAGS, all, env) };
}

/**
 * The namespace that `KUBERNETES_NAMESPACE` limits restarts to. Many pods get that variable from the downward API, so
 * it counts only beside the variables that Reloader's manifests set. Beside Reloader's flags alone it is ambiguous.
 */
function watchedNamespace(given: Given, env: Environment): string | undefined {
  const text = readVariable(env, WATCHED);
  if (!text || given.namespaces || env.KEYWAKE_NAMESPACES || env.KEYWAKE_RESTART_NAMESPACES) return undefined;
  if (env.RELOADER_NAMESPACE || env.RELOADER_DEPLOYMENT_NAME) return parseSetting(WATCHED, namespaceName, text);
  const isPasted = [RELOADER_FLAGS, HOOK_FLAGS, UNNEEDED_FLAGS]
    .some(({ flags }) => Object.keys(flags).some((key) => given[key] !== undefined));
  if (!isPasted) return undefined;
  throw new UserError(
    `${WATCHED} is ${quote(text)}, which would keep Reloader to that namespace; say what you mean with ` +
      `--restart-namespaces, which takes that name, or "*" for all`,
  );
}

const SINKS: Record<string, HookFormat> = { slack: "slack", teams: "teams", gchat: "google-chat" };

/** The hooks that `run` posts to, and a warning for each setting that has no effect. */
export function readHooks(given: Given, env: Environment, canNotify = true): { hooks: Hook[]; warnings: string[] } {
  const flags = readFlags(HOOK_FLAGS, given, env);
  const needsController = "the notification controller; add that to --controllers";
  if (flags.webhookUrl && !canNotify) throw new UserError(`--webhook-url needs ${needsController}`);
  const hooks: Hook[] = flags.webhookUrl ? [{ name: CHANGE_HOOK, url: flags.webhookUrl, format: "json" }] : [];
  const text = (name: string) => readVariable(env, name) || undefined;
  const isTrue = (name: string) => text(name)?.toLowerCase() === "true";
  const urlIn = (flag: "alertWebhookUrl" | "alertProxy", ...names: string[]) => {
    const name = names.find(text);
    return flags[flag] ?? (name ? parseSetting(name, HOOK_FLAGS.flags[flag].schema, env[name] ?? "") : undefined);
  };

  // ALERT_WEBHOOK_URL alone turns nothing on, as in Reloader 1. The flag alone does, as in Reloader 2.
  if (!(flags.alertOnReload ?? (isTrue("ALERT_ON_RELOAD") || flags.alertWebhookUrl))) {
    const isMeant = text("ALERT_WEBHOOK_URL") && flags.alertOnReload === undefined;
    return { hooks, warnings: isMeant ? ["No alert is sent to ALERT_WEBHOOK_URL unless ALERT_ON_RELOAD is true"] : [] };
  }
  // Only warn, since a variable left over from Reloader must not keep an upgraded keywake from starting.
  if (!canNotify) return { hooks, warnings: [`No alert is sent without ${needsController}`] };
  const url = urlIn("alertWebhookUrl", "ALERT_WEBHOOK_URL");
  if (!url) return { hooks, warnings: ["No alert is sent, since ALERT_WEBHOOK_URL is not set"] };
  const sink = unquote(flags.alertSink ?? text("ALERT_SINK") ?? "raw").toLowerCase();
  const format = new Map(Object.entries(SINKS)).get(sink);
  hooks.push({
    name: ALERT_HOOK,
    url,
    format: format ?? (flags.alertStructured ?? isTrue("ALERT_STRUCTURED") ? "json" : "text"),
    proxy: urlIn("alertProxy", "ALERT_PROXY", "ALERT_WEBHOOK_PROXY"),
    info: flags.alertAdditionalInfo ?? text("ALERT_ADDITIONAL_INFO"),
  });
  // The value is not quoted, since it may be the URL in the wrong variable.
  return {
    hooks,
    warnings: format || sink === "raw" ? [] : ["ALERT_SINK is not slack, teams or gchat; alerts are raw"],
  };
}

/** One line for each of Reloader's settings that keywake accepts and has no need of. */
export function unneededSettings(given: Given, env: Environment): string[] {
  const lines = Object.entries(UNNEEDED_FLAGS.flags).filter(([key]) => given[key] !== undefined)
    .map(([key, flag]) => `Ignoring ${"name" in flag ? flag.name : flagName(key)}: ${flag.help}`);
  if (env.METRICS_COUNT_BY_NAMESPACE) lines.push("Ignoring METRICS_COUNT_BY_NAMESPACE: keywake has its own metrics");
  return lines;
}
