// The data of a store, and the change that writes it.
import { Buffer } from "node:buffer";
import { STORE, type StoreRecord } from "../../api/annotations/rotating.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { NO_STRINGS, type StringMap } from "../../api/object.ts";
import { describe, namespacedName, refTo } from "../../api/ref.ts";
import { ROTATING_SECRET } from "../../api/resources/rotating_secret.ts";
import { planEdit, writesFor } from "../../model/owned_data.ts";
import { storeRef } from "../../model/rotating/store.ts";
import { type Entry, parseContent, type Values } from "../../runtime/cache/fingerprint.ts";
import { type Change, pending } from "../../runtime/result.ts";
import type { Move, Store, Valid } from "./observed.ts";

/** A store's data keys are `<slot>.<target key>`. The slot `other` has the keys that are not rotated. */
const SLOTS = ["next", "present", "previous", "other"] as const;
export type Slot = typeof SLOTS[number];
export type Slots = Record<Slot, StringMap>;

/** The data key that lists the objects which pods have read in this rotation. */
const CONSUMED = "places";

function within<T>(slot: Slot, entries: Iterable<[string, T]>): [string, T][] {
  return [...entries].filter(([key]) => key.startsWith(`${slot}.`)).map((
    [key, value],
  ) => [key.slice(slot.length + 1), value]);
}

export function entriesIn(store: Store | undefined, slot: Slot): Map<string, Entry> {
  return new Map(within(slot, store?.content.entries ?? []));
}

export function slotsIn(data: StringMap): Slots {
  return Object.fromEntries(
    SLOTS.map((slot) => [slot, Object.fromEntries(within(slot, Object.entries(data)))]),
  ) as Slots;
}

export function consumedIn({ data }: Values): string[] {
  return Buffer.from(data[CONSUMED] ?? "", "base64").toString().split("\n").filter(Boolean);
}

/** Whether a key leaves room for its slot, within the API server's limit. */
export function fitsStore(key: string): boolean {
  return `other.${key}`.length <= 253;
}

export interface StoreEdit {
  detail: string;
  record: Omit<StoreRecord, "v" | "name" | "at">;
  /** Computes the slots that change, from the present slots and the target's data. */
  slots?(slots: Slots, published: StringMap, dryRun: boolean): Partial<Slots>;
  consumed?: string[];
}

/** The move that makes an edit, and is `Pending` for `reason` meanwhile. */
export function writing(observed: Valid, edit: StoreEdit, reason = "Changing"): Move {
  return {
    change: storeChange(observed, edit),
    condition: pending(reason, `keywake is about to record that ${edit.detail}`),
  };
}

export function storeChange(
  { resource, store, target }: Valid,
  { detail, record, slots, consumed }: StoreEdit,
): Change {
  const [object, source] = [storeRef(resource.metadata), refTo(ROTATING_SECRET.kind, resource)];
  const text = JSON.stringify({ v: 1, name: source.name, at: namespacedName(object), ...record });
  return {
    action: store ? "record" : "create",
    object,
    source,
    detail: `for ${describe(source)}: ${detail}`,
    desiredHash: `${store?.object.metadata.resourceVersion} ${resource.metadata.uid}`,
    warn: source,
    async writes(applier) {
      const before = slotsIn(store ? (await applier.values(SECRET, store.object)).data : NO_STRINGS);
      const published = slots && target ? (await applier.values(SECRET, target.object)).data : NO_STRINGS;
      const after = { ...before, ...slots?.(before, published, applier.dryRun) };
      const data = Object.fromEntries(
        SLOTS.flatMap((slot) => Object.entries(after[slot]).map(([key, value]) => [`${slot}.${key}`, value])),
      );
      const kept = record.run ? consumed ?? store?.consumed ?? [] : [];
      if (kept.length > 0) data[CONSUMED] = Buffer.from(kept.join("\n")).toString("base64");
      const { fingerprint, values } = parseContent({ metadata: {}, type: "Opaque", data });
      const edit = planEdit(store, fingerprint, { labels: { [STORE]: "v1" }, annotations: { [STORE]: text } });
      return edit ? writesFor(object, edit, values) : [];
    },
  };
}
