import { createHash } from "node:crypto";
import * as v from "valibot";
import type { BaselineEntry } from "../../api/annotations/restart.ts";
import { MOST_LISTED, ROTATION, type Rotation, ROTATION_FIELDS } from "../../api/annotations/rotation.ts";
import { CONFIG_MAP } from "../../api/kinds/core.ts";
import type { KubeObject } from "../../api/object.ts";
import { keyOf, type Ref, refOf, refTo } from "../../api/ref.ts";
import { createWrite, patchWrite, type Write } from "../../kube/api.ts";
import type { DigestKey } from "../keyring.ts";
import { perObject } from "../../per_object.ts";
import { type Fingerprint, linesOf } from "../../runtime/cache/fingerprint.ts";
import type { Informer } from "../../runtime/cache/informer.ts";
import type { Index } from "../../runtime/cache/store.ts";
import { type Caches, perCaches } from "../../runtime/reconciler.ts";

/** How many records of one source are kept. */
export const MOST_KEPT = 10;
const UNDER_WAY = "under way";
const SEAL = ',"seal":';

/** Adds a seal to a record's JSON. As an HMAC of the text, it also covers fields that a later release adds. */
function sealed(json: string, carrier: Ref, key: DigestKey): string {
  return `${json.slice(0, -1)}${SEAL}"${key.digest(carrier, json)}"}`;
}

/** The ConfigMap that holds a record. */
export function recordRef({ source, number }: Pick<Rotation, "source" | "number">, namespace: string): Ref {
  const stem = refOf(source).name.slice(0, 40).replace(/[.-]+$/, "");
  const hash = createHash("sha256").update(source).digest("hex").slice(0, 10);
  return { kind: CONFIG_MAP.kind, namespace, name: `rotation-${stem}-${hash}-${number}` };
}

/**
 * Creates a record, or overwrites the `occupant` of its name, such as one whose seal is void since the key was lost.
 */
export function recordWrite(rotation: Rotation, object: Ref, occupant: KubeObject | undefined, key: DigestKey): Write {
  const text = sealed(JSON.stringify(rotation), object, key);
  const metadata = { labels: { [ROTATION]: "v1" }, annotations: { [ROTATION]: text } };
  return occupant
    ? patchWrite(CONFIG_MAP, occupant.metadata, { metadata })
    : createWrite(CONFIG_MAP, object, { metadata });
}

export function contentDigest(source: Ref, content: Fingerprint, key: DigestKey): string {
  return key.digest(source, ["rotation", linesOf(content)]);
}

/** The records of rotations: ConfigMaps in keywake's own namespace, which have them in an annotation. */
export class Records {
  readonly informer: Informer;
  readonly #by: Index<KubeObject>;
  readonly #isSealed = perObject((key: DigestKey) =>
    perObject((object: KubeObject) => {
      const text = object.metadata.annotations[ROTATION] ?? "";
      return sealed(`${text.slice(0, text.lastIndexOf(SEAL))}}`, refTo(CONFIG_MAP.kind, object), key) === text;
    })
  );
  /** Caches each fingerprint's digest, since thousands of consumers ask about one version of a source. */
  readonly #digests = new WeakMap<Fingerprint, { of: string; digest: string }>();
  readonly #progressOnly = new WeakSet<KubeObject>();

  /** Parses the record in a ConfigMap without checking its seal. */
  readonly claimOf = perObject(({ metadata: { namespace, annotations } }: KubeObject): Rotation | undefined => {
    if (namespace !== this.caches.settings.systemNamespace || !(ROTATION in annotations)) return undefined;
    const result = v.safeParse(ROTATION_FIELDS.rotation, annotations[ROTATION]);
    if (!result.success || !annotations[ROTATION]?.startsWith("{")) return undefined;
    const { seal: _, ...rotation } = result.output;
    return rotation;
  });

  constructor(private readonly caches: Caches) {
    this.informer = caches.informers.reachingOwn(CONFIG_MAP);
    this.#by = this.informer.store.index((object) => {
      const claim = ROTATION in object.metadata.annotations ? this.claimOf(object) : undefined;
      if (claim === undefined) return [];
      const isUnderWay = !claim.landed && !claim.rollback?.done && claim.ended?.outcome !== "Superseded";
      return [claim.source, ...claim.failed.map((consumer) => `failed ${consumer}`), ...isUnderWay ? [UNDER_WAY] : []];
    });
    this.informer.store.subscribe((before, after) => {
      if (!before || !(ROTATION in before.metadata.annotations)) return;
      const [was, is] = [before, after].map((each) => each && JSON.stringify({ ...this.claimOf(each), consumers: 0 }));
      if (after && was === is) this.#progressOnly.add(before).add(after);
      else this.#progressOnly.delete(before);
    });
  }

  get anyUnderWay(): boolean {
    return this.#by(UNDER_WAY).length > 0;
  }

  /** The sources whose newest record says that they have not landed. Seals are not checked. */
  unlanded(): Ref[] {
    const claims = this.informer.store.within(this.caches.settings.systemNamespace)
      .flatMap((each) => this.claimOf(each) ?? []).sort((a, b) => a.number - b.number);
    const newest = new Map(claims.map((each) => [each.source, each]));
    return [...newest.values()].filter(({ landed }) => !landed).map(({ source }) => refOf(source));
  }

  /** The ConfigMaps that hold records of a source. Seals are not checked. */
  objectsOf(source: string): KubeObject[] {
    return this.#by(source);
  }

  /** A source's records that keywake wrote with this key, newest first. */
  of(source: string, key: DigestKey): Rotation[] {
    return this.#by(source).filter(this.#isSealed(key)).flatMap((each) => this.claimOf(each) ?? [])
      .sort((a, b) => b.number - a.number);
  }

  /** The rotation of this content. Absent if it is not recorded yet. */
  bringing(source: Ref, content: Fingerprint, key: DigestKey): Rotation | undefined {
    const [latest] = this.of(keyOf(source), key);
    if (latest === undefined) return undefined;
    const of = `${key.id} ${keyOf(source)}`;
    if (this.#digests.get(content)?.of !== of) {
      this.#digests.set(content, { of, digest: contentDigest(source, content, key) });
    }
    return latest.digest === this.#digests.get(content)?.digest ? latest : undefined;
  }

  /** The sources whose records list a consumer as failed. */
  listing(consumer: Ref): string[] {
    return this.#by(`failed ${keyOf(consumer)}`).flatMap((each) => this.claimOf(each)?.source ?? []);
  }

  /** Whether the last update of this record changed only its counts. No consumer needs a reconcile for that. */
  onlyProgressed(object: KubeObject): boolean {
    return this.#progressOnly.has(object);
  }
}

export const recordsOf = perCaches((caches) => new Records(caches));

/** Whether a rotation is known to have changed one of these keys; absent `keys` stand for all. */
export function changesAny({ keys: changed = [], moreKeys }: Rotation, keys: string[] | undefined): boolean {
  return Boolean(moreKeys) || changed.some((name) => keys?.includes(name) ?? true);
}

/** The rotations since the last that completed: the one under way, and those that it superseded. Newest first. */
export function unfinished(rotations: Rotation[]): Rotation[] {
  const completed = rotations.findIndex(({ ended }) => ended?.outcome === "Completed");
  return completed < 0 ? rotations : rotations.slice(0, completed);
}

/**
 * Whether every changed key in a baseline entry has had a healthy consumer, in the key's own rotation or a later one.
 */
export function hasProved(
  { rotations, rotation }: { rotations: Rotation[]; rotation?: Rotation },
  { since = 0, keys }: BaselineEntry,
): boolean {
  if (rotation === undefined) return false;
  const own = rotations.findIndex(({ writtenAt }) => writtenAt <= since);
  if (own < 0 && rotations.length >= MOST_KEPT) return true;
  const isRead = (name: string) => keys?.includes(name) ?? true;
  const provedSince = (at: number) => rotations.slice(0, at + 1).flatMap(({ proved }) => proved);
  const last = own < 0 ? rotations.length - 1 : own;
  return provedSince(last).some((name) => name === "*" || isRead(name)) &&
    rotations.slice(0, last + 1 + unfinished(rotations.slice(last + 1)).length).every((each, at) => {
      const proved = provedSince(at);
      // A list that is full may lack keys that were proved.
      return proved.includes("*") || proved.length >= MOST_LISTED ||
        (each.keys ?? []).filter(isRead).every((name) => proved.includes(name));
    });
}
