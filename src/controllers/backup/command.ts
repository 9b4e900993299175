import { KEEP_RULES, type Retention } from "../../api/resources/backup_configuration.ts";
import SCRIPT from "./restic.sh" with { type: "text" };

/** A policy, and the snapshots that it applies to. */
export interface ForgetOptions {
  policy: Retention;
  tag: string;
  hosts: string[];
}

/** What restic.sh is asked to do. Passwords are named by their slots. */
export type Work =
  | { task: "open"; mayCreate: boolean; others: string[] }
  | { task: "retire"; others: string[] }
  | { task: "unlock" | "check" }
  | { task: "tidy"; retention?: ForgetOptions }
  | { task: "backup"; host: string; tag: string; claimUid: string; accepted: boolean; run: string; exclude: string[] }
  | {
    task: "restore";
    host: string;
    snapshot: string;
    before?: string;
    deleteExtraFiles: boolean;
    allowNoSnapshot: boolean;
  };

interface CommandOptions {
  password: string;
  options: string[];
  /** The Jobs whose snapshots may be partial. */
  distrusted: string[];
  /** How long to wait for another's lock, as restic writes it. */
  lockWait: string;
  paths: { report: string; passwords: string; data: string };
}

export function commandFor(work: Work, common: CommandOptions): string[] {
  const { password, options, distrusted, lockWait, paths } = common;
  return [
    ...["sh", "-c", SCRIPT, "keywake", work.task, paths.report],
    options.map((option) => `--option=${option}`).join("\n"),
    ...[lockWait, `${paths.passwords}/${password}`, paths.data, distrusted.join("\n")],
    ...argumentsOf(work, paths),
  ];
}

function argumentsOf(work: Work, { passwords, data }: CommandOptions["paths"]): string[] {
  const yes = (flag: boolean) => flag ? "yes" : "no";
  const files = (slots: string[]) => slots.map((slot) => `${passwords}/${slot}`);
  switch (work.task) {
    case "open":
      return [yes(work.mayCreate), ...files(work.others)];
    case "retire":
      return files(work.others);
    case "unlock":
    case "check":
      return [];
    case "tidy":
      return work.retention ? retentionArguments(work.retention) : [];
    case "backup": {
      const excluded = ["/lost+found", ...work.exclude].map((pattern) => `--exclude=${within(data, pattern)}`);
      return [work.host, work.tag, work.claimUid, yes(work.accepted), work.run, ...excluded];
    }
    case "restore": {
      // To nine decimals, as the script compares times as text.
      const before = work.before?.replace("Z", "000000Z") ?? "";
      return [work.host, work.snapshot, before, yes(work.deleteExtraFiles), yes(work.allowNoSnapshot)];
    }
  }
}

function retentionArguments({ policy, tag, hosts }: ForgetOptions): string[] {
  // With no host, restic would take every volume, those whose backups are blocked too.
  if (hosts.length === 0) return [];
  return [
    `--tag=${tag}`,
    ...hosts.map((host) => `--host=${host}`),
    ...KEEP_RULES.flatMap((rule) => policy[rule] ? [`--keep-${rule.slice(4).toLowerCase()}=${policy[rule]}`] : []),
    ...policy.prune ? ["--prune"] : [],
  ];
}

/** Anchors a pattern below the mount, or the pattern "data" would match the mount itself and leave out everything. */
function within(root: string, pattern: string): string {
  if (pattern.startsWith("!")) return `!${within(root, pattern.slice(1))}`;
  return /^\.?\//.test(pattern) ? root + pattern.replace(/^\./, "") : `${root}/**/${pattern}`;
}
