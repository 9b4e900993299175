import { invalid } from "../../api/issue.ts";
import { dataKindNamed, NAMESPACE } from "../../api/kinds/core.ts";
import type { Metadata } from "../../api/object.ts";
import { describe, type Ref } from "../../api/ref.ts";
import { type Assignment, awaitsCertificate, type Sync, type Task } from "../../model/mirror/assign.ts";
import { planSync, type SyncContents } from "../../model/mirror/sync.ts";
import type { Source, Target } from "../../model/mirror/target.ts";
import { readNamespace } from "../../model/permission.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import {
  blocked,
  type Change,
  changing,
  issueConditions,
  type LiveRead,
  NOTHING,
  pending,
  type Result,
} from "../../runtime/result.ts";
import { keepChange, releaseChange, removalChange, syncChange } from "./changes.ts";
import { type ListedNamespaces, sourceConditions } from "./source.ts";

interface ObservedTarget extends Assignment {
  target: Target;
  task: Exclude<Task, Sync> | Sync & SyncContents;
  /** What the existing object holds, if it is a source, or a copy to remove that may hold someone else's keys. */
  content: Fingerprint | undefined;
  /** Set if the existing object pushes. */
  listed: ListedNamespaces | undefined;
  forbidden: string | undefined;
}

export type Observed = ObservedTarget | { ref: Ref; namespace: Metadata };

const FORBIDDEN_RETRY = 30_000;

export function decide(observed: Observed): Result {
  if ("namespace" in observed) {
    const { problems } = readNamespace(observed.namespace.annotations);
    return { changes: [], conditions: issueConditions(observed.ref, invalid(problems)) };
  }
  const { target: { ref, existing, settings }, grace, content, listed } = observed;
  const { changes, conditions, confirm, requeueAfter, final } = carryOut(observed);
  const issues = existing ? issueConditions(ref, existing.policy.issues()) : [];
  const asSource = existing && listed ? sourceConditions(existing, content, listed, settings) : [];
  // A namespace that was applied together with the source may not have reached the cache yet.
  const missing = listed?.missing[0];
  return {
    changes,
    conditions: [...conditions, ...observed.conditions, ...issues, ...asSource],
    confirm: missing === undefined ? confirm : [...confirm ?? [], namespaceRead(missing)],
    timers: grace && [grace.timer],
    requeueAfter: grace && grace.remaining > 0 ? grace.remaining : requeueAfter,
    final,
  };
}

function carryOut({ target, task, content, forbidden }: ObservedTarget): Result {
  const { ref: object, existing } = target;
  if (task.do === "sync") return sync(target, task);
  if (task.do === "nothing" || existing === undefined) return NOTHING;
  if (task.do === "keep") return making(keepChange(existing, task.from));
  if (task.do === "release") return making(releaseChange(existing));

  const { from: source, why } = task;
  if (forbidden !== undefined) {
    const condition = blocked(
      "SourceOutOfScope",
      `The copy stays, since it cannot be confirmed that ${why}: ${forbidden}`,
    );
    return { changes: [], conditions: [{ object, source, ...condition, warn: object }], requeueAfter: FORBIDDEN_RETRY };
  }
  const confirm = [{ kind: dataKindNamed(source.kind), object: source }, namespaceRead(object.namespace)];
  return heldForCertificate(target, task.source) ??
    { ...making(removalChange(existing, source, why, content)), confirm };
}

function sync(target: Target, task: Sync & SyncContents): Result {
  const { ref: object } = target;
  const { edit, condition } = planSync(object, task);
  if (edit) return heldForCertificate(target, task.source) ?? making(syncChange(object, task, edit), true);
  // What is wrong with the content of a source that pushes is reported once, on the source.
  const warns = condition && (task.role === "pull" || !["TypeNotMirrored", "NoKeys"].includes(condition.reason ?? ""));
  return {
    changes: [],
    conditions: [{ object, source: task.source.ref, state: "Current", ...condition, warn: warns ? object : undefined }],
  };
}

function heldForCertificate({ ref: object, settings }: Target, source: Source | undefined): Result | undefined {
  if (!source || !awaitsCertificate(source, settings)) return undefined;
  const condition = pending(
    "AwaitingCertificate",
    `${describe(source.ref)} has yet to get its Certificate's annotations`,
  );
  return { changes: [], conditions: [{ object, source: source.ref, ...condition }] };
}

function making(change: Change, final?: boolean): Result {
  return {
    changes: [change],
    conditions: [{ object: change.object, source: change.source, ...changing(change) }],
    final,
  };
}

function namespaceRead(name: string): LiveRead {
  return { kind: NAMESPACE, object: { namespace: "", name } };
}
