import { type Dump, KEEP_RULES, type Retention } from "../../api/resources/backup_configuration.ts";
import DUMP_SCRIPT from "./dump.sh" with { type: "text" };
import SCRIPT from "./restic.sh" with { type: "text" };

/** A volume is nearly empty if less than this share of its last size is left. */
export const LEAST_SHARE = 0.1;

/** A drill restores into a subfolder that it creates, so that a user who is not root can set the folder's mode. */
export const SCRATCH_FOLDER = "data";

/** restic runs this, and saves its output only if it exits with 0. No code means that the command was killed. */
const READ_DUMP = 'mkfifo -m 666 "$0/pipe" && cat "$0/pipe" && exit "$(cat "$0/code" || echo 137)"';

/** The extended attributes to restore. Others belong to the node, like SELinux labels, or exceed the baseline level. */
const RESTORED_ATTRIBUTES = ["user.*", "system.*", "security.capability"];

/** A policy, and the snapshots that it applies to. */
export interface ForgetOptions {
  policy: Retention;
  /** As `namespace/name`. */
  configuration: string;
  /**
   * The newest snapshot that keywake knows of each PVC. A PVC with a newer one is skipped, since that one is unchecked.
   */
  newest: string[];
}

export interface BackupWork {
  task: "backup";
  host: string;
  configuration: string;
  repositoryUid: string;
  /** The UID of the PVC or, for a dump, of its BackupConfiguration. */
  claimUid: string;
  claimCreated: string;
  accepted: boolean;
  /** Snapshots before this time are ignored when sizes are compared. */
  sizesSince?: string;
  run: string;
  exclude: string[];
  dump?: Dump;
}

export interface RestoreWork {
  task: "restore";
  snapshot: string;
  isDump: boolean;
  include?: string[];
  deleteExtraFiles: boolean;
  /** A snapshot that holds fewer bytes is refused before anything is written. */
  leastBytes?: number;
  toScratch: boolean;
}

/** What restic.sh is asked to do. Passwords are named by their slots. */
export type Work =
  | { task: "open"; mayCreate: boolean; others: string[] }
  | { task: "retire"; others: string[] }
  | { task: "unlock" }
  | { task: "check"; subset?: string }
  /** `own` has the UIDs of this cluster's Repositories at the location. */
  | { task: "tidy"; own: string[]; retention?: ForgetOptions }
  /** With `configuration`, the latest snapshot is the latest that it made. */
  | { task: "find"; host?: string; before?: string; id?: string; configuration?: string }
  | BackupWork
  | RestoreWork;

interface CommandOptions {
  password: string;
  options: string[];
  readOnly?: boolean;
  /** The Jobs whose snapshots may be partial. */
  distrusted: string[];
  /** How long to wait for another process's lock, in restic's duration format. */
  lockWait: string;
  paths: { report: string; passwords: string; data: string; scratch: string; pipe: string };
}

export function commandFor(work: Work, common: CommandOptions): string[] {
  const { password, options, readOnly, distrusted, lockWait, paths } = common;
  return [
    ...["sh", "-c", SCRIPT, "keywake", work.task, paths.report],
    [...options.map((option) => `--option=${option}`), ...readOnly ? ["--no-lock"] : []].join("\n"),
    ...[lockWait, `${paths.passwords}/${password}`, distrusted.join("\n")],
    ...argumentsOf(work, paths),
  ];
}

/** The wrapper that runs a dump's command and pipes its output to restic. */
export function dumpWrapper(pipe: string): string[] {
  return ["sh", "-c", DUMP_SCRIPT, pipe];
}

const yes = (flag: boolean) => flag ? "yes" : "no";

/** Pads a time to nine decimals, since the script compares times as text. */
const sortable = (time?: string) => time ? new Date(time).toISOString().replace("Z", "000000Z") : "";

function argumentsOf(work: Work, paths: CommandOptions["paths"]): string[] {
  const files = (slots: string[]) => slots.map((slot) => `${paths.passwords}/${slot}`);
  switch (work.task) {
    case "open":
      return [yes(work.mayCreate), ...files(work.others)];
    case "retire":
      return files(work.others);
    case "unlock":
      return [];
    case "check":
      return work.subset ? [`--read-data-subset=${work.subset}`] : [];
    case "tidy":
      return [work.own.join("\n"), ...work.retention ? retentionArguments(work.retention) : ["", ""]];
    case "find":
      return [work.host ?? "", sortable(work.before), work.id ?? "", work.configuration ?? ""];
    case "backup":
      return backupArguments(work, paths);
    case "restore":
      return restoreArguments(work, paths);
  }
}

function retentionArguments({ policy, configuration, newest }: ForgetOptions): string[] {
  return [
    configuration,
    newest.join("\n"),
    ...KEEP_RULES.flatMap((rule) => policy[rule] ? [`--keep-${rule.slice(4).toLowerCase()}=${policy[rule]}`] : []),
    ...policy.prune ? ["--prune"] : [],
  ];
}

function backupArguments(work: BackupWork, { data, pipe }: CommandOptions["paths"]): string[] {
  const { host, configuration, claimUid, dump } = work;
  const tags = {
    "configuration": configuration,
    "claim-uid": claimUid,
    "claim-created": work.claimCreated,
    "repository-uid": work.repositoryUid,
  };
  return [
    ...[host, configuration, claimUid, sortable(work.claimCreated), yes(work.accepted)],
    ...[sortable(work.sizesSince), String(LEAST_SHARE), work.run],
    ...Object.entries(tags).map(([name, value]) => `--tag=keywake-${name}=${value}`),
    ...dump
      ? [`--stdin-filename=${dump.fileName}`, "--stdin-from-command", "--", "sh", "-c", READ_DUMP, pipe]
      : [...["/lost+found", ...work.exclude].map((pattern) => `--exclude=${within(data, pattern)}`), "--", data],
  ];
}

/** Anchors a pattern below the mount, or the pattern "data" would match the mount itself and leave out everything. */
function within(root: string, pattern: string): string {
  if (pattern.startsWith("!")) return `!${within(root, pattern.slice(1))}`;
  return /^\.?\//.test(pattern) ? root + pattern.replace(/^\./, "") : `${root}/**/${pattern}`;
}

function restoreArguments(work: RestoreWork, { data, scratch }: CommandOptions["paths"]): string[] {
  const { snapshot, include, deleteExtraFiles } = work;
  const folder = work.isDump ? "" : data;
  return [
    ...[snapshot, folder, work.toScratch ? `${scratch}/${SCRATCH_FOLDER}` : data],
    include?.map((path) => `${folder}/${path}`).join("\n") ?? folder,
    yes(deleteExtraFiles && !include),
    String(work.leastBytes ?? 0),
    ...include?.map((path) => `--include=/${path.replace(/[\\*?[\]]/g, "\\$&")}`) ?? ["--exclude=/lost+found"],
    ...RESTORED_ATTRIBUTES.map((pattern) => `--include-xattr=${pattern}`),
    ...deleteExtraFiles ? ["--delete"] : [],
  ];
}
