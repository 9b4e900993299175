// The writes to Roles, RoleBindings and ServiceAccounts.
import { isDeepStrictEqual } from "node:util";
import { MIRRORED_ANNOTATION } from "../../api/annotations/mirror.ts";
import { REPLICATOR } from "../../api/dialects/keys.ts";
import { mirroredKindNamed, ROLE, ROLE_BINDING } from "../../api/kinds/access.ts";
import { NO_STRINGS } from "../../api/object.ts";
import { describe, keyOf, type Ref, sameRef } from "../../api/ref.ts";
import { listSome, quote } from "../../api/text.ts";
import { createWrite, type Json, patchWrite } from "../../kube/api.ts";
import { hasCode } from "../../kube/errors.ts";
import { merged } from "../../kube/merge_patch.ts";
import type { Desired } from "../../model/mirror/access/adapter.ts";
import { adapterFor } from "../../model/mirror/access/adapters.ts";
import type { Sync } from "../../model/mirror/assign.ts";
import { desiredMetadata, releasedMetadata } from "../../model/mirror/metadata.ts";
import type { MirrorObject } from "../../model/mirror/policy.ts";
import { differences } from "../../model/owned_data.ts";
import {
  blocked,
  type Change,
  type Condition,
  type ObjectCondition,
  type PlannedWrite,
  Stale,
} from "../../runtime/result.ts";

/** Nothing shows keywake that it has been given a right, so a refused write is tried again this rarely. */
const RIGHTS_RECHECK = 10 * 60_000;

export type AccessChange = Change & { writes: PlannedWrite[] };

export function accessChange(
  object: Ref,
  sync: Sync,
  existing: MirrorObject | undefined,
  { fields, owned, replace }: Desired,
): AccessChange | undefined {
  if (fields === undefined) return undefined;
  const { source, role, namespace } = sync;
  const [kind, current] = [mirroredKindNamed(object.kind), existing?.object.metadata];
  const { labels, annotations } = desiredMetadata(object, sync, existing, owned, false);
  // replicator keeps this for data keys alone.
  delete annotations[`${REPLICATOR}replicated-keys`];
  const { uid, resourceVersion } = source.object.metadata;
  const from = `from ${describe(source.ref)}`;
  const change = {
    object,
    source: source.ref,
    // With this UID in the hash, a namespace or pull target that is created anew does not count as a revert.
    desiredHash: `${uid} ${resourceVersion} ${role === "pull" ? current?.uid : namespace.uid}`,
    warn: role === "copy" ? source.ref : object,
  };
  if (!existing || !current || replace) {
    const metadata = {
      labels: merged(current?.labels, labels),
      annotations: merged(current?.annotations, annotations),
    };
    const create = createWrite(kind, object, { metadata, ...fields });
    if (!current) return { ...change, action: "create", detail: from, writes: [create] };
    // The dry run makes sure that the new object would be admitted before the old one is deleted.
    const writes = [{ ...create, dryRun: true }, { verb: "delete", kind, preconditions: current } as const, create];
    return { ...change, action: "replace", detail: `${from}; its roleRef differs`, writes };
  }
  const patch = changedFields(existing, fields);
  const metadata = {
    labels: differences(labels, current.labels),
    annotations: differences(annotations, current.annotations),
  };
  const set = Object.keys(patch);
  if (set.length === 0 && metadata.labels === NO_STRINGS && metadata.annotations === NO_STRINGS) return undefined;
  return {
    ...change,
    action: role === "copy" && existing.policy.record === undefined ? "adopt" : "update",
    detail: `${from}; ${set.length > 0 ? `sets ${listSome(set)}` : "metadata only"}`,
    writes: [patchWrite(kind, current, { metadata, ...patch })],
  };
}

/** Deletes a copy, or takes the source's entries and keywake's marks off one that stays. */
export function accessRemoval(copy: MirrorObject, source: Ref, why: string): Change {
  const { ref: object, object: { metadata: preconditions } } = copy;
  const [kind, { fields, stays }] = [mirroredKindNamed(object.kind), adapterFor(object).withdrawn(copy)];
  const change = { object, source, desiredHash: `remove ${keyOf(source)}` };
  if (!stays) return { ...change, action: "delete", detail: why, writes: [{ verb: "delete", kind, preconditions }] };
  const writes = [patchWrite(kind, preconditions, { metadata: { ...releasedMetadata(copy, true) }, ...fields })];
  return { ...change, action: "release", detail: `${why}; it loses the source's pull Secrets, and stays`, writes };
}

/** Takes away what a target has from its source. The record stays, so that its own copies are emptied in turn. */
export function emptyingChange(target: MirrorObject, source: Ref, why: string): Change | undefined {
  const { ref: object, object: { metadata: preconditions }, policy: { record } } = target;
  const patch = changedFields(target, adapterFor(object).withdrawn(target).fields);
  const emptied = Object.keys(patch);
  if (emptied.length === 0 && !record?.keys?.length) return undefined;
  const metadata = record?.keys && { annotations: { [MIRRORED_ANNOTATION]: JSON.stringify({ ...record, keys: [] }) } };
  return {
    action: "update",
    object,
    source,
    detail: `${why}; removes the source's ${listSome(emptied) || "claim"}`,
    desiredHash: `empty ${preconditions.uid}`,
    writes: [patchWrite(mirroredKindNamed(object.kind), preconditions, { metadata, ...patch })],
  };
}

function changedFields({ ref, object }: MirrorObject, fields: Json): Json {
  const content = adapterFor(ref).content(object);
  return Object.fromEntries(Object.entries(fields).filter(([name, value]) => !isDeepStrictEqual(content[name], value)));
}

/** Makes the API server's refusal to let keywake grant something an answer, in place of a failure that is retried. */
export function expectingRefusal(change: Change, conditions: ObjectCondition[]): Change {
  const { object, source, warn = object } = change;
  const isAwaited = (each: ObjectCondition) => each.reason === "Changing" && sameRef(each.object, object);
  return {
    ...change,
    whenRefused(error) {
      const refusal = refusalIn(error, change);
      return refusal && {
        conditions: [
          ...conditions.filter((each) => !isAwaited(each)),
          { ...conditions.find(isAwaited), object, source, ...refusal, warn },
        ],
        requeueAfter: RIGHTS_RECHECK,
      };
    },
  };
}

function refusalIn(error: unknown, { action, object }: Change): Condition | undefined {
  const cannot = `keywake may not ${action} ${describe(object)}`;
  const then = "then trigger its source, or wait ten minutes";
  const cause = error instanceof Stale ? error.cause : error;
  // Without `bind` the API server looks the role up. Its 404 has the role's name and, in newer versions of
  // Kubernetes, the binding's resource.
  const [, resource, name] = hasCode(cause, 404) &&
      /^(rolebindings|roles|clusterroles)\.\S+ "(.+)" not found$/.exec(cause.message) || [];
  const isOfRole = resource !== "rolebindings" || name !== object.name || action === "create";
  if (name !== undefined && object.kind === ROLE_BINDING.kind && isOfRole) {
    return blocked("RoleMissing", `${cannot}, since its role ${quote(name)} does not exist; create that, ${then}`);
  }
  if (hasCode(cause, 403) && /User ".*" cannot \w+ resource/.test(cause.message)) {
    const fix = `let it create, patch and delete ${mirroredKindNamed(object.kind).plural}, as the chart does`;
    return blocked("RightsNotHeld", `${cannot}; ${fix}, ${then}`);
  }
  const [, lacking] = hasCode(cause, 403) && /RBAC permissions not currently held:(.*)/s.exec(cause.message) || [];
  if (lacking === undefined) return undefined;
  const fix = object.kind === ROLE.kind
    ? "add its rules to the chart's rbac.mirroredRules"
    : "name its role in the chart's rbac.bindClusterRoles or rbac.bindRoles";
  const rights = lacking.trim().replaceAll("\n", " ");
  return blocked(
    "RightsNotHeld",
    `${cannot}, which grants rights that keywake lacks; ${fix}, ${then}. It lacks ${rights}`,
  );
}
