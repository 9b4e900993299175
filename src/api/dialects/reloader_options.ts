// What Reloader's flags decide, and how their values are written. The command line and `plan` both parse them here.
import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { PREFIX } from "../annotations/field.ts";
import { isLabelKey, type NameFilter, splitList } from "../names.ts";
import { parseSelector, type Selector } from "../selector.ts";
import { quote } from "../text.ts";
import { choose, type TextSchema, typed } from "../values.ts";
import { RELOADER } from "./keys.ts";

/** Reloader's standard keys, each under the flag that renames it: `autoAnnotation` is `--auto-annotation`. */
export const RELOADER_KEYS = {
  autoAnnotation: `${RELOADER}auto`,
  autoSearchAnnotation: `${RELOADER}search`,
  searchMatchAnnotation: `${RELOADER}match`,
  ignoreAnnotation: `${RELOADER}ignore`,
  secretAutoAnnotation: `secret.${RELOADER}auto`,
  secretAnnotation: `secret.${RELOADER}reload`,
  secretExcludeAnnotation: `secrets.exclude.${RELOADER}reload`,
  configmapAutoAnnotation: `configmap.${RELOADER}auto`,
  configmapAnnotation: `configmap.${RELOADER}reload`,
  configmapExcludeAnnotation: `configmaps.exclude.${RELOADER}reload`,
  secretproviderclassAutoAnnotation: `secretproviderclass.${RELOADER}auto`,
  secretproviderclassAnnotation: `secretproviderclass.${RELOADER}reload`,
  secretproviderclassExcludeAnnotation: `secretproviderclasses.exclude.${RELOADER}reload`,
  pauseDeploymentAnnotation: `deployment.${RELOADER}pause-period`,
  pauseDeploymentTimeAnnotation: `deployment.${RELOADER}paused-at`,
};

export type ReloaderKeys = Readonly<typeof RELOADER_KEYS>;
export type Renaming = keyof ReloaderKeys;
export const RENAMINGS = Object.keys(RELOADER_KEYS) as Renaming[];

/** The three keys of a Secret, a ConfigMap or a SecretProviderClass. */
export function keysOfKind(keys: ReloaderKeys, kind: string): { auto: string; list: string; exclude: string } {
  const key = (role: string) => keys[`${kind.toLowerCase()}${role}Annotation` as Renaming];
  return { auto: key("Auto"), list: key(""), exclude: key("Exclude") };
}

export interface LabelSelector {
  /** In Kubernetes' syntax. */
  text: string;
  matches: Selector;
}

/** Each is absent unless its flag is set. */
export interface ReloaderSettings {
  /** All the keys in force, if any is renamed. */
  reloaderKeys?: ReloaderKeys;
  autoReloadAll?: boolean;
  reloadOnCreate?: boolean;
  reloadOnDelete?: boolean;
  restartNamespaces?: NameFilter;
  namespacesToIgnore?: NameFilter;
  namespaceSelector?: LabelSelector;
  resourceLabelSelector?: LabelSelector;
  resourcesToIgnore?: readonly string[];
  ignoredWorkloadTypes?: readonly string[];
}

/** How flags and Reloader's options spell a kind: `configmaps`. */
export const pluralOf = (kind: string) => `${kind.toLowerCase()}s`;

export const annotationKey: TextSchema<string> = typed((text) => {
  // Kubernetes checks the key of an annotation in lower case, and stores it as it is.
  if (!isLabelKey(text.toLowerCase())) {
    throw new UserError(`${quote(text)} is not the key of an annotation; write it like example.com/auto`);
  }
  if (text.toLowerCase().startsWith(PREFIX)) throw new UserError(`keys under ${PREFIX} are keywake's; choose another`);
  return text;
});

/** Also takes Reloader's old terms `k:v`, `k:*` and `k=*`, and the quotes that its chart puts into the argument. */
export const labelSelector: TextSchema<LabelSelector> = typed((given) => {
  const text = given.replaceAll('"', "").replace(/\s*(:|(?<![!=])==?)\s*\*(?=\s*(,|\n|$))/g, "").replaceAll(":", "=");
  if (text.trim() === "") throw new UserError(`it has no term; name a label, as in "env=prod"`);
  return { text, matches: parseSelector(text) };
});

const plurals = (...choices: string[]) =>
  typed((list) => [...new Set(splitList(list).map((word) => choose(word, choices)))].sort());

export const ignoredResources: TextSchema<string[]> = v.pipe(
  plurals("secrets", "configmaps"),
  v.maxLength(1, "with both, nothing would restart; name one, or use --restarts observe"),
);

export const ignoredWorkloads: TextSchema<string[]> = plurals("jobs", "cronjobs");
