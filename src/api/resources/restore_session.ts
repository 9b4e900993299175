import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { quote } from "../text.ts";
import { DEFAULT_TIMEOUT, POD_FIELDS, quantity, RUN_FIELDS, SESSION_PHASES, timeout } from "./backup_fields.ts";
import { cel, described, flag, objectName, optional, parsedBy, time } from "./fields.ts";
import { type ObjectOf, resourceKind } from "./resource.ts";

const LATEST = "latest";

function parseSnapshot(text: string): string {
  const snapshot = text.toLowerCase();
  if (snapshot === LATEST || /^[0-9a-f]{8,64}$/.test(snapshot)) return snapshot;
  throw new UserError(`${quote(text)} names no snapshot; give "latest", or at least 8 digits of an ID`);
}

/** A time without a zone is refused: a guess could be off by several backups. */
function parseTime(text: string): string {
  const iso = text.toUpperCase().replace(/^(\S{10}) +/, "$1T").replaceAll(" ", "").replace(/UTC$/, "Z");
  const [, day] = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)$/.exec(iso) ?? [];
  if (day !== undefined && !Number.isNaN(Date.parse(iso)) && new Date(day).toISOString().startsWith(day)) {
    return new Date(iso).toISOString();
  }
  throw new UserError(`${quote(text)} is not a time with a zone; write it as "2026-03-01T04:00:00Z" or "…+01:00"`);
}

const NewClaim = v.object({
  size: described('Its size, such as "10Gi".', quantity),
  storageClassName: optional("Its class. The default is the cluster's.", v.string()),
  accessModes: optional("Its access modes. The default is ReadWriteOnce.", v.array(v.string())),
  volumeName: optional("The PersistentVolume to bind it to.", v.string()),
});

export const RESTORE_SESSION = resourceKind({
  kind: "RestoreSession",
  plural: "restoresessions",
  namespaced: true,
  description: "Restores one snapshot into one PersistentVolumeClaim, once.",
  spec: v.pipe(
    v.object({
      repository: described("The name of a Repository in this namespace.", objectName),
      target: described(
        "The claim to restore into.",
        v.object({
          name: described("Its name.", objectName),
          create: optional("Creates the claim, which must not exist yet.", NewClaim),
        }),
      ),
      source: optional(
        "The claim whose snapshots to choose from. The default is the target.",
        v.object({
          name: optional("Its name.", objectName),
          namespace: optional("The namespace that it was backed up in.", objectName),
        }),
      ),
      snapshot: optional('A snapshot\'s ID, or "latest".', parsedBy(parseSnapshot), LATEST),
      before: optional('Takes the latest snapshot before this time: "2026-03-01T04:00:00Z".', parsedBy(parseTime)),
      allowInUse: flag("Restores even while a pod uses the claim."),
      deleteExtraFiles: flag("Removes the files that the snapshot does not hold."),
      allowNoSnapshot: flag("Succeeds, and restores nothing, if the source has no snapshot at all."),
      timeout: optional("How long it may take.", timeout, DEFAULT_TIMEOUT),
      ...POD_FIELDS,
    }),
    v.check(({ snapshot, before }) => snapshot === LATEST || !before, "give a snapshot's ID or before, not both"),
    cel({ rule: "self == oldSelf", message: "a session cannot change; create another" }),
  ),
  phases: SESSION_PHASES,
  status: {
    startTime: described("When keywake took it up. The timeout counts from here.", time),
    completionTime: described("When it ended.", time),
    restoredTime: described("When keywake found the files restored, with the claim yet to be marked.", time),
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
export type RestoreSpec = NonNullable<RestoreSession["spec"]>;
