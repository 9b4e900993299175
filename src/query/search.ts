import { MIRROR_LABEL } from "../api/annotations/mirror.ts";
import { NOTIFICATION } from "../api/annotations/notification.ts";
import { ROTATION } from "../api/annotations/rotation.ts";
import { LAST_GOOD } from "../api/annotations/staging.ts";
import { type Kind, kindSpelled } from "../api/kind.ts";
import { keyOf, namespacedName, type Ref, refTo } from "../api/ref.ts";
import type { Manager } from "../runtime/manager.ts";
import { ConditionReader } from "./conditions.ts";
import { compare, isMirrorable } from "./items.ts";

const OWN = [ROTATION, LAST_GOOD, NOTIFICATION];

export interface Search {
  /** Part of `namespace/name`, which may follow `kind/`. */
  text: string;
  kind?: Kind;
  namespace?: string;
  /** Also finds what does not exist, but something depends on. That takes as long as a status. */
  expected?: boolean;
  offset: number;
  limit: number;
}

export interface Found {
  objects: (Ref & { missing?: boolean })[];
  more: number;
}

type Candidate = Found["objects"][number] & { isCopy?: boolean };

/** `expected` is the result of `expectedObjects`, if the query asks for missing objects too. */
export function search(manager: Manager, query: Search, expected: Found["objects"]): Found {
  return searchAmong([...cachedObjects(manager, query), ...expected], manager.kinds, query);
}

/** keywake's own records are left out. */
function* cachedObjects({ kinds, informers }: Manager, { kind: only, namespace }: Search): Generator<Candidate> {
  for (const kind of only ? [only] : kinds) {
    const { store } = informers.of(kind);
    for (const object of namespace === undefined ? store.all() : store.within(namespace)) {
      const { labels } = object.metadata;
      if (!OWN.some((label) => label in labels)) yield { ...refTo(kind.kind, object), isCopy: MIRROR_LABEL in labels };
    }
  }
}

export async function expectedObjects(manager: Manager): Promise<Found["objects"]> {
  const { informers } = manager;
  const missing = (await new ConditionReader(manager).everything()).flatMap(({ source }) =>
    source && isMirrorable(source) && informers.named(source.kind)?.inScope(source.namespace) && !informers.find(source)
      ? [{ ...source, missing: true }]
      : []
  );
  return [...new Map(missing.map((ref) => [keyOf(ref), ref])).values()];
}

/**
 * Exact names come first, then names that start with the text. Copies come last, since thousands of those can share the
 * name of the one that is wanted.
 */
export function searchAmong(candidates: Candidate[], kinds: Kind[], query: Search): Found {
  const { text, kind, namespace, offset, limit } = query;
  const [first = "", ...rest] = text.split("/");
  // A namespace may be called "secret" or "deploy", so the text is tried both ways.
  const spelled = rest.length > 0 ? kindSpelled(first, kinds)?.kind : undefined;

  function rankOf(ref: Ref, part: string): number {
    // Within one namespace, every object would match the letters of that namespace.
    const whole = namespace === undefined || part.includes("/") ? namespacedName(ref) : ref.name;
    if (!whole.includes(part)) return Infinity;
    return [ref.name, whole].includes(part) ? 0 : ref.name.startsWith(part) ? 1 : 2;
  }

  const ranked = candidates.flatMap((each) => {
    if (each.kind !== (kind?.kind ?? each.kind) || each.namespace !== (namespace ?? each.namespace)) return [];
    const rank = Math.min(rankOf(each, text), each.kind === spelled ? rankOf(each, rest.join("/")) : Infinity);
    return rank < Infinity ? [{ each, rank: rank + (each.isCopy ? 3 : 0), key: keyOf(each) }] : [];
  }).sort((a, b) => a.rank - b.rank || compare(a.key, b.key));
  return {
    objects: ranked.slice(offset, offset + limit).map(({ each: { isCopy: _, ...found } }) => found),
    more: Math.max(0, ranked.length - offset - limit),
  };
}
