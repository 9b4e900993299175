import { DATA_KINDS, NAMESPACE } from "../../api/kinds/core.ts";
import { type ControllerDefinition, type PolicyRule, READ } from "../../runtime/reconciler.ts";

export const mirror: ControllerDefinition = {
  name: "mirror",
  rbac: ({ namespaces }) => [
    ...DATA_KINDS.map((kind): PolicyRule => ({ kind, verbs: [...READ, "create", "patch", "delete"] })),
    { kind: NAMESPACE, verbs: namespaces === undefined ? READ : ["get"] },
  ],
  load: async (context) => new (await import("./reconciler.ts")).MirrorReconciler(context),
};
