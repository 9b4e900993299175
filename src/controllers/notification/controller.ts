import { CONFIG_MAP, SECRET } from "../../api/kinds/core.ts";
import { type ControllerDefinition, READ } from "../../runtime/reconciler.ts";

export const notification: ControllerDefinition = {
  name: "notification",
  // Sessions, RotatingSecrets and workloads are read only while their controllers run, which declare those rights.
  rbac: () => [
    { kind: SECRET, verbs: READ, ownNamespace: true },
    { kind: CONFIG_MAP, verbs: [...READ, "create", "patch", "delete"], ownNamespace: true },
  ],
  async load(context) {
    const { destinations, hooks } = context.settings;
    if (destinations?.length || hooks?.length) return (await import("./observe.ts")).reconciler(context);
    return { watches: [], observe: () => undefined, decide: () => ({ changes: [], conditions: [] }) };
  },
};
