import { transform } from "../../api/kind.ts";
import { ROLE, type Role, ROLE_BINDING } from "../../api/kinds/access.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Ref } from "../../api/ref.ts";
import type { Link } from "../../model/mirror/access/adapter.ts";
import { adapterFor } from "../../model/mirror/access/adapters.ts";
import { names } from "../../model/mirror/access/grants.ts";
import { dependsOnBindings } from "../../model/mirror/access/role.ts";
import type { Sync } from "../../model/mirror/assign.ts";
import type { MirrorCache } from "../../model/mirror/cache.ts";
import type { MirrorObject } from "../../model/mirror/policy.ts";
import type { View } from "../../runtime/reconciler.ts";
import type { LiveRead } from "../../runtime/result.ts";
import { accessChange } from "./access_changes.ts";
import type { ObservedSync } from "./decide.ts";

/** What is to become of a Role, RoleBinding or ServiceAccount that syncs from a source. */
export async function observeAccess(
  cache: MirrorCache,
  ref: Ref,
  sync: Sync,
  existing: MirrorObject | undefined,
  { leads }: View,
): Promise<ObservedSync> {
  const link: Link<KubeObject> = { ref, sync, source: sync.source.object, existing };
  const desired = adapterFor(ref).desired(link, cache);
  const { condition } = desired;
  const addsRights = leads && !condition && ref.kind === ROLE.kind && dependsOnBindings(link as Link<Role>, cache);
  return {
    ...sync,
    change: accessChange(ref, sync, existing, desired),
    condition,
    confirm: addsRights ? await unseenBindings(cache, ref) : desired.confirm,
    warn: sync.role === "copy" ? sync.source.ref : ref,
  };
}

/** The watch of bindings may lag behind that of Roles, and a right that was granted cannot be taken back unused. */
async function unseenBindings({ informers }: MirrorCache, role: Ref): Promise<LiveRead[]> {
  const cached = informers.of(ROLE_BINDING).store.within(role.namespace);
  const versions = new Set(cached.map(({ metadata }) => metadata.resourceVersion));
  return (await informers.listUncached(ROLE_BINDING, role.namespace, ""))
    .map((raw) => transform(ROLE_BINDING, raw))
    .filter((binding) => names(binding, role) && !versions.has(binding.metadata.resourceVersion))
    .map(({ metadata }) => ({ kind: ROLE_BINDING, object: metadata }));
}
