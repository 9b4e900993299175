import type { Ref } from "../../api/ref.ts";
import { timestampOf } from "../../model/status.ts";

/** The most urgent first. */
export const FINDING_TYPES = [
  "missing",
  "expiring",
  "stale",
  "copied",
  "drifted",
  "possibly-stale",
  "not-restarted",
] as const;

export type FindingType = typeof FINDING_TYPES[number];

/** The finding types that compare namespaces, and so need at least two. */
export const COMPARISONS: readonly FindingType[] = ["copied", "drifted"];

export interface Finding {
  type: FindingType;
  /** The Secrets or ConfigMaps. Of copies, the first is the one that the others are compared with. */
  objects: Ref[];
  keys?: string[];
  /** The workloads, or the pods that have none. */
  readers: Ref[];
  pods?: string[];
  /** When the certificate expires, or when the value was written. */
  at?: string;
  /** Names no reader, so that similar findings can be grouped by their message. */
  message: string;
  /** Commands, to be run in this order. */
  fix?: string[];
}

/** The last write to a Secret that is in use. Without managedFields, neither its time nor its manager is known. */
export interface Age extends Ref {
  writtenAt?: string;
  manager?: string;
  readers: number;
}

export interface NotChecked {
  /** The finding types that may be incomplete because of this. */
  affects: readonly FindingType[];
  message: string;
}

export interface Audit {
  at: string;
  /** Absent for the whole cluster. */
  namespaces?: readonly string[];
  /** The types that were looked for. */
  checks: FindingType[];
  /** How many objects were read, by their kind's plural. */
  read: Record<string, number>;
  /** The running keywakes and Reloaders that were found. */
  restarters: string[];
  findings: Finding[];
  notChecked: NotChecked[];
  /** The commands with which an administrator allows the lists that were forbidden. */
  grant?: string;
  /** The oldest first. */
  ages: Age[];
}

export function timestampAt(second: number): string {
  return timestampOf(second * 1000);
}
