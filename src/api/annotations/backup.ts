import { parseConsent } from "../names.ts";
import { typed } from "../values.ts";
import type { TopicDocs } from "./docs.ts";
import { PREFIX } from "./field.ts";

/** On a ServiceAccount: the Repositories whose Jobs may run as it. */
export const BACKUPS_FOR = `${PREFIX}backups-for`;

export const CONSENT_FIELDS = { "backups-for": typed((text) => parseConsent(text, "Repository")) };

export const BACKUP_DOCS: TopicDocs = {
  settings: {
    "backups-for": {
      meaning: "Lets the Jobs of these Repositories run as this ServiceAccount.",
      value: "a list of names",
      default: "none",
      guide: "backups.md#the-jobs",
    },
    "accept-shrink": {
      meaning: "Lets retention go on although the volume lost most of its data after a snapshot before this time.",
      on: "PersistentVolumeClaim, a dump's BackupConfiguration",
      value: "a time, such as `2026-03-01T03:00:00Z`",
      default: "none",
      guide: "backups.md#retention",
    },
    "accept-backups": {
      meaning: "Lets this object's backups follow those of an earlier one with the same name. A restore sets it too.",
      on: "PersistentVolumeClaim, a dump's BackupConfiguration",
      value: "the object's own UID",
      default: "none",
      guide: "restores.md#if-the-workload-came-first",
    },
    "keep-earlier-snapshots": {
      meaning: "Keeps retention off the earlier snapshots that another Repository wrote. A restore sets it, and " +
        "you remove it.",
      on: "PersistentVolumeClaim, a dump's BackupConfiguration",
      value: "any; only its presence counts",
      default: "none",
      guide: "restores.md#recovering-from-a-lost-cluster",
    },
  },
  records: {
    "retries": {
      meaning: "Counts the sessions that failed in a row before it.",
      on: "A session that is a retry",
      guide: "backups.md#sessions-and-retries",
    },
    "retry-of": {
      meaning: "Names the session that failed.",
      on: "A session that is a retry",
      guide: "backups.md#sessions-and-retries",
    },
    "drill-inputs": {
      meaning: "A hash of the settings that the drill proves.",
      on: "A drill's RestoreSession",
      guide: "backups.md#drills",
    },
    "configuration-generation": {
      meaning: "The generation of its BackupConfiguration.",
      on: "A drill's RestoreSession",
      guide: "backups.md#drills",
    },
    "created-by-restore": {
      meaning: "The UID of the RestoreSession that created it.",
      on: "PersistentVolumeClaim",
      guide: "restores.md#restoresession",
    },
  },
  labels: {
    "restic-job": {
      meaning: "Marks keywake's restic Jobs.",
      on: "A restic Job and its pod",
      value: "The Job's name",
      setBy: "keywake",
      guide: "backups.md#the-jobs",
    },
    "restic-location": {
      meaning: "Equal for Jobs on one restic repository.",
      on: "A restic Job and its pod",
      value: "A hash",
      setBy: "keywake",
      guide: "backups.md#the-jobs",
    },
    "restic-group": {
      meaning: "Equal for Jobs that may be on one repository.",
      on: "A restic Job and its pod",
      value: "A hash",
      setBy: "keywake",
      guide: "backups.md#the-jobs",
    },
    "restic-mode": {
      meaning: "How the Job locks the repository.",
      on: "A restic Job and its pod",
      value: "`shared`, `exclusive` or `creating`",
      setBy: "keywake",
      guide: "backups.md#the-jobs",
    },
    "claim-uid": {
      meaning: "The claim that is backed up.",
      on: "A backup Job and its pod",
      value: "A UID",
      setBy: "keywake",
      guide: "backups.md#the-jobs",
    },
    "restic-passwords": {
      meaning: "Marks the Secret with the last working password.",
      on: "Secret",
      value: "`v1`",
      setBy: "keywake",
      guide: "backups.md#changing-the-password",
    },
  },
};
