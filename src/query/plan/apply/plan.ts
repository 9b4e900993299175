// What applying manifests would set off.
import { describe, keyOf, type Ref } from "../../../api/ref.ts";
import { GROUP } from "../../../api/resources/resource.ts";
import { SECRET_TEMPLATE } from "../../../api/resources/secret_template.ts";
import type { ServerApi } from "../../../kube/server_api.ts";
import { isMirrorable } from "../../items.ts";
import type { PlannedChange } from "../changes.ts";
import type { DryRunOptions } from "../dry_run.ts";
import { exposureNotes, notesOf, type PlanNote } from "../notes.ts";
import { byObject, flagsFor, type Plan } from "../plan.ts";
import { type Edits, editsFor } from "./edits.ts";
import { issueIn, type Manifest, type ManifestIssue } from "./manifest.ts";
import { inOrder } from "./order.ts";
import { isWorkload, podRestarts, type Restart, restartsOf } from "./restarts.ts";
import { ApplyDryRun, type SetOff } from "./set_off.ts";

type Unforeseen = Ref & Partial<ManifestIssue> & { message: string };

/** `changes`, `notes` and `flags` have only what concerns the manifests. */
export interface ApplyPlan extends Plan {
  /** `Invalid`: there are `errors`. `Unknown`: something is `unforeseen`, whether or not there are changes too. */
  verdict: "Nothing" | "Changes" | "Unknown" | "Invalid";
  restarts: Restart[];
  /** The workloads that read an object which changes, and that nobody restarts. */
  leftBehind: (Ref & { source?: Ref; message?: string })[];
  unforeseen: Unforeseen[];
  /** What the API server or keywake would reject. */
  errors: ManifestIssue[];
  /** What keywake would do without the manifests. */
  anyway: PlannedChange[];
}

export interface ApplyOptions extends DryRunOptions {
  api: ServerApi;
  manifests: Manifest[];
  /** For the manifests that name none. */
  namespace: string;
}

const REJECTED = ["InvalidAnnotation", "InvalidSpec", "InvalidTemplate"];

export async function planApply(options: ApplyOptions): Promise<ApplyPlan> {
  const applyRun = new ApplyDryRun(options);
  const { run } = applyRun;
  try {
    await run.start();
    await run.settle();
    const edits = await editsFor(run, options.api, options.manifests, options.namespace);
    const setOff = await applyRun.apply(edits.edits);
    const restarts = [...edits.pods.flatMap(podRestarts), ...restartsOf(applyRun, setOff)];
    const { notes, rejections } = await notesFor(applyRun, setOff, edits, restarts);
    const errors = [...edits.errors, ...rejections];
    const ends = looseEnds(applyRun, setOff);
    const unforeseen = [
      ...edits.unforeseen,
      ...races(applyRun, setOff, edits, restarts),
      ...[...ends.values()].sort(byObject),
    ];
    const isQuiet = setOff.changes.length + restarts.length === 0 &&
      notesOf(setOff.notable.filter(setOff.isNew)).every(({ state }) => state === "Current");
    return {
      verdict: errors.length > 0 ? "Invalid" : unforeseen.length > 0 ? "Unknown" : isQuiet ? "Nothing" : "Changes",
      changes: setOff.changes.sort(byObject),
      leftBehind: leftBehind(applyRun, setOff, restarts),
      restarts: await inOrder(applyRun, restarts),
      unforeseen,
      errors,
      notes: notes.filter((note) => !(note.state === "Pending" && ends.has(keyOf(note)))),
      flags: flagsFor(notes, options.settings),
      anyway: setOff.anyway.sort(byObject),
    };
  } finally {
    run.stop();
  }
}

/** A mistake is a rejection if the apply introduces it, and only a note if the cluster has it already. */
async function notesFor({ run, foresight }: ApplyDryRun, setOff: SetOff, { manifests }: Edits, restarts: Restart[]) {
  const located = ({ kind, namespace, name, message = "" }: PlanNote) => {
    const ref = { kind, namespace, name };
    const manifest = manifests.get(keyOf(ref));
    return manifest && issueIn(manifest, ref, message, pathNamedIn(message, manifest));
  };
  const rejections = notesOf(setOff.notable.filter(setOff.isNew)).filter(({ reason = "" }) => REJECTED.includes(reason))
    .flatMap((note) => located(note) ?? []);
  const said = new Set([
    ...rejections.map((each) => `${keyOf(each)} ${each.message}`),
    ...restarts.map((each) => `${keyOf(each)} ${each.waitsFor}`),
  ]);
  const notes = [
    ...notesOf(setOff.notable.filter((each) => setOff.concerns(each) || manifests.has(keyOf(each.object)))),
    ...(await exposureNotes(run.manager)).filter(({ source }) => setOff.changesAt(source)),
    ...[...foresight.probed.values()].flatMap(({ object, controller, assumption: message }): PlanNote[] =>
      message ? [{ controller, ...object, state: "Current", reason: "Assumed", message }] : []
    ),
  ].filter((note) => !said.has(`${keyOf(note)} ${note.message}`));
  return { notes: notes.map((note) => ({ ...note, ...located(note) })).sort(byObject), rejections };
}

/** A message about an annotation or a spec begins with its key or its field. */
function pathNamedIn(message: string, { body }: Manifest): (string | number)[] {
  const [word = ""] = /^[-\w./]*\w/.exec(message) ?? [];
  if (word.startsWith("spec.")) return word.split(".").map((step) => /^\d+$/.test(step) ? Number(step) : step);
  return Object.hasOwn(Object(Object(body.metadata).annotations), word) ? ["metadata", "annotations", word] : [];
}

function leftBehind({ run }: ApplyDryRun, { changesAt, stored }: SetOff, restarts: Restart[]): ApplyPlan["leftBehind"] {
  const moving = new Set([...restarts, ...stored.filter(({ before }) => !before).map(({ ref }) => ref)].map(keyOf));
  return run.conditions.filter(({ object, source, advisory, reason }) =>
    changesAt(source) && !moving.has(keyOf(object)) && isWorkload(run.manager.informers.find(object)) &&
    (reason === "InvalidAnnotation" || (advisory === "unmanaged" && reason !== "Observing"))
  ).map(({ object, source, message }) => ({ ...object, source, message })).sort(byObject);
}

/** Workloads that opt in during the same apply that changes their source. keywake may see either write first. */
function races({ run }: ApplyDryRun, setOff: SetOff, { edits, manifests }: Edits, restarts: Restart[]): Unforeseen[] {
  const settled = new Set([...restarts, ...edits.filter(({ before }) => !before).map(({ ref }) => ref)].map(keyOf));
  return run.conditions.filter(setOff.beginsToFollow).flatMap(({ object, source }) => {
    const manifest = manifests.get(keyOf(object));
    if (!manifest || !source || !setOff.changesAt(source) || settled.has(keyOf(object))) return [];
    const message = `It begins to follow ${describe(source)} in the apply that changes that. It restarts if keywake ` +
      "sees its manifest first, and else its pods keep the old value; apply its manifest beforehand";
    return issueIn(manifest, object, message, ["metadata", "annotations"]);
  });
}

/** The objects at which the plan has to stop, because the next step needs something that a dry run does not do. */
function looseEnds({ run, run: { manager: { informers } }, foresight }: ApplyDryRun, setOff: SetOff) {
  const ends = new Map<string, Unforeseen>();
  const add = (object: Ref, why = "") => ends.set(keyOf(object), { ...object, message: `${why}. The plan ends there` });
  for (const { object, assumption } of foresight.probed.values()) {
    if (!assumption) add(object, "What follows depends on a check that only a running keywake makes");
  }
  for (const { object, source, state, reason, message } of run.conditions.filter(setOff.concerns)) {
    // The controllers of these kinds report their postponed changes themselves.
    if (isMirrorable(object) || object.kind === SECRET_TEMPLATE.kind || isWorkload(informers.find(object))) continue;
    if (state === "Pending" && informers.named(object.kind)?.kind.group === GROUP) add(object, message);
    else if (source && setOff.changesAt(source) === "itsTurn" && reason !== "NextJob") {
      add(object, `It follows ${describe(source)}, which changes only in its turn`);
    }
  }
  return ends;
}
