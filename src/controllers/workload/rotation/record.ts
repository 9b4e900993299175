// Opens, updates and prunes the records of one first source's rotations.
import { createHash } from "node:crypto";
import { MOST_LISTED, ROTATION, type Rotation } from "../../../api/annotations/rotation.ts";
import { CONFIG_MAP } from "../../../api/kinds/core.ts";
import { describe, keyOf, type Ref, refOf } from "../../../api/ref.ts";
import { createWrite, patchWrite } from "../../../kube/api.ts";
import type { DigestKey } from "../../../model/keyring.ts";
import type { Fingerprint } from "../../../runtime/cache/fingerprint.ts";
import type { Change } from "../../../runtime/result.ts";
import { followsDirectly, type Version } from "../timeline.ts";
import type { ObservedRecords } from "./observe.ts";
import { contentDigest, MOST_KEPT, sealed } from "./records.ts";

/** The records of a source outlive it by this long, since it may be created again. */
const AFTERLIFE = 3600_000;
/** After this many rotations within `within` seconds, a source gets one record in `pause` milliseconds. */
const BUSY = { rotations: 4, within: 10, pause: 5000 };

/** `isStopped`: a workload that is gone still stops the stages. */
export function decideRecords(
  root: string,
  observed: ObservedRecords,
  isStopped: boolean,
  now: number,
): { changes: Change[]; requeueAfter?: number } {
  const { source, objects, rotations, rotation, age } = observed;
  const writer = new RecordWriter(refOf(root), observed);
  if (source === undefined) {
    return age < AFTERLIFE
      ? { changes: [], requeueAfter: objects.length > 0 ? AFTERLIFE - age : undefined }
      : { changes: objects.map((object) => writer.remove(object.metadata.name)) };
  }
  const at = new Date(now).toISOString();
  const changes: Change[] = [];
  if (rotation !== undefined) {
    const next = progressed(rotation, observed, isStopped, at);
    if (next !== undefined) changes.push(writer.put(next, next.ended ? "it is complete" : "its progress"));
  } else {
    const next = begun(refOf(root), source, observed, now);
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
  return { changes };
}

/**
 * The record of the change that brought the source's content, if there was one. Anyone who can edit a baseline can make
 * a consumer look as if it had moved, so a record that rests on that alone names no keys, and then restarts nobody.
 */
function begun(
  ref: Ref,
  { content, versions, isCopy, createdAt, writtenAt }: NonNullable<ObservedRecords["source"]>,
  { key, rotations: [latest], summaries, hasConsumers }: ObservedRecords,
  now: number,
): Rotation | undefined {
  const digest = contentDigest(ref, content, key);
  const other = versions.findIndex((each) => each.content && contentDigest(ref, each.content, key) !== digest);
  const before = versions[other]?.content ?? undefined;
  const hasMoved = !isCopy && summaries.some(({ standings }) => standings.some(({ root }) => root === keyOf(ref)));
  if (!hasConsumers || !(latest ?? before ?? hasMoved)) return undefined;

  const arrival = versions.slice(0, Math.max(other, 1)).findLast((each) => each.content) as Version;
  const sawBefore = before && (latest === undefined || latest.digest === contentDigest(ref, before, key));
  const digests = keyDigests(ref, content, key);
  const earlier = sawBefore ? keyDigests(ref, before, key) : latest?.digests && new Map(latest.digests);
  const keys = earlier && [...new Set([...earlier.keys(), ...digests.keys()])]
    .filter((name) => earlier.get(name) !== digests.get(name)).sort();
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
    digests: digests.size > MOST_LISTED ? undefined : [...digests],
    consumers: { total: 0, done: 0, failed: 0 },
    failed: [],
    proved: [],
  };
}

function keyDigests(source: Ref, { entries }: Fingerprint, key: DigestKey): Map<string, string> {
  return new Map(
    [...entries].map(([name, { digest }]) => [name, key.digest(source, ["key", name, digest]).slice(0, 11)]),
  );
}

/** The record as it should be now; `undefined` if that is not worth a write. */
function progressed(
  rotation: Rotation,
  observed: ObservedRecords,
  isStopped: boolean,
  at: string,
): Rotation | undefined {
  const { source, number } = rotation;
  const [failed, proved] = [new Set(rotation.failed), new Set(rotation.proved)];
  const counts = { moving: 0, failed: 0, unproven: 0, done: 0 };
  let { isWhole } = observed;
  for (const each of observed.skipped) failed.delete(each);
  for (const { ref, standings, frozen, unknown } of observed.summaries) {
    const own = standings.find(({ root }) => root === source);
    if (frozen) counts.moving++;
    if (unknown || (own && own.number !== number)) isWhole = false;
    if (own?.number !== number) continue;
    counts[own.step]++;
    for (const name of own.proves) proved.add(name);
    if (own.step === "failed") failed.add(keyOf(ref));
    else if (failed.size > 0 && own.cleared) failed.delete(keyOf(ref));
  }

  const total = counts.moving + counts.failed + counts.unproven + counts.done;
  const isOver = isWhole && counts.moving === 0;
  const facts = {
    failed: [...failed].slice(0, MOST_LISTED),
    proved: [...proved].slice(0, MOST_LISTED),
    unproven: isWhole ? (isOver && counts.unproven > 0) || undefined : rotation.unproven,
    ended: rotation.ended ??
      (isOver && counts.done === total && !isStopped ? { at, outcome: "Completed" as const } : undefined),
  };
  const consumers = isWhole && !rotation.ended
    ? { total, done: counts.done, failed: counts.failed }
    : rotation.consumers;
  const tenths = ({ total, done, failed }: Rotation["consumers"]) =>
    [total, Math.floor(10 * done / total), Math.ceil(10 * failed / total)].join();
  const { failed: wasFailed, proved: wasProved, unproven, ended } = rotation;
  const isSame = JSON.stringify(facts) === JSON.stringify({ failed: wasFailed, proved: wasProved, unproven, ended });
  return isSame && tenths(consumers) === tenths(rotation.consumers) ? undefined : { ...rotation, ...facts, consumers };
}

class RecordWriter {
  constructor(private readonly source: Ref, private readonly observed: ObservedRecords) {}

  nameOf({ source, number }: Rotation): string {
    const stem = this.source.name.slice(0, 40).replace(/[.-]+$/, "");
    return `rotation-${stem}-${createHash("sha256").update(source).digest("hex").slice(0, 10)}-${number}`;
  }

  /** An object of that name without a valid seal, as after the loss of the key, is written over. */
  put(rotation: Rotation, what: string): Change {
    const { namespace, key, occupant } = this.observed;
    const object = { kind: CONFIG_MAP.kind, namespace, name: this.nameOf(rotation) };
    const text = sealed(rotation, object, key);
    const metadata = { labels: { [ROTATION]: "v1" }, annotations: { [ROTATION]: text } };
    const existing = occupant(object.name)?.metadata;
    const write = existing
      ? patchWrite(CONFIG_MAP, existing, { metadata })
      : createWrite(CONFIG_MAP, object, { metadata });
    return {
      ...this.#about(object, what),
      action: "record",
      desiredHash: `${existing?.resourceVersion} ${text}`,
      writes: [write],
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
