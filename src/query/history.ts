import type { Rotation } from "../api/annotations/rotation.ts";
import { dataKindNamed } from "../api/kinds/core.ts";
import { isClass } from "../api/kinds/csi.ts";
import { describe, keyOf, type Ref, refOf } from "../api/ref.ts";
import { UserError } from "../errors.ts";
import { DigestKey, Keyring } from "../model/keyring.ts";
import { lineageOf, type Link } from "../model/lineage.ts";
import { MOST_KEPT, recordsOf } from "../model/rotation/records.ts";
import type { Stage } from "../model/staging/staging.ts";
import { hasReceded, mountsOf } from "../model/workload/mounts.ts";
import { readStaging } from "../model/workload/rollout_policy.ts";
import { type Caches, perCaches } from "../runtime/reconciler.ts";
import { holdsData } from "./items.ts";
import type { History, HistoryEntry } from "./rotation_schema.ts";

/** The request does not apply to this object, or not in its present state. Retrying will not help. */
export class Refusal extends UserError {
  constructor(readonly reason: string, message: string) {
    super(message);
  }
}

/** A source at the top of its chain, with its rotation records, newest first. */
export interface Recorded {
  /** Absent if the source was deleted. Its records are kept for a while. */
  source?: Link;
  key?: DigestKey;
  rotations: Rotation[];
  /** The rotation of the source's present value. */
  rotation?: Rotation;
}

/** The state on which promote, abort and retry decide. */
export interface Situation {
  ref: Ref;
  rotation?: Rotation;
  stage?: Pick<Stage, "phase" | "lastGood">;
  isHeld: boolean;
}

export function situationOf(ref: Ref, source: Link, rotation?: Rotation, stage?: Stage): Situation {
  return { ref, rotation, stage, isHeld: readStaging(source.object).values.hold ?? false };
}

const keyringOf = perCaches((caches) => new Keyring(caches));

export async function recordedFor(caches: Caches, ref: Ref): Promise<Recorded> {
  if (!holdsData(ref) && !isClass(ref)) {
    throw new Refusal("NotASource", "Only a Secret, a ConfigMap or a SecretProviderClass has rotations; name one");
  }
  if (!caches.settings.controllers.includes("workload")) {
    throw new Refusal("NotRecorded", "Rotations are recorded by the workload controller, which is off; turn it on");
  }
  const [source, ...above] = lineageOf(caches).chain(ref);
  const root = above.at(-1);
  if (root) throw new Refusal("NotASource", `${describe(ref)} is a copy; name its source, ${describe(root.ref)}`);
  const key = await keyringOf(caches).key();
  if (!(key instanceof DigestKey)) {
    // Before any workload has opted in there is no key, and nothing is recorded.
    if (key.state === "Blocked") throw new UserError(key.message);
    return { source, rotations: [] };
  }
  const records = recordsOf(caches);
  const rotations = records.of(keyOf(ref), key);
  if (isClass(ref)) {
    // If the pod statuses behind the last record are gone, that record stays current: nothing shows newer versions.
    const report = mountsOf(caches)?.report(ref);
    const isKnown = report && !hasReceded(report.lastAt, rotations[0]);
    return { source, key, rotations, rotation: isKnown ? records.bringing(ref, report.content, key) : rotations[0] };
  }
  const content = source && await caches.contents.fingerprint(dataKindNamed(ref.kind), source.object);
  return { source, key, rotations, rotation: content && records.bringing(ref, content, key) };
}

export function historyOf(object: Ref, { source, rotations, rotation }: Recorded, now: number): History {
  const entries = rotations.map((each, at) => entryOf(each, each === rotation || (!source && at === 0), now));
  const [latest] = rotations;
  // The present value has no record yet. Show it as in progress, or the previous value's "Landed" would pass for its
  // own.
  if (source && latest && !rotation) {
    const began = Math.max((source.object.writtenAt ?? 0) * 1000, Date.parse(latest.began));
    const timing = { began: new Date(began).toISOString(), durationSeconds: seconds(began, now) };
    entries.unshift({ number: latest.number + 1, ...timing, outcome: "InProgress" });
  }
  return { object, rotations: entries.slice(0, MOST_KEPT) };
}

function entryOf(rotation: Rotation, isPresent: boolean, now: number): HistoryEntry {
  const { number, began, manager, keys, moreKeys, consumers, ended, landed, stall, rollback, promoted } = rotation;
  const isStalled = stall !== undefined && !stall.over;
  const outcome = landed
    ? "Landed"
    : rollback?.done && !isStalled
    ? "RolledBack"
    : !isPresent
    ? "Superseded"
    : isStalled
    ? "Stalled"
    : "InProgress";
  const end = { Landed: landed?.at, RolledBack: rollback?.done, Superseded: ended?.at }[outcome as string];
  const fault = isStalled && !landed ? stall : rollback?.fault;
  return {
    number,
    began,
    manager,
    keys,
    moreKeys,
    durationSeconds: seconds(Date.parse(began), end === undefined ? now : Date.parse(end)),
    outcome,
    workload: fault && refOf(fault.object),
    cause: fault && `${fault.reason}: ${fault.message}`,
    consumers,
    leftBehind: landed?.leftBehind.length ? landed.leftBehind.length + landed.moreLeftBehind : undefined,
    promotedBy: promoted?.by,
    abortedBy: rollback?.by,
    retriedBy: rotation.retriedBy,
  };
}

function seconds(from: number, to: number): number {
  return Math.max(0, Math.round((to - from) / 1000));
}
