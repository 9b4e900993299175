// What the CSI driver's statuses prove about one consumer's pods. The driver rewrites the files of a running pod, so a
// status tells what a process started on only if it has not been written since that start.
import type { BaselineEntry } from "../../api/annotations/restart.ts";
import type { Rotation } from "../../api/annotations/rotation.ts";
import type { MountStatus } from "../../api/kinds/csi.ts";
import type { Pod } from "../../api/kinds/pods.ts";
import { listSome } from "../../api/text.ts";
import type { Id } from "../../model/workload/consumer.ts";
import { hasReceded, type Report } from "../../model/workload/mounts.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";

/** In seconds: a status that a pod took over from its predecessor was rewritten this soon, or it had been collected. */
const TAKE_OVER = 30;

/**
 * - `fresh`: it started on the present versions.
 * - `behind`: it started on others, and still has them.
 * - `moved`: its files have changed since it started.
 * - `ambiguous`: it has the present versions in several volumes. Those take turns to rewrite its one status.
 * - `late`: its status was created after it started, as when someone deleted the first.
 * - `silent`: it has no status.
 */
export type MountState = "fresh" | "behind" | "moved" | "ambiguous" | "late" | "silent";

/** A followed class as it is now. */
export interface ClassMounts {
  /** Why the driver's objects cannot be seen. */
  unseen?: Condition;
  report?: Report;
  /** The consumer's entry for the reported versions. */
  entry?: BaselineEntry;
  /** The ids of the Secrets that the driver syncs from it. Absent if the class does not exist. */
  syncs?: Id[];
  /** Some pod's status has moved to the present versions, as opposed to being created with them. */
  hasMoved: boolean;
  /** Absent for a pod that does not mount the class. */
  stateOf(pod: Pod): MountState | undefined;
}

/** `pod` is absent once it is gone. */
function wasRewrittenUnder({ isRewritten, createdAt, writtenAt }: MountStatus, pod: Pod | undefined): boolean {
  if (!isRewritten || pod === undefined) return isRewritten;
  // A StatefulSet's pod has its predecessor's name, and the driver may write its first mount into that one's status.
  const isFirstMount = createdAt < pod.createdAt &&
    writtenAt <= Math.min(pod.startedBy ?? Infinity, pod.createdAt + TAKE_OVER);
  return !isFirstMount && writtenAt >= pod.startedFrom;
}

export function mountState(id: Id, pod: Pod, status: MountStatus | undefined, agrees: boolean): MountState {
  if (status === undefined) return "silent";
  if (status.createdAt > (pod.startedBy ?? Infinity) && !status.isRewritten) return "late";
  if (!wasRewrittenUnder(status, pod)) return agrees ? "fresh" : "behind";
  if (pod.mounted.filter((each) => each === id).length <= 1) return "moved";
  return agrees ? "ambiguous" : "behind";
}

/** Holds a class's report against pods. `podOf` finds the pod that a status belongs to. */
export function judgeMounts(
  id: Id,
  report: Report | undefined,
  podOf: (status: MountStatus) => Pod | undefined,
): Pick<ClassMounts, "report" | "hasMoved" | "stateOf"> {
  const { agreeing = [], differing = [], firstAt = 0 } = report ?? {};
  const [same, other] = [agreeing, differing].map((all) => new Map(all.map((each) => [each.podUid, each])));
  return {
    report,
    hasMoved: agreeing.some((each) => each.writtenAt >= firstAt && wasRewrittenUnder(each, podOf(each))),
    stateOf(pod) {
      const { uid } = pod.metadata;
      const status = same?.get(uid) ?? other?.get(uid);
      return status || pod.reads[id]?.required ? mountState(id, pod, status, same?.has(uid) === true) : undefined;
    },
  };
}

/** The pods that the statuses do not vouch for, and why that keeps their workload from being Current. */
export interface Unvouched {
  pods: Pod[];
  condition: Condition;
}

/** `pods` are the workload's that have not ended, if they can be read. `latest` is a record of other versions, and `digest` the baseline's. */
export function unvouchedBy(
  { unseen, report, entry, stateOf }: ClassMounts,
  subject: {
    name: string;
    restart: string;
    pods: Pod[] | undefined;
    replicas: number;
    latest: Rotation | undefined;
    digest: BaselineEntry["digest"] | undefined;
  },
): Unvouched | undefined {
  const { name, restart, pods: all = [], replicas, latest, digest } = subject;
  if (unseen) return { pods: all, condition: unseen };
  if (subject.pods === undefined && replicas > 0) {
    const message = `keywake may not read its pods, so it cannot tell which versions of ${name} they started on`;
    return { pods: [], condition: blocked("Unproven", `${message}; grant it get, list and watch on pods`) };
  }
  const pods = all.filter((pod) => !["fresh", "ambiguous", undefined].includes(stateOf(pod)));
  const staying = (...states: MountState[]) =>
    listSome(pods.filter((pod) => !pod.leaving && states.some((each) => each === stateOf(pod))).map(nameOf));
  const said = (condition: Condition) => ({ pods, condition });
  const orElse = `if the driver runs without --enable-secret-rotation, ${restart}`;
  if (staying("moved", "late")) {
    const cause = `Pod ${staying("moved", "late")} started before the driver's last write of ${name}`;
    return said(blocked("Unproven", `${cause}, and may use earlier versions; ${restart}`));
  }
  if (staying("behind")) {
    const cause = `Pod ${staying("behind")} has other versions of ${name} than were fetched last`;
    return said(pending("AwaitingDriver", `${cause}, and restarts after the driver's next poll; ${orElse}`));
  }
  if (staying("silent")) {
    return said(pending("NoMountStatus", `The driver has reported no mount of ${name} in pod ${staying("silent")}`));
  }
  if (pods.length > 0) {
    const message = `Terminating pod ${listSome(pods.map(nameOf))} may still use earlier versions of ${name}`;
    return said(pending("OldPodTerminating", message));
  }
  if (all.length === 0) return undefined;
  if (report === undefined) {
    return said(pending("NoMountStatus", `No pod has mounted ${name}, so its versions are unknown`));
  }
  if (hasReceded(report.lastAt, latest)) {
    const cause = `A pod that is gone had newer versions of ${name} than any that remains`;
    return said(pending("AwaitingDriver", `${cause}, so the driver's next poll is awaited; ${orElse}`));
  }
  if (digest !== entry?.digest) {
    return said(pending("AwaitingDriver", `Pods disagree on the versions of ${name}, until the driver's next poll`));
  }
}

const nameOf = ({ metadata }: Pod) => metadata.name;
