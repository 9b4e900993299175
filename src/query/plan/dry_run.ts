import type { Settings } from "../../api/settings.ts";
import { messageOf, UserError } from "../../errors.ts";
import type { Api } from "../../kube/api.ts";
import { DryRunApi } from "../../kube/dry_run_api.ts";
import { LeaderLease } from "../../runtime/leader/lease.ts";
import { Manager } from "../../runtime/manager.ts";
import type { ControllerDefinition } from "../../runtime/reconciler.ts";
import type { Change, ObjectCondition, Result } from "../../runtime/result.ts";
import { startReading } from "../start.ts";
import { type PlannedChange, PlannedChanges } from "./changes.ts";

const PROGRESS_INTERVAL = 250;

export interface DryRunOptions {
  api: Api;
  settings: Settings;
  controllers: readonly ControllerDefinition[];
  onProgress?(text: string): void;
}

interface Listeners {
  decided?(controller: string, key: string, result: Result): void;
  applied?(controller: string, change: Change): void;
}

export type Reported = ObjectCondition & { controller: string };

/** The real controllers in a manager of their own, with writes kept in memory. */
export class DryRun {
  readonly api: DryRunApi;
  readonly manager: Manager;
  readonly #planned = new PlannedChanges();
  #cancelProgress?: () => void;

  constructor(private readonly options: DryRunOptions, listeners: Listeners = {}) {
    this.api = new DryRunApi(options.api);
    this.manager = new Manager({
      api: this.api,
      // These two settings only delay changes, and a plan shows those changes too.
      settings: { ...options.settings, restartDebounce: 0, deleteGrace: 0 },
      controllers: options.controllers,
      dryRun: true,
      decided: (controller, key, result) => {
        this.#planned.postpone(controller, key, result.postponed);
        listeners.decided?.(controller, key, result);
      },
      applied: (controller, change) => {
        this.#planned.apply(controller, change);
        listeners.applied?.(controller, change);
      },
    });
  }

  async start(): Promise<void> {
    this.#showProgressSoon();
    await startReading(this.manager);
    this.manager.lead(new LeaderLease(this.manager.clock));
  }

  /** Waits until the controllers are idle. Returns the changes made or postponed, and the conditions. */
  async settle(): Promise<{ changes: PlannedChange[]; conditions: Reported[] }> {
    const { manager, manager: { controllers, informers } } = this;
    // A planned change can start a cache, such as that of ServiceAccounts, which then brings more work.
    await manager.until(() => !manager.busy && !informers.watchers.some(({ status }) => status === "syncing"));
    for (const [key, error] of [...this.api.unread, ...controllers.flatMap(({ worker }) => [...worker.errors])]) {
      throw new UserError(`Cannot plan for ${key}: ${messageOf(error)}`);
    }
    return this.#planned.finish(this.conditions);
  }

  get conditions(): Reported[] {
    return this.manager.controllers
      .flatMap(({ name, reports }) => reports.all().map((each) => ({ ...each, controller: name })));
  }

  stop(): void {
    this.#cancelProgress?.();
    this.manager.stop();
  }

  #showProgressSoon(): void {
    const { manager } = this;
    this.#cancelProgress = manager.clock.after(PROGRESS_INTERVAL, () => {
      this.#showProgressSoon();
      const waiting = manager.controllers.reduce((sum, { queue }) => sum + queue.depth, 0);
      const reading = manager.syncing.join(", ");
      const done = `${this.#planned.count} changes so far, ${waiting} objects to go`;
      this.options.onProgress?.(reading ? `Reading ${reading}` : done);
    });
  }
}
