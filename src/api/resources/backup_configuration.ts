import * as v from "valibot";
import { UserError } from "../../errors.ts";
import { kindSpelled } from "../kind.ts";
import { CLAIM } from "../kinds/core.ts";
import { DAEMON_SET, DEPLOYMENT, DEPLOYMENT_CONFIG, STATEFUL_SET } from "../kinds/workloads.ts";
import { quote } from "../text.ts";
import {
  allowOtherOwners,
  command,
  count,
  DEFAULT_TIMEOUT,
  env,
  image,
  lines,
  POD_FIELDS,
  SCRATCH_FIELDS,
  scratchChecks,
  timeout,
} from "./backup_fields.ts";
import { cel, described, flag, objectName, optional, parsedBy, time } from "./fields.ts";
import { type ObjectOf, resourceKind } from "./resource.ts";

export const BACKED_UP_WORKLOADS = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, DEPLOYMENT_CONFIG];
const TARGETS = [...BACKED_UP_WORKLOADS, CLAIM];
const TARGET_NAMES = TARGETS.map(({ kind }) => kind).join(", ");

function parseTargetKind(text: string): string {
  const found = kindSpelled(text, TARGETS);
  if (found === undefined) throw new UserError(`${quote(text)} cannot be backed up; give one of ${TARGET_NAMES}`);
  return found.kind;
}

const KEEP = {
  keepLast: optional("Keep this many of the newest snapshots.", count),
  keepHourly: optional("Keep the last snapshot of this many hours that have one.", count),
  keepDaily: optional("The same for days.", count),
  keepWeekly: optional("The same for weeks.", count),
  keepMonthly: optional("The same for months.", count),
  keepYearly: optional("The same for years.", count),
};

export const KEEP_RULES = Object.keys(KEEP) as (keyof typeof KEEP)[];

const Retention = v.pipe(
  v.object({ ...KEEP, prune: optional("Also free the space of the snapshots that go.", v.boolean(), true) }),
  v.check(
    (retention) => KEEP_RULES.some((rule) => retention[rule]),
    "it would keep nothing; set keepLast or another rule to 1 or more, or leave retention out to keep everything",
  ),
);

function parseFileName(text: string): string {
  if (/^\w[-\w.]{0,199}$/.test(text)) return text;
  throw new UserError(`${quote(text)} is no plain file name; use letters, digits, ".", "-" and "_", as in "db.sql"`);
}

const Dump = v.object({
  image: described("The command's image. It needs sh, and no restic.", image),
  command: described("Writes the backup to standard output, and must exit with 0.", command),
  env,
  fileName: optional("The name of the file in the snapshot.", parsedBy(parseFileName), "dump"),
});

const Drill = v.object({
  schedule: described("A cron schedule, in spec.timeZone.", v.pipe(v.string(), v.trim(), v.minLength(1))),
  ...SCRATCH_FIELDS,
  allowOtherOwners,
});

const Proof = v.object({
  claim: described("The claim, or dump/NAME.", v.string()),
  inputs: described(
    "A digest of the repository, and of the fields that say what is backed up and drilled.",
    v.string(),
  ),
  time: optional("When a drill last succeeded.", time),
  snapshot: optional("The snapshot that it restored.", v.string()),
  failure: optional("Why a drill has failed since.", v.string()),
});

export const BACKUP_CONFIGURATION = resourceKind({
  kind: "BackupConfiguration",
  plural: "backupconfigurations",
  namespaced: true,
  description: "A standing order to back up the volumes of a workload file by file, or the output of a command.",
  spec: v.pipe(
    v.object({
      repository: described("The name of a Repository in this namespace.", objectName),
      target: optional(
        "What to back up: a claim, or all the claims of a workload.",
        v.object({
          kind: described(`One of ${TARGET_NAMES}.`, parsedBy(parseTargetKind)),
          name: described("Its name.", objectName),
        }),
      ),
      dump: optional("In place of target, a command whose output is backed up.", Dump),
      schedule: optional('A cron schedule, such as "0 3 * * *". Without one, backups run only on request.', v.string()),
      timeZone: optional('The schedule\'s time zone, such as "Europe/Berlin".', v.string(), "UTC"),
      paused: flag("Stops the schedule and the drills. Backups on request still run."),
      exclude: optional('restic patterns for what to leave out. A leading "/" is the root of the volume.', lines),
      retention: optional("Which snapshots of each volume to keep. Without it, all are kept.", Retention),
      historyLimit: optional(
        "How many finished BackupSessions of keywake's making to keep.",
        v.pipe(count, v.minValue(1)),
        5,
      ),
      timeout: optional("How long one run may take, for all its volumes.", timeout, DEFAULT_TIMEOUT),
      drill: optional(
        "Proves on a schedule that the latest snapshots restore.",
        v.pipe(Drill, ...scratchChecks<v.InferOutput<typeof Drill>>()),
      ),
      ...POD_FIELDS,
    }),
    v.check(({ target, dump }) => !target !== !dump, "give either target or dump"),
    v.check(({ dump, exclude }) => !dump || !exclude?.length, "exclude does not apply to a dump; leave it out"),
    cel({ rule: "has(self.target) != has(self.dump)", message: "give either target or dump" }),
  ),
  phases: ["Ready", "Paused", "Pending", "Failing", "Blocked", "Invalid"],
  status: {
    claims: described("The claims that the next run backs up.", v.array(v.string())),
    lastScheduleTime: described("When the schedule last started a run.", time),
    nextScheduleTime: described("When the next one is due.", time),
    nextRetryTime: described("When a run that failed for a passing cause is tried again.", time),
    lastSuccessTime: described("When a run last succeeded.", time),
    drills: described("What drills have shown of each claim.", v.array(Proof)),
    lastProvenRestoreTime: described("Their oldest time, once every claim with a backup has one.", time),
  },
  columns: [
    { name: "Target", type: "string", jsonPath: ".spec.target.name" },
    { name: "Schedule", type: "string", jsonPath: ".spec.schedule" },
    { name: "Last success", type: "date", jsonPath: ".status.lastSuccessTime" },
    { name: "Last proven restore", type: "date", jsonPath: ".status.lastProvenRestoreTime" },
  ],
});

export type BackupConfiguration = ObjectOf<typeof BACKUP_CONFIGURATION>;
export type ConfigurationSpec = NonNullable<BackupConfiguration["spec"]>;
export type Dump = v.InferOutput<typeof Dump>;
export type Proof = v.InferOutput<typeof Proof>;
export type Retention = v.InferOutput<typeof Retention>;
