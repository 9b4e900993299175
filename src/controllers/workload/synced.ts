// The Secrets that the CSI driver syncs from a class depend on it, so the class's trace and wait cover their readers.
import type { BaselineEntry } from "../../api/annotations/restart.ts";
import { describe, type Ref } from "../../api/ref.ts";
import type { DigestKey } from "../../model/keyring.ts";
import type { Link } from "../../model/lineage.ts";
import { recordsOf } from "../../model/rotation/records.ts";
import { type Id, idOf } from "../../model/workload/consumer.ts";
import { mountsOf } from "../../model/workload/mounts.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { type Condition, CURRENT, pending, type Result } from "../../runtime/result.ts";
import type { Input } from "./entry.ts";

/** In milliseconds: how long a restart waits for the other half of a change, and how long while pods disagree. */
export const SYNC_PATIENCE = { agreed: 30_000, disagreed: 150_000 };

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

/**
 * One change in the vault moves a class and, separately, the Secrets that the driver syncs from it. A restart between
 * the two would be followed by a second, so this is how long the one waits for the other; 0 if nothing is awaited.
 * It may never come: a new version need not alter a Secret, and someone can edit a Secret by hand.
 */
export function syncPatience(inputs: Input[], changed: Id[], present: Record<Id, BaselineEntry>): number {
  const followed = inputs.filter(({ muted }) => !muted);
  return Math.max(
    0,
    ...followed.map(({ id, mounts: { report, syncs = [] } = {} }) => {
      const secrets = followed.filter((each) => syncs.includes(each.id) && present[each.id]?.digest);
      if (report === undefined || secrets.length === 0) return 0;
      const hasCome = ({ id, existing }: Input) => changed.includes(id) || (existing?.writtenAt ?? 0) > report.firstAt;
      if (changed.includes(id)) return secrets.every(hasCome) ? 0 : SYNC_PATIENCE.agreed;
      if (!secrets.some((each) => changed.includes(each.id))) return 0;
      // A new pod's mount moves the Secret, and an old pod's driver can write it back until it has polled too.
      return report.differing.length > 0 ? SYNC_PATIENCE.disagreed : SYNC_PATIENCE.agreed;
    }),
  );
}

export function syncedIds(names: string[] | undefined): Id[] | undefined {
  return names?.map((name) => idOf({ kind: "Secret", name }));
}
