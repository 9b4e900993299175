import { PREFIX } from "../../api/annotations/field.ts";
import type { Rotation } from "../../api/annotations/rotation.ts";
import { DATA_KINDS } from "../../api/kinds/core.ts";
import { isClassObject } from "../../api/kinds/csi.ts";
import { type KubeObject, NO_STRINGS } from "../../api/object.ts";
import { keyOf, type Ref, refTo, sameRef } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import { perObject } from "../../per_object.ts";
import { type Fingerprint, sameEntries } from "../../runtime/cache/fingerprint.ts";
import { type Caches, perCaches } from "../../runtime/reconciler.ts";
import { DigestKey, Keyring } from "../keyring.ts";
import { isStripped, lineageOf, type Link, templatedOf } from "../lineage.ts";
import { mirrorCacheOf } from "../mirror/cache.ts";
import { declaredSource, hasIssue } from "../mirror/policy.ts";
import { contentDigest, recordsOf } from "../rotation/records.ts";
import { withContent } from "../step.ts";
import { readStaging } from "../workload/rollout_policy.ts";
import { isLastGood, type LastGood, lastGoodRef, openLastGood } from "./last_good.ts";

/** How far a staged source's present value may go. */
export interface Stage {
  source: Link & { content: Fingerprint };
  /**
   * - `open`: to every copy, since it is the last good value or is about to be.
   * - `staged`: to the copies whose turn has come.
   * - `rejected`: to none.
   */
  phase: "open" | "staged" | "rejected";
  /** Absent if the last good value is lost, or not stored yet. */
  lastGood?: LastGood;
  /** The source's recorded rotations, newest first, and the one that brought its present value. */
  rotations: Rotation[];
  rotation?: Rotation;
  /** Absent while the digest key cannot be read. Nothing can be proved then, so no copy moves. */
  key?: DigestKey;
}

/**
 * Staging needs the workload controller, which hands out the turns. Without it, every copy gets a new value at once.
 */
function canStage({ controllers, restarts }: Pick<Settings, "controllers" | "restarts">): boolean {
  return restarts === "enforce" && controllers.includes("workload") && controllers.includes("mirror");
}

/**
 * Whether a source asks for staged copies. An invalid `rollout-copies`, or `on-failure: rollback` alone, counts too, so
 * that a typo cannot send a wrong value to every copy.
 */
export function asksForStaging(object: KubeObject): boolean {
  if (object.metadata.annotations === NO_STRINGS || isClassObject(object)) return false;
  const { values, problems } = readStaging(object);
  return values["rollout-copies"] === "staged" || values["on-failure"] === "rollback" ||
    problems.some((problem) => problem.toLowerCase().startsWith(`${PREFIX}rollout-copies`));
}

/** The stages of sources, from the caches. Every replica and both controllers get the same answer. */
class Staging {
  readonly keyring: Keyring;
  /** Caches each verified keeper, since every copy asks about the same version. */
  readonly #opened = perObject((_key: DigestKey) => new WeakMap<KubeObject, LastGood | undefined>());

  constructor(private readonly caches: Caches) {
    this.keyring = new Keyring(caches);
  }

  /** The source, if its copies are staged. A copy cannot stage, nor can a template target below a staged source. */
  find(ref: Ref): Link | undefined {
    const object = lineageOf(this.caches).find(ref);
    if (object === undefined || !this.#asks({ ref, object })) return undefined;
    return templatedOf(object) && this.above(ref) ? undefined : { ref, object };
  }

  /** The staged source that an object comes from, if any. */
  above(ref: Ref): Ref | undefined {
    const tops = lineageOf(this.caches).branches(ref).flatMap(({ chain }) => chain.slice(-1));
    return tops.findLast((top) => !sameRef(top.ref, ref) && this.#asks(top))?.ref;
  }

  #asks({ ref, object }: Link): boolean {
    return asksForStaging(object) && !isLastGood(object) &&
      !declaredSource(mirrorCacheOf(this.caches).read(ref.kind, object));
  }

  /** All staged sources. This scans every Secret and ConfigMap, so use it only for rare events. */
  sources(): Ref[] {
    return DATA_KINDS.flatMap((kind) =>
      [...this.caches.informers.of(kind).store.all()].filter(asksForStaging).map((object) => refTo(kind.kind, object))
    );
  }

  /** Whether a source that was staged has a misspelt annotation, or is deleted or stripped and within its grace. */
  isSuspended(ref: Ref): boolean {
    const { find } = lineageOf(this.caches);
    const keeper = find(lastGoodRef(ref));
    if (keeper === undefined || !isLastGood(keeper)) return false;
    const source = mirrorCacheOf(this.caches).find(ref);
    return source === undefined || isStripped(source.object) || hasIssue(source.policy, "invalid");
  }

  async stageOf(source: Link): Promise<Stage> {
    const { ref } = source;
    const { content } = await withContent(this.caches, source);
    const key = await this.keyring.key();
    if (!(key instanceof DigestKey)) return { source: { ...source, content }, phase: "staged", rotations: [] };
    const kept = await this.#lastGoodOf(ref, key);
    const records = recordsOf(this.caches);
    const [rotations, rotation] = [records.of(keyOf(ref), key), records.bringing(ref, content, key)];
    // The stored value is outdated if a later one reached every copy but was replaced before it was stored. The stored
    // value may be revoked by now.
    const isOutdated = kept &&
      rotations.some((each) =>
        each.number > kept.record.rotation && each.approved && each.digest !== contentDigest(ref, kept.content, key)
      );
    const lastGood = isOutdated ? undefined : kept;
    const isGood = rotation?.approved || (lastGood && sameEntries(lastGood.content, content));
    const phase = isGood ? "open" : rotation?.rollback ? "rejected" : "staged";
    return { source: { ...source, content }, phase, lastGood, rotations, rotation, key };
  }

  async #lastGoodOf(source: Ref, key: DigestKey): Promise<LastGood | undefined> {
    const ref = lastGoodRef(source);
    const object = lineageOf(this.caches).find(ref);
    if (object === undefined || !isLastGood(object)) return undefined;
    const opened = this.#opened(key);
    if (!opened.has(object)) {
      const keeper = await withContent(this.caches, { ref, object });
      opened.set(object, openLastGood(keeper, keeper.content, key));
    }
    return opened.get(object);
  }
}

/** `undefined` if the settings rule staging out. */
export const stagingOf = perCaches((caches) => canStage(caches.settings) ? new Staging(caches) : undefined);

/** `undefined` unless this is a source whose copies are staged. */
export async function stageAt(caches: Caches, ref: Ref): Promise<Stage | undefined> {
  const source = stagingOf(caches)?.find(ref);
  return source && await stagingOf(caches)?.stageOf(source);
}
