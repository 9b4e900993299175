import { keyOf } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import type { PlanNote } from "./notes.ts";
import type { PlannedChange } from "./plan.ts";

/**
 * In a rehearsal no time passes and no pod gets ready, so a restart that waits for a pause to end or for its stage is
 * left as a note. `run` would make it, so it is one of the plan's changes.
 */
export function laterRestarts(all: PlanNote[]): { restarts: PlannedChange[]; notes: PlanNote[] } {
  const restarts: PlannedChange[] = [];
  const notes: PlanNote[] = [];
  for (const own of Map.groupBy(all, keyOf).values()) {
    const due = own.filter(({ reason }) => reason === "RestartDue");
    const staged = own.filter(({ reason }) => reason === "WaitingForSlot");
    const [first] = due;
    if (first === undefined || own.some(({ reason }) => reason === "RolloutStopped")) {
      notes.push(...own);
      continue;
    }
    const { controller, kind, namespace, name, source } = first;
    const changed = listSome(due.map(({ source }) => `${source?.kind} ${source?.name}`));
    const detail = `${changed} changed; ${staged.length > 0 ? "in a later stage" : "after a wait"}`;
    restarts.push({ controller, action: "restart", kind, namespace, name, source, detail });
    notes.push(...own.filter((note) => !due.includes(note) && !staged.includes(note)));
  }
  return { restarts, notes };
}
