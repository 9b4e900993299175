// The order of an apply's restarts, as the workload controller gives it.
import { PREFIX } from "../../../api/annotations/field.ts";
import { formatDuration } from "../../../api/duration.ts";
import { DATA_KINDS } from "../../../api/kinds/core.ts";
import { keyOf } from "../../../api/ref.ts";
import { patchWrite } from "../../../kube/api.ts";
import type { Restart } from "./restarts.ts";
import type { ApplyDryRun } from "./set_off.ts";

const HOLDING_ANNOTATIONS = [`${PREFIX}hold`, `${PREFIX}restart-window`];

/**
 * Sorts the restarts: the apply's own rollouts, those that need no slot, then stage by stage, and last those that wait.
 * Call this last, since it may change objects in the dry run.
 */
export async function inOrder(applyRun: ApplyDryRun, restarts: Restart[]): Promise<Restart[]> {
  const placesNow = () =>
    applyRun.foresight.places.map((place, at) => [keyOf(place.object), { ...place, at }] as const);
  let places = new Map(placesNow());
  if (restarts.some((each) => each.by === "keywake" && each.waitsFor && !places.has(keyOf(each)))) {
    await removeHolds(applyRun);
    places = new Map([...placesNow(), ...places]);
  }
  return restarts.map((restart) => {
    const { stage, slots, at = 0 } = restart.by === "keywake" && places.get(keyOf(restart)) || {};
    const rank = restart.by !== "keywake" ? -1 : stage ?? (restart.waitsFor ? Number.MAX_SAFE_INTEGER : 0);
    const worded = slots?.map((slot) => ({ ...slot, soak: formatDuration(slot.soak) }));
    return { restart: { ...restart, stage, slots: worded }, rank, at };
  }).sort((a, b) => a.rank - b.rank || a.at - b.at).map(({ restart }) => restart);
}

/**
 * Removes `hold` and `restart-window` in the dry run, since a source that waits for either has no restart order yet.
 */
async function removeHolds({ run }: ApplyDryRun): Promise<void> {
  for (const kind of DATA_KINDS) {
    for (const { metadata } of [...run.manager.informers.of(kind).store.all()]) {
      const holds = Object.keys(metadata.annotations).filter((key) => HOLDING_ANNOTATIONS.includes(key.toLowerCase()));
      if (holds.length === 0) continue;
      const annotations = Object.fromEntries(holds.map((key) => [key, null]));
      await run.manager.write(patchWrite(kind, metadata, { metadata: { annotations } }));
    }
  }
  await run.settle();
}
