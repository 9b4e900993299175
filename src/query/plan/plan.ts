import { keyOf, type Ref } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import { messageOf, UserError } from "../../errors.ts";
import type { Api } from "../../kube/api.ts";
import { DryRunApi } from "../../kube/dry_run_api.ts";
import type { ControllerDefinition } from "../../runtime/reconciler.ts";
import { Manager } from "../../runtime/manager.ts";
import type { Change } from "../../runtime/result.ts";
import { startReading } from "../start.ts";
import { LeaderLease } from "../../runtime/leader/lease.ts";
import { laterRestarts } from "./later_restarts.ts";
import { notesOf, type PlanNote } from "./notes.ts";
import { unsupportedKinds } from "./unsupported.ts";

export interface PlannedChange extends Ref {
  controller: string;
  action: Change["action"];
  source?: Ref | undefined;
  detail: string;
}

export interface Plan {
  changes: PlannedChange[];
  /** Clashes, annotations that are invalid, unsupported or different, and whatever else would be left waiting. */
  notes: PlanNote[];
}

export interface PlanOptions {
  api: Api;
  settings: Settings;
  controllers: readonly ControllerDefinition[];
  onProgress?(text: string): void;
}

/** Runs the real controllers against a dryRun of the cluster until they have nothing left to do. */
export async function plan({ api, settings, controllers, onProgress }: PlanOptions): Promise<Plan> {
  const changes = new Map<string, PlannedChange>();
  const dryRun = new DryRunApi(api);
  const manager = new Manager({
    api: dryRun,
    // What these two only put off is part of the plan.
    settings: { ...settings, restartDebounce: 0, deleteGrace: 0 },
    controllers,
    dryRun: true,
    applied: (controller, { action, object, source, detail }) => {
      changes.set(`${action} ${keyOf(object)}`, { controller, action, ...object, source, detail });
    },
  });
  const ticker = setInterval(() => {
    const waiting = manager.controllers.reduce((sum, { queue }) => sum + queue.depth, 0);
    const { syncing } = manager;
    onProgress?.(
      syncing.length > 0 ? `Reading ${syncing.join(", ")}` : `${changes.size} changes so far, ${waiting} objects to go`,
    );
  }, 250);
  try {
    await startReading(manager, settings);
    manager.lead(new LeaderLease(manager.clock));
    await manager.until(() => !manager.busy);
    for (const [key, error] of [...dryRun.unread, ...manager.controllers.flatMap(({ worker }) => [...worker.errors])]) {
      throw new UserError(`Cannot plan for ${key}: ${messageOf(error)}`);
    }
    const reported = notesOf(
      manager.controllers.flatMap(({ name, reports }) =>
        reports.all().map((condition) => ({ ...condition, controller: name }))
      ),
    );
    const { restarts, notes } = laterRestarts([...reported, ...await unsupportedKinds(api, settings)]);
    for (const restart of restarts) changes.set(`restart ${keyOf(restart)}`, restart);
    return { changes: [...changes.values()].sort(byPlace), notes: notes.sort(byPlace) };
  } finally {
    clearInterval(ticker);
    manager.stop();
  }
}

function byPlace(a: Ref, b: Ref): number {
  return keyOf(a) < keyOf(b) ? -1 : Number(keyOf(a) > keyOf(b));
}
