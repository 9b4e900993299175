// What a failure of restic means, and what to do about it.
import { formatDuration } from "../../api/duration.ts";
import { COMMAND_CONTAINER } from "../../api/kinds/pods.ts";
import { quote } from "../../api/text.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import type { Report } from "./report.ts";

export const REPAIR_STEPS = 'Run "restic check --read-data" and the "restic repair" commands that it prints, then ' +
  "trigger the Repository, and back up again";

/** restic's errors for corrupt or missing data, as opposed to an unreachable backend. */
const DAMAGE = new RegExp(
  "decrypting blob|wrong data returned|Unknown blob|not found in repository|" +
    "(<|u003c)data/[0-9a-f]+.*(no such file|does not exist|too short)",
);

/** `restic check` also fails if it could not download a pack, which is no damage. */
const CHECK_FAILED = /repository contains errors|must be repaired/;
const NOT_FETCHED = /download error|^Load\(</;

const DUMP_EXIT = /command failed: (?:exit status (\d+))?/;

/** Refines the script's reason, which names only the failed step, from restic's errors. */
function reasonOf({ reason = "", errors, creating }: Report): string {
  const says = (pattern: RegExp) => errors.some((error) => pattern.test(error));
  if (reason === "Unreachable" && creating && says(/config or key .* is damaged/)) return "KeyMismatch";
  if (reason === "Unreadable" && says(/: no data read$/)) return "DumpFailed";
  if (reason !== "ResticFailed") return reason;
  if (says(DUMP_EXIT)) return "DumpFailed";
  const causes = errors.filter((error) => !CHECK_FAILED.test(error));
  const isOutOfReach = causes.length > 0 && causes.every((error) => NOT_FETCHED.test(error));
  return says(DAMAGE) || (says(CHECK_FAILED) && !isOutOfReach) ? "Damaged" : reason;
}

interface Circumstances {
  /** restic's errors with the Secrets' values removed. Unredacted errors are never quoted. */
  redacted?: string;
  now: number;
  /** As kubectl takes it: `-n ledger job/x`. */
  job?: string;
}

export function explain(report: Report, { redacted, now, job = "" }: Circumstances): Condition {
  const { user, path, errors } = report;
  const reason = reasonOf(report);
  const said = redacted ?? "(withheld, as the Secret's values could not be taken out)";
  const isSilent = errors.some((error) => error.includes("context canceled"));
  const exit = DUMP_EXIT.exec(errors.join());
  const messages: Record<string, string> = {
    NoRepository: "restic finds no repository at this location. If there was one, bring it back, or to start afresh " +
      "delete the Repository and create it again; with readOnly, which creates none, check the location",
    WrongPassword: "The password matches none of the repository's keys, and nor does any that keywake has kept; put " +
      "a working password in the Secret",
    Unreachable:
      `restic cannot open the repository${
        isSilent ? " within a minute" : ""
      }; check the location, that the bucket exists, and ` +
      `the Secret's credentials: ${said}`,
    KeyMismatch: "A key does not fit the repository's config, as after two runs of restic init at the same moment; " +
      `if it holds no backups, empty the location: ${said}`,
    Locked: `The repository is locked${holder(report, now)}. keywake clears the lock once it is 30m old, which ` +
      'a live one never gets; if its holder is dead and nothing else is at work, run "restic unlock --remove-all"',
    Unreadable:
      `User ${user} cannot read every file, so this backup does not count; set podSecurityContext.runAsUser ` +
      `or supplementalGroups to one that can, or exclude the files: ${said}`,
    DumpFailed: `The dump's command ${exit ? howItEnded(Number(exit[1] ?? 137)) : "wrote nothing"}, so there is no ` +
      `snapshot; ${seeLog(job)}`,
    NoPath: `The snapshot has no ${quote(path ?? "")}; give each path of include from the root of the volume, ` +
      "without wildcards",
    PartialSnapshot:
      'The latest snapshot holds less than was backed up, as after "restic repair snapshots", so nothing ' +
      "was written; name it in spec.snapshot for what is left of it, or choose another",
    EmptySnapshot: "The snapshot is empty, so deleteExtraFiles would only erase the volume; choose another",
    Damaged: `The repository is damaged. ${REPAIR_STEPS}: ${said}`,
    UnsupportedRestic: `keywake is written for restic 0.18, and the image has ${quote(report.version || "none")}; ` +
      "set --restic-image to one that has it",
  };
  if (reason === "NoPath" && !path) {
    const message = "The snapshot has no folder /data, so keywake did not make it; restore it with restic itself";
    return blocked("NotAVolume", message);
  }
  return blocked(reason, messages[reason] ?? `restic failed${hintFor(report)}: ${said}`);
}

/** Joins as many whole messages as a condition holds, so that no command in one is cut. */
export function joinWithin(messages: string[], rest: string): string {
  let length = 0;
  const fitting = messages.filter((message, at) => (length += message.length + 3) < 1750 || at === 0);
  return [...fitting, ...fitting.length < messages.length ? [rest] : []].join(" | ");
}

export function howItEnded(exitCode: number): string {
  if (exitCode === 137) return "was killed (perhaps evicted, or past resources.limits.memory)";
  return exitCode > 128 ? `was killed (exit code ${exitCode})` : `exited with ${exitCode}`;
}

/** Points to the log. A user's command is never quoted, since its errors may hold its credentials. */
export function seeLog(job: string): string {
  return `for a day, "kubectl logs ${job} -c ${COMMAND_CONTAINER}" has its errors`;
}

function hintFor({ errors, user }: Report): string {
  if (errors.some((error) => /no space left/.test(error))) return ", for lack of space; use a larger volume";
  return user !== "0" && errors.some((error) => /permission denied/.test(error))
    ? `, as user ${user} may not write there; set podSecurityContext.fsGroup, or give the volume to that user`
    : "";
}

function holder({ lock }: Report, now: number): string {
  if (lock === undefined) return "";
  const { time, hostname, username = "", pid } = lock;
  const age = formatDuration(Math.max(0, now - Date.parse(time)));
  return ` by ${username && `${username}@`}${hostname} (PID ${pid}), whose lock was ${age} old`;
}
