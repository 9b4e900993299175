import { CLAIM, EVENT, SECRET, SERVICE_ACCOUNT } from "../../api/kinds/core.ts";
import { JOB } from "../../api/kinds/jobs.ts";
import { POD } from "../../api/kinds/pods.ts";
import { BACKED_UP_WORKLOADS, BACKUP_CONFIGURATION } from "../../api/resources/backup_configuration.ts";
import { BACKUP_SESSION } from "../../api/resources/backup_session.ts";
import { REPOSITORY } from "../../api/resources/repository.ts";
import { RESTORE_SESSION } from "../../api/resources/restore_session.ts";
import { type ControllerDefinition, type PolicyRule, READ } from "../../runtime/reconciler.ts";

const RESOURCES = [REPOSITORY, BACKUP_CONFIGURATION, BACKUP_SESSION, RESTORE_SESSION];

export const backup: ControllerDefinition = {
  name: "backup",
  rbac: () => [
    ...[...RESOURCES, ...BACKED_UP_WORKLOADS, POD, SERVICE_ACCOUNT].map((kind) => ({ kind, verbs: READ })),
    ...RESOURCES.map((kind): PolicyRule => ({ kind, subresource: "status", verbs: ["patch"] })),
    ...[BACKUP_SESSION, RESTORE_SESSION].map((kind): PolicyRule => ({ kind, verbs: ["create", "delete"] })),
    { kind: EVENT, verbs: ["list"] },
    { kind: JOB, verbs: [...READ, "create", "delete"] },
    ...[SECRET, CLAIM].map((kind): PolicyRule => ({ kind, verbs: [...READ, "create", "patch"] })),
  ],
  load: async (context) => (await import("./observe.ts")).reconciler(context),
};
