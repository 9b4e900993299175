import { FROM_CERTIFICATE } from "../../api/annotations/certificate.ts";
import { PREFIX } from "../../api/annotations/field.ts";
import { invalid } from "../../api/issue.ts";
import { isAccessKind, mirroredKindNamed } from "../../api/kinds/access.ts";
import { NAMESPACE } from "../../api/kinds/core.ts";
import type { Metadata } from "../../api/object.ts";
import { describe, type Ref, sameRef } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import { type Assignment, awaitsCertificate, type Sync, type Task } from "../../model/mirror/assign.ts";
import type { MirrorObject } from "../../model/mirror/policy.ts";
import { SCOPE_FIX } from "../../model/mirror/refusals.ts";
import { TOO_LARGE } from "../../model/mirror/room.ts";
import { contentRefusal } from "../../model/mirror/sync.ts";
import type { Source, Target } from "../../model/mirror/target.ts";
import { unsharedOf } from "../../model/mirror/unshared.ts";
import type { Outlook } from "../../model/outlook.ts";
import { readNamespace, sourceDenial } from "../../model/permission.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import {
  blocked,
  type Change,
  changing,
  type Condition,
  issueConditions,
  type LiveRead,
  noted,
  NOTHING,
  type ObjectCondition,
  pending,
  type Result,
} from "../../runtime/result.ts";
import { accessRemoval, emptyingChange, expectingRefusal } from "./access_changes.ts";
import type { LockStep } from "./access_lock.ts";
import { keepChange, releaseChange, removalChange } from "./changes.ts";
import { decideKeeper, type ObservedKeeper } from "./last_good.ts";

export interface ObservedSync extends Sync, Outlook, Pick<LockStep, "lock"> {
  /** What to read afresh before the change. */
  confirm?: LiveRead[];
  /** Who is warned of the condition; by default the target. */
  warn?: Ref;
}

interface ObservedTarget extends Assignment {
  target: Target;
  task: Exclude<Task, Sync> | ObservedSync;
  /** What the existing object holds, if it is a source, or a copy to remove that may hold someone else's keys. */
  content: Fingerprint | undefined;
  /** If the existing object pushes: the namespaces that it lists by name and that can get no copy. */
  listed: { unserved: string[]; missing: string[] } | undefined;
  forbidden: string | undefined;
}

export type Observed = ObservedTarget | ObservedKeeper | { ref: Ref; namespace: Metadata };

const FORBIDDEN_RETRY = 30_000;
/** No event tells a copy that other objects have made room for it. */
const ROOM_RECHECK = 30_000;

export function decide(observed: Observed, now: number): Result {
  if ("keeps" in observed) return decideKeeper(observed, now);
  if ("namespace" in observed) {
    const { problems } = readNamespace(observed.namespace.annotations);
    return { changes: [], conditions: issueConditions(observed.ref, invalid(problems)) };
  }
  const { target, target: { ref, existing, named }, grace, listed } = observed;
  const { changes, conditions, confirm, timers, requeueAfter, final, postponed } = carryOut(observed);
  const issues = existing ? issueConditions(ref, existing.policy.issues()) : [];
  // A namespace that was applied together with the source may not have reached the cache yet.
  const missing = listed?.missing[0];
  const unshared = unsharedOf(target);
  const links = [...conditions, ...observed.conditions]
    .map((link) => unshared && sameRef(link.source, named?.ref) ? { ...link, unshared } : link);
  const all = [...links, ...issues, ...sourceConditions(observed)];
  return {
    changes: isAccessKind(ref) ? changes.map((change) => expectingRefusal(change, all)) : changes,
    conditions: all,
    confirm: missing === undefined ? confirm : [...confirm ?? [], namespaceRead(missing)],
    timers: grace ? [grace.timer] : timers,
    requeueAfter: grace && grace.remaining > 0 ? grace.remaining : requeueAfter,
    final,
    postponed,
  };
}

function carryOut({ target, task, content, forbidden }: ObservedTarget): Result {
  const { ref: object, existing } = target;
  if (task.do === "sync") return sync(target, task);
  if (task.do === "nothing" || existing === undefined) return NOTHING;
  if (task.do === "keep") return making(keepChange(existing, task.from));
  if (task.do === "release") return making(releaseChange(existing));

  const { from: source, why } = task;
  const change = task.do === "empty"
    ? emptyingChange(existing, source, why)
    : isAccessKind(object)
    ? accessRemoval(existing, source, why)
    : removalChange(existing, source, why, content);
  if (change === undefined) return NOTHING;
  if (forbidden !== undefined) {
    const message = `The copy stays, since it cannot be confirmed that ${why}: ${forbidden}`;
    const conditions = [{ object, source, ...blocked("SourceOutOfScope", message), warn: object }];
    return { changes: [], conditions, requeueAfter: FORBIDDEN_RETRY };
  }
  const confirm = [{ kind: mirroredKindNamed(source.kind), object: source }, namespaceRead(object.namespace)];
  return (task.do === "remove" ? heldForCertificate(target, task.source) : undefined) ?? { ...making(change), confirm };
}

function sync(target: Target, task: ObservedSync): Result {
  const { ref: object } = target;
  const { change, held, postponed, condition, failure, confirm, lock, warn = object } = task;
  if (change && lock) {
    const result = { ...making(change, true), timers: [lock.timer] };
    return lock.remaining > 0 ? { ...result, changes: [], requeueAfter: lock.remaining } : result;
  }
  if (change) return heldForCertificate(target, task.source) ?? { ...making(change, true), confirm };
  if (failure) {
    // The cause can name objects in the template's namespace.
    const message = "It stays as it is, since a SecretTemplate above it fails on the value that it is to hold";
    return { changes: [], conditions: [{ object, source: task.source.ref, ...blocked("TemplateFailed", message) }] };
  }
  if (held) {
    return { changes: [], conditions: [{ object, source: task.source.ref, ...held, awaitsChange: true }], postponed };
  }
  // A problem with a pushing source's content is reported once, on the source.
  const isOfContent = ["TypeNotMirrored", "NoKeys", "InvalidAnnotation"].includes(condition?.reason ?? "");
  const warns = condition && (task.role === "pull" || !isOfContent);
  return {
    changes: [],
    conditions: [{ object, source: task.source.ref, state: "Current", ...condition, warn: warns ? warn : undefined }],
    requeueAfter: condition?.reason === TOO_LARGE ? ROOM_RECHECK : undefined,
  };
}

function heldForCertificate({ ref: object, settings }: Target, source: Source | undefined): Result | undefined {
  if (!source || !awaitsCertificate(source, settings)) return undefined;
  const message = `${describe(source.ref)} has yet to get its Certificate's annotations`;
  return { changes: [], conditions: [{ object, source: source.ref, ...pending("AwaitingCertificate", message) }] };
}

function making(change: Change, final?: boolean): Result {
  const { object, source } = change;
  return { changes: [change], conditions: [{ object, source, ...changing(change) }], final };
}

function namespaceRead(name: string): LiveRead {
  return { kind: NAMESPACE, object: { namespace: "", name } };
}

/** The conditions of a source that pushes. Each is reported once, here, however many copies it concerns. */
function sourceConditions({ target, content, listed }: ObservedTarget): ObjectCondition[] {
  const { ref, existing: source, settings } = target;
  if (!source || !listed) return [];
  const { unserved, missing } = listed;
  const first = sourceDenial(settings, ref) ??
    (content && (contentRefusal(source, content) ?? missingKeys(source, content)));
  const conditions = first ? [first] : [];
  if (unserved.length > 0) {
    conditions.push(noted("TargetOutOfScope", `keywake does not serve ${listSome(unserved)}; ${SCOPE_FIX}`));
  }
  if (missing.length > 0) {
    const fix = missing.includes("all") ? 'for every namespace write "*"' : "check the spelling, or create it";
    const message = `${PREFIX}mirror-to names ${listSome(missing)}, but there is no such namespace; ${fix}`;
    conditions.push(noted("TargetMissing", message));
  }
  return conditions.map((condition) => ({ object: ref, ...condition, warn: ref }));
}

function missingKeys({ object, policy }: MirrorObject, { entries }: Fingerprint): Condition | undefined {
  // For a Certificate keywake lists all that cert-manager may write, and not every issuer gives a ca.crt.
  if (FROM_CERTIFICATE in object.metadata.annotations) return undefined;
  const missing = policy.copies.keys?.entries.filter((key) => /^[-\w.]+$/.test(key) && !entries.has(key)) ?? [];
  if (missing.length === 0) return undefined;
  const message = `${PREFIX}mirror-keys names ${listSome(missing)}, which the source does not have; check the spelling`;
  return noted("MissingKey", message);
}
