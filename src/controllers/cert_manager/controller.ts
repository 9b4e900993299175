import { CERTIFICATE } from "../../api/kinds/certificate.ts";
import { SECRET } from "../../api/kinds/core.ts";
import { type ControllerDefinition, READ } from "../../runtime/reconciler.ts";

export const certificate: ControllerDefinition = {
  name: "certificate",
  rbac: () => [{ kind: CERTIFICATE, verbs: READ }, { kind: SECRET, verbs: [...READ, "patch"] }],
  load: async (context) => (await import("./observe.ts")).reconciler(context),
};
