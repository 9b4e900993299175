// The Secrets that the CSI driver syncs from a class depend on it, so the class's trace and wait cover their readers.
import { describe, type Ref } from "../../api/ref.ts";
import type { DigestKey } from "../../model/keyring.ts";
import type { Link } from "../../model/lineage.ts";
import { recordsOf } from "../../model/rotation/records.ts";
import { mountsOf } from "../../model/workload/mounts.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { type Condition, CURRENT, pending, type Result } from "../../runtime/result.ts";
import { SYNC_PATIENCE } from "./mounts.ts";

export interface ObservedClass {
  unseen?: Condition;
  secrets: Link[];
  /** When its versions last changed, in epoch seconds. Absent if no change is known. */
  changedAt?: number;
}

export function observeClass(caches: Caches, ref: Ref, key: DigestKey | undefined): ObservedClass {
  const [mounts, records] = [mountsOf(caches), recordsOf(caches)];
  const report = mounts?.report(ref);
  // The first status with these versions goes with its pod, and the record keeps its time.
  const rotation = report && key && records.bringing(ref, report.content, key);
  const hasChanged = report && (report.differing.length > 0 || report.agreeing.some((each) => each.isRewritten));
  return {
    unseen: mounts?.unseen(ref.namespace),
    secrets: mounts?.syncedFrom(ref) ?? [],
    changedAt: rotation?.writtenAt ?? (hasChanged ? report.firstAt : undefined),
  };
}

/** Nothing ties a Secret's values to versions. One that the driver has not written in time counts as not concerned. */
export function decideClass(
  source: Ref,
  { unseen, secrets, changedAt = 0 }: ObservedClass,
  now: number,
): Pick<Result, "conditions" | "requeueAfter"> {
  const left = changedAt * 1000 + SYNC_PATIENCE.agreed - now;
  const awaited = pending(
    "AwaitingDriver",
    `${describe(source)} has changed, and the driver may yet write this Secret`,
  );
  const links = secrets.map(({ ref, object: { writtenAt = 0 } }) => (
    { object: ref, source, ...left > 0 && writtenAt < changedAt ? awaited : CURRENT }
  ));
  return {
    conditions: [...unseen ? [{ object: source, ...unseen }] : [], ...links],
    requeueAfter: left > 0 ? left : undefined,
  };
}
