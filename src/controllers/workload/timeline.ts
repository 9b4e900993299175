import { POD } from "../../api/kinds/pods.ts";
import type { KubeObject } from "../../api/object.ts";
import { keyOf, refTo } from "../../api/ref.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Context } from "../../runtime/reconciler.ts";
import type { Clock } from "../../time.ts";
import { type PodMark, PodMarks } from "./pod_marks.ts";

/** One version of a Secret or ConfigMap. */
export interface Version {
  /** `null` while the object did not exist; `undefined` if it was never read. */
  content: Fingerprint | null | undefined;
  /**
   * In epoch seconds, by the API server's clock. Absent for a deletion. The removal of a key leaves the time of an
   * earlier write, which is kept only if it is of about now.
   */
  writtenAt?: number;
  /** If `writtenAt` is absent or may be too early: the version existed by the end of this second, on the same clock. */
  thereBy?: number;
  /** When this process first saw the version, on the monotonic clock. */
  seenAt: number;
  /** The version was seen without delay, so it was written shortly before `seenAt`. */
  timely?: boolean;
  /** Taken when the version was seen, if it replaced a known one. */
  mark?: PodMark;
  /** The version came from a list or a read, which may have skipped others. */
  afterGap?: boolean;
}

/** Past versions are kept until the leader has surely drawn its conclusions from them. */
const KEPT = { least: 4, most: 128, for: 120_000 };
/** Of the versions beyond `KEPT.least`, and of a deleted object's, the content is kept up to this many keys in all. */
const MOST_KEYS = { beyondLeast: 256, deleted: 1024 };
/** An event that shows a write later than this has lagged, or the clocks disagree. It then orders nothing. */
const LONGEST_LAG = 1500;

/** The latest second in which the version can have come. */
export function cameBy({ writtenAt, thereBy }: Version): number {
  return thereBy ?? writtenAt ?? Infinity;
}

/** Whether the version before this one is the one that was seen. keywake's own writes replace only what it has seen. */
export function followsDirectly({ afterGap, content }: Version): boolean {
  return !afterGap || (Boolean(content) && content?.writer === undefined);
}

/** Whether the API server's timestamp of something that has just been seen is of about now. */
export function isTimely(second: number | undefined, clock: Clock): boolean {
  return second !== undefined && Math.abs(clock.now() - second * 1000 - 500) < 500 + LONGEST_LAG;
}

/** When a restart's stamp was made, on the monotonic clock. One from the future is another clock's, and tells nothing. */
export function stampedAt(stamp: string | undefined, clock: Clock): number | undefined {
  const age = stamp === undefined ? NaN : clock.now() - Date.parse(stamp);
  return age >= 0 ? clock.monotonic() - age : undefined;
}

/** Forgets the content of older versions, so that an object with many keys cannot fill the memory by changing often. */
function withinKeys(versions: Version[], most: number, from: number): Version[] {
  let keys = 0;
  return versions.map((version, at) => {
    keys += at < from ? 0 : version.content?.entries.size ?? 0;
    return keys > most && version.content ? { ...version, content: undefined } : version;
  });
}

/**
 * The versions of Secrets and ConfigMaps that this process has seen come and go. A reconcile sees only the last, but a
 * pod may have started on any. The leader writes what follows from them into baselines and records.
 */
export class Timeline {
  /** Newest first, handed on from version to version. The first has no `content` yet. */
  readonly #versions = new WeakMap<KubeObject, Version[]>();
  /** The same for deleted objects, which may come back. */
  readonly #deleted = new Map<string, Version[]>();
  /** An object without an entry was there by this time. */
  #horizon = -Infinity;
  readonly #marks: PodMarks;

  constructor(private readonly context: Context, informers: Informer[], private readonly isNeeded: () => boolean) {
    this.#marks = new PodMarks(context.informers.of(POD), context.clock);
    for (const informer of informers) informer.store.subscribe((before, after) => this.#saw(informer, before, after));
  }

  /** Newest first. Without `remembered`, it is only what the object itself tells. */
  of(object: KubeObject, content: Fingerprint, remembered: boolean): [Version, ...Version[]] {
    if (!remembered) return [{ content, writtenAt: object.writtenAt, seenAt: Infinity }];
    const [present = { writtenAt: object.writtenAt, seenAt: this.#horizon }, ...past] = this.#versions.get(object) ??
      [];
    return [{ ...present, content }, ...past];
  }

  #saw(informer: Informer, before: KubeObject | undefined, after: KubeObject | undefined): void {
    const { clock, contents } = this.context;
    const object = after ?? before;
    const seenAt = clock.monotonic();
    if (!object || !this.isNeeded() || !informer.inScope(object.metadata.namespace)) {
      return void (this.#horizon = seenAt);
    }

    const afterGap = !informer.streaming;
    const key = () => keyOf(refTo(informer.kind.kind, object));
    const known = before && contents.known(before);
    const earlier = before && this.#versions.get(before);
    let past: Version[] = [];
    // The past of an object whose content nobody has asked for is of no use.
    if (before && (known || (earlier?.length ?? 0) > 1)) {
      const [last = { writtenAt: before.writtenAt, seenAt: -Infinity }, ...rest] = earlier ?? [];
      past = [{ ...last, content: known }, ...rest];
    } else if (!before && this.#deleted.size > 0) {
      past = this.#deleted.get(key()) ?? [];
      this.#deleted.delete(key());
    }
    past = past.filter((_, at) =>
      at < KEPT.least || (at < KEPT.most && seenAt - (past[at - 1]?.seenAt ?? 0) < KEPT.for)
    );

    past = after ? withinKeys(past, MOST_KEYS.beyondLeast, KEPT.least) : withinKeys(past, MOST_KEYS.deleted, 0);

    const mark = past.length > 0 ? this.#marks.take() : undefined;
    if (after === undefined) {
      for (const [each, [last]] of this.#deleted) {
        if (seenAt - (last?.seenAt ?? 0) < KEPT.for) break;
        this.#deleted.delete(each);
      }
      const deletion = {
        content: null,
        thereBy: clock.latestServerSecond(),
        seenAt,
        mark,
        timely: !afterGap,
        afterGap,
      };
      if (past.length > 0) this.#deleted.set(key(), [deletion, ...past]);
      return;
    }
    const timely = isTimely(after.writtenAt, clock);
    const mayBeRemoval = past.length > 0 && before !== undefined && (after.writtenAt ?? 0) <= (before.writtenAt ?? 0);
    const undated = mayBeRemoval && !timely;
    const writtenAt = undated ? undefined : after.writtenAt;
    const thereBy = mayBeRemoval ? clock.latestServerSecond() : undefined;
    const version = { content: undefined, writtenAt, thereBy, seenAt, mark, afterGap };
    this.#versions.set(after, [{ ...version, timely: timely || (undated && !afterGap) }, ...past]);
  }
}
