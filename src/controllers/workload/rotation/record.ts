// Opens, updates and prunes the records of one first source's rotations.
import { MOST_LISTED, type Rotation } from "../../../api/annotations/rotation.ts";
import { CONFIG_MAP } from "../../../api/kinds/core.ts";
import { describe, keyOf, type Ref, refOf } from "../../../api/ref.ts";
import type { DigestKey } from "../../../model/keyring.ts";
import type { Fingerprint } from "../../../runtime/cache/fingerprint.ts";
import type { Change } from "../../../runtime/result.ts";
import { followsDirectly, type Version } from "../timeline.ts";
import type { ObservedRecords } from "./observed.ts";
import { INVALID_CONSUMER, type Outcome, outcomeOf, type Tally } from "./outcome.ts";
import { contentDigest, MOST_KEPT, recordRef, recordWrite } from "../../../model/rotation/records.ts";
import { triedIn, unpassedTrial } from "./trial.ts";

/** The records of a source outlive it by this long, since it may be created again. */
const AFTERLIFE = 3600_000;
/** After this many rotations within `within` seconds, a source gets one record in `pause` milliseconds. */
const BUSY = { rotations: 4, within: 10, pause: 5000 };

/** Copies and others' pods wake no rotation. So one that has yet to land is looked at again, ever less often. */
const POLL = { shortest: 250, longest: 30_000, partOfAge: 0.25 };

export interface Recorded {
  changes: Change[];
  requeueAfter?: number;
  /** The rotation as these changes leave it. */
  next?: Rotation;
  isTroubled?: boolean;
}

/** `stages` has what stops the stages, such as a workload that is gone. */
export function decideRecords(
  root: string,
  observed: ObservedRecords,
  stages: Pick<Tally, "isStopped" | "obstacles">,
  now: number,
): Recorded {
  const { source, objects, rotations, rotation, age } = observed;
  const writer = new RecordWriter(refOf(root), observed);
  if (source === undefined) {
    return age < AFTERLIFE
      ? { changes: [], requeueAfter: objects.length > 0 ? AFTERLIFE - age : undefined }
      : { changes: objects.map((object) => writer.remove(object.metadata.name)) };
  }
  const at = new Date(now).toISOString();
  const changes: Change[] = [];
  const recorded: Recorded = { changes };
  if (rotation !== undefined) {
    const { next, isTroubled, dueIn } = progressed(rotation, observed, stages, now);
    if (next !== undefined) changes.push(writer.put(next, next.ended ? "it is complete" : "its progress"));
    const poll = Math.min(Math.max(POLL.shortest, age * POLL.partOfAge), POLL.longest);
    const isOver = rotation.landed ?? rotation.rollback?.done;
    Object.assign(recorded, { next, isTroubled, requeueAfter: Math.min(dueIn, isOver ? Infinity : poll) });
  } else {
    const opened = begun(refOf(root), source, observed, now);
    const next = opened && { ...opened, cause: causeOf(opened, observed) };
    const isBusy = (next?.writtenAt ?? 0) - (rotations[BUSY.rotations - 1]?.writtenAt ?? -Infinity) < BUSY.within;
    if (next && isBusy && age < BUSY.pause) return { changes: [], requeueAfter: BUSY.pause - age };
    if (next !== undefined) changes.push(writer.put(next, "it has begun"));
  }
  for (const [index, each] of rotations.entries()) {
    if (index >= MOST_KEPT) changes.push(writer.remove(writer.nameOf(each)));
    else if (each !== rotation && !each.ended) {
      changes.push(writer.put({ ...each, ended: { at, outcome: "Superseded" } }, "a newer value has come"));
    }
  }
  return recorded;
}

/**
 * The record of the change that brought the source's content, if there was one. Anyone who can edit a baseline can make
 * a consumer look as if it had moved, so a record that rests on that alone names no keys, and then restarts nobody.
 */
function begun(
  ref: Ref,
  { content, versions, isCopy, createdAt, writtenAt }: NonNullable<ObservedRecords["source"]>,
  { key, rotations: [latest], summaries, hasConsumers, stage, copies }: ObservedRecords,
  now: number,
): Rotation | undefined {
  const digest = contentDigest(ref, content, key);
  const other = versions.findIndex((each) => each.content && contentDigest(ref, each.content, key) !== digest);
  const before = versions[other]?.content ?? undefined;
  const hasMoved = !isCopy && summaries.some(({ statuses }) => statuses.some(({ root }) => root === keyOf(ref)));
  // Staged copies move only by a record, even if nobody reads them.
  const isAwaited = stage?.phase === "staged" && (stage.lastGood !== undefined || copies?.awaitValue);
  if (!isAwaited && !latest && !((hasConsumers || stage) && (before ?? hasMoved))) return undefined;

  const arrival = versions.slice(0, Math.max(other, 1)).findLast((each) => each.content) as Version;
  // Writes in quick succession get one record, which must name every key that is on trial, or none could prove it.
  const lastGood = stage?.phase === "staged" ? stage.lastGood?.content : undefined;
  const known = latest?.digest ?? (lastGood && contentDigest(ref, lastGood, key));
  const sawBefore = before && (known === undefined || known === contentDigest(ref, before, key));
  const previous = sawBefore ? before : latest ? undefined : stage?.lastGood?.content;
  const { entries } = content;
  const digestOf = (name: string) => keyDigest(ref, content, name, key);
  const keys = previous
    ? changedKeys(previous.entries, entries, (name, was) => was.digest === entries.get(name)?.digest)
    : latest?.digests && changedKeys(new Map(latest.digests), entries, (name, was) => was === digestOf(name));
  return {
    v: 1,
    source: keyOf(ref),
    number: (latest?.number ?? 0) + 1,
    began: new Date(arrival.writtenAt === undefined ? now : arrival.writtenAt * 1000).toISOString(),
    writtenAt: arrival.writtenAt ?? writtenAt ?? createdAt,
    // The removal of a key leaves no trace of who made it.
    manager: arrival.writtenAt === undefined ? undefined : arrival.content?.writer ?? "keywake",
    keys: keys?.slice(0, MOST_LISTED),
    moreKeys: keys && keys.length > MOST_LISTED ? keys.length - MOST_LISTED : undefined,
    watched: (sawBefore && versions[other - 1] === arrival && followsDirectly(arrival)) || undefined,
    digest,
    digests: entries.size > MOST_LISTED ? undefined : [...entries.keys()].map((name) => [name, digestOf(name)]),
    consumers: { total: 0, done: 0, failed: 0 },
    failed: [],
    // After a rollback nobody has to restart for the last good value, so nobody could prove it again.
    proved: stage?.phase === "open" ? ["*"] : [],
    tried: stage?.phase === "staged" && !latest?.approved ? latest?.tried : undefined,
  };
}

/** An input's record can be written later than the target's, so this is asked until the rotation has landed. */
function causeOf({ cause, landed, writtenAt }: Rotation, { inputs }: ObservedRecords): Rotation["cause"] {
  if (landed || cause === "input" || inputs === undefined) return cause;
  const wasUnderWay = ({ writtenAt: began, landed, rollback, ended }: Rotation) => {
    const over = landed?.at ?? rollback?.done ?? (ended?.outcome === "Superseded" ? ended.at : undefined);
    return began <= writtenAt && !(Date.parse(over ?? "") < writtenAt * 1000);
  };
  return inputs.some(wasUnderWay) ? "input" : "template";
}

function keyDigest(source: Ref, { entries }: Fingerprint, name: string, key: DigestKey): string {
  return key.digest(source, ["key", name, entries.get(name)?.digest]).slice(0, 11);
}

/** The keys that were added, removed or changed, sorted. */
function changedKeys<T>(
  before: ReadonlyMap<string, T>,
  after: Fingerprint["entries"],
  isSame: (name: string, was: T) => boolean,
): string[] {
  const changed = [...before].filter(([name, was]) => !after.has(name) || !isSame(name, was)).map(([name]) => name);
  return [...changed, ...after.keys().filter((name) => !before.has(name))].sort();
}

/** `next` is the record as it should be now, if that is worth a write. */
function progressed(
  rotation: Rotation,
  observed: ObservedRecords,
  stages: Pick<Tally, "isStopped" | "obstacles">,
  now: number,
): Omit<Outcome, "facts"> & { next?: Rotation } {
  const { source, number } = rotation;
  const tally: Tally = {
    ...stages,
    statuses: [],
    isWhole: true,
    obstacles: [...stages.obstacles, ...observed.refusals],
  };
  const [failed, proved] = [new Set(rotation.failed), new Set(rotation.proved)];
  const counts = { moving: 0, failed: 0, unproven: 0, done: 0 };
  let { isWhole } = observed;
  for (const each of observed.skipped) failed.delete(each);
  for (const { ref, statuses, turn, frozen, unknown, alike = [] } of observed.summaries) {
    const own = statuses.find(({ root }) => root === source);
    // A holder of a slot has no status while its copy is gone, and has not passed for that.
    if (frozen || (!own && turn?.claim?.held.some(({ root }) => root === source))) {
      counts.moving++;
      tally.isStopped = true;
    }
    if (frozen) tally.obstacles.push({ object: keyOf(ref), ...INVALID_CONSUMER });
    if (unknown || (own && own.number !== number)) isWhole = false;
    if (own?.number !== number) continue;
    counts[own.step] += 1 + alike.length;
    tally.statuses.push({ ...own, object: keyOf(ref) });
    for (const name of own.proves) proved.add(name);
    if (own.step === "failed") failed.add(keyOf(ref));
    else if (failed.size > 0 && own.cleared) failed.delete(keyOf(ref));
  }

  const total = counts.moving + counts.failed + counts.unproven + counts.done;
  const isOver = isWhole && counts.moving === 0;
  // With staging turned off, a value that was rolled back goes to every copy after all.
  const rollback = observed.stage || observed.isSuspended ? rotation.rollback : undefined;
  const havePassed = isOver && counts.done === total && !stages.isStopped && !rollback;
  const trial = {
    failed: [...failed].slice(0, MOST_LISTED),
    proved: [...proved].slice(0, MOST_LISTED),
    tried: triedIn(rotation, observed.stage, tally),
  };
  const unpassed = havePassed ? unpassedTrial({ ...rotation, ...trial }, observed.stage) : undefined;
  if (unpassed) {
    tally.isStopped = true;
    tally.obstacles.push(unpassed);
  }
  const isComplete = havePassed && !unpassed && !observed.copies?.hideConsumers;
  const progress = {
    ...trial,
    cause: causeOf(rotation, observed),
    unproven: isWhole ? (isOver && counts.unproven > 0) || undefined : rotation.unproven,
    ended: rotation.ended ??
      (isComplete ? { at: new Date(now).toISOString(), outcome: "Completed" as const } : undefined),
  };
  const { facts: outcome, ...rest } = outcomeOf(
    { ...rotation, ...progress, rollback },
    { ...tally, isWhole },
    observed,
    now,
  );
  // Failures on the rejected value must not keep the last good one from those who need it.
  const facts = { ...progress, ...outcome, failed: outcome.rollback && !rotation.rollback ? [] : progress.failed };
  const consumers = isWhole && !rotation.ended
    ? { total, done: counts.done, failed: counts.failed }
    : rotation.consumers;
  const tenths = ({ total, done, failed }: Rotation["consumers"]) =>
    [total, Math.floor(10 * done / total), Math.ceil(10 * failed / total)].join();
  const isSame = JSON.stringify({ ...rotation, ...facts }) === JSON.stringify(rotation) &&
    tenths(consumers) === tenths(rotation.consumers);
  return { ...rest, next: isSame ? undefined : { ...rotation, ...facts, consumers } };
}

class RecordWriter {
  constructor(private readonly source: Ref, private readonly observed: ObservedRecords) {}

  nameOf(rotation: Rotation): string {
    return recordRef(rotation, this.observed.namespace).name;
  }

  put(rotation: Rotation, what: string): Change {
    const { namespace, key, occupant } = this.observed;
    const object = recordRef(rotation, namespace);
    const existing = occupant(object.name);
    return {
      ...this.#about(object, what),
      action: "record",
      desiredHash: `${existing?.metadata.resourceVersion} ${JSON.stringify(rotation)}`,
      writes: [recordWrite(rotation, object, existing, key)],
    };
  }

  remove(name: string): Change {
    const { namespace, occupant } = this.observed;
    const existing = occupant(name)?.metadata;
    return {
      ...this.#about({ kind: CONFIG_MAP.kind, namespace, name }, "its record is no longer kept"),
      action: "delete",
      desiredHash: `gone ${existing?.uid}`,
      writes: existing ? [{ verb: "delete", kind: CONFIG_MAP, preconditions: existing }] : [],
    };
  }

  #about(object: Ref, what: string) {
    return { object, detail: `a rotation of ${describe(this.source)}: ${what}`, warn: this.source, unplanned: true };
  }
}
