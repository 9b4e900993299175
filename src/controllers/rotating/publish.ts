// Keeps the target Secret in sync with the store.
import { ROTATED } from "../../api/annotations/rotating.ts";
import { transform } from "../../api/kind.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { describe, refTo } from "../../api/ref.ts";
import { ROTATING_SECRET, secretOf } from "../../api/resources/rotating_secret.ts";
import { type Existing, keysChangedBy, planEdit, writesFor } from "../../model/owned_data.ts";
import { targetMetadata } from "../../model/target.ts";
import { type Entry, sameEntries, sameEntry } from "../../runtime/cache/fingerprint.ts";
import type { Applier, Change } from "../../runtime/result.ts";
import type { Store, Target, Valid } from "./observed.ts";
import { entriesIn, fitsStore, storeChange } from "./slots.ts";

/** The rotated keys as the target is to have them now. */
export function publishedEntries(store: Store): Map<string, Entry> {
  const { step, beside } = store.record.run ?? {};
  const second = beside ? entriesIn(store, step === "announce" ? "next" : "previous") : [];
  return new Map([
    ...entriesIn(store, "present"),
    ...[...second].map(([key, entry]) => [`${key}.${beside}`, entry] as const),
  ]);
}

export function holds({ content }: Target, entries: Map<string, Entry>): boolean {
  return entries.size > 0 && entries.entries().every(([key, entry]) => sameEntry(entry, content.entries.get(key)));
}

/** The target's keys that are not keywake's. Those of a target that is lost come from the store. */
function otherEntries(store: Store, target: Target | undefined): Map<string, Entry> {
  const kept = entriesIn(store, "other");
  if (target === undefined) return kept;
  const published = publishedEntries(store);
  // A key that the spec no longer rotates is still in the record, and stays as an ordinary key.
  const isOther = (key: string) => !published.has(key) && (kept.has(key) || !target.rotated?.keys.includes(key));
  return new Map([...target.content.entries].filter(([key]) => isOther(key)));
}

export function publication({ resource, spec, target }: Valid, store: Store): Change | undefined {
  const { record: { number, run, type } } = store;
  const published = publishedEntries(store);
  if (published.size === 0) return undefined;
  const [object, source] = [secretOf(resource), refTo(ROTATING_SECRET.kind, resource)];
  const isEarly = run?.step === "create" || run?.step === "announce";
  const rotated = {
    name: source.name,
    keys: [...published.keys()].sort(),
    underWay: (run && run.step !== "create") || undefined,
    number: isEarly ? Math.min(target?.rotated?.number ?? Infinity, number - 1) : number,
  };
  const content = {
    type: spec.target.type ?? target?.content.type ?? type,
    immutable: false,
    entries: new Map([...otherEntries(store, target), ...published]),
  };
  const edit = planEdit(target, content, targetMetadata(object, spec.target, target?.rotated, ROTATED, rotated));
  return edit && {
    action: target && !target.rotated && edit.action === "update" ? "adopt" : edit.action,
    object,
    source,
    detail: [`from ${describe(source)}`, ...keysChangedBy(edit)].join("; "),
    async writes(applier) {
      const byDigest = new Map<string | undefined, string>();
      for (const holder of [store, ...target && edit.action === "replace" ? [target] : []]) {
        const { data } = await applier.values(SECRET, holder.object);
        for (const [key, value] of Object.entries(data)) byDigest.set(holder.content.entries.get(key)?.digest, value);
      }
      const values = edit.set.map((key) => [key, byDigest.get(content.entries.get(key)?.digest)]);
      const existing = target && edit.action === "replace" ? await withAllMetadata(target, applier) : edit.existing;
      return writesFor(object, { ...edit, existing }, { data: Object.fromEntries(values) });
    },
    desiredHash: `${resource.metadata.generation} ${store.object.metadata.resourceVersion}`,
    conflictingManager: target?.content.editor,
    warn: source,
  };
}

/** The cache lacks the labels and annotations that nothing reads, but a Secret that is created anew must keep them. */
async function withAllMetadata({ object: { metadata }, content }: Target, applier: Applier): Promise<Existing> {
  const { labels, annotations } = transform(SECRET, await applier.read(SECRET, metadata)).metadata;
  return { object: { metadata: { ...metadata, labels, annotations } }, content };
}

/** The store has the target's other keys too, so that a target which is lost comes back whole. */
export function keepingOthers(observed: Valid, store: Store): Change | undefined {
  const entries = new Map([...otherEntries(store, observed.target)].filter(([key]) => fitsStore(key)));
  if (sameEntries({ immutable: false, entries }, { immutable: false, entries: entriesIn(store, "other") })) {
    return undefined;
  }
  return storeChange(observed, {
    detail: "the target's other keys have changed",
    record: store.record,
    slots: (_, published) => ({
      other: Object.fromEntries(Object.entries(published).filter(([key]) => entries.has(key))),
    }),
  });
}
