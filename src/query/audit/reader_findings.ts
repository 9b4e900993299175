// What is wrong between one reader and one object that it names.
import { isObjectName } from "../../api/names.ts";
import type { Ref } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import { idOf, restartCommand } from "../../model/workload/consumer.ts";
import type { Content } from "./content.ts";
import { type Reader, usesBy } from "./readers.ts";
import { whyNotRestarted } from "./restarters.ts";
import { type Finding, timestampAt } from "./schema.ts";
import { type Staleness, stalenessOf } from "./staleness.ts";
import { isFixed, keysRead } from "./uses.ts";

const named = ({ kind, name }: Ref) => `${kind} ${name}`;

/** A missing optional reference is no finding. A missing pull Secret is one. */
export function missingObject(reader: Reader, object: Ref): Finding[] {
  const uses = usesBy(reader, idOf(object));
  const isNeeded = uses.some(({ required }) => required);
  if (!isNeeded && !uses.some(({ via }) => via === "pull")) return [];
  const message = `${isNeeded ? "needs" : "names the pull"} ${named(object)}, which does not exist`;
  return [{ type: "missing", objects: [object], readers: [reader.ref], message }];
}

export function missingKeys(reader: Reader, { ref, keys: present }: Content): Finding[] {
  const needed = usesBy(reader, idOf(ref)).flatMap(({ required, keys = [] }) => required ? keys : []);
  const keys = [...new Set(needed)].filter((key) => !present.includes(key)).sort();
  if (keys.length === 0) return [];
  const message = `needs the key ${listSome(keys)}, which ${named(ref)} does not have`;
  return [{ type: "missing", objects: [ref], keys, readers: [reader.ref], message }];
}

/** Groups the reader's stale pods into one finding for each kind of evidence. */
export function stalePods({ ref: reader, pods, proofs, following }: Reader, content: Content): Finding[] {
  const judged = pods.flatMap((pod) => {
    const staleness = stalenessOf(pod, content, proofs?.[idOf(content.ref)]);
    return staleness ? [{ ...staleness, pod: pod.name }] : [];
  });
  // The name comes from a pod's ownerReferences, which may hold any text, and the command will be pasted into a shell.
  const command = isObjectName(reader.name) && !following?.obstacle && restartCommand(reader);
  return [...Map.groupBy(judged, ({ evidence }) => evidence)].map(([evidence, alike]) => {
    const latest = alike.reduce((a, b) => (b.at ?? 0) > (a.at ?? 0) ? b : a);
    const keys = [...new Set(alike.flatMap(({ keys }) => keys))].sort();
    return {
      type: evidence === "created" ? "stale" : "possibly-stale",
      objects: [content.ref],
      keys,
      readers: [reader],
      pods: alike.map(({ pod }) => pod),
      at: latest.at === undefined ? undefined : timestampAt(latest.at),
      message: staleMessage({ ...latest, keys }, content.ref),
      fix: command ? [command] : undefined,
    };
  });
}

function staleMessage({ evidence, keys, manager }: Staleness, object: Ref): string {
  if (evidence === "created") return `started before the present ${named(object)} was created`;
  if (evidence === "removed") return `may predate the removal of ${listSome(keys, 3) || "a key"} from ${named(object)}`;
  const write = `the last write to ${listSome(keys, 3)} of ${named(object)}${manager ? `, by ${manager}` : ""}`;
  return evidence === "written" ? `may predate ${write}` : `may not have reread its files since ${write}`;
}

/**
 * Why the reader would keep an old value. Volumes are refreshed and immutable objects never change, so neither counts.
 */
export function whyLeftBehind({ uses: [template = []], following }: Reader, content: Content) {
  const id = idOf(content.ref);
  const holds = keysRead(template.filter((use) => use.id === id && isFixed(use)), content.keys).length > 0;
  return following && holds && !content.immutable ? whyNotRestarted(following, id, content.object) : undefined;
}
