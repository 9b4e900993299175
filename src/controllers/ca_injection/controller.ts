import { SECRET } from "../../api/kinds/core.ts";
import { WEBHOOK_KINDS } from "../../api/kinds/webhooks.ts";
import { type ControllerDefinition, type PolicyRule, READ } from "../../runtime/reconciler.ts";

export const caInjection: ControllerDefinition = {
  name: "ca-bundle",
  // Webhook configurations are cluster-wide, and so out of reach under --namespaces.
  rbac: ({ namespaces }) =>
    namespaces !== undefined ? [] : [
      ...WEBHOOK_KINDS.map((kind): PolicyRule => ({ kind, verbs: [...READ, "patch"] })),
      { kind: SECRET, verbs: READ },
    ],
  load: async (context) => (await import("./observe.ts")).reconciler(context),
};
