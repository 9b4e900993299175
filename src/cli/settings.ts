import { isNamespaceName, parseNameFilter } from "../api/names.ts";
import type { Settings } from "../api/settings.ts";
import type { TextSchema } from "../api/values.ts";
import { UserError } from "../errors.ts";
import { asVariables, type Environment, type Given, parseSetting, readFlags, readVariable } from "./flag.ts";
import { SETTINGS_FLAGS } from "./flags.ts";
import { HOOK_FLAGS } from "./reloader_flags.ts";
import { readReloaderSettings } from "./reloader_setup.ts";
import { integer, nameFilter } from "./values.ts";

const DEFAULT_SYSTEM_NAMESPACE = "keywake-system";
const DEFAULT_WATCH_TIMEOUT_SECONDS = 30;
const REFLECTOR_TIMEOUT_SECONDS = integer(1, 1_800_000);

/** Throws for a bad flag at once. The returned function takes the pod's namespace, which is known after connecting. */
export function readSettings(given: Given, env: Environment): (podNamespace?: string) => Settings {
  const flags = readFlags(SETTINGS_FLAGS, given, env);
  const watchTimeout = flags.watchTimeout ??
    1000 * (reflectorSetting(env, "Timeout", REFLECTOR_TIMEOUT_SECONDS) ?? DEFAULT_WATCH_TIMEOUT_SECONDS);
  const excluded = [flags.excludeNamespaces, reflectorSetting(env, "ExcludedNamespaces", nameFilter)]
    .flatMap((filter) => filter?.entries ?? []).join(",") || undefined;
  const excludeNamespaces = excluded === undefined ? undefined : parseNameFilter(excluded);
  const reloader = readReloaderSettings(given, env);
  // The Lease publishes the effect of --webhook-url, which is `--restarts external`, and never the URL.
  const external = readFlags(HOOK_FLAGS, given, env).webhookUrl && flags.restarts === "enforce"
    ? "external"
    : undefined;
  const published = { ...given, excludeNamespaces: excluded, restarts: external ?? given.restarts };
  const variables = { ...asVariables(SETTINGS_FLAGS, published, env), ...reloader.variables };
  return (podNamespace) => ({
    ...flags,
    ...reloader.settings,
    restarts: external ?? flags.restarts,
    systemNamespace: flags.systemNamespace ?? podNamespace ?? DEFAULT_SYSTEM_NAMESPACE,
    compat: new Set(flags.compat),
    excludeNamespaces,
    watchTimeout,
    variables,
  });
}

/** Separate from `readSettings`, since a query may get either flag from the installed keywake. */
export function requireTrustedSources({ mirrorKinds, sourceNamespaces: sources }: Settings): void {
  if (!mirrorKinds?.length || sources?.entries.some((entry) => isNamespaceName(entry) && sources.names(entry))) return;
  throw new UserError(
    "--mirror-kinds lets a source hand out keywake's own rights, so it needs --source-namespaces; " +
      'name the namespaces that only administrators write to, since a glob such as "*" does not count',
  );
}

/** .NET, which Reflector is built on, ignores the letter case of these names. */
function reflectorSetting<Output>(env: Environment, key: string, schema: TextSchema<Output>): Output | undefined {
  const wanted = `ES_Reflector__Watcher__${key}`.toLowerCase();
  for (const name of Object.keys(env).filter((each) => each.toLowerCase() === wanted)) {
    const text = readVariable(env, name);
    if (text) return parseSetting(name, schema, text);
  }
}
