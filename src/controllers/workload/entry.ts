// One entry of a baseline: the digest of an object's values, and what is known of the pods that started on them.
import type { BaselineEntry } from "../../api/annotations/restart.ts";
import type { Rotation } from "../../api/annotations/rotation.ts";
import type { DigestKey } from "../../model/keyring.ts";
import type { Consumer, Id } from "../../model/workload/consumer.ts";
import type { Followed } from "../../model/workload/follow.ts";
import { isProven, readFrom, tagOf } from "../../model/workload/proven.ts";
import { type Fingerprint, linesOf } from "../../runtime/cache/fingerprint.ts";
import type { ClassMounts } from "./mounts.ts";
import { cutAfter, MOST_NAMED, type SeenPod, startedAfter, startedDuring } from "./proof.ts";
import { changesAny, unfinished } from "../../model/rotation/records.ts";
import { cameBy, followsDirectly, type Version } from "./timeline.ts";

export interface Existing {
  content: Fingerprint;
  /** Newest first. */
  versions: [Version, ...Version[]];
  uid: string;
  resourceVersion: string;
  /** In epoch seconds, by the API server's clock. */
  createdAt: number;
  writtenAt?: number;
  justCreated: boolean;
}

/** A followed object as it is now. */
export interface Input extends Followed {
  existing?: Existing;
  /** Only for a SecretProviderClass. */
  mounts?: ClassMounts;
  /** The object's content is someone's edit of a copy, which keywake is about to write over. */
  awaitsRepair?: boolean;
  /** The recorded rotations of its first source, newest first, and the one that brought that source's content. */
  rotations: Rotation[];
  rotation?: Rotation;
}

export function entryFor(
  consumer: Consumer,
  key: DigestKey,
  id: Id,
  content: Pick<Fingerprint, "entries">,
  keys?: string[],
): BaselineEntry {
  const values = linesOf(content, keys);
  return { digest: key.digest(consumer.ref, [id, values]), keys, count: values.length };
}

/** Holds one object's versions against one consumer's pods. */
export class Course {
  readonly #versions: Version[];

  constructor(
    private readonly consumer: Consumer,
    private readonly key: DigestKey,
    private readonly input: Input,
    private readonly existing: Existing,
    private readonly pods: SeenPod[],
  ) {
    this.#versions = existing.versions;
  }

  entryOf(content: Fingerprint, keys: string[] | undefined): BaselineEntry {
    return entryFor(this.consumer, this.key, this.input.id, content, keys);
  }

  /** The version with which the present values came. `old` tells of a removed key, which leaves no time. */
  arrival(present: BaselineEntry, old?: BaselineEntry): Version {
    let [first] = this.existing.versions;
    for (const version of this.#versions.slice(1)) {
      if (!followsDirectly(first) || !this.#holds(version, present)) break;
      first = version;
    }
    const { entries } = this.existing.content;
    const left = old?.keys?.filter((key) => entries.has(key)).length ?? entries.size;
    return left < (old?.count ?? 0) && !first.timely ? { ...first, writtenAt: undefined } : first;
  }

  /** The pods that are not known to have started after this version. */
  before(arrival: Version): SeenPod[] {
    return this.pods.filter((each) => !startedAfter(each, arrival, this.input));
  }

  /** The pods that are older than the removal of a key. That leaves no time in the object, but its record has one. */
  beforeRemoval(): SeenPod[] {
    const { input, input: { rotations, keys } } = this;
    const removal = unfinished(rotations).find((each) => each.manager === undefined && changesAny(each, keys));
    return removal ? this.pods.filter(({ pod }) => readFrom(pod, input) * 1000 <= Date.parse(removal.began)) : [];
  }

  /** An entry under which `suspects` are not proven, and no pod that is older than `earliest`. */
  begin(present: BaselineEntry, suspects: SeenPod[], earliest: number | undefined): BaselineEntry {
    const { writtenAt = 0, createdAt } = this.existing;
    const cut = cutAfter(suspects, earliest ?? Math.max(writtenAt, createdAt), this.input);
    return { ...present, ...cut, checked: writtenAt > (cut.since ?? 0) ? writtenAt : undefined };
  }

  /** Adds the pods that may have started on other values since the entry's. A digest of "" keeps a restart owed. */
  withStrays(entry: BaselineEntry): BaselineEntry {
    const { input } = this;
    const proven = this.pods.filter(({ pod }) => isProven(pod, entry, input));
    const found = new Set<SeenPod>();
    for (const [at, version] of this.#versionsSince(entry)) {
      const during = startedDuring(proven, this.#versions, at, input);
      if (during.length === 0 || version.content === undefined || !this.#letsPodsStart(version)) continue;
      if (!this.#holds(version, entry)) { for (const each of during) found.add(each); }
    }
    // A rotation that an earlier leader recorded tells of values that came and went while nobody watched.
    const other = this.#recordedSince(entry).findLast((each) => changesAny(each, entry.keys));
    for (const each of other ? this.#unseen(entry, other) : []) if (proven.includes(each)) found.add(each);
    if (found.size === 0) return entry;
    const alive = this.pods.filter((each) => found.has(each) || entry.strays?.includes(tagOf(each.pod)));
    if (alive.length > MOST_NAMED) return { digest: "", keys: input.keys };
    return { ...entry, strays: alive.map(({ pod }) => tagOf(pod)).sort() };
  }

  /**
   * The values are still the entry's, but the object has been written since. Between two writes it may have held
   * anything, so a pod that started then stays proven only if keywake saw what it held.
   */
  checked(entry: BaselineEntry): BaselineEntry {
    const { writtenAt = 0 } = this.existing;
    if (writtenAt <= checkedUpTo(entry)) return entry;
    const first = this.#recordedSince(entry).at(-1);
    const unsure = new Set(this.#unseen(entry, first?.watched ? first : undefined));
    for (const [at, { content }] of this.#versionsSince(entry)) {
      const next = this.#versions[at - 1];
      if (content !== undefined && (next === undefined || followsDirectly(next))) continue;
      for (const each of startedDuring(this.pods, this.#versions, at, this.input)) unsure.add(each);
    }
    const isUnproven = ({ pod }: SeenPod) => !isProven(pod, entry, this.input);
    if ([...unsure].every(isUnproven)) return { ...entry, checked: writtenAt };
    const earlier = this.pods.filter(isUnproven);
    const cut = this.begin(entry, [...unsure, ...earlier], entry.since);
    return { ...cut, changed: (entry.changed && earlier.length > 0) || undefined };
  }

  /** Whether keywake saw the entry's values stand through every write since its last check. */
  stoodThroughout(entry: BaselineEntry): boolean {
    const oldest = this.#versions.at(-1);
    const hasSeenAll = oldest !== undefined && cameBy(oldest) <= checkedUpTo(entry);
    return hasSeenAll && this.#versionsSince(entry).every(([at, version]) => {
      const next = this.#versions[at - 1];
      return this.#holds(version, entry) && (next === undefined || followsDirectly(next));
    });
  }

  /** The versions that stood at some time since the entry was last checked, with their indexes. */
  #versionsSince(entry: BaselineEntry): [number, Version][] {
    const last = this.#versions.findIndex((version) => cameBy(version) < checkedUpTo(entry));
    return [...this.#versions.entries()].slice(0, last < 0 ? undefined : last + 1);
  }

  /** The rotations that began after the entry's last check, newest first. */
  #recordedSince(entry: BaselineEntry): Rotation[] {
    return this.input.rotations.filter(({ writtenAt }) => writtenAt > checkedUpTo(entry));
  }

  /** The pods that started before the oldest version known, and after this rotation or else the entry's last check. */
  #unseen(entry: BaselineEntry, rotation: Rotation | undefined): SeenPod[] {
    const checked = checkedUpTo(entry);
    const oldest = this.#versions.at(-1);
    if (entry.since === undefined || !oldest || cameBy(oldest) <= checked) return [];
    const from = { content: undefined, writtenAt: rotation?.writtenAt ?? checked, seenAt: -Infinity };
    return startedDuring(this.pods, [oldest, from], 1, this.input);
  }

  #holds({ content }: Version, { digest, keys }: BaselineEntry): boolean {
    return Boolean(content && this.entryOf(content, keys).digest === digest);
  }

  #letsPodsStart({ content }: Version): boolean {
    const { vital, required } = this.input;
    return content ? required.every((name) => content.entries.has(name)) : !vital;
  }
}

function checkedUpTo({ checked, since }: BaselineEntry): number {
  return checked ?? since ?? 0;
}
