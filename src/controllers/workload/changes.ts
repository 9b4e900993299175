import { type Baseline, BASELINE_ANNOTATION, RESTARTED_AT } from "../../api/annotations/restart.ts";
import type { Kind } from "../../api/kind.ts";
import { CRON_JOB } from "../../api/kinds/jobs.ts";
import { WORKLOAD_KINDS } from "../../api/kinds/workloads.ts";
import { listSome } from "../../api/text.ts";
import type { Json } from "../../kube/api.ts";
import type { Change, PlannedWrite } from "../../runtime/result.ts";
import { type Consumer, type Id, refIn } from "./consumer.ts";
import { isComplete, isInert } from "./health.ts";
import { PAUSED_AT } from "./reloader.ts";
import { gatesFor, isSettling, slotsHeld, type Standing } from "./standing.ts";

function kindOf({ ref }: Consumer): Kind {
  return WORKLOAD_KINDS.find(({ kind }) => kind === ref.kind) ?? CRON_JOB;
}

function patchOf(consumer: Consumer, annotations: Json, rest: Json = {}): PlannedWrite {
  return {
    verb: "patch",
    kind: kindOf(consumer),
    preconditions: consumer.object.metadata,
    patch: { metadata: { annotations }, ...rest },
  };
}

export function named(ids: Id[]): string {
  return listSome(ids.map((id) => id.replace("/", " ")));
}

/** Writes the baseline and nothing else, or removes it. No pod is touched. */
export function recordChange(consumer: Consumer, baseline: Baseline | undefined, detail: string): Change {
  const text = baseline === undefined ? null : JSON.stringify(baseline);
  const writes = [patchOf(consumer, { [BASELINE_ANNOTATION]: text })];
  // With the template's hash, so that each deploy that strips the annotation does not count as a revert.
  const desiredHash = `${consumer.object.metadata.uid} ${consumer.template.hash} ${text}`;
  return { action: "record", object: consumer.ref, detail, desiredHash, writes };
}

/** The note that a consumer moved to new values. `rotationStarted`: another consumer has moved to them before. */
export function restartMark(standing: Standing, ids: Id[], now: Date, rotationStarted: boolean): Baseline["restart"] {
  const { consumer: { workload, rules }, drift: { kept }, unproven } = standing;
  if (workload === undefined) return { at: now.toISOString() };
  const held = slotsHeld(standing);
  const limits = [...held, ...gatesFor(standing, ids).filter(({ batch }) => batch !== undefined)];
  // Without stages no slot shows that it has yet to recover from an earlier value.
  const onEarlierValue = limits.length === 0 && unproven !== undefined;
  const ailing = !rotationStarted && !onEarlierValue && !isSettling(standing);
  // What an earlier value broke is still the rotation's doing, and what was broken before it stays excused.
  const wasUnhealthy = !isComplete(workload) && !isInert(workload) && held.length === 0 &&
    (kept.excused || unproven?.wasUnhealthy || ailing);
  return {
    at: now.toISOString(),
    holding: (limits.length > 0 && !wasUnhealthy && !isInert(workload) && !rules.skip) || undefined,
    wasUnhealthy: wasUnhealthy || undefined,
    sources: limits.length > 0 ? Object.fromEntries(limits.map(({ key, rotation }) => [key, rotation])) : undefined,
  };
}

/** One patch restarts the pods and moves the baseline, so neither can happen without the other. */
export function restartChange(standing: Standing, now: Date, rotationStarted = false): Change {
  const { consumer, drift: { changed, overtaken, current } } = standing;
  const baseline = JSON.stringify({
    ...current,
    restart: restartMark(standing, [...changed, ...overtaken], now, rotationStarted),
  });
  const stamp = now.toISOString();
  const detail = `${named(changed)} changed`;
  return {
    action: "restart",
    object: consumer.ref,
    source: refIn(consumer.ref.namespace, changed[0] ?? ""),
    detail,
    desiredHash: `restart ${JSON.stringify(current.objects)}`,
    writes: [patchOf(consumer, { [BASELINE_ANNOTATION]: baseline }, { spec: restartingSpec(consumer, stamp) })],
    // With the time, each restart is an Event of its own: one request, where counting a repeat takes three.
    event: { type: "Normal", reason: "Restarted", message: `Restarted at ${stamp} because ${detail}` },
  };
}

function restartingSpec({ workload, rules }: Consumer, stamp: string): Json | undefined {
  if (workload === undefined) return undefined;
  if (rules.reloader.inPlace || workload.templateFrom) return { restartAt: stamp.replace(/\.\d+/, "") };
  return { template: { metadata: { annotations: { [RESTARTED_AT]: stamp } } } };
}

/** Ends a pause that Reloader began. */
export function resumeChange(consumer: Consumer): Change {
  const detail = "the pause that Reloader began is over";
  return {
    action: "update",
    object: consumer.ref,
    detail,
    desiredHash: "resume",
    writes: [patchOf(consumer, { [PAUSED_AT]: null }, { spec: { paused: false } })],
    event: { type: "Normal", reason: "Resumed", message: `Resumed because ${detail}` },
  };
}
