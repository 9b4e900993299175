import { keyOf, type Ref } from "../../api/ref.ts";
import type { ObjectCondition } from "../../runtime/result.ts";

export interface PlanNote extends Ref, Pick<ObjectCondition, "state" | "reason" | "message" | "source"> {
  controller: string;
}

/** The conditions that are news to someone who reads a plan, each once, though several controllers may share one. */
export function notesOf(conditions: readonly (ObjectCondition & { controller: string })[]): PlanNote[] {
  const byText = Map.groupBy(conditions.filter(isNews), ({ object, message }) => `${keyOf(object)} ${message}`);
  return [...byText.values()].flatMap((same) => {
    // What is wrong with an object itself is also reported against each of its sources.
    const own = same.find(({ source }) => source === undefined);
    return own ?? [...new Map(same.map((each) => [each.source && keyOf(each.source), each])).values()];
  }).map(({ controller, object, source, state, reason, message }) => ({
    controller,
    ...object,
    source,
    state,
    reason,
    message,
  }));
}

function isNews({ source, state, reason, message, advisory, announce }: ObjectCondition): boolean {
  // A rollout that is under way, or that the plan itself began, is no news; nor is a CronJob that only reads.
  const routine = reason === "RollingOut" || reason === "NextJob" || (announce && state !== "Blocked");
  const aside = advisory === "unmanaged" || (advisory === "unhealthy" && (source !== undefined || state !== "Blocked"));
  // What depends on an invalid annotation only points to its Events, and the plan has the mistake itself.
  const echo = reason === "InvalidAnnotation" && source !== undefined;
  return message !== undefined && !routine && !aside && !echo;
}
