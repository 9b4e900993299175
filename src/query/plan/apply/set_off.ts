// Separates the manifests' effects from what keywake would do anyway. A dry run converges on the cluster as it is,
// receives the manifests as watch events, and converges again.
import { keyOf, type Ref } from "../../../api/ref.ts";
import type { Json } from "../../../kube/api.ts";
import { hasSameData } from "../../../kube/dry_run_api.ts";
import type { Change } from "../../../runtime/result.ts";
import { holdsData } from "../../items.ts";
import { plannedBy, type PlannedChange } from "../changes.ts";
import { DryRun, type DryRunOptions, type Reported } from "../dry_run.ts";
import type { Edit } from "./edits.ts";
import { Foresight } from "./foresight.ts";

export interface SetOff {
  changes: PlannedChange[];
  anyway: PlannedChange[];
  /** The changes by which keywake reports a restart that it leaves to something else. */
  announced: Change[];
  /** The edits, with their objects as the API server would store them. */
  stored: (Edit & { stored: Json })[];
  /** Every condition after the apply, whether or not the manifests caused it. */
  notable: Reported[];
  /** The condition was not there before the apply. */
  isNew(condition: Reported): boolean;
  /** The condition is new, or is about an object that gets another value. */
  concerns(condition: Reported): boolean;
  /** The condition shows a workload following a source that it did not follow before the apply. */
  beginsToFollow(condition: Reported): boolean;
  /** When a Secret or ConfigMap gets a new value, if it does: at once, or in its turn of a staged rotation. */
  changesAt(ref: Ref | undefined): "once" | "itsTurn" | undefined;
}

const idOf = (change: PlannedChange) => JSON.stringify(change);
const sayingOf = ({ object, source, state, reason, message }: Reported) =>
  JSON.stringify([keyOf(object), source && keyOf(source), state, reason, message]);
const linkOf = ({ object, source }: Reported) => `${keyOf(object)} ${source && keyOf(source)}`;
const follows = ({ controller, source, advisory, reason }: Reported) =>
  controller === "workload" && source !== undefined && advisory !== "unmanaged" && reason !== "NextJob";

export class ApplyDryRun {
  readonly foresight = new Foresight();
  readonly run: DryRun;
  /**
   * For each change that the run has made, whether that was after the apply. A change that is not here is postponed.
   */
  readonly #made = new Map<string, boolean>();
  readonly #announced: Change[] = [];

  constructor(options: DryRunOptions) {
    const { foresight } = this;
    this.run = new DryRun({ ...options, controllers: options.controllers.map((each) => foresight.around(each)) }, {
      decided: (_, key, result) => foresight.decided(key, result),
      applied: (controller, change) => {
        this.#made.set(idOf(plannedBy(controller, change)), foresight.hasApplied);
        if (foresight.hasApplied && change.event?.reason === "WouldRestart") this.#announced.push(change);
      },
    });
  }

  async apply(edits: Edit[]): Promise<SetOff> {
    const { run, run: { api, manager } } = this;
    const { changes: anyway } = await run.settle();
    const [planned, said] = [new Set(anyway.map(idOf)), new Set(run.conditions.map(sayingOf))];
    const followed = new Set(run.conditions.filter(follows).map(linkOf));
    // Compare each object's first and last version only. A manifest's placeholder in a pull target is overwritten
    // again.
    const versions = new Map<string, [first: unknown, last: unknown]>();
    api.onWrite = (key, before, after) => versions.set(key, [(versions.get(key) ?? [before])[0], after]);
    this.foresight.hasApplied = true;
    // This loop is synchronous, so the controllers see all the manifests at once.
    const stored = edits.map((edit) => {
      const stored = api.put(edit.kind, edit.ref, edit.before, edit.after);
      for (const informer of manager.informers.holding(edit.kind)) informer.deliver(stored);
      return { ...edit, stored };
    });
    const after = await run.settle();

    const written = new Set([...versions].filter(([, pair]) => !hasSameData(...pair)).map(([key]) => key));
    const below = withDependents(written, run.conditions);
    // A change that was postponed before the apply counts too, if it now carries the manifests' value.
    const theirs = after.changes.filter((change) =>
      this.#made.get(idOf(change)) ?? (!planned.has(idOf(change)) || below.has(keyOf(change)))
    );
    // A new copy may be made before its source has settled, and is then written twice.
    const created = new Set(theirs.filter(({ action }) => action === "create").map(keyOf));
    const changes = theirs.filter((change) =>
      !(change.action === "update" && created.has(keyOf(change)) && this.#made.has(idOf(change)))
    );
    const postponed = new Set(changes.filter((change) => !this.#made.has(idOf(change))).map(keyOf));
    const changesAt: SetOff["changesAt"] = (ref) => {
      if (ref === undefined || !holdsData(ref)) return undefined;
      return written.has(keyOf(ref)) ? "once" : postponed.has(keyOf(ref)) ? "itsTurn" : undefined;
    };
    const isNew = (condition: Reported) => !said.has(sayingOf(condition));
    const concerns = (each: Reported) => isNew(each) || changesAt(each.source ?? each.object) !== undefined;
    return {
      changes,
      anyway,
      announced: this.#announced,
      stored,
      notable: after.conditions,
      isNew,
      concerns,
      beginsToFollow: (condition) => follows(condition) && !followed.has(linkOf(condition)),
      changesAt,
    };
  }
}

function withDependents(keys: Set<string>, conditions: Reported[]): Set<string> {
  const bySource = Map.groupBy(conditions, ({ source }) => source && keyOf(source));
  const all = new Set(keys);
  for (const key of all) for (const { object } of bySource.get(key) ?? []) all.add(keyOf(object));
  return all;
}
