import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { quote } from "../text.ts";
import { parsing } from "../values.ts";
import {
  allowOtherOwners,
  DEFAULT_TIMEOUT,
  isLine,
  parsePath,
  parseTime,
  POD_FIELDS,
  quantity,
  RUN_FIELDS,
  type Scratch,
  SCRATCH_FIELDS,
  scratchChecks,
  SESSION_PHASES,
  timeout,
} from "./backup_fields.ts";
import { cel, described, flag, objectName, optional, parsedBy, time, whole } from "./fields.ts";
import { type ObjectOf, resourceKind } from "./resource.ts";

export const LATEST = "latest";

function parseSnapshot(text: string): string {
  const snapshot = text.toLowerCase();
  if (snapshot === LATEST || /^[0-9a-f]{8,64}$/.test(snapshot)) return snapshot;
  throw new UserError(`${quote(text)} names no snapshot; give "latest", or at least 8 digits of an ID`);
}

const NewClaim = v.object({
  size: described('Its size, such as "10Gi".', quantity),
  storageClassName: optional("Its class. The default is the cluster's.", v.string()),
  accessModes: optional("Its access modes. The default is ReadWriteOnce.", v.array(v.string())),
  volumeName: optional("The PersistentVolume to bind it to.", v.string()),
});

/** Spaces count in a file's name, so only the line end that a YAML block scalar adds is dropped. */
const Included = v.pipe(
  v.string(),
  v.maxLength(1024),
  v.transform((text) => text.replace(/\r?\n$/, "")),
  isLine,
  parsing(parsePath),
  v.check((path) => path !== "", "that is the whole volume; leave include out"),
);

const Found = v.object({
  snapshot: optional("Its ID. There is none if allowNoSnapshot applies.", v.string()),
  time: optional("When it was taken.", time),
  host: optional("Its namespace and claim.", v.string()),
  bytes: optional("The size that its backup recorded.", whole),
});

export const RESTORE_SESSION = resourceKind({
  kind: "RestoreSession",
  plural: "restoresessions",
  namespaced: true,
  description: "Restores one snapshot into one PersistentVolumeClaim or scratch space, once.",
  spec: v.pipe(
    v.object({
      repository: described("The name of a Repository in this namespace.", objectName),
      target: optional(
        "The claim to restore into.",
        v.object({
          name: described("Its name.", objectName),
          create: optional("Creates the claim, which must not exist yet.", NewClaim),
        }),
      ),
      scratch: optional(
        "In place of target, space that is thrown away afterwards, as for a drill.",
        v.pipe(v.object(SCRATCH_FIELDS), ...scratchChecks<Scratch>()),
      ),
      source: optional(
        "The claim whose snapshots to choose from. The default is the target.",
        v.object({
          name: optional("Its name.", objectName),
          dump: optional("In place of name, the BackupConfiguration whose dumps to choose from.", objectName),
          namespace: optional("The namespace that it was backed up in.", objectName),
        }),
      ),
      snapshot: optional('A snapshot\'s ID, or "latest".', parsedBy(parseSnapshot), LATEST),
      before: optional('Takes the latest snapshot before this time: "2026-03-01T04:00:00Z".', parsedBy(parseTime)),
      include: optional(
        "Restores only these files and folders, given from the root of the volume.",
        v.pipe(v.array(Included), v.minLength(1), v.maxLength(200)),
      ),
      allowOtherOwners,
      allowInUse: flag("Restores even while a pod uses the claim."),
      deleteExtraFiles: flag("Removes the files that the snapshot does not hold."),
      allowNoSnapshot: flag("Succeeds, and restores nothing, if the source has no snapshot at all."),
      timeout: optional("How long it may take.", timeout, DEFAULT_TIMEOUT),
      ...POD_FIELDS,
    }),
    v.check(({ snapshot, before }) => snapshot === LATEST || !before, "give a snapshot's ID or before, not both"),
    v.check(({ target, scratch }) => !target !== !scratch, "give either target or scratch"),
    v.check(({ source }) => !source?.name || !source.dump, "give source.name or source.dump, not both"),
    v.check(
      ({ target, source, snapshot }) => !!(target ?? source?.name ?? source?.dump) || snapshot !== LATEST,
      "scratch needs source.name, source.dump or a snapshot's ID",
    ),
    cel(
      { rule: "has(self.target) != has(self.scratch)", message: "give either target or scratch" },
      { rule: "self == oldSelf", message: "a session cannot change; create another" },
    ),
  ),
  phases: SESSION_PHASES,
  status: {
    startTime: described("When keywake took it up. The timeout counts from here.", time),
    completionTime: described("When it ended.", time),
    restoredTime: described("When keywake found the files restored, with the claim yet to be marked.", time),
    found: described("The snapshot that it has chosen.", Found),
    claimUid: described("The UID of the claim that it writes to.", v.string()),
    incomplete: described("It failed after it may have written files.", v.boolean()),
    snapshotTime: described("When the snapshot was taken.", time),
    ...RUN_FIELDS,
  },
  columns: [
    { name: "Target", type: "string", jsonPath: ".spec.target.name" },
    { name: "Files", type: "integer", jsonPath: ".status.files" },
    { name: "Taken", type: "date", jsonPath: ".status.snapshotTime" },
  ],
});

export type RestoreSession = ObjectOf<typeof RESTORE_SESSION>;
export type Found = v.InferOutput<typeof Found>;
export type RestoreSpec = NonNullable<RestoreSession["spec"]>;
