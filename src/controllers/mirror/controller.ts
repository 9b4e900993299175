import { accessKindsIn, accessKindsReadFor, ROLE, ROLE_LOCK } from "../../api/kinds/access.ts";
import { DATA_KINDS, NAMESPACE } from "../../api/kinds/core.ts";
import { type ControllerDefinition, type PolicyRule, READ } from "../../runtime/reconciler.ts";

/** For these words of `--mirror-kinds`. Neither `bind` nor `escalate` is among the verbs. */
export function mirrorKindsRbac(plurals: readonly string[] | undefined): PolicyRule[] {
  const mirrored = accessKindsIn(plurals);
  const rules = accessKindsReadFor(plurals)
    .map((kind): PolicyRule => ({
      kind,
      verbs: mirrored.includes(kind) ? [...READ, "create", "patch", "delete"] : READ,
    }));
  // A verb of its own, since many people may `get` everything.
  return mirrored.includes(ROLE) ? [...rules, { kind: ROLE_LOCK, verbs: ["lock"] }] : rules;
}

export const mirror: ControllerDefinition = {
  name: "mirror",
  rbac: ({ namespaces, mirrorKinds }) => [
    ...DATA_KINDS.map((kind): PolicyRule => ({ kind, verbs: [...READ, "create", "patch", "delete"] })),
    { kind: NAMESPACE, verbs: namespaces === undefined ? READ : ["get"] },
    ...mirrorKindsRbac(mirrorKinds),
  ],
  load: async (context) => (await import("./observe.ts")).reconciler(context),
};
