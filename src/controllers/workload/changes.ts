import { type Baseline, BASELINE_ANNOTATION, RESTARTED_AT } from "../../api/annotations/restart.ts";
import { CRON_JOB } from "../../api/kinds/jobs.ts";
import { kindOf } from "../../api/kinds/workloads.ts";
import { listSome } from "../../api/text.ts";
import { patchWrite, type Write } from "../../kube/api.ts";
import type { MapPatch } from "../../model/owned_data.ts";
import { type Consumer, type Id, refIn } from "../../model/workload/consumer.ts";
import type { Change, ChangeSummary, PlannedWrite } from "../../runtime/result.ts";
import { digestsOf, named } from "./baseline.ts";
import { stampOnLender } from "./borrowed.ts";
import { isComplete, isInert } from "./health.ts";
import { dueFor, failsElsewhere, policiesFor, slotsHeld, type WorkloadState } from "./state.ts";

type SpecPatch = { paused?: boolean; restartAt?: string; template?: { metadata: { annotations: MapPatch } } };

function patchOf(
  { ref, object, workload }: Consumer,
  annotations: MapPatch,
  spec?: SpecPatch,
): Write & { verb: "patch" } {
  const kind = kindOf(ref.kind, workload);
  if (kind === undefined) return patchWrite(CRON_JOB, object.metadata, { metadata: { annotations } });
  return patchWrite(kind, object.metadata, { metadata: { annotations }, spec });
}

export function namedAll(ids: Id[]): string {
  return listSome(ids.map(named));
}

/** Writes the baseline and nothing else, or removes it. No pod is touched. */
export function recordChange(
  consumer: Consumer,
  baseline: Baseline | undefined,
  detail: string,
): Change & { writes: PlannedWrite[] } {
  const text = baseline === undefined ? null : JSON.stringify(baseline);
  const writes = [patchOf(consumer, { [BASELINE_ANNOTATION]: text })];
  // With the template's hash, so that each deploy that strips the annotation does not count as a revert.
  const desiredHash = `${consumer.object.metadata.uid} ${consumer.template.hash} ${text}`;
  return { action: "record", object: consumer.ref, detail, desiredHash, writes };
}

/** The baseline's record of a move to new values. `rotationStarted`: another consumer has moved to them before. */
export function restartRecord(
  state: WorkloadState,
  ids: Id[],
  now: number,
  rotationStarted: boolean,
): NonNullable<Baseline["restart"]> {
  const { consumer: { workload, rules }, drift: { kept }, condition, hasRecovered } = state;
  const at = new Date(now).toISOString();
  if (workload === undefined) return { at };
  const held = slotsHeld(state);
  // A canary that has failed on one source's value can tell nothing about another's.
  const fresh = failsElsewhere(state) ? [] : ids;
  const limits = [...held, ...policiesFor(state, fresh).filter(({ soaks }) => soaks)];
  // Without stages, only the last restart shows that the workload has yet to recover from an earlier value.
  const onEarlierValue = limits.every(({ batch }) => batch === undefined) && !hasRecovered;
  const unhealthy = !rotationStarted && !onEarlierValue && !state.isSettling;
  // A workload that an earlier value broke does not count as unhealthy before the rotation.
  const wasUnhealthy = !isComplete(workload) && !isInert(workload) && held.length === 0 &&
    state.failedIn.length === 0 && (kept.excused || kept.restart?.wasUnhealthy || unhealthy);
  const unfinished = held.length > 0 || (condition.state !== "Current" && !hasRecovered) ? kept.restart?.objects : [];
  const [soaks, takesSlot] = [limits.length > 0 && !rules.skip, !wasUnhealthy && !isInert(workload)];
  return {
    at,
    objects: [...new Set([...unfinished ?? [], ...fresh])].filter((id) => id in kept.objects).sort(),
    tries: rules.evicts ? 0 : state.undone?.isRetry ? (kept.restart?.tries ?? 0) + 1 : 1,
    holding: (soaks && takesSlot) || undefined,
    soaksLater: (soaks && !takesSlot && workload.pods.desired > 0) || undefined,
    wasUnhealthy: wasUnhealthy || undefined,
    sources: limits.length > 0 ? Object.fromEntries(limits.map(({ key, rotation }) => [key, rotation])) : undefined,
  };
}

/** `when` is for a restart that is postponed. */
export function restartSummary(
  state: WorkloadState,
  when?: string,
): ChangeSummary {
  const { consumer: { ref, rules, workload }, drift } = state;
  const changed = when === undefined ? drift.changed : dueFor(state);
  const { cause = `${namedAll(changed)} changed` } = drift;
  const how = rules.evicts && workload && "its pods are to be evicted one at a time";
  const detail = [cause, how, when].filter(Boolean).join("; ");
  return { action: "restart", object: ref, source: refIn(ref.namespace, changed[0] ?? ""), detail };
}

export function restartChange(
  state: WorkloadState,
  now: number,
  rotationStarted = false,
): Change & { writes: PlannedWrite[] } {
  const { consumer, drift: { changed, alreadyRolledOut, current } } = state;
  const baseline = JSON.stringify({
    ...current,
    restart: {
      ...restartRecord(state, [...changed, ...alreadyRolledOut], now, rotationStarted),
      alert: state.alerts ? changed : undefined,
    },
  });
  const stamp = new Date(now).toISOString();
  const summary = restartSummary(state);
  return {
    ...summary,
    desiredHash: `restart ${JSON.stringify(digestsOf(current))}`,
    writes: restartingWrites(consumer, { [BASELINE_ANNOTATION]: baseline }, stamp),
    // The time makes each Event unique. Creating one takes one request, where counting a repeat takes three.
    event: { type: "Normal", reason: "Restarted", message: `Restarted at ${stamp} because ${summary.detail}` },
  };
}

/** One patch restarts the pods and moves the baseline, so neither can happen without the other. A lender takes two. */
function restartingWrites(consumer: Consumer, baseline: MapPatch, stamp: string): PlannedWrite[] {
  const onLender = stampOnLender(consumer, stamp);
  if (onLender === undefined) return [patchOf(consumer, baseline, restartingSpec(consumer, stamp))];
  // Argo answers the stamp by annotating the Rollout, which must not fail the second write.
  return [onLender, { ...patchOf(consumer, baseline), anyVersion: true }];
}

function restartingSpec({ workload, rules }: Consumer, stamp: string): SpecPatch | undefined {
  if (workload === undefined || rules.evicts) return undefined;
  if (rules.reloader.inPlace || workload.templateFrom) return { restartAt: stamp.replace(/\.\d+/, "") };
  const [, ...path] = workload.declared?.kind.path ?? ["spec", "template"];
  return path.reduceRight((inner: object, key) => ({ [key]: inner }), {
    metadata: { annotations: { [RESTARTED_AT]: stamp } },
  });
}

/** Ends a pause that Reloader began. */
export function resumeChange(consumer: Consumer): Change {
  const detail = "the pause that Reloader began is over";
  return {
    action: "update",
    object: consumer.ref,
    detail,
    desiredHash: "resume",
    writes: [patchOf(consumer, { [consumer.rules.keys.pauseDeploymentTimeAnnotation]: null }, { paused: false })],
    event: { type: "Normal", reason: "Resumed", message: `Resumed because ${detail}` },
  };
}
