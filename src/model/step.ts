// One link of a chain, as copies and templates have it in common.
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

/** What an object is to be filled from. */
export interface Offer {
  offered: Fingerprint;
  /** They have those values between them. Without staging or a template, that is the object's source alone. */
  holders: Holder[];
  /** The annotation for a staged object whose turn has come. */
  mark?: string;
}

/** How a copy or a template's target follows its sources. */
export interface Step {
  ref: Ref;
  existing: (Link & Existing) | undefined;
  sources: Link[];
  isTemplate: boolean;
  /** What it is offered if its sources hold these, in their order. A condition says why that is nothing. */
  derive(offers: Offer[]): Offer | Condition | Promise<Offer | Condition>;
  /** A condition says why it will still differ from the offer. */
  plan(offer: Offer): { edit?: Edit; condition?: Condition };
  /** Why an edit is not to be made now. */
  refusal?(edit: Edit): Condition | undefined;
  change(offer: Offer, edit: Edit): Change;
  /** Its own values as an offer, to keep it as it is. */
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

/** A mark outlasts its rotation until the next write of data, so that taking it off costs no request. */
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
