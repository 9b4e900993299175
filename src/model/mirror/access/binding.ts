import { isDeepStrictEqual } from "node:util";
import { ROLE, type Role, type RoleBinding } from "../../../api/kinds/access.ts";
import { describe, type Ref } from "../../../api/ref.ts";
import { blocked, type Condition, pending } from "../../../runtime/result.ts";
import type { MirrorCache } from "../cache.ts";
import { unreadable } from "../refusals.ts";
import type { Adapter } from "./adapter.ts";
import { isMeantBy, roleOf, subjectsAmong, syncOf } from "./grants.ts";

export const BINDING_ADAPTER: Adapter<RoleBinding> = {
  content: ({ roleRef, subjects }) => ({ roleRef, subjects }),
  withdrawn: () => ({ fields: { subjects: [] } }),
  desired({ ref, sync, source, existing }, cache) {
    const { roleRef, subjects } = source;
    const current = existing?.object;
    const replace = current !== undefined && !isDeepStrictEqual(current.roleRef, roleRef);
    const role = roleOf(source, ref.namespace);
    const condition = replace && sync.role === "pull"
      ? otherRoleRef(ref, source)
      : role && roleRefusal(role, source, cache);
    if (!condition) return { fields: { roleRef, subjects }, replace, confirm: role && [{ kind: ROLE, object: role }] };
    // Subjects that have left the source go all the same.
    return { fields: current && { subjects: subjectsAmong(current.subjects, subjects) }, condition };
  },
};

function otherRoleRef(target: Ref, { roleRef: { kind, name } }: RoleBinding): Condition {
  const message = `${describe(target)} has another roleRef than its source, and so gets no further subjects; ` +
    `create it again for ${kind} ${name}`;
  return blocked("RoleRefDiffers", message);
}

/** Why the Role of that name in the target's namespace is not the one that the source binding means. */
function roleRefusal(ref: Ref, source: RoleBinding, cache: MirrorCache): Condition | undefined {
  const roles = cache.informers.of(ROLE);
  if (!roles.inScope(ref.namespace)) return unreadable(ROLE, ref.namespace);
  const role = roles.get(ref.namespace, ref.name);
  if (role === undefined) {
    return pending("RoleMissing", `The binding waits for ${describe(ref)}; mirror that Role too, or create it`);
  }
  if (isMeantBy(source, role, cache)) return undefined;
  const sync = syncOf(ref, cache);
  const coming = sync?.source.object as Role | undefined;
  if (coming && (sync?.role === "copy" || isMeantBy(source, coming, cache))) {
    if (isDeepStrictEqual(coming.rules, role.rules)) return undefined;
    return pending("RoleNotCurrent", `The binding waits until ${describe(ref)} has its source's rules`);
  }
  const meant = describe({ ...ref, namespace: source.metadata.namespace });
  return blocked(
    "RoleDiffers",
    `${describe(ref)} is no copy and does not have the rules of ${meant}, so no subject is bound to it; ` +
      "delete it and mirror that Role, or give it the same rules",
  );
}
