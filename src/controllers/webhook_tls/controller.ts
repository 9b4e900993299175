import { SECRET } from "../../api/kinds/core.ts";
import { WEBHOOK_KINDS } from "../../api/kinds/webhooks.ts";
import { type ControllerDefinition, READ } from "../../runtime/reconciler.ts";

export const webhookTls: ControllerDefinition = {
  name: "serving-certificate",
  rbac: ({ admissionNames, namespaces }) =>
    admissionNames === undefined ? [] : [
      { kind: SECRET, verbs: [...READ, "create", "patch"], ownNamespace: true },
      ...namespaces === undefined ? WEBHOOK_KINDS.map((kind) => ({ kind, verbs: READ })) : [],
    ],
  load: async (context) => (await import("./observe.ts")).reconciler(context),
};
