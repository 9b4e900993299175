import * as v from "valibot";
import { RUN_FIELDS, SESSION_PHASES } from "./backup_fields.ts";
import { cel, described, message, objectName, optional, reason, time, whole } from "./fields.ts";
import { type ObjectOf, resourceKind } from "./resource.ts";

const CAUSE = { reason: v.optional(reason), message: v.optional(message) };

const Volume = v.object({
  claim: described("The PersistentVolumeClaim, or dump/NAME.", v.string()),
  phase: described("Where its backup stands.", v.picklist(SESSION_PHASES)),
  ...CAUSE,
  ...RUN_FIELDS,
  retains: optional(
    "The newest snapshot of this claim, and of each earlier one that retention covers.",
    v.array(v.string()),
  ),
  earlierKept: optional(
    "An earlier claim, which may be another cluster's, has snapshots outside retention.",
    v.boolean(),
  ),
  otherWriterTime: optional("When another claim of this name was last backed up, while this one existed.", time),
  shrunk: optional(
    "The snapshot after which the volume was nearly empty. Retention waits until that is accepted.",
    v.object({
      time: described("When it was taken, rounded up.", time),
      files: described("How many files it has.", whole),
      bytes: described("Their size.", whole),
    }),
  ),
});

const RetentionResult = v.object({
  phase: described("Where it stands.", v.picklist(["Pending", "Succeeded", "Failed", "Skipped"])),
  ...CAUSE,
  removed: optional("How many snapshots went.", whole),
});

export const BACKUP_SESSION = resourceKind({
  kind: "BackupSession",
  plural: "backupsessions",
  namespaced: true,
  description: "One run of a BackupConfiguration. Create one to back up now.",
  spec: v.pipe(
    v.object({ configuration: described("The name of a BackupConfiguration in this namespace.", objectName) }),
    cel({ rule: "self == oldSelf", message: "a session cannot change; create another" }),
  ),
  phases: SESSION_PHASES,
  status: {
    repository: described("The Repository that it writes to.", v.string()),
    startTime: described("When its turn came. The timeout counts from here.", time),
    completionTime: described("When it ended.", time),
    volumes: described("The result for each volume.", v.array(Volume)),
    retention: described("The retention that follows the backup. It has no bearing on phase.", RetentionResult),
  },
  columns: [
    { name: "Configuration", type: "string", jsonPath: ".spec.configuration" },
    { name: "Retention", type: "string", jsonPath: ".status.retention.phase" },
  ],
});

export type BackupSession = ObjectOf<typeof BACKUP_SESSION>;
export type VolumeResult = v.InferOutput<typeof Volume>;
export type RetentionResult = v.InferOutput<typeof RetentionResult>;
