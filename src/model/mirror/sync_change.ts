import { dataKindNamed } from "../../api/kinds/core.ts";
import { describe, type Ref } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import { sameEntry, type Values } from "../../runtime/cache/fingerprint.ts";
import type { Applier, Change } from "../../runtime/result.ts";
import { type Edit, type Existing, writesFor } from "../owned_data.ts";
import { isLastGood } from "../staging/last_good.ts";
import type { Sync } from "./assign.ts";
import type { Offer, SyncContents } from "./sync.ts";

export function syncChange(object: Ref, sync: Sync & SyncContents & Offer, edit: Edit): Change {
  const { source, role, namespace, existing, holders } = sync;
  const { action, set, unset, metadata: { labels } } = edit;
  const { uid, resourceVersion } = (holders[0] ?? source).object.metadata;
  const whose = holders[0] && isLastGood(holders[0].object) ? "the last good value of " : "";
  const parts = [`from ${whose}${describe(source.ref)}`];
  if (set.length > 0) parts.push(`sets ${listSome(set)}`);
  if (unset.length > 0) parts.push(`removes ${listSome(unset)}`);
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
      : async (applier) => writesFor(object, edit, await valuesFor(object, edit, holders, applier)),
    // With this UID in the hash, a namespace or pull target that is created anew does not count as a revert.
    desiredHash: `${uid} ${resourceVersion} ${role === "pull" ? existing?.object.metadata.uid : namespace.uid}`,
    conflictingManager: existing?.content.editor,
    warn: role === "copy" ? source.ref : object,
  };
}

/** Fetches the value of each key that an edit sets, from the first holder that has it. */
async function valuesFor(ref: Ref, { set, content }: Edit, holders: Existing[], applier: Applier): Promise<Values> {
  const values = { data: new Map<string, string>(), binaryData: new Map<string, string>() };
  for (const key of set) {
    const entry = content.entries.get(key);
    const holder = holders.find((each) => sameEntry(each.content.entries.get(key), entry));
    const value = entry && holder && (await applier.values(dataKindNamed(ref.kind), holder.object))[entry.field][key];
    if (entry && value !== undefined) values[entry.field].set(key, value);
  }
  return { data: Object.fromEntries(values.data), binaryData: Object.fromEntries(values.binaryData) };
}
