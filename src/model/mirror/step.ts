// A copy or pull target as a link of the chain.
import { describe, type Ref } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import type { Caches } from "../../runtime/reconciler.ts";
import type { Change } from "../../runtime/result.ts";
import { type Edit, keysChangedBy, writesFor } from "../owned_data.ts";
import { type Offer, offerOf, type Step, valuesFor } from "../step.ts";
import type { Sync } from "./assign.ts";
import { roomFor } from "./room.ts";
import { ownedKeys, planSync, type SyncContents } from "./sync.ts";

export function mirrorStep(caches: Caches, ref: Ref, task: Sync, existing: SyncContents["existing"]): Step {
  const room = roomFor(caches, ref, task.source.ref);
  return {
    ref,
    existing,
    sources: [task.source],
    isTemplate: false,
    derive: ([offer]) => offer as Offer,
    plan: (offer) => planSync(ref, { ...task, ...offer, existing }),
    refusal: room.refusal,
    change: (offer, edit) => room.reserving(syncChange(ref, { ...task, ...offer, existing }, edit), edit),
    own() {
      if (existing?.policy.record === undefined) return undefined;
      // Offered like any other values, so that a narrower list of keys still takes effect.
      const owned = ownedKeys(existing);
      const entries = new Map([...existing.content.entries].filter(([key]) => owned?.has(key) ?? true));
      return { ...offerOf(existing), offered: { ...existing.content, entries } };
    },
  };
}

function syncChange(object: Ref, sync: Sync & SyncContents & Offer, edit: Edit): Change {
  const { source, role, namespace, existing, holders, holders: [first] } = sync;
  const { action, set, content, metadata: { labels } } = edit;
  const parts = [
    `from ${first?.isLastGood ? "the last good value of " : ""}${describe(source.ref)}`,
    ...keysChangedBy(edit),
  ];
  const dropped = Object.keys(labels).filter((key) => labels[key] === null);
  if (dropped.length > 0) parts.push(`removes the label${dropped.length > 1 ? "s" : ""} ${listSome(dropped)}`);
  if (parts.length === 1 && action === "update") parts.push("metadata only");
  return {
    action: action === "update" && role === "copy" && existing?.policy.record === undefined ? "adopt" : action,
    object,
    source: source.ref,
    detail: parts.join("; "),
    writes: set.length === 0
      ? writesFor(object, edit)
      : async (applier) => writesFor(object, edit, await valuesFor(set, content, holders, applier)),
    // With this UID in the hash, a namespace or pull target that is created anew does not count as a revert.
    desiredHash: `${first?.version} ${role === "pull" ? existing?.object.metadata.uid : namespace.uid}`,
    conflictingManager: existing?.content.editor,
    warn: role === "copy" ? source.ref : object,
  };
}
