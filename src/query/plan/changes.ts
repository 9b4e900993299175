import { keyOf, type Ref } from "../../api/ref.ts";
import type { ChangeSummary } from "../../runtime/result.ts";

export interface PlannedChange extends Ref, Omit<ChangeSummary, "object"> {
  controller: string;
}

/** Collects what the controllers do in a dry run, and what they would do once time has passed and pods are ready. */
export class PlannedChanges {
  /** Keyed by their whole content, so that an object keeps each of its changes, and a repeated one counts once. */
  readonly #applied = new Map<string, PlannedChange>();
  /** By controller and queue key, from that key's last result. */
  readonly #postponed = new Map<string, PlannedChange[]>();

  get count(): number {
    return this.#applied.size;
  }

  apply(controller: string, change: ChangeSummary): void {
    const planned = plannedBy(controller, change);
    this.#applied.set(JSON.stringify(planned), planned);
  }

  postpone(controller: string, key: string, changes: ChangeSummary[] = []): void {
    if (changes.length === 0) this.#postponed.delete(`${controller} ${key}`);
    else this.#postponed.set(`${controller} ${key}`, changes.map((change) => plannedBy(controller, change)));
  }

  /** All changes, and the conditions except those that only announce a postponed change. */
  finish<T extends { object: Ref; awaitsChange?: boolean }>(all: T[]): { changes: PlannedChange[]; conditions: T[] } {
    const postponed = [...this.#postponed.values()].flat();
    const objects = new Set(postponed.map(keyOf));
    return {
      changes: withOneRestartEach([...this.#applied.values(), ...postponed]),
      conditions: all.filter(({ object, awaitsChange }) => !(awaitsChange && objects.has(keyOf(object)))),
    };
  }
}

/**
 * Merges a workload's restarts into one. A dry run has no debounce, so it may restart a workload once for each copy
 * that the workload reads; `keywake run` restarts it once.
 */
function withOneRestartEach(changes: PlannedChange[]): PlannedChange[] {
  const groups = Map.groupBy(changes, (change) => change.action === "restart" ? keyOf(change) : change);
  return [...groups.values()].map((same) =>
    same.reduce((first, { detail }) => ({ ...first, detail: `${first.detail}; ${detail}` }))
  );
}

export function plannedBy(controller: string, { action, object, source, detail }: ChangeSummary): PlannedChange {
  const { kind, namespace, name } = object;
  return { controller, action, kind, namespace, name, source, detail };
}
