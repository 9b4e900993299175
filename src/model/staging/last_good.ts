// The keeper: the Secret or ConfigMap in which keywake stores a staged source's last good value.
import * as v from "valibot";
import { LAST_GOOD, type LastGoodRecord, STAGING_FIELDS } from "../../api/annotations/staging.ts";
import { SECRET } from "../../api/kinds/core.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Ref } from "../../api/ref.ts";
import { perObject } from "../../per_object.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import type { DigestKey } from "../keyring.ts";
import type { Link } from "../lineage.ts";
import { type Edit, type Existing, planEdit } from "../owned_data.ts";
import { reservedName } from "../reserved.ts";
import { contentDigest } from "../rotation/records.ts";

const NAME_PREFIX = reservedName("lastGood", "");

/** A last good value with a valid seal. `content` has the source's Secret type, not the keeper's. */
export interface LastGood extends Link, Existing {
  record: LastGoodRecord;
}

export function lastGoodRef({ kind, namespace, name }: Ref): Ref {
  return { kind, namespace, name: reservedName("lastGood", name) };
}

/** The source that a keeper of this name belongs to. Absent if the name is not a keeper's. */
export function sourceKeptBy({ ref, object }: Link): Ref | undefined {
  if (!ref.name.startsWith(NAME_PREFIX)) return undefined;
  const source = { ...ref, name: lastGoodRecordOf(object)?.source ?? "" };
  return lastGoodRef(source).name === ref.name ? source : { ...ref, name: ref.name.slice(NAME_PREFIX.length) };
}

/** Whether an object is labelled as a keeper. The seal is not checked. */
export function isLastGood({ metadata: { labels, annotations } }: KubeObject): boolean {
  return LAST_GOOD in labels || LAST_GOOD in annotations;
}

const lastGoodRecordOf = perObject(({ metadata: { annotations } }: KubeObject): LastGoodRecord | undefined => {
  const result = v.safeParse(STAGING_FIELDS["last-good"], annotations[LAST_GOOD]);
  return result.success ? result.output : undefined;
});

function sealOf(ref: Ref, record: Omit<LastGoodRecord, "seal">, content: Fingerprint, key: DigestKey): string {
  const { source, since, rotation, type = "", immutable } = record;
  return key.digest(ref, ["last good", source, since, rotation, type, immutable, contentDigest(ref, content, key)]);
}

/**
 * Verifies a keeper's seal; `undefined` if it was edited or forged. A forger could otherwise choose what the copies
 * hold.
 */
export function openLastGood({ ref, object }: Link, content: Fingerprint, key: DigestKey): LastGood | undefined {
  const record = lastGoodRecordOf(object);
  if (record === undefined || record.seal !== sealOf(ref, record, content, key)) return undefined;
  return { ref, object, record, content: { type: record.type, immutable: record.immutable, entries: content.entries } };
}

/** The edit that makes a source's present content its last good value. */
export function keeping(
  source: Ref,
  content: Fingerprint,
  keeper: Existing | undefined,
  { since, rotation }: Pick<LastGoodRecord, "since" | "rotation">,
  key: DigestKey,
): Edit | undefined {
  const record = {
    v: 1,
    source: source.name,
    since,
    rotation,
    type: content.type,
    immutable: content.immutable,
  } as const;
  const text = JSON.stringify({ ...record, seal: sealOf(lastGoodRef(source), record, content, key) });
  const kept = { type: source.kind === SECRET.kind ? "Opaque" : undefined, immutable: false, entries: content.entries };
  return planEdit(keeper, kept, { labels: { [LAST_GOOD]: "v1" }, annotations: { [LAST_GOOD]: text } });
}
