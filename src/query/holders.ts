// Which of a source's values each of its copies holds.
import type { Ref } from "../api/ref.ts";
import { isStranger } from "../model/following.ts";
import { lineageOf } from "../model/lineage.ts";
import { contentDigest } from "../model/rotation/records.ts";
import type { Stage } from "../model/staging/staging.ts";
import { stagedCopyAt } from "../model/staging/supply.ts";
import { withContent } from "../model/step.ts";
import type { Fingerprint } from "../runtime/cache/fingerprint.ts";
import type { Manager } from "../runtime/manager.ts";
import { TimeSlice } from "../time.ts";
import type { Holders } from "./description_schema.ts";
import type { Recorded } from "./history.ts";
import { compare, holdsData } from "./items.ts";
import type { Item } from "./schema.ts";

type Holding = Pick<Holders, "holds" | "revision">;

const IN_ORDER: Holders["holds"][] = ["Present", "LastGood", "Earlier", "Unknown"];
/** Yield to reconciles this often, in milliseconds. */
const TIME_SLICE = 5;

/** `dependents` are those of the source's trace. A copy holds the present value only if that trace says so. */
export async function holdersOf(
  manager: Manager,
  source: Ref,
  { key, rotations, rotation }: Recorded,
  stage: Stage | undefined,
  dependents: Item[],
  most: number,
): Promise<Holders[]> {
  function revisionOf(content: Fingerprint): number | undefined {
    const digest = key && contentDigest(source, content, key);
    return rotations.find((each) => each.digest === digest)?.number;
  }
  const lastGood = stage?.lastGood && revisionOf(stage.lastGood.content);

  async function holdingOf(copy: Item): Promise<Holding> {
    if (copy.state === "Current") return { holds: "Present", revision: rotation?.number };
    const staged = await stagedCopyAt(manager, copy);
    if (staged?.shareIn(source)?.side === "lastGood" && !staged.lags) return { holds: "LastGood", revision: lastGood };
    // Only real copies get a revision. Otherwise a tenant could test guesses at a value with a fake copy.
    const [link] = lineageOf(manager).between(copy, source);
    const revision = link && !isStranger(manager, copy, source)
      ? revisionOf((await withContent(manager, link)).content)
      : undefined;
    return revision === undefined || revision === rotation?.number
      ? { holds: "Unknown" }
      : { holds: revision === lastGood ? "LastGood" : "Earlier", revision };
  }

  const groups = new Map<string, Holders>();
  const slice = new TimeSlice(manager.clock, TIME_SLICE);
  for (const copy of dependents.filter(holdsData).sort((a, b) => compare(a.namespace, b.namespace))) {
    const holding = await holdingOf(copy);
    const id = `${holding.holds} ${holding.revision}`;
    const group = groups.get(id) ?? { ...holding, count: 0, members: [] };
    groups.set(id, group);
    if (group.count++ < most) group.members.push({ kind: copy.kind, namespace: copy.namespace, name: copy.name });
    if (slice.over) await slice.yield();
  }
  return [...groups.values()].sort((a, b) =>
    IN_ORDER.indexOf(a.holds) - IN_ORDER.indexOf(b.holds) || (b.revision ?? 0) - (a.revision ?? 0)
  );
}
