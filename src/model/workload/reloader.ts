import { type GoPatterns, isGoTrue, parseGoPatterns } from "../../api/dialects/go_patterns.ts";
import { RELOADER } from "../../api/dialects/keys.ts";
import { isPlainName } from "../../api/dialects/patterns.ts";
import { keysOfKind, RELOADER_KEYS, type ReloaderKeys } from "../../api/dialects/reloader_options.ts";
import { parseDuration } from "../../api/duration.ts";
import { attempt, type ValidationIssue } from "../../api/issue.ts";
import { PROVIDER_CLASS } from "../../api/kinds/csi.ts";
import type { StringMap } from "../../api/object.ts";
import type { Settings } from "../../api/settings.ts";

export const NEEDS_CSI = "SecretProviderClasses are followed only with --csi";

/** Reloader's decision for one kind of object. */
export interface KindRule {
  /** Absent if no `auto` key says either way. */
  auto?: boolean;
  search: boolean;
  list?: GoPatterns;
  excluded: readonly string[];
}

export interface ReloaderRules {
  kinds: Record<string, KindRule | undefined>;
  pausePeriod: number;
  /** An Argo Rollout is restarted by `spec.restartAt`. */
  inPlace: boolean;
  issues: ValidationIssue[];
}

export const NO_RELOADER: ReloaderRules = { kinds: {}, pausePeriod: 0, inPlace: false, issues: [] };

export function readReloader(
  workloadKind: string,
  own: StringMap,
  template: StringMap,
  { reloaderKeys: names = RELOADER_KEYS, csi }: Partial<Pick<Settings, "reloaderKeys" | "csi">> = {},
): ReloaderRules {
  const renamed = names === RELOADER_KEYS ? [] : Object.values(names);
  const keys = Object.keys({ ...own, ...template }).filter((key) => key.includes(RELOADER) || renamed.includes(key));
  if (keys.length === 0) return NO_RELOADER;
  const issues: ValidationIssue[] = [];
  const followed = ["Secret", "ConfigMap", ...csi ? [PROVIDER_CLASS.kind] : []];
  const kinds = Object.fromEntries(
    followed.map((kind) => [kind, readKind(kind, own, template, names, issues)]),
  );
  const periodKey = names.pauseDeploymentAnnotation;
  const period = workloadKind === "Deployment" ? own[periodKey] : undefined;
  const pausePeriod = period ? attempt(issues, "ignored", periodKey, () => parseDuration(period)) ?? 0 : 0;
  if (pausePeriod > 0) {
    issues.push({
      level: "different",
      message: `${periodKey}: the restart is delayed, and spec.paused is never set`,
    });
  }
  for (
    const key of csi ? [] : Object.values(keysOfKind(names, PROVIDER_CLASS.kind)).filter((each) => keys.includes(each))
  ) {
    issues.push({ level: "needsFlag", message: `${key}: ${NEEDS_CSI}` });
  }
  issues.push(...overruled(Object.keys(kinds), own, template, names));
  const inPlace = workloadKind === "Rollout" && own[`${RELOADER}rollout-strategy`]?.trim() === "restart";
  return { kinds, pausePeriod, inPlace, issues };
}

/** The keys by which a workload opts in for one kind of object. */
function optInKeys(kind: string, names: ReloaderKeys): string[] {
  const { auto, list } = keysOfKind(names, kind);
  return [names.autoAnnotation, auto, names.autoSearchAnnotation, list];
}

/** Reports annotations on the pod template that the workload's own annotations overrule. An equal value is harmless. */
function overruled(kinds: string[], own: StringMap, template: StringMap, names: ReloaderKeys): ValidationIssue[] {
  const sets = kinds.map((kind) => optInKeys(kind, names));
  return [...new Set(sets.flat())].filter((key) => key in template && template[key] !== own[key]).flatMap((key) => {
    const winners = sets.filter((keys) => keys.includes(key)).map((keys) => keys.find((each) => each in own));
    const message = `${key} has no effect on the pod template, since the workload itself has ${winners[0]}; ` +
      "keep them in one place";
    return winners.every(Boolean) ? [{ level: "ignored", message }] : [];
  });
}

function readKind(
  kind: string,
  own: StringMap,
  template: StringMap,
  names: ReloaderKeys,
  issues: ValidationIssue[],
): KindRule {
  const { auto, list: listKey, exclude } = keysOfKind(names, kind);
  const [autoKeys, searchKey] = [[names.autoAnnotation, auto], names.autoSearchAnnotation];
  // Reloader reads either the workload's annotations or its template's, and never merges them.
  const annotations = optInKeys(kind, names).some((key) => key in own) ? own : template;
  const autos = autoKeys.map((key) => annotations[key]?.trim() ?? "").filter((text) => text !== "");
  const text = annotations[listKey];
  const list = text ? attempt(issues, "invalid", listKey, () => parseGoPatterns(text)) : undefined;
  for (const said of list?.mistakes ?? []) issues.push({ level: "ignored", message: `${listKey}: ${said}` });
  for (const said of list?.differences ?? []) issues.push({ level: "different", message: `${listKey}: ${said}` });
  return {
    auto: autos.length === 0 ? undefined : autos.some(isGoTrue),
    search: annotations[searchKey]?.trim() === "true",
    list: list?.entries.length ? list : undefined,
    excluded: own[exclude]?.split(",").map((name) => name.trim()) ?? [],
  };
}

/** The names that a list spells out, and whether it can match others. */
export function listedNames({ list }: KindRule): { names: string[]; open: boolean } {
  const names = list?.entries.filter(isPlainName) ?? [];
  return { names, open: names.length < (list?.entries.length ?? 0) };
}

/** Reads `ignore` or `match` on a Secret or ConfigMap. */
export function isAnnotated(annotations: StringMap | undefined, key: string): boolean {
  return annotations?.[key]?.trim() === "true";
}
