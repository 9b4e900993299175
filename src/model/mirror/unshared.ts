import { namespacedName } from "../../api/ref.ts";
import type { ObjectCondition } from "../../runtime/result.ts";
import { looksFilled } from "./policy.ts";
import type { Target } from "./target.ts";

/**
 * Tells whether a target names a source that does not share with its namespace, and if so whether it holds that
 * source's data. Any tenant can name any source, so only what the source says, or its UID, may hold up the owner.
 */
export function unsharedOf({ ref, namespace, existing, named, pushers }: Target): ObjectCondition["unshared"] {
  const source = named?.source;
  if (!source || !existing || !namespace || source.ref.namespace === ref.namespace) return undefined;
  if (pushers.some((pusher) => pusher.source.object === source.object)) return undefined;
  const { record, pull } = existing.policy;
  const { uid, creationTimestamp } = source.object.metadata;
  if (pull) {
    if (source.policy.grants.some((grant) => grant(namespace))) return undefined;
    if (!looksFilled(existing) || (record && record.source !== namespacedName(source.ref))) return "never";
    return (record?.pulledUid ?? record?.sourceUid) === uid ? "before" : "claims";
  }
  if (record?.sourceUid === uid) return undefined;
  // The copies of a source that was created again are older than it, and wait out the delete grace.
  const inGrace = named.absence !== undefined && record?.onDelete === "delete" &&
    !existing.object.metadata.finalizers &&
    existing.policy.issues().length === 0 && existing.object.metadata.creationTimestamp <= creationTimestamp;
  return inGrace ? undefined : "claims";
}
