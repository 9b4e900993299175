// Adds rights to a Role in two writes: the first locks it, and the second fills it.
import { transform } from "../../api/kind.ts";
import { ROLE, type Role, ROLE_BINDING, type RoleBinding } from "../../api/kinds/access.ts";
import { keyOf, type Ref } from "../../api/ref.ts";
import type { Link } from "../../model/mirror/access/adapter.ts";
import { bindingsOf, names } from "../../model/mirror/access/grants.ts";
import { LOCK_TIME, locksOf } from "../../model/mirror/access/lock.ts";
import { keptRules } from "../../model/mirror/access/role.ts";
import type { MirrorCache } from "../../model/mirror/cache.ts";
import type { View } from "../../runtime/reconciler.ts";
import type { Change, LiveRead, PlannedWrite } from "../../runtime/result.ts";
import { type AccessChange, accessChange } from "./access_changes.ts";

export interface LockStep {
  change: Change;
  confirm?: LiveRead[];
  /** The Role is locked, and the change is not made before this has run out. */
  lock?: { timer: string; remaining: number };
}

/** The leader's next step towards `fill`, which gives the Role its source's rules. */
export async function observeLock(
  cache: MirrorCache,
  link: Link<Role>,
  fill: AccessChange,
  view: View,
): Promise<LockStep> {
  const { ref, sync, existing } = link;
  const locks = locksOf(cache);
  const locking = () =>
    accessChange(ref, sync, existing, { fields: { rules: [...keptRules(link), locks.ruleFor(ref)] } });
  const timer = `locked ${keyOf(ref)} ${existing?.object.metadata.resourceVersion}`;
  const lock = { timer, remaining: LOCK_TIME - view.elapsed(timer) };
  const isLocked = locking() === undefined;
  if (isLocked && lock.remaining > 0) return { change: fill, lock };

  const confirm = await changedBindings(cache, ref);
  if (isLocked && (confirm.length > 0 || await isKeptElsewhere(cache, ref))) locks.giveUp(ref);
  // Asked again, since a watch event may also have made the lock void during those lists.
  const first = locking();
  if (first === undefined) return { change: { ...fill, completes: true }, lock };
  // A Role that keywake may not fill is not to be left half made. A plan shows the outcome alone.
  const writes: PlannedWrite[] = [...fill.writes.map((write) => ({ ...write, dryRun: true })), ...first.writes];
  return { change: { ...fill, writes: ({ dryRun }) => Promise.resolve(dryRun ? fill.writes : writes) }, confirm };
}

/** The Role's bindings that are not as cached. Their watch may lag, and a right that was granted may be used at once. */
async function changedBindings(cache: MirrorCache, role: Ref): Promise<LiveRead[]> {
  const cached = bindingsOf(role, cache);
  const live = (await cache.informers.listUncached(ROLE_BINDING, role.namespace, ""))
    .map((raw) => transform(ROLE_BINDING, raw))
    .filter((binding) => names(binding, role));
  const onlyIn = (these: RoleBinding[], others: RoleBinding[]) => {
    const versions = new Set(others.map(({ metadata }) => metadata.resourceVersion));
    return these.filter(({ metadata }) => !versions.has(metadata.resourceVersion));
  };
  return [...onlyIn(live, cached), ...onlyIn(cached, live)]
    .map(({ metadata }) => ({ kind: ROLE_BINDING, object: metadata }));
}

/** Whether another Role has this one's lock, by way of a binding that came and went while the watch was behind. */
async function isKeptElsewhere(cache: MirrorCache, role: Ref): Promise<boolean> {
  return (await cache.informers.listUncached(ROLE, role.namespace, ""))
    .map((raw) => transform(ROLE, raw))
    .some((other) => other.metadata.name !== role.name && locksOf(cache).isIn(other, role));
}
