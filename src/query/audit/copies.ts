// Finds values that are in several namespaces with nothing to keep them in sync, and copies that have drifted apart.
import { CA_KEY } from "../../api/certificates.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { keyOf, namespacedName, type Ref } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import { coreOf, digestAt, digestOf, type Held, isLong } from "./inventory.ts";
import { type MayPull, Pulls } from "./pulls.ts";
import type { Finding } from "./schema.ts";

/**
 * Objects that belong together. `others` are compared with `first`, and `keys` are the data keys of `first` at issue.
 */
interface Group {
  first: Held;
  others: Held[];
  keys: string[];
  /** The values are equal only without their white space. */
  isLoose?: boolean;
}

const isByHand = ({ keeper }: Held) => keeper === "nobody" || keeper === "clone";
const plainRef = ({ kind, namespace, name }: Held): Ref => ({ kind, namespace, name });
const signature = ({ keys, digests }: Held) => `${keys.join()} ${digests}`;
/**
 * Whether a key shows that two Secrets are related. `ca.crt` does not, unless it is the only key: many share one CA.
 */
const counts = ({ keys }: Held, key: string) => key !== CA_KEY || keys.length === 1;

export function compareCopies(all: Held[], mayPull: MayPull): Finding[] {
  const originals = all.filter((held) =>
    held.keeper !== "mirror" && held.keys.some((_, at) => isLong(digestAt(held, at)))
  );
  const families = repeated(originals, ({ kind, name }) => [`${kind}/${name}`]);
  const drifts = families.flatMap((family) => driftIn(family) ?? []);
  const driftOf = new Map(drifts.flatMap((drift) => drift.others.map((each) => [each, drift])));
  // The values that a drifted copy still shares with its namesakes get no second finding.
  const isOwnFinding = ({ first, others }: Group) => {
    const members = [first, ...others];
    return !members.some((each) => driftOf.has(each)) || members.some(({ name }) => name !== first.name);
  };
  const pulls = new Pulls(mayPull);
  // An object gets one suggested pull. The smallest groups share the most keys, so they choose first.
  const copied = equalValues(originals).filter(isOwnFinding).sort((a, b) => a.others.length - b.others.length);
  return [
    ...copied.map((group) => {
      const spacing = group.isLoose ? " but for white space" : "";
      const message = `${describeKeys(group)} the same in each${spacing}, and nothing keeps them in step`;
      return findingOf("copied", group, message, pulls.ofEqual(group.first, group.others, group.keys));
    }),
    ...drifts.map((group) => {
      const message = `${describeKeys(group)} not as in ${namespacedName(group.first)}`;
      return findingOf("drifted", group, message, pulls.ofDrifted(group.first, group.others, group.keys));
    }),
    ...laggingMirrors(all).map((group) =>
      findingOf("drifted", group, `${describeKeys(group)} not as in the mirror's source ${namespacedName(group.first)}`)
    ),
  ];
}

function describeKeys({ keys }: Group): string {
  return `${listSome(keys, 3)} ${keys.length === 1 ? "is" : "are"}`;
}

function findingOf(type: Finding["type"], { first, others, keys }: Group, message: string, fix?: string[]): Finding {
  return { type, objects: [first, ...others].map(plainRef), keys, readers: [], message, fix };
}

/** Groups the objects that share a tag. Hashing first saves memory, since most tags occur once and need no list. */
function repeated(all: Held[], tagsOf: (held: Held) => string[]): Held[][] {
  const hashes: number[] = [];
  for (const held of all) for (const tag of tagsOf(held)) hashes.push(hashOf(tag));
  const twice = new Set(Int32Array.from(hashes).sort().filter((hash, at, sorted) => hash === sorted[at + 1]));
  const groups = new Map<string, Held[]>();
  for (const held of all) {
    for (const tag of new Set(tagsOf(held).filter((tag) => twice.has(hashOf(tag))))) {
      if (!groups.get(tag)?.push(held)) groups.set(tag, [held]);
    }
  }
  return [...groups.values()].filter(({ length }) => length > 1);
}

/** A cheap pre-filter. Tags with the same hash are still compared in full. */
function hashOf(tag: string): number {
  let hash = 0;
  for (let at = 0; at < tag.length; at++) hash = Math.imul(hash, 31) + tag.charCodeAt(at) | 0;
  return hash;
}

/** Secrets are matched value by value. ConfigMaps must match in name and whole content, since settings often repeat. */
function equalValues(originals: Held[]): Group[] {
  const groups = new Map<string, Group>();
  for (const isLoose of [false, true]) {
    const valueAt = (held: Held, at: number) => isLoose ? coreOf(digestAt(held, at)) : digestAt(held, at);
    const valuesOf = (held: Held) =>
      held.keys.flatMap((key, at) => counts(held, key) ? valueAt(held, at) : []).filter(isLong);
    const tagsOf = (held: Held) => held.kind === SECRET.kind ? valuesOf(held) : [`${held.name} ${signature(held)}`];
    for (const holders of repeated(originals, tagsOf)) {
      const first = bestSource(holders);
      const others = holders.filter((each) => each !== first && isByHand(each));
      if (!others.some(({ namespace }) => namespace !== first.namespace)) continue;
      const id = [first, ...others].map(keyOf).join();
      if (groups.has(id)) continue;
      const isShared = (digest: string) => others.every((each) => valuesOf(each).includes(digest));
      groups.set(id, { first, others, keys: first.keys.filter((_, at) => isShared(valueAt(first, at))), isLoose });
    }
  }
  return [...groups.values()].filter(({ keys }) => keys.length > 0);
}

/** The best object to pull from: one that a controller writes, else one that is a source already, else the oldest. */
function bestSource(holders: Held[]): Held {
  const rank = (held: Held) => !isByHand(held) ? 0 : held.sharing?.isSource ? 1 : held.keeper === "nobody" ? 2 : 3;
  return holders.reduce((best, each) => (rank(each) - rank(best) || each.writtenAt - best.writtenAt) < 0 ? each : best);
}

/** The keys in which the value differs, or is on one side only. */
function differences(a: Held, b: Held): string[] {
  return [...new Set([...a.keys, ...b.keys])].sort().filter((key) => digestOf(a, key) !== digestOf(b, key));
}

/**
 * Finds the drifted copies among objects of one name. The name alone proves nothing, since each namespace may have a
 * value of its own. The evidence is an equal majority, shared values, or a controller's metadata on a manual clone.
 */
function driftIn(family: Held[]): Group | undefined {
  const variants = [...Map.groupBy(family, signature).values()].map((alike) => ({ alike, first: bestSource(alike) }));
  const [filled, alsoFilled] = variants.filter(({ first }) => !isByHand(first));
  const { alike, first } = filled && !alsoFilled ? filled : variants.reduce((best, each) => {
    const lead = each.alike.length - best.alike.length || each.first.writtenAt - best.first.writtenAt;
    return lead > 0 ? each : best;
  });
  const areFew = family.length <= 2 * alike.length;
  const others = family.filter((each) => {
    const isLongIn = (key: string) => isLong(digestOf(first, key)) || isLong(digestOf(each, key));
    const differing = isByHand(each) ? differences(first, each).filter(isLongIn).length : 0;
    if (differing === 0) return false;
    const hasSameKeys = each.keys.join() === first.keys.join();
    if (each.keeper === "clone" && !isByHand(first) && !alsoFilled) return hasSameKeys;
    const shared = first.keys.filter((key, at) =>
      counts(first, key) && isLong(digestAt(first, at)) && digestAt(first, at) === digestOf(each, key)
    );
    const isMostlySame = shared.length >= differing;
    return areFew && (alike.length > 1 ? hasSameKeys || isMostlySame : isMostlySame && first.kind === SECRET.kind);
  });
  if (others.length === 0) return undefined;
  // Short values cause no finding. A finding still lists their keys, since its fix overwrites them too.
  return { first, others, keys: [...new Set(others.flatMap((each) => differences(first, each)))].sort() };
}

/** A mirror may have fewer keys than its source, and keys of its own, so only those that both have are compared. */
function laggingMirrors(all: Held[]): Group[] {
  const bySource = Map.groupBy(
    all.filter(({ sharing }) => sharing?.source),
    ({ kind, sharing }) => keyOf({ kind, namespace: "", name: "", ...sharing?.source }),
  );
  return all.flatMap((first) => {
    const lagsIn = (mirror: Held) =>
      differences(first, mirror).filter((key) =>
        first.keys.includes(key) && mirror.keys.includes(key) && (first.sharing?.keys?.matches(key) ?? true)
      );
    const others = bySource.get(keyOf(first))?.filter((mirror) => lagsIn(mirror).length > 0) ?? [];
    return others.length === 0 ? [] : [{ first, others, keys: [...new Set(others.flatMap(lagsIn))].sort() }];
  });
}
