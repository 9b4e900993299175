import { PREFIX } from "../../api/annotations/field.ts";
import { describe, type Ref } from "../../api/ref.ts";
import { type Fingerprint, sameEntry } from "../../runtime/cache/fingerprint.ts";
import { blocked, type Condition, noted } from "../../runtime/result.ts";
import type { Fill } from "./assign.ts";
import { lostRecord } from "./claims.ts";
import { effective, type Marks, wantedMarks } from "./metadata.ts";
import { replicatedKeys } from "./replicator.ts";
import { isNeverMirrored, typeFor } from "./secret_types.ts";
import type { Known } from "./view.ts";

/** An object that exists, with the fingerprint of its content. */
export interface Present extends Known {
  content: Fingerprint;
}

/** A change to one place, by key names. The values are fetched only once there is one. */
export interface Edit {
  how: "create" | "patch" | "replace";
  set: string[];
  unset: string[];
  marks: Marks;
  result: Fingerprint;
}

export interface FillPlan {
  edit?: Edit;
  /** An obstacle if there is no edit; else something to warn of. */
  condition?: Condition | undefined;
}

/** Why a source's content cannot be mirrored at all. */
export function contentProblem({ ref, policy }: Known, content: Fingerprint): Condition | undefined {
  if (isNeverMirrored(content)) {
    return blocked(
      "TypeNotMirrored",
      `${describe(ref)} has the type ${content.type}, which is never mirrored; remove its mirroring annotations`,
    );
  }
  const { keys } = policy.shape;
  if (keys === undefined || [...content.entries.keys()].some((key) => keys.matches(key))) return undefined;
  return blocked("NoKeys", `${PREFIX}mirror-keys matches no key of ${describe(ref)}; correct it, or add the key`);
}

/** The keys that keywake may remove, if it shares the object with someone else; absent if all are its own. */
export function ownedKeys({ object, policy }: Known): Set<string> | undefined {
  const [recorded, replicated] = [policy.record?.keys, replicatedKeys(object.metadata)];
  return recorded || replicated ? new Set([...recorded ?? [], ...replicated ?? []]) : undefined;
}

/** Compares what a place holds with what its source offers. */
export function planFill(fill: Fill, target: Ref, offered: Fingerprint, present: Present | undefined): FillPlan {
  const obstacle = contentProblem(fill.source, offered) ??
    (present && isNeverMirrored(present.content) ? contentProblem(present, present.content) : undefined);
  if (obstacle !== undefined) return { condition: obstacle };

  const { keys } = fill.source.policy.shape;
  const entries = keys ? new Map([...offered.entries].filter(([key]) => keys.matches(key))) : offered.entries;
  const owned = present && ownedKeys(present);
  const merges = fill.role === "pull"
    ? fill.dialect !== "reflector"
    : fill.dialect === "replicator" || owned !== undefined;
  const marks = wantedMarks(fill, target, present, merges ? [...entries.keys()].sort() : undefined);
  const immutable = offered.immutable && fill.role === "copy" && fill.dialect === "keywake";
  const fresh: Fingerprint = { type: typeFor(offered.type, entries), immutable, entries };
  const whole = { set: [...entries.keys()], unset: [], marks, result: fresh };
  if (present === undefined) return { edit: { how: "create", ...whole } };

  const { content, object: { metadata } } = present;
  const set = whole.set.filter((key) => !sameEntry(entries.get(key), content.entries.get(key)));
  const extra = [...content.entries].filter(([key]) => !entries.has(key));
  // A copy that becomes shared was wholly keywake's until now. Of one that lost its record, that is not known.
  const wasShared = owned !== undefined || fill.role === "pull" || present.policy.unnamedCopy || lostRecord(present);
  const foreign = merges && wasShared ? extra.filter(([key]) => !owned?.has(key)) : [];
  const unset = extra.filter((entry) => !foreign.includes(entry)).map(([key]) => key);
  const frozen = content.immutable && set.length + unset.length > 0;
  const otherType = content.type !== fresh.type;

  // Deleting the user's object, or someone else's keys, could lose them for good.
  const replaceable = fill.role === "copy" && foreign.length === 0;
  if (replaceable && (frozen || otherType)) return { edit: { how: "replace", ...whole } };
  if (frozen) {
    return {
      condition: blocked(
        "Immutable",
        `${describe(target)} is immutable and not keywake's to replace; create it again, mutable`,
      ),
    };
  }
  const condition = otherType && fresh.type !== "Opaque"
    ? noted(
      "TypeDiffers",
      `${describe(target)} gets the data, but its type is ${content.type} and the source's is ${fresh.type}; ` +
        "create it again with that type",
    )
    : undefined;

  const changed = {
    labels: effective(marks.labels, metadata.labels),
    annotations: effective(marks.annotations, metadata.annotations),
  };
  const result: Fingerprint = {
    type: content.type,
    immutable: content.immutable || (immutable && replaceable),
    entries: foreign.length === 0 ? entries : new Map([...entries, ...foreign]),
  };
  const edits = set.length + unset.length + Object.keys(changed.labels).length +
    Object.keys(changed.annotations).length;
  if (edits === 0 && result.immutable === content.immutable) return { condition };
  return { edit: { how: "patch", set, unset, marks: changed, result }, condition };
}
