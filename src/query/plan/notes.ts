import { DATA_KINDS, NAMESPACE } from "../../api/kinds/core.ts";
import { keyOf, type Ref } from "../../api/ref.ts";
import { serves } from "../../api/settings.ts";
import { mirrorCacheOf } from "../../model/mirror/cache.ts";
import { canPush, copyIn } from "../../model/mirror/policy.ts";
import { namespaceRefusal } from "../../model/permission.ts";
import { stagingOf } from "../../model/staging/staging.ts";
import { NEEDS_CSI } from "../../model/workload/reloader.ts";
import type { Manager } from "../../runtime/manager.ts";
import { isLeftAlone, noted, type ObjectCondition } from "../../runtime/result.ts";
import { flatten } from "../items.ts";
import { trace } from "../trace.ts";

export interface PlanNote extends Ref, Pick<ObjectCondition, "state" | "reason" | "message" | "source"> {
  controller: string;
  /** With the reason `FlagNeeded`: the arguments to add, not quoted for a shell. */
  flags?: string[];
}

/** What a workload says while its rollout is under way. */
const UNDER_WAY = ["RollingOut", "Soaking", "OldPodTerminating", "ValueUnproven", "OnTrial"];

/** The conditions that a plan should mention. Each appears once, even if several controllers report it. */
export function notesOf(conditions: readonly (ObjectCondition & { controller: string })[]): PlanNote[] {
  const byText = Map.groupBy(conditions.filter(isNews), ({ object, message }) => `${keyOf(object)} ${message}`);
  return [...byText.values()].flatMap((same) => {
    // An object's own problem is repeated for each of its sources, and is noted once.
    const own = same.find(({ source }) => source === undefined);
    return own ?? [...new Map(same.map((each) => [each.source && keyOf(each.source), each])).values()];
  }).map(({ controller, object, source, state, reason, message }) => (
    { controller, ...object, source, state, reason, message, ...message?.endsWith(NEEDS_CSI) && { flags: ["--csi"] } }
  ));
}

/** The readers that staged copies cannot shield. */
export async function exposureNotes(manager: Manager): Promise<PlanNote[]> {
  const notes: PlanNote[] = [];
  for (const source of stagingOf(manager)?.sources() ?? []) {
    for (const { kind, namespace, name, exposure } of flatten((await trace(manager, source, {})).object)) {
      if (exposure) notes.push({ controller: "mirror", kind, namespace, name, source, state: "Current", ...exposure });
    }
  }
  return notes;
}

/**
 * Notes for sources whose wildcard would reach `kube-system` under another tool. keywake skips that namespace silently.
 */
export function protectionNotes(manager: Manager): PlanNote[] {
  const { settings, informers } = manager;
  if (!settings.controllers.includes("mirror")) return [];
  const [cache, system] = [mirrorCacheOf(manager), informers.of(NAMESPACE).get("", "kube-system")?.metadata];
  return DATA_KINDS.flatMap(({ kind }) => cache.pushers(kind)).flatMap((source) => {
    const { ref, policy: { pushes } } = source;
    if (system === undefined || !canPush(source, settings) || cache.find(copyIn(system.name, source))) return [];
    const isPassedBy = pushes.some(({ dialect, reaches }) => dialect !== "keywake" && reaches(system)) &&
      !pushes.some(({ listed }) => listed.includes(system.name)) && serves(settings, system.name);
    const refusal = isPassedBy ? namespaceRefusal(settings, system, ref.namespace, true) : undefined;
    if (refusal?.reason !== "ProtectedNamespace") return [];
    return { controller: "mirror", ...ref, ...noted("BehavesDifferently", refusal.message ?? "") };
  });
}

function isNews({ source, state, reason, message, advisory, announce }: ObjectCondition): boolean {
  // Leave out a rollout that is under way or that the plan began, and a CronJob whose next Job gets the value anyway.
  const routine = reason === "NextJob" || (state !== "Blocked" && (announce || UNDER_WAY.includes(reason ?? "")));
  const aside = isLeftAlone({ advisory }) ||
    (advisory === "unhealthy" && (source !== undefined || state !== "Blocked"));
  // A dependent's condition only refers to the invalid annotation, which the plan lists itself.
  const echo = reason === "InvalidAnnotation" && source !== undefined;
  return message !== undefined && !routine && !aside && !echo;
}
