// Reads the options that Reloader publishes in its ConfigMap, and translates them into keywake's flags.
import * as v from "valibot";
import {
  annotationKey,
  ignoredResources,
  ignoredWorkloads,
  labelSelector,
  RELOADER_KEYS,
  type Renaming,
  RENAMINGS,
} from "../../api/dialects/reloader_options.ts";
import { parseNameFilter } from "../../api/names.ts";
import type { StringMap } from "../../api/object.ts";
import type { Settings } from "../../api/settings.ts";
import { flagName } from "../../api/text.ts";
import { type TextSchema, typed } from "../../api/values.ts";

/** Each key's field in the options of Reloader 1, and under `annotations` in those of Reloader 2. */
const KEY_FIELDS: Record<Renaming, [v1: string, v2: string]> = {
  autoAnnotation: ["reloaderAutoAnnotation", "auto"],
  autoSearchAnnotation: ["autoSearchAnnotation", "search"],
  searchMatchAnnotation: ["searchMatchAnnotation", "match"],
  ignoreAnnotation: ["ignoreResourceAnnotation", "ignore"],
  secretAutoAnnotation: ["secretReloaderAutoAnnotation", "secretAuto"],
  secretAnnotation: ["secretUpdateOnChangeAnnotation", "secretReload"],
  secretExcludeAnnotation: ["secretExcludeReloaderAnnotation", "secretExclude"],
  configmapAutoAnnotation: ["configmapReloaderAutoAnnotation", "configmapAuto"],
  configmapAnnotation: ["configmapUpdateOnChangeAnnotation", "configmapReload"],
  configmapExcludeAnnotation: ["configmapExcludeReloaderAnnotation", "configmapExclude"],
  secretproviderclassAutoAnnotation: ["secretProviderClassReloaderAutoAnnotation", "secretProviderClassAuto"],
  secretproviderclassAnnotation: ["secretProviderClassUpdateOnChangeAnnotation", "secretProviderClassReload"],
  secretproviderclassExcludeAnnotation: ["secretProviderClassExcludeReloaderAnnotation", "secretProviderClassExclude"],
  pauseDeploymentAnnotation: ["pauseDeploymentAnnotation", "pausePeriod"],
  pauseDeploymentTimeAnnotation: ["pauseDeploymentTimeAnnotation", "pausedAt"],
};

const names = typed((text) => parseNameFilter(text).entries.join());
const selector = v.pipe(labelSelector, v.transform(({ text }) => text));
const joined = (schema: TextSchema<string[]>) => v.pipe(schema, v.transform((words) => words.join()));

/** The flags that take a list: their fields in both versions, their normal form, and what is in force. */
const LISTS: [flag: keyof Settings, fields: string[], TextSchema<string>, (settings: Settings) => unknown][] = [
  ["restartNamespaces", ["watchedNamespaces"], names, (s) => s.restartNamespaces?.entries ?? s.namespaces],
  ["namespacesToIgnore", ["namespacesToIgnore", "ignoredNamespaces"], names, (s) => s.namespacesToIgnore?.entries],
  ["namespaceSelector", ["namespaceSelectors"], selector, (s) => s.namespaceSelector?.text],
  ["resourceLabelSelector", ["resourceSelectors"], selector, (s) => s.resourceLabelSelector?.text],
  [
    "resourcesToIgnore",
    ["resourcesToIgnore", "ignoredResources"],
    joined(ignoredResources),
    (s) => s.resourcesToIgnore,
  ],
  [
    "ignoredWorkloadTypes",
    ["workloadTypesToIgnore", "ignoredWorkloads"],
    joined(ignoredWorkloads),
    (s) => s.ignoredWorkloadTypes,
  ],
];

const SWITCHES = ["autoReloadAll", "reloadOnCreate", "reloadOnDelete"] as const;

const Fields = v.record(v.string(), v.unknown());
const OptionsSchema = v.pipe(v.string(), v.parseJson(), Fields);
const TextsSchema = v.pipe(v.array(v.string()), v.transform((texts) => texts.join()));

export interface Option {
  /** As one argument: `--auto-annotation=example.com/auto`. */
  flag: string;
  /** keywake's settings have this option already. */
  inForce: boolean;
  advice?: string;
}

/**
 * The options that differ from Reloader's defaults, or `undefined` if they cannot be read. Every value passes the
 * parser of its flag, so no other text of the ConfigMap reaches the user, and no URL is ever taken.
 */
export function optionsIn(data: StringMap, settings: Settings): Option[] | undefined {
  try {
    return read(v.parse(OptionsSchema, data.reloaderOptions ?? data.config), settings);
  } catch (error) {
    if (!v.isValiError(error)) throw error;
  }
}

function read(fields: Record<string, unknown>, settings: Settings): Option[] {
  const options: Option[] = [];
  const add = (key: string, value: string, inForce: unknown) =>
    options.push({ flag: `${flagName(key)}=${value}`, inForce: String(inForce) === value });

  const annotations = v.parse(Fields, fields.annotations ?? {});
  for (const flag of RENAMINGS) {
    const [v1, v2] = KEY_FIELDS[flag];
    const key = v.parse(annotationKey, fields[v1] || annotations[v2] || RELOADER_KEYS[flag]);
    if (key !== RELOADER_KEYS[flag]) add(flag, key, settings.reloaderKeys?.[flag]);
  }
  for (const flag of SWITCHES) {
    if (fields[flag] === true) add(flag, "true", settings[flag] ?? (flag === "autoReloadAll" && settings.restartAll));
  }
  for (const [flag, names, schema, inForce] of LISTS) {
    const text = v.parse(TextsSchema, names.map((name) => fields[name]).find(Boolean) ?? []);
    if (text !== "") add(flag, v.parse(schema, text), inForce(settings));
  }
  if (fields.enableCSIIntegration === true || fields.csiIntegrationEnabled === true) {
    options.push({ flag: "--csi", inForce: settings.csi });
  }
  if (fields.webhookUrl) {
    options.push({
      flag: "--webhook-url=URL",
      inForce: settings.restarts === "external",
      advice: "Without it keywake restarts what Reloader only reports. Take the URL from Reloader's arguments",
    });
  }
  return options;
}
