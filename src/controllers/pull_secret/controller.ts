import { DATA_KINDS, NAMESPACE, SERVICE_ACCOUNT } from "../../api/kinds/core.ts";
import { type ControllerDefinition, READ } from "../../runtime/reconciler.ts";

export const pullSecret: ControllerDefinition = {
  name: "pull-secret",
  rbac: ({ namespaces }) => [
    { kind: SERVICE_ACCOUNT, verbs: [...READ, "patch"] },
    ...DATA_KINDS.map((kind) => ({ kind, verbs: READ })),
    { kind: NAMESPACE, verbs: namespaces === undefined ? READ : ["get"] },
  ],
  load: async (context) => (await import("./observe.ts")).reconciler(context),
};
