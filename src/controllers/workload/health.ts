import type { Workload } from "../../api/kinds/workloads.ts";

/** Every replica is updated and available, and none is old. `Available=True` proves nothing: old pods keep it true. */
export function isComplete({ pods: { desired, total, updated, available } }: Workload): boolean {
  return updated >= desired && available >= desired && total <= updated;
}

export function isObserved({ observedGeneration, metadata }: Workload): boolean {
  return observedGeneration >= (metadata.generation ?? 0);
}

/** A restart would replace no pod now, so there is no health to wait for. */
export function isInert({ paused, manual, pods }: Workload): boolean {
  return paused || manual !== undefined || pods.desired === 0;
}
