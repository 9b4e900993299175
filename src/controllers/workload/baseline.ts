import { type Baseline, type BaselineEntry, RESTARTED_AT } from "../../api/annotations/restart.ts";
import { isClass } from "../../api/kinds/csi.ts";
import { secondOf } from "../../api/object.ts";
import { byName } from "../../api/shared.ts";
import { needsNoPatch } from "../../kube/merge_patch.ts";
import type { DigestKey } from "../../model/keyring.ts";
import { type Consumer, type Id, refIn } from "../../model/workload/consumer.ts";
import { isProven, isStray, readFrom } from "../../model/workload/proven.ts";
import { shortHash } from "../../short_hash.ts";
import { classVerdict } from "./class_entry.ts";
import { Course, entryFor, type Existing, type Input } from "./entry.ts";
import type { ClassMounts } from "./mounts.ts";
import { type SeenPod, startedBefore } from "./proof.ts";
import { changesAny, unfinished } from "../../model/rotation/records.ts";
import type { Version } from "./timeline.ts";

export const MOST_FOLLOWED = 500;

/** What is known of when a consumer's pods started. */
export interface Evidence {
  /** Absent if keywake may not read them, and for a CronJob. */
  pods?: SeenPod[];
  /**
   * The template changed after this time on the monotonic clock. `survivors`: pods of an earlier template were still
   * there, and a rollback to that template would keep them.
   */
  templateChange?: { seenAt: number; survivors: boolean; created: boolean } | undefined;
  /** With `--restarts observe` something else restarts the pods, and no pod earns a restart from keywake. */
  onlyObserves?: boolean;
  /** With `--restarts external` the pods are judged all the same. */
  needsProof?: boolean;
  /** Whether to store that an object's values have stood through others' writes. */
  storesCheck(existing: Existing): boolean;
}

/** How the values now compare with those that the pods were started with. */
export interface Drift {
  /** The baseline to keep if the consumer is not restarted. */
  kept: Baseline;
  /** The baseline after a restart. */
  current: Baseline;
  /** The entries by which the pods are judged, for the values that there are now. */
  present: Record<Id, BaselineEntry>;
  /** The objects that call for a restart. */
  changed: Id[];
  /** Why, if it is for a pod and not for a change since the baseline. */
  cause?: string;
  /** Changes that a rollout of the workload's own brings to its pods. */
  alreadyRolledOut: Id[];
  /** The objects of which a write puts pods in doubt, though the leader may yet find that it saw the values stand. */
  unchecked: Id[];
  /** `kept` vouches for a time in which other values may have stood, which is true only if `Evidence.pods` lacks none. */
  needsEveryPod?: boolean;
  /** The baseline was made with another key, and so starts afresh. */
  keyLost: boolean;
}

export function compare(
  consumer: Consumer,
  stored: Baseline | undefined,
  inputs: Input[],
  key: DigestKey,
  evidence: Evidence,
): Drift {
  const comparison = new Comparison(consumer, stored, key, evidence);
  for (const input of inputs) comparison.add(input);
  return comparison.drift;
}

/** What a comparison has found out about one object. */
interface Found {
  old: BaselineEntry | undefined;
  /** For its present values: as a bare digest, and as a restart would leave it. */
  entry: BaselineEntry;
  moved: BaselineEntry;
  /** The version with which those values came, and the pods that may be older. */
  arrival: Version;
  older: SeenPod[];
  judgesPods: boolean;
}

class Comparison {
  readonly #drift: Drift;
  /** The stored baseline, if its digests can be compared. */
  readonly #before: Baseline | undefined;
  readonly #pods: SeenPod[];

  constructor(
    private readonly consumer: Consumer,
    private readonly stored: Baseline | undefined,
    private readonly key: DigestKey,
    private readonly evidence: Evidence,
  ) {
    const { template, rules } = consumer;
    const keyLost = stored !== undefined && stored.key !== key.id;
    // The hashes leave classes out, so that turning `--csi` on or off looks like no edit.
    const foreign = Object.entries(rules.reloader.kinds).filter(([kind]) => !isClass({ kind })).map(([, rule]) => rule);
    const excluded = foreign.map((rule) => rule?.excluded);
    // With --reload-on-create, an edit of Reloader's patterns must not look like the creation of what they match.
    const patterns = rules.reloadOnCreate ? foreign.flatMap((rule) => rule?.list?.entries ?? []) : [];
    const head = {
      v: 1,
      key: key.id,
      template: template.hash,
      reads: shortHash(template.references.filter((each) => !isClass(each))),
      lists: shortHash([rules.on?.entries, rules.except?.entries, excluded, ...patterns]),
    } as const;
    const { restart, excused, cached } = stored ?? {};
    const kept: Baseline = { ...head, objects: byName(), cached, restart, excused };
    const current: Baseline = { ...head, objects: byName() };
    this.#drift = { kept, current, present: byName(), changed: [], alreadyRolledOut: [], unchecked: [], keyLost };
    this.#before = keyLost ? undefined : stored;
    this.#pods = evidence.pods ?? [];
  }

  get drift(): Drift {
    const [drift, before] = [this.#drift, this.#before];
    // A new template hash alone is not worth a write. It is stored with the next change.
    return before && isSameBaseline({ ...drift.kept, template: "" }, { ...before, template: "" })
      ? { ...drift, kept: before }
      : drift;
  }

  add(input: Input): void {
    if (input.mounts) return this.#addClass(input, input.mounts);
    this.#compare(input);
    if (input.deletion || this.#before?.objects[input.id]?.onDelete) this.#followDeletion(input);
  }

  /** The mark is set while the object exists, so the flag restarts nothing for what was deleted before it came. */
  #followDeletion({ id, keys, existing, deletion, muted }: Input): void {
    const { kept, current, present, changed } = this.#drift;
    const last = this.#before?.objects[id];
    const onDelete = (deletion && (existing ? !muted : last?.onDelete)) || undefined;
    for (const entries of [kept.objects, current.objects, present]) {
      entries[id] = { digest: null, ...entries[id], onDelete };
    }
    if (existing || !onDelete || deletion !== "restarts" || !last?.count) return;
    // The new pods start on no values, so the object's return is a change like any other.
    current.objects[id] = present[id] = entryFor(this.consumer, this.key, id, { entries: new Map() }, keys);
    changed.push(id);
    this.#drift.cause ??= `${named(id)} was deleted`;
  }

  #compare(input: Input): void {
    const { id, existing } = input;
    const { consumer, evidence } = this;
    const { kept, current, present, alreadyRolledOut } = this.#drift;
    const course = existing && new Course(consumer, this.key, input, existing, this.#pods);
    const judgesPods = consumer.workload !== undefined && !input.muted && !evidence.onlyObserves;
    const last = this.#before?.objects[id];
    const findsStrays = judgesPods || (evidence.needsProof && !input.muted);
    const old = last?.digest && course && findsStrays ? course.withStrays(last) : last;
    if (!course || input.awaitsRepair || input.required.some((name) => !existing.content.entries.has(name))) {
      // A deletion is no change, since no new pod could start. The old digest stays, to compare with what comes back.
      const awaited = { digest: null, keys: existing && !input.awaitsRepair ? input.required : undefined };
      kept.objects[id] = current.objects[id] = present[id] = old === undefined || old.digest === null ? awaited : old;
      return;
    }

    const entry = course.entryOf(existing.content, input.keys);
    const differs = this.#differs(input, existing, course, old, entry);
    if (!differs && old?.digest && !readsMore(input.keys, old.keys)) {
      present[id] = this.#unchanged(input, existing, course, { ...old, ...entry });
      const cause = judgesPods ? this.#podAtFault(input, old) : undefined;
      if (cause === undefined) return;
      this.#drift.cause = cause;
    }

    const arrival = course.arrival(entry, old);
    const older = [...new Set([...course.before(arrival), ...old?.digest ? [] : course.beforeRemoval()])];
    // Once the values have changed, a stray may be a pod that started on the new ones.
    const suspects = [...older, ...this.#pods.filter(({ pod }) => old && !differs && isStray(pod, old))];
    const cut = this.#begin(course, entry, suspects, arrival.writtenAt);
    const moved = { ...cut, changed: (findsStrays && consumer.workload !== undefined) || undefined };
    if (id in present) return this.#owe(input, moved, kept.objects[id]);
    if (!differs) return this.#adopt(input, existing, course, { old, entry, arrival, older, moved, judgesPods });
    if (!input.muted && !this.#rollsOutAnyway(arrival, older, true)) return this.#owe(input, moved, old);
    // A label that goes for a moment must not cancel the restart that a recorded rotation calls for.
    kept.objects[id] = current.objects[id] = present[id] = input.leftOut && input.rotation && old ? old : moved;
    if (!input.muted) alreadyRolledOut.push(id);
  }

  #addClass(input: Input, mounts: ClassMounts): void {
    const { consumer, evidence: { pods } } = this;
    const { kept, current, present, alreadyRolledOut } = this.#drift;
    const { id } = input;
    const verdict = classVerdict(mounts, { consumer, input, old: this.#before?.objects[id], pods });
    if (verdict.is === "owed") return this.#owe(input, verdict.entry, verdict.meanwhile);
    if (verdict.entry) kept.objects[id] = current.objects[id] = present[id] = verdict.entry;
    if (verdict.is === "rolling") alreadyRolledOut.push(id);
  }

  /** Why a pod calls for a restart, though the baseline has the present values. */
  #podAtFault(input: Input, entry: BaselineEntry): string | undefined {
    const staying = this.#pods.filter(({ pod }) => !pod.leaving);
    // A pod from before the last restart is being replaced already. If it outlasts that, the restart counts as undone.
    const stamp = this.stored?.restart?.at;
    const isRolling = entry.changed && stamp !== undefined &&
      this.consumer.template.annotations[RESTARTED_AT] === stamp;
    const stray = staying.find(({ pod }) => isStray(pod, entry) && !(isRolling && pod.stamp !== stamp))?.pod.metadata
      .name;
    if (stray) return `pod ${stray} started while ${named(input.id)} had a value that was taken back`;
    if (entry.changed || entry.owed || entry.since === undefined) return undefined;
    // A workload can adopt a pod after its baseline was written.
    const createdAt = secondOf(this.consumer.object.metadata.creationTimestamp) ?? 0;
    const adopted = staying.filter(({ pod }) => pod.createdAt <= createdAt && !isProven(pod, entry, input))
      .find((each) => missedRotation(input, entry, each, this.consumer) === "surely");
    return adopted && isOlderThan(adopted, input);
  }

  /** Begins an entry for values that the baseline has no digest of. That calls for a restart only with a reason. */
  #adopt(input: Input, existing: Existing, course: Course, found: Found): void {
    const { old, entry, arrival, older, moved, judgesPods } = found;
    // Pods that were waiting for the object have started on it, whenever they were created.
    const awaited = input.vital && (old?.digest === null || (old === undefined && existing.justCreated));
    const adopted = old?.digest === null && entry.count === 0
      ? this.#begin(course, entry, [], 0)
      : awaited
      ? this.#begin(course, entry, older.filter((each) => startedBefore(each, arrival)), 0)
      : this.#begin(course, entry, older, arrival.writtenAt);
    const [leftOut] = this.#pods.filter(({ pod }) => judgesPods && !pod.leaving && !isProven(pod, adopted, input))
      .sort((a, b) => readFrom(a.pod, input) - readFrom(b.pod, input));
    const missed = leftOut && missedRotation(input, adopted, leftOut, this.consumer);
    if (leftOut && missed === "surely") {
      this.#drift.cause = isOlderThan(leftOut, input);
      return this.#owe(input, moved);
    }
    if (!input.muted && this.#readsUnproven(input, existing, old) && !this.#rollsOutAnyway(arrival, older, false)) {
      return this.#owe(input, moved);
    }
    const { kept, current, present } = this.#drift;
    kept.objects[input.id] = current.objects[input.id] = present[input.id] = {
      ...adopted,
      untried: (judgesPods && input.read && (awaited || this.#hasNewReads)) || undefined,
      owed: missed === "perhaps" || (leftOut && this.#wasOwed(input, existing)) || undefined,
    };
  }

  /** The baseline keeps `old` until the restart. Without one, a digest that matches nothing keeps the restart owed. */
  #owe({ id, keys }: Input, moved: BaselineEntry, old: BaselineEntry = { digest: "", keys }): void {
    const { kept, current, present, changed } = this.#drift;
    changed.push(id);
    current.objects[id] = present[id] = moved;
    kept.objects[id] = old;
  }

  /** A CronJob has no pods to draw a line between. */
  #begin(course: Course, entry: BaselineEntry, suspects: SeenPod[], earliest: number | undefined): BaselineEntry {
    return this.consumer.workload ? course.begin(entry, [...new Set(suspects)], earliest) : entry;
  }

  #differs(input: Input, existing: Existing, course: Course, old: BaselineEntry | undefined, now: BaselineEntry) {
    const { id, read, creationCounts } = input;
    // A pattern matches the object for the first time. Unless the patterns were edited, the object was just created.
    if (old === undefined) {
      const sameLists = this.#before?.lists === this.#drift.kept.lists;
      const [{ on, reloader }, { kind, name }] = [this.consumer.rules, refIn("", id)];
      const isListed = on?.matches(id) || reloader.kinds[kind]?.list?.matches(name);
      return sameLists && !read && creationCounts && Boolean(isListed);
    }
    if (old.digest !== null) return old.digest !== course.entryOf(existing.content, old.keys).digest;
    // An awaited object that was edited after its creation may have had a value that keywake never saw.
    const editedUnseen = old.keys === undefined && (existing.writtenAt ?? 0) > existing.createdAt;
    return now.count !== 0 && (creationCounts || (read && editedUnseen));
  }

  /** Keeps an entry whose values still stand, and returns the one by which to judge the pods. */
  #unchanged(input: Input, existing: Existing, course: Course, entry: BaselineEntry): BaselineEntry {
    const { kept, current, unchecked } = this.#drift;
    const judged = entry.since === undefined ? this.#fromRelease(input, course, entry) : course.checked(entry);
    const stores = this.#pods.length > 0 && (entry.since !== undefined || existing.versions.length > 1);
    kept.objects[input.id] = stores && judged !== entry && this.evidence.storesCheck(existing) ? judged : entry;
    if (kept.objects[input.id] !== entry && entry.since !== undefined && !course.stoodThroughout(entry)) {
      this.#drift.needsEveryPod = true;
    }
    const isDoubted = ({ pod }: SeenPod) => isProven(pod, entry, input) && !isProven(pod, judged, input);
    if (entry.since !== undefined && this.#pods.some(isDoubted)) unchecked.push(input.id);
    current.objects[input.id] = this.consumer.workload ? judged : entry;
    return judged;
  }

  /** Format 1 as first released has no times. Its restart's stamp vouches for a pod, and such an entry restarts none. */
  #fromRelease(input: Input, course: Course, entry: BaselineEntry): BaselineEntry {
    const stamp = this.stored?.restart?.at;
    const arrival = course.arrival(entry);
    const older = course.before(arrival);
    const unstamped = older.filter(({ pod }) => stamp === undefined || pod.stamp !== stamp);
    const judged = course.begin(entry, unstamped, arrival.writtenAt);
    const isRolling = stamp !== undefined && this.consumer.template.annotations[RESTARTED_AT] === stamp &&
      this.#pods.every(({ pod }) => pod.stamp !== stamp || isProven(pod, judged, input));
    return { ...judged, owed: (isRolling && unstamped.length > 0) || undefined };
  }

  get #hasNewReads(): boolean {
    return this.#before !== undefined && this.#before.reads !== this.#drift.kept.reads;
  }

  /** An object that the template has only begun to read has no old digest. It needs proof that the pods got its value. */
  #readsUnproven(input: Input, existing: Existing, old: BaselineEntry | undefined): boolean {
    const { consumer: { workload }, evidence: { pods, templateChange }, stored } = this;
    const newlyReads = this.#hasNewReads || (stored === undefined && templateChange?.created === true);
    return workload !== undefined && pods?.length !== 0 && newlyReads && input.read &&
      (old === undefined || readsMore(input.keys, old.keys)) && !(existing.justCreated && !input.creationCounts);
  }

  /** Whether the baseline that was lost with its key was in the middle of a rotation. */
  #wasOwed(input: Input, { writtenAt = 0 }: Existing): boolean {
    const lost = this.#drift.keyLost ? this.stored?.objects[input.id] : undefined;
    if (lost?.since === undefined) return lost?.digest === "";
    const holdsOther = ({ pod }: SeenPod) => isStray(pod, lost) || (lost.changed && !isProven(pod, lost, input));
    return lost.owed || writtenAt > (lost.checked ?? lost.since) || this.#pods.some(holdsOther);
  }

  /**
   * Whether a rollout of the workload's own brings the values. It need not be sure: a pod that outlasts that rollout on
   * other values earns its restart then.
   */
  #rollsOutAnyway(arrival: Version, older: SeenPod[], valueChanged: boolean): boolean {
    const { consumer: { workload, template }, evidence: { templateChange } } = this;
    // A new template starts no Job, so for a CronJob it proves nothing.
    if (workload === undefined && !templateChange?.created) return false;
    // With the evict strategy a new template may replace no pod, and evictions must wait for their turn.
    if (this.consumer.rules.evicts && older.some(({ pod }) => !pod.leaving)) return false;
    if (templateChange && templateChange.seenAt > arrival.seenAt && !(valueChanged && templateChange.survivors)) {
      return true;
    }
    const staying = this.#pods.filter(({ pod }) => !pod.leaving);
    return this.#before?.template !== template.hash && staying.length > 0 && older.every(({ pod }) => pod.leaving);
  }
}

/** Whether an entry begins in the middle of a rotation of the keys that it covers, which this unproven pod has missed. */
function missedRotation(input: Input, { since = 0, keys }: BaselineEntry, { pod }: SeenPod, { object }: Consumer) {
  const { rotations, rotation } = input;
  const open = unfinished(rotations);
  // A rotation can complete while a workload is deleted, to be created again over the pods that it left.
  const createdAt = secondOf(object.metadata.creationTimestamp) ?? 0;
  const missed = rotations.filter((each) => since >= each.writtenAt).filter((each) =>
    open.includes(each)
      ? each === rotation || readFrom(pod, input) <= each.writtenAt
      : readFrom(pod, input) <= each.writtenAt && each.writtenAt <= createdAt
  );
  if (missed.some((each) => changesAny(each, keys))) return "surely";
  const isUnrecorded = rotation === undefined && rotations.length > 0;
  return isUnrecorded || missed.some((each) => each.keys === undefined && each.number > 1) ? "perhaps" : undefined;
}

function isOlderThan({ pod }: SeenPod, { id }: Input): string {
  return `pod ${pod.metadata.name} is older than the new ${named(id)}`;
}

function readsMore(keys: string[] | undefined, before: string[] | undefined): boolean {
  return before !== undefined && (keys?.some((key) => !before.includes(key)) ?? true);
}

/** The values that a baseline stands for, without what it says of pods. */
export function digestsOf({ objects }: Baseline): Record<Id, BaselineEntry> {
  return byName(
    Object.entries(objects).map(([id, { digest, keys, count }]) => [id, { digest, keys, count }]),
  );
}

/** `Secret db`. */
export function named(id: Id): string {
  return id.replace("/", " ");
}

/** The order of fields does not count. */
export function isSameBaseline(a: Baseline, b: Baseline | undefined): boolean {
  return b !== undefined && needsNoPatch(a, b);
}
