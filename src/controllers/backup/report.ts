import { Buffer } from "node:buffer";
import * as v from "valibot";
import { formatDuration } from "../../api/duration.ts";
import type { Pod } from "../../api/kinds/pods.ts";
import type { StringMap } from "../../api/object.ts";
import type { VolumeResult } from "../../api/resources/backup_session.ts";
import { blocked, type Condition } from "../../runtime/result.ts";

/** Shorter values are not redacted, since they would match ordinary words. */
const SHORTEST_REDACTED = 4;

const text = v.optional(v.string());
const number = v.optional(v.pipe(v.string(), v.transform((digits) => Number(digits) || 0)));
const yes = v.pipe(text, v.transform((word) => word === "yes"));

const ReportSchema = v.object({
  reason: text,
  /** The Job may have left a snapshot, or files in the volume. */
  wrote: v.optional(yes, "no"),
  created: v.optional(yes, "no"),
  id: text,
  snapshot: text,
  time: text,
  host: text,
  user: text,
  lock: text,
  files: number,
  bytes: number,
  seconds: number,
  snapshots: number,
  size: number,
  removed: number,
});

/** What restic.sh leaves as its termination message. */
export type Report = v.InferOutput<typeof ReportSchema> & { errors: string[] };

const json = <S extends v.GenericSchema>(schema: S) => v.pipe(v.string(), v.parseJson(), schema);
const ErrorSchema = json(v.object({ message: text, error: v.optional(v.object({ message: text })), item: text }));
const LockSchema = json(v.object({ time: v.string(), hostname: v.string(), username: text, pid: v.number() }));

export function parseReport(message: string): Report {
  const lines = message.split("\n").map((line) => /^(\w+)=(.*)$/s.exec(line)?.slice(1) ?? []);
  const errors = lines.filter(([name]) => name === "error").map(([, line = ""]) => plain(line));
  return { ...v.parse(ReportSchema, Object.fromEntries(lines)), errors };
}

/** restic writes some errors as JSON and others as text. */
function plain(line: string): string {
  const parsed = v.safeParse(ErrorSchema, line);
  if (!parsed.success) return line.replace(/ returned error, retrying after \S+:/, ":").trim();
  const { message, error, item = "" } = parsed.output;
  const said = (error?.message ?? message ?? line).replace(/\s+/g, " ").trim();
  return said.includes(item) ? said : `${item}: ${said}`;
}

/** The errors in each pod's report, by pod name, without the values of these Secrets. */
export function redactedErrors(pods: Pod[], secrets: StringMap[]): Map<string, string> {
  const values = secrets.flatMap(Object.values).map((value) => Buffer.from(value, "base64").toString().trim())
    .filter(({ length }) => length >= SHORTEST_REDACTED).sort((a, b) => b.length - a.length);
  return new Map(
    pods.filter(({ use }) => use?.ending).map(({ metadata, use }) => {
      const errors = [...new Set(parseReport(use?.ending?.message ?? "").errors)].join("; ");
      return [metadata.name, values.reduce((redacted, value) => redacted.replaceAll(value, "[redacted]"), errors)];
    }),
  );
}

export function resultOf(
  { snapshot, files, bytes, seconds }: Report,
): Pick<VolumeResult, "snapshot" | "files" | "bytes" | "duration"> {
  return { snapshot, files, bytes, duration: seconds === undefined ? undefined : formatDuration(seconds * 1000) };
}

/** The cause of a failure that the script has named, and what to do about it. It quotes only the `redacted` errors. */
export function explain(report: Report, redacted: string | undefined, now: number): Condition {
  const { reason = "", snapshot = "", user } = report;
  const said = redacted ?? "(withheld, as the Secret's values could not be taken out)";
  const short = snapshot.slice(0, 8);
  const messages: Record<string, string> = {
    NoRepository: "restic finds no repository at this location, where there was one; bring it back, or to start " +
      "afresh delete the Repository and create it again",
    WrongPassword: "The password matches none of the repository's keys, and nor does any that keywake has kept; put " +
      "a working password in the Secret",
    Unreachable: `restic cannot open the repository; check the location, that the bucket exists, and ` +
      `the Secret's credentials: ${said}`,
    KeyMismatch: "A key does not fit the repository's config, as after two runs of restic init at the same moment; " +
      `if it holds no backups, empty the location: ${said}`,
    Locked: `The repository is locked${holder(report.lock, now)}. keywake clears the lock once it is 30m old, which ` +
      'a live one never gets; if its holder is dead and nothing else is at work, run "restic unlock --remove-all"',
    Unreadable:
      `User ${user} cannot read every file, so this backup does not count; set podSecurityContext.runAsUser ` +
      `or supplementalGroups to one that can, or exclude the files: ${said}`,
    NoSnapshot: "No snapshot matches; check the Repository's location, and spec.source, snapshot and before",
    AmbiguousSnapshot: "Several snapshots have IDs that start like this; give more digits",
    PartialSnapshot: `Snapshot ${short} is from a backup that has not succeeded, and may lack files; choose another`,
    NotAVolume: `Snapshot ${short} has no folder /data, so keywake did not make it; restore it with restic itself`,
    EmptySnapshot: `Snapshot ${short} is empty, so deleteExtraFiles would only erase the volume; choose another`,
    Damaged: `restic check found errors, so retention is suspended; see "restic repair --help": ${said}`,
  };
  return blocked(reason, messages[reason] ?? `restic failed: ${said}`);
}

function holder(lock: string | undefined, now: number): string {
  const parsed = v.safeParse(LockSchema, lock);
  if (!parsed.success) return "";
  const { time, hostname, username = "", pid } = parsed.output;
  const age = formatDuration(Math.max(0, now - Date.parse(time)));
  return ` by ${username && `${username}@`}${hostname} (PID ${pid}), whose lock was ${age} old`;
}
