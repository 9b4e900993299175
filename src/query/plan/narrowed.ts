import { NAMESPACE } from "../../api/kinds/core.ts";
import type { Ref } from "../../api/ref.ts";
import { serves } from "../../api/settings.ts";
import { flagsFor, type Plan, plan, type PlanOptions } from "./plan.ts";

/**
 * The plan, or the part that concerns one namespace's objects and what is copied from them. It is made for the whole
 * cluster either way, since sources lie elsewhere. Resolves to `undefined` if the namespace is absent or not served.
 */
export async function planFor(namespace: string | undefined, options: PlanOptions): Promise<Plan | undefined> {
  if (namespace === undefined) return await plan(options);
  if (!serves(options.settings, namespace) || !await options.api.get(NAMESPACE, "", namespace)) return undefined;
  const concerns = (each: Ref & { source?: Ref }) =>
    each.namespace === namespace || each.source?.namespace === namespace ||
    (each.namespace === "" && (each.name === "*" || (each.kind === NAMESPACE.kind && each.name === namespace)));
  const whole = await plan(options);
  const notes = whole.notes.filter(concerns);
  return { changes: whole.changes.filter(concerns), notes, flags: flagsFor(notes, options.settings) };
}
