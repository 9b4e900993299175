import { ROLE, type Role } from "../../api/kinds/access.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Ref } from "../../api/ref.ts";
import type { Link } from "../../model/mirror/access/adapter.ts";
import { adapterFor } from "../../model/mirror/access/adapters.ts";
import { dependsOnBindings } from "../../model/mirror/access/role.ts";
import type { Sync } from "../../model/mirror/assign.ts";
import type { MirrorCache } from "../../model/mirror/cache.ts";
import type { MirrorObject } from "../../model/mirror/policy.ts";
import type { View } from "../../runtime/reconciler.ts";
import { accessChange } from "./access_changes.ts";
import { observeLock } from "./access_lock.ts";
import type { ObservedSync } from "./decide.ts";

/** What is to become of a Role, RoleBinding or ServiceAccount that syncs from a source. */
export async function observeAccess(
  cache: MirrorCache,
  ref: Ref,
  sync: Sync,
  existing: MirrorObject | undefined,
  view: View,
): Promise<ObservedSync> {
  const link: Link<KubeObject> = { ref, sync, source: sync.source.object, existing };
  const desired = adapterFor(ref).desired(link, cache);
  const { condition, confirm } = desired;
  const change = accessChange(ref, sync, existing, desired);
  const addsRights = view.leads && !condition && ref.kind === ROLE.kind && dependsOnBindings(link as Link<Role>, cache);
  return {
    ...sync,
    condition,
    ...addsRights && change ? await observeLock(cache, link as Link<Role>, change, view) : { change, confirm },
    warn: sync.role === "copy" ? sync.source.ref : ref,
  };
}
