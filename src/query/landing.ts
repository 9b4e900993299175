// A strict wait, for a controller that acts on its answer.
import { keyOf, type Ref } from "../api/ref.ts";
import { ROLLING_BACK } from "../model/staging/conditions.ts";
import type { Manager } from "../runtime/manager.ts";
import type { Landing } from "../runtime/reconciler.ts";
import { isLeftAlone } from "../runtime/result.ts";
import { holdsData } from "./items.ts";
import { isWorkload } from "./pod_census.ts";
import { Tracer } from "./tracer.ts";
import { Wait } from "./wait.ts";

/** For the lists of a large cluster, in milliseconds. */
const TIMEOUT = 5 * 60_000;

/** With these reasons an object only waits for another, or for a time that someone has chosen. */
const ROUTINE = [
  "WaitingUpstream",
  "RolloutStopped",
  "WaitingForSlot",
  "RestartDue",
  "Soaking",
  "Staged",
  "OnTrial",
  "OutsideWindow",
];

/** Without `afresh` it asks the caches alone, which may lag. */
export async function landingOf(manager: Manager, ref: Ref, afresh: boolean, signal: AbortSignal): Promise<Landing> {
  const tracer = new Tracer(manager);
  const waited = afresh ? await tracer.wait(ref, { strict: true, timeout: TIMEOUT, signal, givesUp: true }) : undefined;
  const wait = new Wait(
    manager,
    ref,
    { strict: true, timeout: TIMEOUT, signal },
    (traced) => tracer.trace(traced, { pods: true }, signal),
  );
  const { progress, traced } = await wait.glance();
  const { outstanding } = waited && waited.status !== "done" ? waited : progress;
  const judged = new Set(traced.filter(isWorkload).map(keyOf));
  // A workload's own trouble says more than that of the source which waits for it.
  const causes = outstanding.filter((item) => !ROUTINE.includes(item.reason ?? ""));
  const first = causes.find((item) => item.state === "Blocked" && isWorkload(item)) ?? causes[0] ?? outstanding[0];
  if (first === undefined) return { judged };
  const { kind, namespace, name, reason, message } = first;
  const holdsOther = traced.some(({ pods }) => pods?.length) ||
    outstanding.some((item) =>
      (holdsData(item) && item.reason !== "Changing") || isLeftAlone(item) || item.reason === "PodsRemain"
    );
  // A wait stays open while any copy is pending, and one tenant's missing input would hide every other cause for good.
  const isMoving = outstanding.some((item) =>
    item.reason === ROLLING_BACK || (holdsData(item) && item.reason === "Changing")
  );
  const state = !isMoving && (first.state === "Blocked" || reason === "InputMissing") ? "Blocked" : "Pending";
  return {
    judged,
    obstacle: { object: { kind, namespace, name }, state, reason, message, holdsOther, isRoutine: causes.length === 0 },
  };
}
