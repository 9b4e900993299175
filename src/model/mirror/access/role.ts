import { PREFIX } from "../../../api/annotations/field.ts";
import { type Role, ROLE_BINDING, type Rule } from "../../../api/kinds/access.ts";
import { describe } from "../../../api/ref.ts";
import { listSome } from "../../../api/text.ts";
import { blocked, type Condition } from "../../../runtime/result.ts";
import { isTrusted } from "../../permission.ts";
import type { MirrorCache } from "../cache.ts";
import { unreadable } from "../refusals.ts";
import type { Adapter, Link } from "./adapter.ts";
import { bindingsOf, isVouchedFor } from "./grants.ts";
import { withoutLock } from "./lock.ts";
import { covers, narrowed } from "./rules.ts";

export const ROLE_ADAPTER: Adapter<Role> = {
  content: ({ rules }) => ({ rules }),
  withdrawn: () => ({ fields: { rules: [] } }),
  desired(link, cache) {
    const { source: { rules }, existing } = link;
    const condition = dependsOnBindings(link, cache) ? bindingRefusal(link, cache) : undefined;
    if (condition === undefined) return { fields: { rules } };
    return { fields: existing && { rules: keptRules(link) }, condition };
  },
};

/** The rules of a Role that may get no further rights. Rules that have left the source are still removed. */
export function keptRules({ source, existing }: Link<Role>): Rule[] {
  return narrowed(withoutLock(existing?.object.rules ?? []), source.rules);
}

/** Whether the sync adds rights, in a namespace that may not choose who gets them. */
export function dependsOnBindings({ ref, sync, source, existing }: Link<Role>, { settings }: MirrorCache): boolean {
  return !isTrusted(settings, ref.namespace) && !sync.source.policy.copies.bindings?.matches(ref.namespace) &&
    !covers(existing?.object.rules ?? [], source.rules);
}

/**
 * The API server checks a binding against the rules that its Role has at that moment. So anyone could bind themselves
 * to an empty Role, and then have keywake fill it.
 */
function bindingRefusal({ ref, sync }: Link<Role>, cache: MirrorCache): Condition | undefined {
  if (!cache.informers.of(ROLE_BINDING).inScope(ref.namespace)) return unreadable(ROLE_BINDING, ref.namespace);
  const foreign = bindingsOf(ref, cache).filter((binding) => !isVouchedFor(binding, sync, cache));
  if (foreign.length === 0) return undefined;
  const bindings = listSome(foreign.map(({ metadata }) => metadata.name).sort());
  return blocked(
    "ForeignBinding",
    `${describe(ref)} gets no further rights while RoleBinding ${bindings} gives it to subjects of that namespace's ` +
      `choice; delete that binding, or add ${ref.namespace} to ${PREFIX}allow-bindings on ${describe(sync.source.ref)}`,
  );
}
