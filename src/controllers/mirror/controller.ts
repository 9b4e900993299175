import { DATA_KINDS, NAMESPACE } from "../../api/kinds/core.ts";
import { type ControllerDefinition, type PolicyRule, READ } from "../../runtime/reconciler.ts";

export const mirror: ControllerDefinition = {
  name: "mirror",
  rbac: ({ namespaces }) => [
    ...DATA_KINDS.map((kind): PolicyRule => ({ kind, verbs: [...READ, "create", "patch", "delete"] })),
    { kind: NAMESPACE, verbs: namespaces === undefined ? READ : ["get"] },
  ],
  load: async (context) => (await import("./observe.ts")).reconciler(context),
};
