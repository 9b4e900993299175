// The API server lets someone bind a Role, or edit a binding to it, only if they hold all its rules. So a rule that only
// keywake holds keeps a Role's bindings as they are, between keywake's look at them and its write of further rights.
import { isDeepStrictEqual } from "node:util";
import { ROLE, type Role, ROLE_BINDING, ROLE_LOCK, type Rule } from "../../../api/kinds/access.ts";
import { keyOf, type Ref, refTo } from "../../../api/ref.ts";
import { perObject } from "../../../per_object.ts";
import type { MirrorCache } from "../cache.ts";
import { roleOf } from "./grants.ts";

/** For the API server's own cache of Roles to show a lock, and for a request that passed its check before to end. */
export const LOCK_TIME = 2000;

const isLock = ({ apiGroups }: Rule) => isDeepStrictEqual(apiGroups, [ROLE_LOCK.group]);

export function withoutLock(rules: Rule[]): Rule[] {
  return rules.filter((rule) => !isLock(rule));
}

/**
 * The lock that the leader trusts for each Role. Whoever is bound to a locked Role holds its lock, and can keep that in a
 * Role of their own. So each lock has a random name, and is given up once it may have got out. That costs only time.
 */
class Locks {
  readonly #names = new Map<string, string>();

  constructor({ informers }: MirrorCache) {
    informers.of(ROLE_BINDING).store.subscribe((before, after) => {
      if (isDeepStrictEqual([before?.roleRef, before?.subjects], [after?.roleRef, after?.subjects])) return;
      for (const binding of [before, after]) {
        const role = binding && roleOf(binding, binding.metadata.namespace);
        if (role) this.giveUp(role);
      }
    });
    informers.of(ROLE).store.subscribe((before, after) => {
      if (before && !after?.rules.some(isLock)) this.giveUp(refTo(ROLE.kind, before));
    });
  }

  ruleFor(role: Ref): Rule {
    const name = this.#names.get(keyOf(role)) ?? crypto.randomUUID();
    this.#names.set(keyOf(role), name);
    return { apiGroups: [ROLE_LOCK.group], resources: [ROLE_LOCK.plural], resourceNames: [name], verbs: ["lock"] };
  }

  /** Whether `holder` names the lock that is trusted for `role`. */
  isIn(holder: Role, role: Ref): boolean {
    const name = this.#names.get(keyOf(role));
    return name !== undefined && holder.rules.some(({ resourceNames }) => resourceNames.includes(name));
  }

  giveUp(role: Ref): void {
    this.#names.delete(keyOf(role));
  }
}

export const locksOf = perObject((cache: MirrorCache) => new Locks(cache));
