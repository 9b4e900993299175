import { PREFIX } from "../../api/annotations/field.ts";
import { REFLECTOR, REPLICATOR } from "../../api/dialects/keys.ts";
import { formatDuration } from "../../api/duration.ts";
import { isAccessKind } from "../../api/kinds/access.ts";
import type { Metadata } from "../../api/object.ts";
import { describe, type Ref, sameRef } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import { blocked, type Condition, noted, type ObjectCondition, pending } from "../../runtime/result.ts";
import { willAnnotate } from "../certificate.ts";
import { isStripped } from "../lineage.ts";
import { distrust, invalidNamespace, namespaceRefusal, pushDenial } from "../permission.ts";
import type { Dialect, Push } from "./dialect.ts";
import { originUid } from "./kubed.ts";
import {
  canPush,
  hasIssue,
  isDefaultAccount,
  isInForce,
  looksFilled,
  lostRecord,
  type MirrorObject,
  NO_POLICY,
  type Policy,
} from "./policy.ts";
import { chainRefusal, invalidAnnotations, invalidElsewhere, outOfScope, pullDenial } from "./refusals.ts";
import type { Absence, NamedSource, Pusher, Source, Target } from "./target.ts";
import { unsharedOf } from "./unshared.ts";

export interface Sync {
  do: "sync";
  role: "copy" | "pull";
  source: Source;
  dialect: Dialect;
  carries?: Push["carries"];
  namespace: Metadata;
}

/** What is to become of a target, as far as metadata can tell. */
export type Task =
  | Sync
  | { do: "remove"; from: Ref; source: Source | undefined; why: string }
  /** A Role, RoleBinding or ServiceAccount that keywake cannot delete is to lose what it has from its source. */
  | { do: "empty"; from: Ref; why: string }
  /** The source was deleted before the copy had recorded its `on-delete: keep`. */
  | { do: "keep"; from: Ref }
  /** The user no longer pulls into the object, so keywake's managed metadata goes and the data stays. */
  | { do: "release" }
  | { do: "nothing" };

export interface Assignment {
  task: Task;
  conditions: ObjectCondition[];
  grace?: { timer: string; remaining: number } | undefined;
}

/** The task, and the target's condition with respect to the one source that holds it. */
interface Choice extends Omit<Assignment, "conditions"> {
  /** By default the source that the existing object names. */
  holder?: Ref;
  condition?: Condition;
  /** Who gets a Warning about the condition. */
  warn?: "target" | "holder";
}

const LEAVE: Task = { do: "nothing" };

/** Decides which source a target syncs from, if any. */
export function assign(target: Target): Assignment {
  const { ref: object, namespace } = target;
  if (namespace === undefined || namespace.deletionTimestamp !== undefined) return { task: LEAVE, conditions: [] };
  const { allowed, refused } = screen(target, namespace);
  const { task, holder = target.named?.ref, condition, warn, grace } = choose(target, namespace, allowed);

  const conditions = refused.filter((each) => condition === undefined || !sameRef(each.source, holder));
  if (condition) {
    conditions.push({ object, source: holder, ...condition, warn: warn && { target: object, holder }[warn] });
  }
  for (const { source: { ref: source } } of allowed) {
    if (sameRef(source, holder)) continue;
    const warn = task.do === "remove" ? undefined : source;
    const unsolicited = hasOwnRole(target);
    conditions.push({ object, source, ...clash(object, holder, task), disconnected: true, unsolicited, warn });
  }
  return { task, conditions, grace };
}

/** Whether the source has yet to get its Certificate's annotations. Until then it may share too much, or nothing. */
export function awaitsCertificate(source: Source | undefined, settings: Settings): boolean {
  return source?.certificates !== undefined && willAnnotate(source.object, source.certificates, settings);
}

/** The pushers that may have a copy here, oldest first, and conditions for those that are refused. */
function screen(target: Target, namespace: Metadata): { allowed: Pusher[]; refused: ObjectCondition[] } {
  const { ref: object, settings } = target;
  const allowed: Pusher[] = [];
  const refused: ObjectCondition[] = [];
  // Every source of a binding is named in --source-namespaces, so that must not open the protected namespaces to it.
  const guard = isAccessKind(object) ? { ...settings, sourceNamespaces: undefined } : settings;
  for (const pusher of target.pushers) {
    const { source: { ref: source, ancestry }, pushes } = pusher;
    // If a source cannot push at all, that is reported once, on the source.
    if (!canPush(pusher.source, settings)) continue;
    const refusal = namespaceRefusal(guard, namespace, source.namespace, !mayBeCopyOf(target, source));
    if (refusal && !pushes.some(({ listed }) => listed.includes(namespace.name))) continue;
    const condition = invalidNamespace(namespace) ?? refusal ?? chainRefusal(object, ancestry) ??
      distrust(settings, ancestry);
    const unsolicited = target.existing !== undefined && !mayBeCopyOf(target, source);
    if (condition === undefined) allowed.push(pusher);
    else refused.push({ object, source, ...condition, warn: source, disconnected: true, unsolicited });
  }
  const age = ({ source: { object, ref } }: Pusher) =>
    `${object.metadata.creationTimestamp} ${ref.namespace} ${ref.name}`;
  return { allowed: allowed.sort((a, b) => age(a) < age(b) ? -1 : 1), refused };
}

/** Whether the target pulls or is a source, so that its owner cannot be waiting for another source's push. */
function hasOwnRole({ existing }: Target): boolean {
  const { pull, pushes, grants } = existing?.policy ?? NO_POLICY;
  return pull !== undefined || pushes.length + grants.length > 0;
}

function mayBeCopyOf({ existing, named }: Target, source: Ref): boolean {
  if (existing === undefined) return false;
  return existing.policy.origin ? sameRef(named?.ref, source) : existing.policy.unnamedCopy || lostRecord(existing);
}

function choose(target: Target, namespace: Metadata, allowed: Pusher[]): Choice {
  const { ref, existing, named, settings } = target;
  const [oldest] = allowed;
  if (existing === undefined) return oldest ? copyFrom(oldest, namespace) : leave();
  const { policy, object: { metadata } } = existing;
  if (hasIssue(policy, "invalid")) return leave(named && invalidAnnotations(existing));
  if (named !== undefined) {
    if (metadata.deletionTimestamp) return terminating(existing, named.ref, settings);
    if (policy.pull) return pullFrom(named, policy.pull.dialect, target, namespace);
    const pusher = allowed.find(({ source }) => sameRef(source.ref, named.ref));
    if (pusher) return copyFrom(pusher, namespace);
    return mayBeRemote(existing, named) ?? unwantedCopy(named, policy, settings, namespace);
  }
  if (policy.unnamedCopy) return adoptUnnamed(existing, namespace, allowed);
  if (oldest && allowed.length === 1 && lostRecord(existing)) return copyFrom(oldest, namespace);
  if (oldest && isDefaultAccount(ref) && !policy.record && !hasOwnRole(target)) return copyFrom(oldest, namespace);
  return { task: policy.record && isInForce(policy.record.dialect, settings.compat) ? { do: "release" } : LEAVE };
}

function leave(condition?: Condition, warn = false): Choice {
  return { task: LEAVE, condition, warn: warn ? "target" : undefined };
}

/** A Role or binding is in force until it is gone, and a finalizer is all that a namespace's admin needs to keep it. */
function terminating({ ref, policy }: MirrorObject, from: Ref, settings: Settings): Choice {
  const condition = pending("Terminating", `${describe(ref)} waits for its finalizers`);
  const empties = isAccessKind(ref) && policy.record !== undefined && !distrust(settings, [from]);
  return { task: empties ? { do: "empty", from, why: "it is being deleted" } : LEAVE, condition };
}

function copyFrom({ source, pushes: [{ dialect, carries }] }: Pusher, namespace: Metadata): Choice {
  const condition = awaitingData(source);
  const task: Task = condition ? LEAVE : { do: "sync", role: "copy", source, dialect, carries, namespace };
  return { task, holder: source.ref, condition };
}

function pullFrom(named: NamedSource, dialect: Dialect, target: Target, namespace: Metadata): Choice {
  const { ref, inScope, source } = named;
  const unusable = distrust(target.settings, [ref]) ?? (inScope ? undefined : named.overLimit ?? outOfScope(ref));
  if (unusable) return leave(unusable, true);
  if (source === undefined) return missingSource(named, target.settings);
  // Matched before the issues are read, since a pattern shows that it is too slow only by being matched.
  const denial = pullDenial(source, namespace, dialect);
  const isStranger = unsharedOf(target) === "never";
  if (hasIssue(source.policy, "invalid")) {
    return leave(isStranger ? invalidElsewhere(ref) : invalidAnnotations(source), true);
  }
  // A cycle's message names the chain above the source.
  if (denial && unsharedOf(target)) return leave(denial, true);
  const refusal = chainRefusal(target.ref, source.ancestry) ?? denial ?? invalidNamespace(namespace) ??
    distrust(target.settings, source.ancestry) ??
    namespaceRefusal(target.settings, namespace, ref.namespace, false);
  if (refusal) return leave(refusal, true);
  const waiting = awaitingData(source);
  return waiting ? leave(waiting) : { task: { do: "sync", role: "pull", source, dialect, namespace } };
}

/** A pull target keeps its data, but not rights: to delete their source is to revoke them. */
function missingSource({ ref: from, absence }: NamedSource, settings: Settings): Choice {
  const left = leave(
    pending("SourceMissing", `${describe(from)} does not exist; create it, or correct the name`),
    true,
  );
  const grace = absence && graceOf(absence, settings);
  if (grace === undefined || grace.remaining > 0) return { ...left, grace };
  return { ...left, task: { do: "empty", from, why: `${describe(from)} was deleted` }, grace };
}

/** A pull target that was never synced holds placeholders, which must not be copied on. */
function awaitingData(source: Source): Condition | undefined {
  if (source.policy.pull === undefined || looksFilled(source)) return undefined;
  return pending("SourceNotFilled", `${describe(source.ref)} has not been filled from its own source yet`);
}

/** kubed also copies between clusters. So a copy of its making goes only if the UID shows that its source is here. */
function mayBeRemote(
  { ref, object, policy: { origin, record } }: MirrorObject,
  named: NamedSource,
): Choice | undefined {
  if (origin?.dialect !== "kubed" || record !== undefined || !named.inScope) return undefined;
  if (named.source && named.source.object.metadata.uid === originUid(object.metadata)) return undefined;
  const message = `${describe(ref)} is a copy that kubed made from another cluster, or from a source that is gone; ` +
    "it is left alone, so delete it if it is not needed";
  return leave(noted("UnknownSource", message), true);
}

/** Decides about a copy that its source does not push to. In any doubt the copy stays. */
function unwantedCopy(named: NamedSource, { origin, record }: Policy, settings: Settings, namespace: Metadata): Choice {
  const { ref: from, source, absence } = named;
  const dialect = origin?.dialect ?? "";
  if (!isInForce(dialect, settings.compat)) {
    const fix = `add ${dialect} to --compat, or write ${PREFIX}mirror-to`;
    return leave(blocked("DialectOff", `${describe(from)} is mirrored by ${dialect}'s annotations; ${fix}`), true);
  }
  if (!named.inScope) return leave(named.overLimit ?? outOfScope(from), true);
  const unclear = source && (hasIssue(source.policy, "invalid") || hasIssue(source.policy, "doubtful"));
  const doubt = invalidNamespace(namespace) ?? distrust(settings, source?.ancestry ?? [from]) ??
    (unclear ? invalidAnnotations(source) : source && pushDenial(settings, from.namespace));
  if (doubt) return leave(doubt);
  if (absence && source && record?.sourceUid === source.object.metadata.uid && isStripped(source.object)) {
    return strippedCopy(source, absence, settings);
  }
  // A new object of the source's name may not have its annotations yet, so the old one still counts as deleted.
  const uid = source?.object.metadata.uid;
  if (absence === undefined || (source && (record?.sourceUid ?? uid) === uid)) {
    return { task: { do: "remove", from, source, why: `${describe(from)} no longer mirrors here` } };
  }

  const why = `${describe(from)} was deleted`;
  if (record?.onDelete === "keep") return leave(noted("Kept", `${why}; the copy stays, as ${PREFIX}on-delete asked`));
  if (absence.keptUid && absence.keptUid === record?.sourceUid) return { task: { do: "keep", from } };
  // If the Secret is back without its annotations, only a Certificate that has some to give is worth waiting for.
  const shares = (key: string) => key.toLowerCase().startsWith(PREFIX) || key.startsWith(REFLECTOR);
  const issuer = absence.certificates.find(({ metadata }) => !source || Object.keys(metadata.annotations).some(shares));
  if (issuer || absence.certificatesUnknown) {
    const until = issuer
      ? `while Certificate ${issuer.metadata.name} can issue it again`
      : "until keywake can list Certificates again";
    return leave(pending("AwaitingCertificate", `${why}; the copy stays ${until}`));
  }
  const grace = graceOf(absence, settings);
  if (grace.remaining <= 0) return { task: { do: "remove", from, source, why }, grace };
  const message = `${why}; the copy goes unless the source is back within ${formatDuration(settings.deleteGrace)}`;
  return { task: LEAVE, condition: pending("SourceDeleted", message), grace };
}

/**
 * A source without any of its annotations may get them back in a moment, so its copies have the delete grace.
 * `kubectl replace` and the removal of a last annotation can leave the very same object, managedFields included.
 */
function strippedCopy(source: Source, absence: Absence, settings: Settings): Choice {
  const [from, grace] = [source.ref, graceOf(absence, settings)];
  if (grace.remaining <= 0) {
    return { task: { do: "remove", from, source, why: `${describe(from)} no longer mirrors here` }, grace };
  }
  const message = `${describe(from)} has lost all its mirroring annotations, as after kubectl replace; ` +
    `its copies go unless it is annotated again within ${formatDuration(settings.deleteGrace)}`;
  return { task: LEAVE, condition: pending("SourceStripped", message), warn: "holder", grace };
}

function graceOf({ timer, elapsed }: Absence, { deleteGrace }: Settings): NonNullable<Assignment["grace"]> {
  return { timer, remaining: deleteGrace - elapsed };
}

/** replicator's copies name no source, only the resourceVersion of the one that they came from. */
function adoptUnnamed({ ref, object }: MirrorObject, namespace: Metadata, allowed: Pusher[]): Choice {
  const version = object.metadata.annotations[`${REPLICATOR}replicated-from-version`];
  const [pusher, other] = allowed.length === 1
    ? allowed
    : allowed.filter(({ source }) => source.object.metadata.resourceVersion === version);
  if (pusher && !other) return copyFrom(pusher, namespace);
  const message =
    `${describe(ref)} is a copy made by replicator, and ${allowed.length === 0 ? "no" : "more than one"} ` +
    "source in the namespaces that keywake serves mirrors to it; it is left alone, so delete it if it is not needed";
  return leave((allowed.length === 0 ? noted : blocked)("UnknownSource", message), true);
}

function clash(target: Ref, holder: Ref | undefined, task: Task): Condition {
  if (task.do === "remove") return pending("NameClash", `${describe(target)} is about to be freed`);
  const fix = `narrow the targets, or choose another name with ${PREFIX}mirror-as`;
  return blocked(
    "NameClash",
    holder === undefined
      ? `${describe(target)} exists and is not a copy, so it is left alone; delete it, ${fix}`
      : `${describe(target)} is already filled from ${describe(holder)}; ${fix}`,
  );
}
