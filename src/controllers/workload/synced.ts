// The Secrets that the CSI driver syncs from a class depend on it, so the class's trace and wait cover their readers.
import type { BaselineEntry } from "../../api/annotations/restart.ts";
import { secondOf } from "../../api/object.ts";
import { describe, keyOf, type Ref } from "../../api/ref.ts";
import type { DigestKey } from "../../model/keyring.ts";
import type { Link } from "../../model/lineage.ts";
import type { Records } from "../../model/rotation/records.ts";
import { type Consumer, type Id, idOf } from "../../model/workload/consumer.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import { type Condition, CURRENT, pending, type Result } from "../../runtime/result.ts";
import type { Consumers } from "./consumers.ts";
import type { Input } from "./entry.ts";
import type { Sources } from "./sources.ts";

/** In milliseconds: how long a restart waits for the other half of a change, and how long while pods disagree. */
export const SYNC_PATIENCE = { agreed: 30_000, disagreed: 150_000 };

export interface ObservedClass {
  unseen?: Condition;
  /** Times are epoch seconds. */
  secrets: { ref: Ref; changedAt: number }[];
  /** When its versions last changed. Absent if no change is known. */
  changedAt?: number;
  /** The driver has rewritten a status to these versions. A new pod's mount alone does not make it write a Secret. */
  wasPolled?: boolean;
}

export async function observeClass(
  caches: Caches,
  { sources, consumers, records }: { sources: Sources; consumers: Consumers; records: Records },
  ref: Ref,
  key: DigestKey | undefined,
): Promise<ObservedClass> {
  const { mounts } = sources;
  const report = mounts?.report(ref);
  // The first status with these versions goes with its pod, and the record keeps its time.
  const rotation = report && key && records.bringing(ref, report.content, key);
  const wasPolled = report?.agreeing.some((each) => each.isRewritten);

  /** The driver also writes a Secret's owners, which moves its time of writing. A record is of its values alone. */
  async function valuesChangedAt(secret: Link): Promise<number> {
    const { writtenAt = 0, metadata } = secret.object;
    const follows = (each: Consumer) =>
      consumers.optedIn.has(keyOf(each.ref)) &&
      sources.followedBy(each).some(({ id, muted }) => id === idOf(secret.ref) && !muted);
    if (!key || caches.settings.restarts !== "enforce" || !consumers.readersOf(secret.ref).some(follows)) {
      return writtenAt;
    }
    return records.bringing(secret.ref, await sources.content(secret), key)?.writtenAt ??
      secondOf(metadata.creationTimestamp) ?? 0;
  }

  const synced = mounts?.syncedFrom(ref) ?? [];
  return {
    unseen: mounts?.unseen(ref.namespace),
    secrets: await Promise.all(synced.map(async (each) => ({ ref: each.ref, changedAt: await valuesChangedAt(each) }))),
    changedAt: rotation?.writtenAt ?? (wasPolled || report?.differing.length ? report?.firstAt : undefined),
    wasPolled,
  };
}

/** Nothing ties a Secret's values to versions. One that the driver has not written may be unconcerned, or stale. */
export function decideClass(
  source: Ref,
  { unseen, secrets, changedAt = 0, wasPolled }: ObservedClass,
  now: number,
): Pick<Result, "conditions" | "requeueAfter"> {
  const left = changedAt * 1000 + SYNC_PATIENCE[wasPolled ? "agreed" : "disagreed"] - now;
  const awaited = pending(
    "AwaitingDriver",
    `${describe(source)} has changed, and the driver may yet write this Secret`,
  );
  const unwritten = pending(
    "Unproven",
    `The driver did not write it when ${describe(source)} changed. That is right only if none of its keys changed; ` +
      "compare it with the vault, and see the driver's log",
  );
  const conditionOf = (writtenAt: number) => {
    if (left > 0 && writtenAt < changedAt) return awaited;
    // The Secret can also be the first half of the change.
    return writtenAt * 1000 < changedAt * 1000 - SYNC_PATIENCE.agreed
      ? { ...unwritten, advisory: "unproven" } as const
      : CURRENT;
  };
  const links = secrets.map((each) => ({ object: each.ref, source, ...conditionOf(each.changedAt) }));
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
      const hasCome = ({ id, rotation }: Input) => changed.includes(id) || (rotation?.writtenAt ?? 0) > report.firstAt;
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
