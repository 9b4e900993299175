import { SECRET } from "../../api/kinds/core.ts";
import { CRON_JOB, JOB } from "../../api/kinds/jobs.ts";
import { POD } from "../../api/kinds/pods.ts";
import { ROTATING_SECRET } from "../../api/resources/rotating_secret.ts";
import { type ControllerDefinition, type PolicyRule, READ } from "../../runtime/reconciler.ts";

const FOR_HOOKS: PolicyRule[] = [{ kind: CRON_JOB, verbs: READ }, { kind: JOB, verbs: [...READ, "create", "delete"] }];

export const rotatingSecret: ControllerDefinition = {
  name: "rotating-secret",
  rbac: ({ rotationHooks }) => [
    // `patch` is for triggers, which are stored as an annotation.
    { kind: ROTATING_SECRET, verbs: [...READ, "patch"] },
    { kind: ROTATING_SECRET, subresource: "status", verbs: ["patch"] },
    { kind: SECRET, verbs: [...READ, "create", "patch", "delete"] },
    { kind: POD, verbs: READ },
    ...rotationHooks ? FOR_HOOKS : [],
  ],
  load: async (context) => (await import("./observe.ts")).reconciler(context),
};
