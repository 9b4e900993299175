import { accessKindsReadFor, ROLE, ROLE_BINDING, type RoleBinding } from "../../api/kinds/access.ts";
import type { KubeObject } from "../../api/object.ts";
import { keyOf, type Ref, refOf, refTo } from "../../api/ref.ts";
import { bindingsOf, names, roleOf } from "../../model/mirror/access/grants.ts";
import type { MirrorCache } from "../../model/mirror/cache.ts";
import { copyIn, type MirrorObject } from "../../model/mirror/policy.ts";
import type { Watch } from "../../runtime/reconciler.ts";

/** `keysFor` gives an object's key, and those of the targets that sync from it or should. */
export function accessWatches(cache: MirrorCache, keysFor: (source: MirrorObject) => Set<string>): Watch[] {
  const { informers, settings } = cache;
  const withTargets = (kind: string, object: KubeObject): Ref[] => [
    refTo(kind, object),
    ...cache.mirrors({ kind }) ? [...keysFor(cache.read(kind, object))].map(refOf) : [],
  ];

  /** Each binding comes with its Role, which gets further rights only while all its bindings are vouched for. */
  function aroundBinding(binding: RoleBinding): Ref[] {
    return withTargets(ROLE_BINDING.kind, binding).flatMap((ref) => {
      const versions = [binding, informers.of(ROLE_BINDING).get(ref.namespace, ref.name) ?? binding];
      return [ref, ...versions.flatMap((each) => roleOf(each, ref.namespace) ?? [])];
    });
  }

  /** Each Role comes with the bindings that wait for it. A source binding's copies are compared with the Role beside it. */
  function aroundRole(role: KubeObject): Ref[] {
    const pushers = cache.pushers(ROLE_BINDING.kind);
    return [
      ...withTargets(ROLE.kind, role).flatMap((ref) => [
        ref,
        ...bindingsOf(ref, cache).map((binding) => refTo(ROLE_BINDING.kind, binding)),
        ...pushers.filter(({ object }) => names(object as RoleBinding, ref)).map((each) => copyIn(ref.namespace, each)),
      ]),
      ...bindingsOf(refTo(ROLE.kind, role), cache).flatMap(aroundBinding),
    ];
  }

  function around(kind: string, object: KubeObject): Ref[] {
    if (kind === ROLE.kind) return aroundRole(object);
    return kind === ROLE_BINDING.kind ? aroundBinding(object as RoleBinding) : withTargets(kind, object);
  }

  return accessKindsReadFor(settings.mirrorKinds).map((kind) => ({
    informer: informers.of(kind),
    keys: (object) => new Set(around(kind.kind, object).filter((ref) => cache.mirrors(ref)).map(keyOf)),
  }));
}
