// Tells what manifests set off from what keywake would do anyway. A dry run settles on the cluster as it is, is given
// the manifests as watch events, and settles again.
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
  /** All that a plan may note after the apply, whatever its cause. */
  notable: Reported[];
  /** The condition was not there before the apply. */
  isNew(condition: Reported): boolean;
  /** The condition is new, or is about an object that gets another value. */
  concerns(condition: Reported): boolean;
  /** By this condition a workload follows its source, and it did not before the apply. */
  beginsToFollow(condition: Reported): boolean;
  /** When a Secret or ConfigMap gets another value, if it does. */
  changesAt(ref: Ref | undefined): "once" | "itsTurn" | undefined;
}

const idOf = (change: PlannedChange) => JSON.stringify(change);
const sayingOf = ({ object, source, state, reason, message }: Reported) =>
  JSON.stringify([keyOf(object), source && keyOf(source), state, reason, message]);
const linkOf = ({ object, source }: Reported) => `${keyOf(object)} ${source && keyOf(source)}`;
const follows = ({ controller, source, advisory, reason }: Reported) =>
  controller === "workload" && source !== undefined && advisory !== "unmanaged" && reason !== "NextJob";

export class Rehearsal {
  readonly foresight = new Foresight();
  readonly run: DryRun;
  /** Each change that was made, and whether that was after the apply. The others are postponed. */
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
    // From the first version to the last, since a pull target's placeholder is written over again.
    const versions = new Map<string, [first: unknown, last: unknown]>();
    api.onWrite = (key, before, after) => versions.set(key, [(versions.get(key) ?? [before])[0], after]);
    this.foresight.hasApplied = true;
    // No controller runs in between, so they find all the manifests at once.
    const stored = edits.map((edit) => {
      const stored = api.put(edit.kind, edit.ref, edit.before, edit.after);
      for (const informer of manager.informers.holding(edit.kind)) informer.deliver(stored);
      return { ...edit, stored };
    });
    const after = await run.settle();

    const written = new Set([...versions].filter(([, pair]) => !hasSameData(...pair)).map(([key]) => key));
    const below = withDependents(written, run.conditions);
    // A change that was waiting already is the manifests' too, if it now brings their value.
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
