import { DATA_KINDS } from "../../api/kinds/core.ts";
import { SECRET_TEMPLATE } from "../../api/resources/secret_template.ts";
import { type ControllerDefinition, type PolicyRule, READ } from "../../runtime/reconciler.ts";

export const template: ControllerDefinition = {
  name: "template",
  rbac: () => [
    { kind: SECRET_TEMPLATE, verbs: READ },
    { kind: SECRET_TEMPLATE, subresource: "status", verbs: ["patch"] },
    ...DATA_KINDS.map((kind): PolicyRule => ({ kind, verbs: [...READ, "create", "patch", "delete"] })),
  ],
  load: async (context) => (await import("./observe.ts")).reconciler(context),
};
