import { PREFIX } from "../../api/annotations/field.ts";
import { keyGlobsProblem } from "../../api/match_steps.ts";
import type { NameFilter } from "../../api/names.ts";
import { describe, type Ref } from "../../api/ref.ts";
import { RESERVED_TYPES } from "../../api/resources/target.ts";
import { perObject } from "../../per_object.ts";
import { type Fingerprint, sameEntry } from "../../runtime/cache/fingerprint.ts";
import { blocked, type Condition, noted } from "../../runtime/result.ts";
import { type Edit, type Existing, planEdit } from "../owned_data.ts";
import { isReservedName } from "../reserved.ts";
import { keysLackingFor } from "../secret_types.ts";
import { isLastGood } from "../staging/last_good.ts";
import { applyMark, type Offer } from "../step.ts";
import type { Sync } from "./assign.ts";
import { desiredMetadata } from "./metadata.ts";
import { lostRecord, type MirrorObject } from "./policy.ts";
import { replicatedKeys } from "./replicator.ts";

/** What the two ends of a sync hold. */
export interface SyncContents extends Pick<Offer, "offered" | "mark"> {
  existing: (MirrorObject & Existing) | undefined;
}

/** The entries that a list of keys lets through. All copies of a source then share them. */
const narrowed = perObject((keys: NameFilter) =>
  perObject((entries: Fingerprint["entries"]) => new Map([...entries].filter(([key]) => keys.matches(key))))
);

const globsProblem = perObject((keys: NameFilter) =>
  perObject((entries: Fingerprint["entries"]) => keyGlobsProblem(keys.entries, entries.keys()))
);

function typeRefusal(ref: Ref, { type = "" }: Fingerprint): Condition | undefined {
  if (!RESERVED_TYPES.test(type)) return undefined;
  const message = `${describe(ref)} has the type ${type}, which is never mirrored; remove its mirroring annotations`;
  return blocked("TypeNotMirrored", message);
}

/** Why a source's content cannot be mirrored at all. */
export function contentRefusal({ ref, object, policy }: MirrorObject, content: Fingerprint): Condition | undefined {
  if (isLastGood(object)) {
    return blocked(
      "TypeNotMirrored",
      `${describe(ref)} keeps a last good value, and is never mirrored; use its source`,
    );
  }
  const { keys } = policy.copies;
  const refusal = typeRefusal(ref, content);
  if (refusal || !keys) return refusal;
  const problem = globsProblem(keys)(content.entries);
  if (problem) return blocked("InvalidAnnotation", `${PREFIX}mirror-keys of ${describe(ref)}: ${problem}`);
  if (narrowed(keys)(content.entries).size > 0) return undefined;
  return blocked("NoKeys", `${PREFIX}mirror-keys matches no key of ${describe(ref)}; correct it, or add the key`);
}

/** The data keys that keywake may remove from an object that it shares with someone else; absent if all are its own. */
export function ownedKeys({ object, policy }: MirrorObject): Set<string> | undefined {
  const [recorded, replicated] = [policy.record?.keys, replicatedKeys(object.metadata)];
  return recorded || replicated ? new Set([...recorded ?? [], ...replicated ?? []]) : undefined;
}

/** Compares what a target holds with what its source offers. A condition says why they will still differ. */
export function planSync(ref: Ref, sync: Sync & SyncContents): { edit?: Edit; condition?: Condition } {
  const { source, role, dialect, offered, existing } = sync;
  const refusal = contentRefusal(source, offered) ?? (existing && typeRefusal(ref, existing.content));
  if (refusal) return { condition: refusal };
  if (isReservedName(ref.name)) {
    return {
      condition: blocked("NameClash", `${describe(ref)} has a name that keywake keeps for itself; choose another`),
    };
  }

  const { keys } = source.policy.copies;
  const entries = keys ? narrowed(keys)(offered.entries) : offered.entries;
  const type = keysLackingFor(offered.type, entries).length === 0 ? offered.type : "Opaque";
  const owned = existing && ownedKeys(existing);
  const merges = role === "pull" ? dialect !== "reflector" : dialect === "replicator" || owned !== undefined;
  const hasData = entries.entries().every(([key, entry]) => sameEntry(entry, existing?.content.entries.get(key)));
  const metadata = desiredMetadata(ref, sync, existing, merges ? [...entries.keys()].sort() : undefined, hasData);
  applyMark(metadata.annotations, sync.mark, existing?.object, hasData);
  // A copy that was wholly keywake's until now holds no one else's data keys. One that lost its record might.
  const shared = merges && existing &&
    (owned || role === "pull" || existing.policy.unnamedCopy || lostRecord(existing));
  const foreign = shared ? [...existing.content.entries].filter(([key]) => !entries.has(key) && !owned?.has(key)) : [];
  if (existing === undefined || (role === "copy" && foreign.length === 0)) {
    const immutable = offered.immutable && role === "copy" && dialect === "keywake";
    return { edit: planEdit(existing, { type, immutable, entries }, metadata) };
  }

  // Replacing the user's object, or one with someone else's keys, could lose them for good.
  const kept = foreign.length === 0 ? entries : new Map([...entries, ...foreign]);
  const edit = planEdit(existing, { type: existing.content.type, immutable: false, entries: kept }, metadata);
  if (edit?.action === "replace") {
    const message = `${describe(ref)} is immutable and not keywake's to replace; create it again, mutable`;
    return { condition: blocked("Immutable", message) };
  }
  if (existing.content.type === type || type === "Opaque") return { edit };
  const types = `its type is ${existing.content.type} and the source's is ${type}`;
  const message = `${describe(ref)} gets the data, but ${types}; create it again with that type`;
  return { edit, condition: noted("TypeDiffers", message) };
}
