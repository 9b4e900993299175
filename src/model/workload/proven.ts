// What an entry of a baseline proves about a pod.
import type { BaselineEntry } from "../../api/annotations/restart.ts";
import type { PodTimes } from "../../api/kinds/pod_times.ts";
import type { Followed } from "./follow.ts";

export type Reading = Pick<Followed, "byEnvironment">;
export type Proof = Partial<BaselineEntry>;
type Pod = Pick<PodTimes, "createdAt" | "startedFrom"> & { metadata: { uid: string } };

/** How a baseline names a pod. */
export function tagOf({ metadata: { uid } }: Pick<Pod, "metadata">): string {
  return uid.slice(0, 8);
}

/** The earliest second in which the pod can have read the object. A volume may be as old as its pod. */
export function readFrom(pod: Pod, { byEnvironment }: Reading): number {
  return byEnvironment ? pod.startedFrom : pod.createdAt;
}

export function isStray(pod: Pod, { strays }: Proof): boolean {
  return strays?.includes(tagOf(pod)) ?? false;
}

/** Whether each container of the pod started on the values that the entry stands for. */
export function isProven(pod: Pod, entry: Proof, reading: Reading): boolean {
  const { since = 0, doubted } = entry;
  const from = readFrom(pod, reading);
  // A container's restart in that very second may have been reported too late to be among the doubted.
  const isVouchedFor = from === since && pod.createdAt === since && !doubted?.includes(tagOf(pod));
  return !isStray(pod, entry) && (from > since || isVouchedFor);
}
