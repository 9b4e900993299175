import { PREFIX } from "../../api/annotations/field.ts";
import { REFLECTOR, REPLICATOR } from "../../api/dialects/keys.ts";
import { formatDuration } from "../../api/duration.ts";
import type { Metadata } from "../../api/object.ts";
import { describe, type Ref, sameRef } from "../../api/ref.ts";
import { blocked, type Condition, noted, type ObjectCondition, pending } from "../../runtime/result.ts";
import { namespaceProblem, namespaceRefusal, pushDenial } from "../permission.ts";
import { chainProblem } from "./chain.ts";
import { type Claim, claimsOn, lostRecord } from "./claims.ts";
import { hasIssue, isInForce, type Policy } from "./policy.ts";
import { pullDenial } from "./pull_permission.ts";
import type { Dialect } from "./dialect.ts";
import type { Known, World } from "./view.ts";

export interface Fill {
  do: "fill";
  role: "copy" | "pull";
  source: Known;
  dialect: Dialect;
  allLabels?: boolean | undefined;
  namespace: Metadata;
}

/** What is to become of one place, as far as metadata can tell. */
export type Task =
  | Fill
  | { do: "remove"; source: Ref; why: string }
  /** The source went before the copy had recorded its `on-delete: keep`. */
  | { do: "keep"; source: Ref }
  /** The user no longer pulls into it: only keywake's marks go. */
  | { do: "release" }
  | { do: "nothing"; requeueAfter?: number };

export interface Assignment {
  task: Task;
  conditions: ObjectCondition[];
}

/** What happens to the place, and the one source that it answers to. */
interface Decision {
  task: Task;
  source?: Ref;
  condition?: Condition;
  warn?: boolean;
}

const LEAVE: Task = { do: "nothing" };

/** Decides who fills one place (a kind, a namespace and a name), if anyone. */
export function assign(world: World, target: Ref): Assignment {
  const namespace = world.namespace(target.namespace);
  if (namespace === undefined || namespace.deletionTimestamp !== undefined) return { task: LEAVE, conditions: [] };
  const existing = world.find(target);
  const { claims, refused } = claimsOn(world, target, namespace);
  const { task, source, condition, warn } = decide(world, existing, namespace, claims);

  const conditions = refused.filter((each) => condition === undefined || !sameRef(each.source, source));
  if (condition !== undefined) {
    conditions.push({ object: target, source, ...condition, warn: warn ? target : undefined });
  }
  for (const { source: { ref } } of claims.filter((claim) => !sameRef(claim.source.ref, source))) {
    conditions.push({
      object: target,
      source: ref,
      ...clash(target, source, task),
      disconnected: true,
      warn: task.do === "remove" ? undefined : ref,
    });
  }
  return { task, conditions };
}

function decide(world: World, existing: Known | undefined, namespace: Metadata, claims: Claim[]): Decision {
  if (existing === undefined) return claims[0] ? copyFrom(claims[0], namespace) : { task: LEAVE };
  const { ref, policy, object } = existing;
  const upstream = (policy.pull ?? policy.origin)?.source;
  const source = upstream && { kind: ref.kind, ...upstream };
  if (hasIssue(policy, "invalid")) {
    return { task: LEAVE, source, condition: source && invalidAnnotations(ref) };
  }
  if (object.metadata.deletionTimestamp !== undefined && source !== undefined) {
    return { task: LEAVE, source, condition: pending("Terminating", `${describe(ref)} waits for its finalizers`) };
  }
  if (source !== undefined && policy.pull) return pullFrom(world, ref, source, policy.pull.dialect, namespace);
  if (source !== undefined) {
    const incumbent = claims.find((claim) => sameRef(claim.source.ref, source));
    return incumbent ? copyFrom(incumbent, namespace) : { source, ...fateOfCopy(world, policy, source, namespace) };
  }
  if (policy.unnamedCopy) return adoptUnnamed(existing, namespace, claims);
  const [claim, rival] = claims;
  if (claim !== undefined && rival === undefined && lostRecord(existing)) return copyFrom(claim, namespace);
  return {
    task: policy.record !== undefined && isInForce(policy.record.dialect, world.settings.compat)
      ? { do: "release" }
      : LEAVE,
  };
}

function copyFrom({ source, push: { dialect, allLabels } }: Claim, namespace: Metadata): Decision {
  const condition = awaitingData(source);
  const task: Task = condition ? LEAVE : { do: "fill", role: "copy", source, dialect, allLabels, namespace };
  return { task, source: source.ref, condition };
}

function pullFrom(world: World, target: Ref, ref: Ref, dialect: Dialect, namespace: Metadata): Decision {
  const leave = (condition: Condition, warn = true): Decision => ({ task: LEAVE, source: ref, condition, warn });
  if (!world.inScope(ref)) return leave(outOfScope(ref));
  const source = world.find(ref);
  if (source === undefined) {
    return leave(pending("SourceMissing", `${describe(ref)} does not exist; create it, or correct the name`));
  }
  // Before the issues: a pattern shows that it is too slow only by being matched.
  const denial = pullDenial(source, namespace, dialect);
  if (hasIssue(source.policy, "invalid")) return leave(invalidAnnotations(ref));
  const obstacle = chainProblem(world, target, ref) ?? denial ?? namespaceProblem(namespace) ??
    namespaceRefusal(world, namespace, ref.namespace, false);
  if (obstacle !== undefined) return leave(obstacle);
  const waiting = awaitingData(source);
  return waiting
    ? leave(waiting, false)
    : { task: { do: "fill", role: "pull", source, dialect, namespace }, source: ref };
}

/** A pull target that was never filled holds placeholders, which must not travel on. */
function awaitingData({ ref, policy, object: { metadata: { annotations } } }: Known): Condition | undefined {
  const filled = policy.record ??
    (annotations[`${REFLECTOR}reflected-version`] || annotations[`${REPLICATOR}replicated-at`]);
  if (policy.pull === undefined || filled) return undefined;
  return pending("SourceNotFilled", `${describe(ref)} has not been filled from its own source yet`);
}

/** For a copy that its source does not claim. In any doubt it stays. */
function fateOfCopy(world: World, policy: Policy, ref: Ref, namespace: Metadata): Decision {
  const keep = (condition: Condition, warn = false): Decision => ({ task: LEAVE, condition, warn });
  const dialect = policy.origin?.dialect ?? "";
  if (!isInForce(dialect, world.settings.compat)) {
    const fix = `add ${dialect} to --compat, or write ${PREFIX}mirror-to`;
    return keep(blocked("DialectOff", `${describe(ref)} is mirrored by ${dialect}'s annotations; ${fix}`), true);
  }
  if (!world.inScope(ref)) return keep(outOfScope(ref), true);
  const unreadable = namespaceProblem(namespace);
  if (unreadable !== undefined) return keep(unreadable);

  const source = world.find(ref);
  if (source !== undefined) {
    if (hasIssue(source.policy, "invalid") || hasIssue(source.policy, "doubtful")) {
      return keep(invalidAnnotations(ref));
    }
    const obstacle = pushDenial(world, source);
    if (obstacle !== undefined) return keep(obstacle);
    const recreated = (policy.record?.sourceUid ?? source.object.metadata.uid) !== source.object.metadata.uid;
    if (source.policy.pushes.length > 0 || !recreated) {
      return { task: { do: "remove", source: ref, why: `${describe(ref)} no longer mirrors here` } };
    }
  }

  const gone = `${describe(ref)} was deleted`;
  if (policy.record?.onDelete === "keep") {
    return keep(noted("Kept", `${gone}; the copy stays, as ${PREFIX}on-delete asked`));
  }
  if (world.askedToKeep(ref, policy.record?.sourceUid)) return { task: { do: "keep", source: ref } };
  const certificate = world.certificateFor(ref, source !== undefined);
  if (certificate !== undefined) {
    return keep(
      pending("AwaitingCertificate", `${gone}; the copy stays while Certificate ${certificate} can issue it again`),
    );
  }
  if (world.certificatesInDoubt(ref)) {
    return keep(pending("AwaitingCertificate", `${gone}; the copy stays until keywake can list Certificates again`));
  }
  const grace = world.settings.deleteGrace;
  const requeueAfter = grace - world.goneFor(ref);
  if (requeueAfter <= 0) return { task: { do: "remove", source: ref, why: gone } };
  const message = `${gone}; the copy goes unless the source is back within ${formatDuration(grace)}`;
  return { task: { do: "nothing", requeueAfter }, condition: pending("SourceDeleted", message) };
}

/** replicator's copies name no source, only the version of the one that they came from. */
function adoptUnnamed({ ref, object }: Known, namespace: Metadata, claims: Claim[]): Decision {
  const version = object.metadata.annotations[`${REPLICATOR}replicated-from-version`];
  const [claim, other] = claims.length === 1
    ? claims
    : claims.filter(({ source }) => source.object.metadata.resourceVersion === version);
  if (claim !== undefined && other === undefined) return copyFrom(claim, namespace);
  const message =
    `${describe(ref)} is a copy made by replicator, and ${claims.length === 0 ? "no" : "more than one"} ` +
    "source in the namespaces that keywake serves mirrors to it; it is left alone, so delete it if it is not needed";
  return { task: LEAVE, condition: (claims.length === 0 ? noted : blocked)("UnknownSource", message), warn: true };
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

function outOfScope(source: Ref): Condition {
  return blocked(
    "SourceOutOfScope",
    `keywake does not watch ${describe(source)}; check --namespaces, --exclude-namespaces and its RBAC rules`,
  );
}

function invalidAnnotations(ref: Ref): Condition {
  return blocked("InvalidAnnotation", `${describe(ref)} has an annotation that is not valid; its Events give the fix`);
}
