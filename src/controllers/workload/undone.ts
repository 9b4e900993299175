import { PREFIX } from "../../api/annotations/field.ts";
import { RESTARTED_AT } from "../../api/annotations/restart.ts";
import { tagOf } from "../../model/workload/proven.ts";
import { blocked } from "../../runtime/result.ts";
import { named } from "./baseline.ts";
import { isObserved } from "./health.ts";
import type { WorkloadState } from "./state.ts";
import type { Waits } from "./waits.ts";

const MOST_TRIES = 2;

/**
 * A pod on other values that the workload's controller counts as up to date will never be replaced. The restart is
 * then owed once more, and after that a person has to act: an owner that reverts it would win every time.
 */
export function withUndone(state: WorkloadState, waits: Waits): WorkloadState {
  const { consumer: { ref, workload, template }, drift, dependencies } = state;
  if (!workload || workload.paused || workload.manual || workload.aborted || drift.alreadyRolledOut.length > 0) {
    return state;
  }
  if (state.consumer.rules.evicts) return state;
  if (drift.changed.length > 0 || !isObserved(workload)) return state;
  const missed = dependencies.filter(({ id, unproven, awaitsRepair }) =>
    drift.present[id]?.changed && !awaitsRepair && unproven.some(({ leaving }) => !leaving)
  );
  const pod = missed[0]?.unproven.find(({ leaving }) => !leaving);
  if (missed[0] === undefined || pod === undefined || state.condition.reason?.startsWith("Missing")) return state;

  const { at, tries = 0 } = drift.kept.restart ?? {};
  // A rollout that stood in for the restart may never end, if it has made pods on a wrong value that came before.
  const toReplace = workload.pods.total - workload.pods.updated;
  const hasMadeSome = missed[0].unproven.filter(({ leaving }) => !leaving).length > toReplace;
  if (toReplace > 0 && !(tries === 0 && hasMadeSome)) return state;
  const reverted = tries > 0 && !workload.restartAt && template.annotations[RESTARTED_AT] !== at;
  // A declared kind may keep the pods of its last template for a while, or for good where traffic is pinned to them.
  if (workload.declared && tries > 0 && !reverted && pod.stamp !== at) return state;
  const left = reverted ? 0 : waits.forOldPod(pod);
  if (left > 0) return { ...state, delays: [...state.delays, left] };

  const owed = (undone: WorkloadState["undone"], cause: string): WorkloadState => (
    { ...state, undone, drift: { ...drift, changed: missed.map(({ id }) => id), cause } }
  );
  // Only a later write can put a pod of the restart itself in doubt. That restart has not failed, so this is no retry.
  const { doubted = [] } = drift.present[missed[0].id] ?? {};
  const inDoubt = missed[0].unproven.find((each) =>
    tries > 0 && each.stamp === at && !each.leaving && doubted.includes(tagOf(each))
  );
  if (inDoubt) {
    const cause = `pod ${inDoubt.metadata.name} started while ${named(missed[0].id)} was written again`;
    return owed({ pod: inDoubt, isRetry: false }, cause);
  }

  const { name } = pod.metadata;
  const remains = `pod ${name} still runs on the earlier ${named(missed[0].id)}`;
  const cause = reverted
    ? `its restart of ${at} was undone: ${RESTARTED_AT} was reverted in its pod template, and ${remains}`
    : toReplace > 0
    ? `its rollout has made pods on the earlier ${named(missed[0].id)}`
    : `its rollout is over, and ${remains}`;
  if (tries < MOST_TRIES) return owed({ pod, isRetry: true }, cause);
  const fix = `make its owner ignore ${RESTARTED_AT}, or annotate it with ${PREFIX}restart-strategy: evict, ` +
    `or run: kubectl -n ${ref.namespace} delete pod ${name}`;
  return { ...state, condition: blocked("RestartUndone", `It was restarted twice, but ${remains}; ${fix}`) };
}
