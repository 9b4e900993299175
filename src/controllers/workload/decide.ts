import { PREFIX } from "../../api/annotations/field.ts";
import type { Baseline } from "../../api/annotations/restart.ts";
import { describe } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import { KEY_SECRET } from "../../model/keyring.ts";
import {
  blocked,
  type Change,
  type Condition,
  CURRENT,
  noted,
  type ObjectCondition,
  pending,
  type Result,
} from "../../runtime/result.ts";
import { named, recordChange, restartChange, restartMark, resumeChange } from "./changes.ts";
import { type Consumer, type Id, idOf, refIn } from "./consumer.ts";
import type { Gate } from "./gates.ts";
import { isComplete } from "./health.ts";
import { PAUSED_AT } from "./reloader.ts";
import { limitsAhead, shutGate, slotsHeld, type Standing } from "./standing.ts";

export const KEY_LOST = "DigestKeyLost";

/** What to do for one consumer that has opted in. Restarts that need a slot are left to `planStages`. */
export function decide(standing: Standing, mode: Settings["restarts"], now: Date): Result {
  const { consumer, drift, condition, wait } = standing;
  const owed = drift.changed.length > 0 && mode === "enforce";
  const free = owed && shutGate(standing) === undefined && limitsAhead(standing).length === 0;
  const pauseLeft = mode === "enforce" ? reloaderPauseLeft(consumer, now) : Infinity;
  const change = free && wait <= 0
    ? restartChange(standing, now)
    : pauseLeft <= 0
    ? resumeChange(consumer)
    : bookkeeping(standing, mode, now);

  const own: ObjectCondition = {
    object: consumer.ref,
    ...condition,
    announce: true,
    warn: condition.state === "Blocked" ? consumer.ref : undefined,
  };
  const links = standing.followed.filter(({ muted }) => !muted).map(({ id }): ObjectCondition => ({
    object: consumer.ref,
    source: refIn(consumer.ref.namespace, id),
    ...linkVerdict(standing, id, mode),
  }));
  const timers = [free ? wait : 0, pauseLeft, ...standing.gates.map(({ copyLag }) => copyLag)];
  const requeueAfter = Math.min(...timers.filter((left) => left > 0));
  return {
    changes: change ? [change] : [],
    conditions: [own, ...links, ...unfollowed(consumer, links.flatMap(({ source }) => source ? idOf(source) : []))],
    requeueAfter,
  };
}

function bookkeeping(standing: Standing, mode: Settings["restarts"], now: Date): Change | undefined {
  const { consumer, drift: { kept, current, changed, overtaken, keyLost } } = standing;
  if (keyLost) {
    const message = `The key behind its baseline is gone (Secret ${KEY_SECRET} was replaced), so the baseline starts ` +
      "afresh; if a value changed meanwhile, restart it by hand";
    return {
      ...recordChange(consumer, kept, "a new baseline, since the key was lost"),
      event: { type: "Warning", reason: KEY_LOST, message },
    };
  }
  if (mode === "observe" && changed.length > 0) {
    const message = `${named(changed)} changed; keywake would restart it, but runs with --restarts observe`;
    return { ...recordChange(consumer, current, message), event: { type: "Normal", reason: "WouldRestart", message } };
  }
  if (overtaken.length > 0) {
    const restart = restartMark(standing, overtaken, now, true);
    return recordChange(consumer, { ...kept, restart }, `its new pods already have the new ${named(overtaken)}`);
  }
  const recovered = consumer.workload === undefined || isComplete(consumer.workload);
  const wanted = { ...kept, restart: tidied(standing), excused: recovered ? undefined : kept.excused };
  if (JSON.stringify(wanted) === JSON.stringify(consumer.rules.baseline)) return undefined;
  return recordChange(consumer, wanted, "the baseline of the values that its pods read");
}

/** The note of a staged restart, without what stops being true once the workload has been healthy. */
function tidied(standing: Standing): Baseline["restart"] {
  const { restart } = standing.drift.kept;
  const sourceMayReturn = standing.gates.some(({ lostSource }) => lostSource !== undefined);
  if (restart?.sources === undefined || standing.unproven !== undefined || sourceMayReturn) return restart;
  return { ...restart, holding: slotsHeld(standing).length > 0 || undefined, wasUnhealthy: undefined };
}

function linkVerdict(
  standing: Standing,
  id: Id,
  mode: Settings["restarts"],
): Condition & Pick<ObjectCondition, "advisory" | "warn"> {
  const { drift, condition, unproven } = standing;
  if (mode === "observe") {
    return {
      ...pending("Observing", "keywake runs with --restarts observe, so something else has to restart it"),
      advisory: "unmanaged",
    };
  }
  if (drift.changed.includes(id)) {
    const gate = shutGate(standing);
    if (gate === undefined) return pending("RestartDue", `${named([id])} changed, and its restart is due`);
    return { ...blocked("Held", `Restarts for ${describe(gate.ref)} are held; ${whyShut(gate)}`), warn: gate.ref };
  }
  if (condition.state === "Current") return CURRENT;
  const itsRestart = drift.overtaken.length > 0 || (unproven !== undefined && !unproven.wasUnhealthy);
  return { ...condition, advisory: itsRestart && !standing.consumer.rules.skip ? undefined : "unhealthy" };
}

function whyShut({ hold, problems, lostSource, staleCopy }: Gate): string {
  if (hold) return `remove ${PREFIX}hold from it to release them`;
  if (staleCopy) return `${describe(staleCopy)} does not have its value, and the Events of the two say why`;
  if (lostSource === undefined) return problems.join("; ");
  return `its value came from ${describe(lostSource)}, which was deleted and may have staged it; ` +
    "create that again with its annotations, or restart the workloads by hand";
}

/** Findings for what a consumer reads without following it. A rotation leaves a workload behind, but no CronJob. */
export function unfollowed({ ref, template, rules, workload }: Consumer, followed: Id[] = []): ObjectCondition[] {
  const leftBehind = { ...rules.optedIn ? NOT_FOLLOWED : NOT_OPTED_IN, advisory: "unmanaged" } as const;
  const condition = workload ? leftBehind : NEXT_JOB;
  return [...new Set(template.references.map(idOf))].filter((id) => !followed.includes(id))
    .map((id) => ({ object: ref, source: refIn(ref.namespace, id), ...condition }));
}

const NEXT_JOB = noted("NextJob", "Each new Job reads the value that there is then");
const NOT_OPTED_IN = pending(
  "NotOptedIn",
  `It is not restarted on a change; annotate it with ${PREFIX}restart: "true"`,
);
const NOT_FOLLOWED = pending("NotFollowed", `Its annotations leave this object out; add it to ${PREFIX}restart-on`);

/** Milliseconds until a pause that Reloader began should end. */
function reloaderPauseLeft({ workload, rules }: Consumer, now: Date): number {
  const since = Date.parse(workload?.metadata.annotations[PAUSED_AT] ?? "");
  const theirs = workload?.paused && Object.keys(rules.reloader.kinds).length > 0 && !Number.isNaN(since);
  return theirs ? Math.min(rules.reloader.pausePeriod, since + rules.reloader.pausePeriod - now.getTime()) : Infinity;
}
