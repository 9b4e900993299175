import { keyOf, type Ref } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import { compare } from "../items.ts";
import type { PlannedChange } from "./changes.ts";
import { DryRun, type DryRunOptions } from "./dry_run.ts";
import { reloaderNotes } from "./meta_info.ts";
import { mergeMirrorKinds, unmirroredKinds } from "./mirror_kinds.ts";
import { knativeNeeds, kubedNeeds, unservedKinds } from "./needs.ts";
import { exposureNotes, notesOf, type PlanNote, protectionNotes } from "./notes.ts";

export interface Plan {
  changes: PlannedChange[];
  /** Clashes, annotations that are invalid, unsupported or different, and whatever else would be left waiting. */
  notes: PlanNote[];
  /** What the notes ask to add to the command line. */
  flags: string[];
}

export interface PlanOptions extends DryRunOptions {
  /** Where the Reloader runs whose options to show. */
  reloaderNamespace?: string;
}

/** What the controllers would do about the cluster as it is. */
export async function plan(options: PlanOptions): Promise<Plan> {
  const { api, settings, reloaderNamespace } = options;
  const run = new DryRun(options);
  const { manager } = run;
  try {
    await run.start();
    const { changes, conditions } = await run.settle();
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
    return { changes: changes.sort(byObject), notes, flags: flagsFor(notes, settings) };
  } finally {
    run.stop();
  }
}

/** The flags that the notes ask for, each once. */
export function flagsFor(notes: PlanNote[], settings: Settings): string[] {
  return mergeMirrorKinds([...new Set(notes.flatMap(({ flags = [] }) => flags))], settings).sort();
}

export function byObject(a: Ref, b: Ref): number {
  return compare(keyOf(a), keyOf(b));
}
