import { keyOf, type Ref } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import { messageOf, UserError } from "../../errors.ts";
import type { Api } from "../../kube/api.ts";
import { DryRunApi } from "../../kube/dry_run_api.ts";
import { LeaderLease } from "../../runtime/leader/lease.ts";
import { Manager } from "../../runtime/manager.ts";
import type { ControllerDefinition } from "../../runtime/reconciler.ts";
import { compare } from "../items.ts";
import { startReading } from "../start.ts";
import { type PlannedChange, PlannedChanges } from "./changes.ts";
import { reloaderNotes } from "./meta_info.ts";
import { unmirroredKinds, withOneMirrorKinds } from "./mirror_kinds.ts";
import { knativeNeeds, kubedNeeds, unservedKinds } from "./needs.ts";
import { exposureNotes, notesOf, type PlanNote, protectionNotes } from "./notes.ts";

const PROGRESS_INTERVAL = 250;

export interface Plan {
  changes: PlannedChange[];
  /** Clashes, annotations that are invalid, unsupported or different, and whatever else would be left waiting. */
  notes: PlanNote[];
  /** What the notes ask to add to the command line. */
  flags: string[];
}

export interface PlanOptions {
  api: Api;
  settings: Settings;
  controllers: readonly ControllerDefinition[];
  /** Where the Reloader runs whose options to show. */
  reloaderNamespace?: string;
  onProgress?(text: string): void;
}

/** Runs the real controllers in a manager of their own, with writes kept in memory, until they have nothing left to do. */
export async function plan({ api, settings, controllers, reloaderNamespace, onProgress }: PlanOptions): Promise<Plan> {
  const planned = new PlannedChanges();
  const dryRun = new DryRunApi(api);
  const manager = new Manager({
    api: dryRun,
    // These two settings only delay changes, and a plan shows those changes too.
    settings: { ...settings, restartDebounce: 0, deleteGrace: 0 },
    controllers,
    dryRun: true,
    decided: (controller, key, { postponed }) => planned.postpone(controller, key, postponed),
    applied: (controller, change) => planned.apply(controller, change),
  });
  let cancelProgress = manager.clock.after(PROGRESS_INTERVAL, function showProgress() {
    cancelProgress = manager.clock.after(PROGRESS_INTERVAL, showProgress);
    const waiting = manager.controllers.reduce((sum, { queue }) => sum + queue.depth, 0);
    const reading = manager.syncing.join(", ");
    onProgress?.(reading ? `Reading ${reading}` : `${planned.count} changes so far, ${waiting} objects to go`);
  });
  try {
    await startReading(manager);
    manager.lead(new LeaderLease(manager.clock));
    // A planned change can start a cache, such as that of ServiceAccounts, which then brings more work.
    const isListing = () =>
      manager.informers.all().some(({ watchers }) => watchers.some(({ status }) => status === "syncing"));
    await manager.until(() => !manager.busy && !isListing());
    for (const [key, error] of [...dryRun.unread, ...manager.controllers.flatMap(({ worker }) => [...worker.errors])]) {
      throw new UserError(`Cannot plan for ${key}: ${messageOf(error)}`);
    }
    const { changes, conditions } = planned.finish(
      manager.controllers.flatMap(({ name, reports }) => reports.all().map((each) => ({ ...each, controller: name }))),
    );
    const notes = [
      notesOf(conditions),
      await exposureNotes(manager),
      protectionNotes(manager),
      kubedNeeds(manager),
      await knativeNeeds(api, settings),
      unservedKinds(manager),
      await unmirroredKinds(api, settings),
      await reloaderNotes(api, settings, reloaderNamespace),
    ].flat().sort(byObject);
    return {
      changes: changes.sort(byObject),
      notes,
      flags: withOneMirrorKinds([...new Set(notes.flatMap(({ flags = [] }) => flags))]).sort(),
    };
  } finally {
    cancelProgress();
    manager.stop();
  }
}

function byObject(a: Ref, b: Ref): number {
  return compare(keyOf(a), keyOf(b));
}
