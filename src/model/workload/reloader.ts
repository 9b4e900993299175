import { type GoPatterns, isGoTrue, parseGoPatterns } from "../../api/dialects/go_patterns.ts";
import { RELOADER } from "../../api/dialects/keys.ts";
import { isPlainName } from "../../api/dialects/patterns.ts";
import { parseDuration } from "../../api/duration.ts";
import { attempt, type ValidationIssue } from "../../api/issue.ts";
import { PROVIDER_CLASS } from "../../api/kinds/csi.ts";
import type { StringMap } from "../../api/object.ts";

export const PAUSED_AT = `deployment.${RELOADER}paused-at`;
const PAUSE_PERIOD = `deployment.${RELOADER}pause-period`;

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

export function readReloader(workloadKind: string, own: StringMap, template: StringMap, csi: boolean): ReloaderRules {
  const keys = Object.keys({ ...own, ...template }).filter((key) => key.includes(RELOADER));
  if (keys.length === 0) return NO_RELOADER;
  const issues: ValidationIssue[] = [];
  const kinds = Object.fromEntries(
    ["Secret", "ConfigMap", ...csi ? [PROVIDER_CLASS.kind] : []].map((
      kind,
    ) => [kind, readKind(kind, own, template, issues)]),
  );
  const period = workloadKind === "Deployment" ? own[PAUSE_PERIOD] : undefined;
  const pausePeriod = period ? attempt(issues, "ignored", PAUSE_PERIOD, () => parseDuration(period)) ?? 0 : 0;
  if (pausePeriod > 0) {
    issues.push({
      level: "different",
      message: `${PAUSE_PERIOD}: the restart is delayed, and spec.paused is never set`,
    });
  }
  for (const key of keys.filter((each) => !csi && each.startsWith("secretproviderclass"))) {
    issues.push({ level: "needsFlag", message: `${key}: ${NEEDS_CSI}` });
  }
  const inPlace = workloadKind === "Rollout" && own[`${RELOADER}rollout-strategy`]?.trim() === "restart";
  return { kinds, pausePeriod, inPlace, issues };
}

function readKind(kind: string, own: StringMap, template: StringMap, issues: ValidationIssue[]): KindRule {
  const prefix = `${kind.toLowerCase()}.${RELOADER}`;
  const [autoKeys, searchKey, listKey] = [[`${RELOADER}auto`, `${prefix}auto`], `${RELOADER}search`, `${prefix}reload`];
  // Reloader reads either the workload's annotations or its template's, and never merges them.
  const annotations = [...autoKeys, searchKey, listKey].some((key) => key in own) ? own : template;
  const autos = autoKeys.map((key) => annotations[key]?.trim() ?? "").filter((text) => text !== "");
  const text = annotations[listKey];
  const list = text ? attempt(issues, "invalid", listKey, () => parseGoPatterns(text)) : undefined;
  for (const said of list?.mistakes ?? []) issues.push({ level: "ignored", message: `${listKey}: ${said}` });
  for (const said of list?.differences ?? []) issues.push({ level: "different", message: `${listKey}: ${said}` });
  return {
    auto: autos.length === 0 ? undefined : autos.some(isGoTrue),
    search: annotations[searchKey]?.trim() === "true",
    list: list?.entries.length ? list : undefined,
    excluded:
      own[`${kind.toLowerCase()}${kind.endsWith("s") ? "es" : "s"}.exclude.${RELOADER}reload`]?.split(",").map((name) =>
        name.trim()
      ) ?? [],
  };
}

/** The names that a list spells out, and whether it can match others. */
export function listedNames({ list }: KindRule): { names: string[]; open: boolean } {
  const names = list?.entries.filter(isPlainName) ?? [];
  return { names, open: names.length < (list?.entries.length ?? 0) };
}

/** Reads `ignore` or `match` on a Secret or ConfigMap. */
export function isAnnotated(annotations: StringMap | undefined, name: "ignore" | "match"): boolean {
  return annotations?.[RELOADER + name]?.trim() === "true";
}
