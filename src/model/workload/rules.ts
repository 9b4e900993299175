import { PREFIX } from "../../api/annotations/field.ts";
import { readAnnotations } from "../../api/annotations/read.ts";
import { type Baseline, BASELINE_ANNOTATION, RESTARTED_AT, WORKLOAD_FIELDS } from "../../api/annotations/restart.ts";
import {
  pluralOf,
  RELOADER_KEYS,
  type ReloaderKeys,
  type ReloaderSettings,
} from "../../api/dialects/reloader_options.ts";
import { strayKeys } from "../../api/dialects/stray_keys.ts";
import { invalid, type ValidationIssue } from "../../api/issue.ts";
import { isClassId, PROVIDER_CLASS } from "../../api/kinds/csi.ts";
import { CRON_JOB, JOB } from "../../api/kinds/jobs.ts";
import type { PodTemplate } from "../../api/kinds/pod_template.ts";
import type { NameFilter } from "../../api/names.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Settings } from "../../api/settings.ts";
import type { Window } from "../../api/window.ts";
import { parentOf } from "./owners.ts";
import { NEEDS_CSI, NO_RELOADER, readReloader, type ReloaderRules } from "./reloader.ts";

/** Anything with a pod template: a workload, a CronJob or a Job. */
export interface Templated extends KubeObject {
  template: PodTemplate;
}

/** What a consumer's annotations ask for, in keywake's dialect and Reloader's. */
export interface Rules {
  optedIn: boolean;
  /** The flag that excludes the consumer, as the end of a sentence. */
  leftOut?: string;
  /** For each kind, whether everything that the pods read is followed, and by which dialect's rules. */
  auto: Record<string, "keywake" | "reloader" | undefined>;
  on?: NameFilter;
  except?: NameFilter;
  reloader: ReloaderRules;
  /** The names of Reloader's keys, as the flags have them. */
  keys: ReloaderKeys;
  reloadOnCreate?: boolean;
  window?: Window;
  order: number;
  skip: boolean;
  /** The pods are replaced through the Eviction API, and the template is left alone. */
  evicts: boolean;
  baseline?: Baseline;
  hasBaseline: boolean;
  issues: ValidationIssue[];
  /** An annotation is not valid, so nothing is done. */
  invalid: boolean;
}

/** Workloads that name no order come after those that do. */
export const LAST = Number.MAX_SAFE_INTEGER;

const NO_RULES: Rules = {
  optedIn: false,
  auto: {},
  reloader: NO_RELOADER,
  keys: RELOADER_KEYS,
  order: LAST,
  skip: false,
  evicts: false,
  hasBaseline: false,
  issues: [],
  invalid: false,
};

export function readRules(
  kind: string,
  object: Templated,
  settings: Pick<Settings, "compat" | "restartAll" | "workloadKinds" | "csi"> & ReloaderSettings,
): Rules {
  // A generated workload has no rules. It inherits its parent's annotations, and the parent would undo any restart.
  if (parentOf(object, settings)) return NO_RULES;
  const { metadata, template, malformed } = object;
  const { values, problems } = readAnnotations("workload", WORKLOAD_FIELDS, metadata.annotations);
  const speaksReloader = settings.compat.has("reloader") && values.restart !== false;
  const { reloaderKeys: keys = RELOADER_KEYS, reloadOnCreate } = settings;
  const reloader = speaksReloader
    ? readReloader(kind, metadata.annotations, template.annotations, settings)
    : NO_RELOADER;
  const runsOn = kind !== CRON_JOB.kind && kind !== JOB.kind;
  const byDefault = settings.restartAll && runsOn;
  const autoFor = (data: string): "keywake" | "reloader" | undefined => {
    const foreign = reloader.kinds[data]?.auto;
    if (values.restart ?? (foreign === undefined && byDefault)) return "keywake";
    return foreign ?? (settings.autoReloadAll && runsOn && values.restart !== false) ? "reloader" : undefined;
  };
  const auto = {
    Secret: autoFor("Secret"),
    ConfigMap: autoFor("ConfigMap"),
    SecretProviderClass: settings.csi ? autoFor(PROVIDER_CLASS.kind) : undefined,
  };
  const optedIn = Object.values(auto).some(Boolean) || Boolean(values["restart-on"]?.entries.length) ||
    Object.values(reloader.kinds).some((rule) => rule?.search || rule?.list);
  if (optedIn && malformed) problems.push(`${malformed} has an unexpected form; correct it`);

  const misplaced = Object.keys(template.annotations)
    .filter((key) => key.toLowerCase().startsWith(PREFIX) && key !== RESTARTED_AT)
    .map((key): ValidationIssue => ({
      level: "ignored",
      message: `${key} has no effect on the pod template; move it to the ${kind}'s own metadata`,
    }));
  const strays = [
    ...strayKeys(metadata.annotations, kind, settings),
    ...strayKeys(template.annotations, "template", settings),
  ];
  const issues = [...invalid(problems), ...reloader.issues, ...misplaced, ...strays];
  if (!settings.csi && values["restart-on"]?.entries.some(isClassId)) {
    issues.push({ level: "needsFlag", message: `${PREFIX}restart-on: ${NEEDS_CSI}` });
  } else if (!settings.csi && template.classes && !issues.some(({ level }) => level === "needsFlag")) {
    const isCovered = (auto.Secret && auto.ConfigMap) || reloader.kinds.Secret?.search;
    const mounted = template.classes.find((each) => !values["restart-except"]?.matches(`${each.kind}/${each.name}`));
    const message = `It mounts ${PROVIDER_CLASS.kind} ${mounted?.name}, and ${NEEDS_CSI}`;
    if (isCovered && mounted) issues.push({ level: "mayNeedFlag", message });
  }
  return {
    optedIn: optedIn && !settings.ignoredWorkloadTypes?.includes(pluralOf(kind)),
    auto,
    on: values["restart-on"],
    except: values["restart-except"],
    reloader,
    keys,
    reloadOnCreate,
    window: values["restart-window"],
    order: values["rollout-order"] ?? LAST,
    skip: values["rollout-skip"] ?? false,
    evicts: values["restart-strategy"] === "evict",
    baseline: values.baseline,
    hasBaseline: BASELINE_ANNOTATION in metadata.annotations,
    issues,
    invalid: issues.some(({ level }) => level === "invalid"),
  };
}
