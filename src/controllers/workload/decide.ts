import { PREFIX } from "../../api/annotations/field.ts";
import type { ValidationIssue } from "../../api/issue.ts";
import { CRON_JOB, JOB } from "../../api/kinds/jobs.ts";
import type { Ref } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import { listSome } from "../../api/text.ts";
import { createKey, KEYRING_KEY } from "../../model/keyring.ts";
import { type Consumer, idOf, refIn } from "../../model/workload/consumer.ts";
import type { Followed } from "../../model/workload/follow.ts";
import {
  blocked,
  type Condition,
  issueConditions,
  noted,
  NOTHING,
  pending,
  type Result,
} from "../../runtime/result.ts";
import { recordChange } from "./changes.ts";
import { decideManaged } from "./decide_managed.ts";
import { evicting } from "./eviction.ts";
import { decideRotation } from "./rotation/decide.ts";
import type { ObservedRotation } from "./rotation/observed.ts";
import { bareSummary } from "./rotation/summary.ts";
import type { WorkloadState } from "./state.ts";
import { decideClass, type ObservedClass } from "./synced.ts";

/** A consumer for which nothing can be decided: what it follows, their first sources, and where it holds slots. */
export interface Unjudged {
  followed: Followed[];
  roots: string[];
  slots: string[];
}

type ObservedConsumer =
  & { consumer: Consumer; settings: Pick<Settings, "restarts" | "triggerCronjobs"> }
  & (
    | { is: "managed"; state: WorkloadState }
    /** Not opted in, or of a kind that keywake does not restart. But for a flag, the consumer would follow `named`. */
    | { is: "unmanaged"; named: Followed[] }
    | ({ is: "invalid" } & Unjudged)
    | ({ is: "unknown"; why: Condition } & Unjudged)
  );

export type Observed =
  | ObservedConsumer
  | ({ is: "rotation" } & ObservedRotation)
  | { is: "source"; ref: Ref; issues: ValidationIssue[]; csi?: ObservedClass }
  | { is: "missingKey"; ref: Ref };

const NEXT_JOB = noted("NextJob", "Each new Job reads the value that there is then");
const NOT_OPTED_IN = pending(
  "NotOptedIn",
  `It is not restarted on a change; annotate it with ${PREFIX}restart: "true"`,
);
const NOT_FOLLOWED = pending("NotFollowed", `Its annotations leave this object out; add it to ${PREFIX}restart-on`);
const JOB_NOT_RESTARTED = noted(
  "JobNotRestarted",
  "A Job is never deleted or run again for a change; remove the annotation, or use a CronJob",
);
const NOT_TRIGGERED = noted(
  "CronJobNotTriggered",
  "Its next Job reads the new values anyway; to start one on each change, run keywake with --trigger-cronjobs",
);

export function decide(observed: Observed, now: number): Result {
  if (observed.is === "rotation") return decideRotation(observed, now);
  if (observed.is === "missingKey") return { changes: [createKey(observed.ref)], conditions: [] };
  if (observed.is === "source") {
    const { ref, issues, csi } = observed;
    const { conditions = [], requeueAfter } = csi ? decideClass(ref, csi, now) : {};
    return { changes: [], conditions: [...issueConditions(ref, issues), ...conditions], requeueAfter };
  }
  if (observed.is === "managed" && observed.state.eviction) {
    return evicting(observed.state, observed.state.eviction, (state) => decide({ ...observed, state }, now));
  }
  const { ref, rules, object } = observed.consumer;
  if (ref.kind === JOB.kind) {
    // A CronJob's Jobs inherit its pod template, annotations and all.
    const inherited = object.metadata.ownerReferences?.some(({ kind }) => kind === CRON_JOB.kind);
    if (!rules.optedIn || inherited) return NOTHING;
    return { changes: [], conditions: [{ object: ref, ...JOB_NOT_RESTARTED, warn: ref }] };
  }
  const result = decideConsumer(observed, now);
  return { ...result, conditions: [...issueConditions(ref, rules.issues), ...result.conditions] };
}

function decideConsumer(observed: ObservedConsumer, now: number): Result {
  const { consumer, settings } = observed;
  const { ref, rules, workload } = consumer;
  if (observed.is === "managed") {
    const result = decideManaged(observed.state, settings.restarts, now);
    const { dependencies, leftOut = [] } = observed.state;
    return { ...result, conditions: [...result.conditions, ...unfollowed(consumer, [...dependencies, ...leftOut])] };
  }
  if (observed.is !== "unmanaged") {
    const { followed, roots, slots } = observed;
    const why = observed.is === "unknown" ? observed.why : invalidity(consumer);
    return {
      changes: [],
      conditions: [
        ...observed.is === "unknown" && why.state === "Blocked" ? [{ object: ref, ...why, warn: ref }] : [],
        ...onEverySource(consumer, followed, why),
      ],
      summary: bareSummary(why.state === "Pending" ? { ref, unknown: true } : { ref, frozen: slots }, roots),
      enqueue: why.reason === "NoDigestKey" ? [KEYRING_KEY] : undefined,
    };
  }
  const conditions = unfollowed(consumer, observed.named);
  if (rules.optedIn) return { changes: [], conditions: [{ object: ref, ...NOT_TRIGGERED, warn: ref }, ...conditions] };
  // A baseline left in place would restart the workload for old changes on the day that it opts in again.
  const mayWrite = rules.hasBaseline && (workload || settings.triggerCronjobs);
  const changes = mayWrite ? [recordChange(consumer, undefined, "it has opted out, so its baseline goes")] : [];
  return { changes, conditions };
}

/** Nothing is done for the consumer, and the trace of each of its sources says why. */
function onEverySource({ ref, template }: Consumer, followed: Followed[], why: Condition): Result["conditions"] {
  const ids = new Set([...template.references.map(idOf), ...followed.map(({ id }) => id)]);
  return [...ids].map((id) => ({ object: ref, source: refIn(ref.namespace, id), ...why }));
}

/** For what a consumer reads, or names in vain. A workload stays on the old value, and a CronJob does not. */
function unfollowed({ ref, template, rules, workload }: Consumer, followed: Followed[] = []): Result["conditions"] {
  const leftBehind = (id: string) => {
    const flag = rules.leftOut ?? followed.find((each) => each.id === id)?.leftOut;
    const why = flag && { ...NOT_OPTED_IN, message: `It is not restarted on a change, since ${flag}` };
    return { ...why || (rules.optedIn ? NOT_FOLLOWED : NOT_OPTED_IN), advisory: "unmanaged" } as const;
  };
  const named = followed.filter(({ leftOut }) => leftOut).map(({ id }) => id);
  return [...new Set([...template.references.map(idOf), ...named])]
    .filter((id) => !followed.some((each) => each.id === id && !each.muted))
    .map((id) => ({ object: ref, source: refIn(ref.namespace, id), ...workload ? leftBehind(id) : NEXT_JOB }));
}

function invalidity({ rules: { issues } }: Consumer): Condition {
  const problems = issues.filter(({ level }) => level === "invalid").map(({ message }) => message);
  return blocked("InvalidAnnotation", `It has an annotation that is not valid: ${listSome(problems, 3)}`);
}
