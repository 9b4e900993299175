import { SECRET } from "../../api/kinds/core.ts";
import { REGISTRY } from "../../api/resources/registry.ts";
import { type ControllerDefinition, READ } from "../../runtime/reconciler.ts";

export const registry: ControllerDefinition = {
  name: "registry",
  rbac: () => [
    { kind: REGISTRY, verbs: READ },
    { kind: REGISTRY, subresource: "status", verbs: ["patch"] },
    { kind: SECRET, verbs: [...READ, "create", "patch", "delete"] },
  ],
  load: async (context) => (await import("./observe.ts")).reconciler(context),
};
