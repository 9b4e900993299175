import { CONFIG_MAP, SECRET } from "../../api/kinds/core.ts";
import { type ControllerDefinition, READ } from "../../runtime/reconciler.ts";

export const notification: ControllerDefinition = {
  name: "notification",
  // It reads sessions only while the backup controller runs, and so has that one's rights to them.
  rbac: () => [
    { kind: SECRET, verbs: READ, ownNamespace: true },
    { kind: CONFIG_MAP, verbs: [...READ, "create", "patch", "delete"], ownNamespace: true },
  ],
  async load(context) {
    if (context.settings.destinations?.length) return (await import("./observe.ts")).reconciler(context);
    return { watches: [], observe: () => undefined, decide: () => ({ changes: [], conditions: [] }) };
  },
};
