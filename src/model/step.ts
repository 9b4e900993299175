// The interface that copies and template targets share, as links of a chain.
import { RELEASED } from "../api/annotations/staging.ts";
import { dataKindNamed } from "../api/kinds/core.ts";
import type { KubeObject } from "../api/object.ts";
import type { Ref } from "../api/ref.ts";
import { type Fingerprint, sameEntry, type Values } from "../runtime/cache/fingerprint.ts";
import type { Caches } from "../runtime/reconciler.ts";
import type { Applier, Change, Condition } from "../runtime/result.ts";
import type { Link } from "./lineage.ts";
import type { Edit, Existing, MapPatch } from "./owned_data.ts";

export type Reader = Pick<Applier, "values">;

/** Where values can be fetched: an object, or what a template makes of several. */
export interface Holder {
  content: Fingerprint;
  /** Changes whenever the values may have. */
  version: string;
  isLastGood?: boolean;
  values(reader: Reader): Promise<Values>;
}

/** The content that an object should be synced to, and where to fetch its values. */
export interface Offer {
  offered: Fingerprint;
  /** Together these hold the offered values. Without staging or a template, the only holder is the object's source. */
  holders: Holder[];
  /** The `released` annotation, for a staged object whose turn has come. */
  mark?: string;
}

/** How a copy or a template's target follows its sources. */
export interface Step {
  ref: Ref;
  existing: (Link & Existing) | undefined;
  sources: Link[];
  isTemplate: boolean;
  /** The offer if the sources hold these offers, in their order. A condition if a template does not render. */
  derive(offers: Offer[]): Offer | Condition | Promise<Offer | Condition>;
  /** The edit that applies an offer. `condition` says why the object will still differ from the offer. */
  plan(offer: Offer): { edit?: Edit; condition?: Condition };
  /** Why an edit is not to be made now. */
  refusal?(edit: Edit): Condition | undefined;
  change(offer: Offer, edit: Edit): Change;
  /** The object's present values as an offer, to keep it as it is. */
  own(): Offer | undefined;
}

export function isOffer(offer: Offer | Condition | undefined): offer is Offer {
  return offer !== undefined && "offered" in offer;
}

export async function withContent<T extends Link>({ contents }: Caches, link: T): Promise<T & Existing> {
  return { ...link, content: await contents.fingerprint(dataKindNamed(link.ref.kind), link.object) };
}

export function offerOf({ ref, object, content }: Link & Existing, isLastGood?: boolean): Offer {
  const version = `${object.metadata.uid} ${object.metadata.resourceVersion}`;
  const values = (reader: Reader) => reader.values(dataKindNamed(ref.kind), object);
  return { offered: content, holders: [{ content, version, isLastGood, values }] };
}

/** Fetches the value of each of these keys of `content`, from the first holder that has it. */
export async function valuesFor(
  keys: Iterable<string>,
  content: Fingerprint,
  holders: Holder[],
  reader: Reader,
): Promise<Values> {
  const values = { data: new Map<string, string>(), binaryData: new Map<string, string>() };
  const fetched = new Map<Holder, Values>();
  for (const key of keys) {
    const entry = content.entries.get(key);
    const holder = holders.find((each) => sameEntry(each.content.entries.get(key), entry));
    if (!entry || !holder) continue;
    if (!fetched.has(holder)) fetched.set(holder, await holder.values(reader));
    const value = fetched.get(holder)?.[entry.field][key];
    if (value !== undefined) values[entry.field].set(key, value);
  }
  return { data: Object.fromEntries(values.data), binaryData: Object.fromEntries(values.binaryData) };
}

/**
 * Sets the `released` annotation. An outdated one is removed only with the next write of data, which saves a request.
 */
export function applyMark(
  annotations: MapPatch,
  mark: string | undefined,
  object: KubeObject | undefined,
  hasData: boolean,
): void {
  if (mark !== undefined || (object && RELEASED in object.metadata.annotations && !hasData)) {
    annotations[RELEASED] = mark ?? null;
  }
}
