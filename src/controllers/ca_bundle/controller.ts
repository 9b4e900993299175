import { SECRET } from "../../api/kinds/core.ts";
import { WEBHOOK_KINDS } from "../../api/kinds/webhooks.ts";
import { type ControllerDefinition, type PolicyRule, READ } from "../../runtime/reconciler.ts";

export const caBundle: ControllerDefinition = {
  name: "ca-bundle",
  // Webhook configurations are cluster-wide, and so out of reach under --namespaces.
  rbac: ({ namespaces }) =>
    namespaces !== undefined ? [] : [
      ...WEBHOOK_KINDS.map((kind): PolicyRule => ({ kind, verbs: [...READ, "patch"] })),
      { kind: SECRET, verbs: READ },
    ],
  load: async (context) => new (await import("./reconciler.ts")).CaBundleReconciler(context),
};
