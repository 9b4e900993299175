// How a Role and its bindings hang together. A namespace's admin can write keywake's record and replicator's marks, so
// what vouches for an object here is that its content is a trusted source's.
import { isDeepStrictEqual } from "node:util";
import { ROLE, type Role, ROLE_BINDING, type RoleBinding, type Subject } from "../../../api/kinds/access.ts";
import { type Ref, refTo } from "../../../api/ref.ts";
import { assign, type Sync } from "../assign.ts";
import type { MirrorCache } from "../cache.ts";

/** The Role that a binding would name in this namespace; none for a ClusterRole. */
export function roleOf({ roleRef: { kind, name } }: RoleBinding, namespace: string): Ref | undefined {
  return kind === ROLE.kind ? { kind, namespace, name } : undefined;
}

export function names(binding: RoleBinding, role: Ref): boolean {
  return roleOf(binding, role.namespace)?.name === role.name;
}

export function bindingsOf(role: Ref, cache: MirrorCache): RoleBinding[] {
  return cache.informers.of(ROLE_BINDING).store.within(role.namespace).filter((binding) => names(binding, role));
}

export function syncOf(ref: Ref, cache: MirrorCache): Sync | undefined {
  const task = cache.mirrors(ref) ? assign(cache.target(ref)).task : undefined;
  return task?.do === "sync" ? task : undefined;
}

/** Whether a Role with these rules is what a source binding means: the Role beside it has the same. */
export function isMeantBy(source: RoleBinding, { rules }: Role, cache: MirrorCache): boolean {
  const meant = cache.informers.of(ROLE).get(source.metadata.namespace, source.roleRef.name);
  return isDeepStrictEqual(meant?.rules, rules);
}

export function subjectsAmong(subjects: Subject[], allowed: Subject[]): Subject[] {
  const known = new Set(allowed.map((subject) => JSON.stringify(subject)));
  return subjects.filter((subject) => known.has(JSON.stringify(subject)));
}

/** Whether a binding gives the Role of this sync to none but those whom a trusted source gives it to. */
export function isVouchedFor(binding: RoleBinding, role: Sync, cache: MirrorCache): boolean {
  const source = syncOf(refTo(ROLE_BINDING.kind, binding), cache)?.source.object as RoleBinding | undefined;
  return source !== undefined && isDeepStrictEqual(source.roleRef, binding.roleRef) &&
    subjectsAmong(binding.subjects, source.subjects).length === binding.subjects.length &&
    // A pull target's name is the namespace's choice, so it could put any Role that it may pull under that binding.
    (role.role === "copy" || isMeantBy(source, role.source.object as Role, cache));
}
