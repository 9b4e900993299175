// The order of an apply's restarts, as the workload controller gives it.
import { PREFIX } from "../../../api/annotations/field.ts";
import { formatDuration } from "../../../api/duration.ts";
import { DATA_KINDS } from "../../../api/kinds/core.ts";
import { keyOf } from "../../../api/ref.ts";
import { patchWrite } from "../../../kube/api.ts";
import type { Restart } from "./restarts.ts";
import type { Rehearsal } from "./set_off.ts";

const GATES = [`${PREFIX}hold`, `${PREFIX}restart-window`];

/**
 * First what the apply rolls, then the restarts that need no slot, then stage by stage, and last the others that wait.
 * This spoils the dry run for any later question.
 */
export async function inOrder(rehearsal: Rehearsal, restarts: Restart[]): Promise<Restart[]> {
  const placesNow = () =>
    rehearsal.foresight.places.map((place, at) => [keyOf(place.object), { ...place, at }] as const);
  let places = new Map(placesNow());
  if (restarts.some((each) => each.by === "keywake" && each.waitsFor && !places.has(keyOf(each)))) {
    await openGates(rehearsal);
    places = new Map([...placesNow(), ...places]);
  }
  return restarts.map((restart) => {
    const { stage, slots, at = 0 } = restart.by === "keywake" && places.get(keyOf(restart)) || {};
    const rank = restart.by !== "keywake" ? -1 : stage ?? (restart.waitsFor ? Number.MAX_SAFE_INTEGER : 0);
    const worded = slots?.map((slot) => ({ ...slot, soak: formatDuration(slot.soak) }));
    return { restart: { ...restart, stage, slots: worded }, rank, at };
  }).sort((a, b) => a.rank - b.rank || a.at - b.at).map(({ restart }) => restart);
}

/** A source that is on hold or outside its window has no order yet. So those annotations are taken off, in memory. */
async function openGates({ run }: Rehearsal): Promise<void> {
  for (const kind of DATA_KINDS) {
    for (const { metadata } of [...run.manager.informers.of(kind).store.all()]) {
      const gates = Object.keys(metadata.annotations).filter((key) => GATES.includes(key.toLowerCase()));
      if (gates.length === 0) continue;
      const annotations = Object.fromEntries(gates.map((key) => [key, null]));
      await run.manager.write(patchWrite(kind, metadata, { metadata: { annotations } }));
    }
  }
  await run.settle();
}
