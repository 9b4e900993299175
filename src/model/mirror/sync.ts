import { PREFIX } from "../../api/annotations/field.ts";
import { describe, type Ref } from "../../api/ref.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import { blocked, type Condition, noted } from "../../runtime/result.ts";
import { type Edit, type Existing, planEdit } from "../owned_data.ts";
import type { Sync } from "./assign.ts";
import { desiredMetadata } from "./metadata.ts";
import { lostRecord, type MirrorObject } from "./policy.ts";
import { replicatedKeys } from "./replicator.ts";
import { isNeverMirrored, typeFor } from "./secret_types.ts";

/** What the two ends of a sync hold. */
export interface SyncContents {
  offered: Fingerprint;
  existing: (MirrorObject & Existing) | undefined;
}

/** Why a source's content cannot be mirrored at all. */
export function contentRefusal({ ref, policy }: MirrorObject, content: Fingerprint): Condition | undefined {
  if (isNeverMirrored(content)) {
    return blocked(
      "TypeNotMirrored",
      `${describe(ref)} has the type ${content.type}, which is never mirrored; remove its mirroring annotations`,
    );
  }
  const { keys } = policy.copies;
  if (keys === undefined || content.entries.keys().some((key) => keys.matches(key))) return undefined;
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
  const refusal = contentRefusal(source, offered) ??
    (existing && isNeverMirrored(existing.content) ? contentRefusal(existing, existing.content) : undefined);
  if (refusal) return { condition: refusal };

  const { keys } = source.policy.copies;
  const entries = keys ? new Map([...offered.entries].filter(([key]) => keys.matches(key))) : offered.entries;
  const type = typeFor(offered.type, entries);
  const owned = existing && ownedKeys(existing);
  const merges = role === "pull" ? dialect !== "reflector" : dialect === "replicator" || owned !== undefined;
  const metadata = desiredMetadata(ref, sync, existing, merges ? [...entries.keys()].sort() : undefined);
  // A copy that only now becomes shared holds no one else's keys. If it has lost its record, that is not known.
  const foreign =
    merges && existing && (owned || role === "pull" || existing.policy.unnamedCopy || lostRecord(existing))
      ? [...existing.content.entries].filter(([key]) => !entries.has(key) && !owned?.has(key))
      : [];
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
  return {
    edit,
    condition: noted("TypeDiffers", `${describe(ref)} gets the data, but ${types}; create it again with that type`),
  };
}
