import { Buffer } from "node:buffer";
import * as v from "valibot";
import { formatDuration, LONGEST_PERIOD } from "../../api/duration.ts";
import type { Pod } from "../../api/kinds/pods.ts";
import type { StringMap } from "../../api/object.ts";
import type { VolumeResult } from "../../api/resources/backup_session.ts";
import { count, timestamp } from "../../api/values.ts";

/** Shorter values are not redacted, since they would match ordinary words. */
const SHORTEST_REDACTED = 4;

const text = v.optional(v.string());
/** The API server would refuse a whole status for one number that is no count. */
const number = v.optional(v.pipe(v.string(), v.transform((digits) => size(digits) ?? 0)));
const total = v.optional(v.fallback(v.optional(count), undefined));
const Seconds = v.pipe(v.number(), v.minValue(0), v.maxValue(LONGEST_PERIOD / 1000));
const yes = v.optional(v.pipe(v.string(), v.transform((word) => word === "yes")), "no");
const json = <S extends v.GenericSchema>(schema: S) => v.pipe(v.string(), v.parseJson(), schema);

/** The script writes "-" for what a snapshot lacks. */
const known = (word?: string) => word === "-" || word === "" ? undefined : word;
const size = (word?: string) => known(word) === undefined ? undefined : v.parse(total, Number(word));

/** A line of words. The last may hold spaces. */
function words<T>(length: number, read: (words: string[]) => T) {
  return v.pipe(
    v.string(),
    v.transform((line) => line.split(" ")),
    v.transform((all) => read([...all.slice(0, length - 1), all.slice(length - 1).join(" ")])),
  );
}

/** One snapshot. `claimUid` is absent if keywake did not make it. */
const Row = words(10, (all) => {
  const [time = "", id = "", trust, claimUid, repositoryUid, files, bytes, configuration, claimCreated, host = ""] =
    all;
  return {
    id,
    time,
    host,
    configuration: known(configuration),
    claimUid: known(claimUid),
    claimCreated: known(claimCreated),
    repositoryUid: known(repositoryUid),
    files: size(files),
    bytes: size(bytes),
    /** The snapshot is from a backup that did not succeed. */
    partial: trust !== "good",
  };
});

const Size = words(
  3,
  ([time, files, bytes]) => time ? { time, files: size(files) ?? 0, bytes: size(bytes) ?? 0 } : undefined,
);
const Writer = words(3, ([time = "", uid = "", host = ""]) => ({ uid, time, host }));

const Difference = words(5, ([mode, owner, wantedMode, wantedOwner, path = ""]) => ({
  path,
  found: known(mode) && `owner ${owner} and mode ${mode}`,
  wanted: `owner ${wantedOwner} and mode ${wantedMode}`,
}));

/** The fields of restic's summaries of a backup, of its statistics and of its config. */
const Summary = json(v.object({
  id: text,
  snapshot_id: text,
  total_files_processed: total,
  total_bytes_processed: total,
  total_duration: v.optional(v.fallback(Seconds, 0)),
  snapshots_count: total,
  total_size: total,
}));

/** The script's `name=value` lines. A Job that an earlier release started also reports its summary in these fields. */
const ReportSchema = v.object({
  reason: text,
  /** The Job may have left a snapshot, or files in the volume. */
  wrote: yes,
  creating: yes,
  created: yes,
  id: text,
  snapshot: text,
  time: text,
  host: text,
  user: text,
  lock: text,
  version: text,
  path: text,
  files: number,
  bytes: number,
  seconds: v.optional(v.pipe(v.string(), v.transform(Number), v.fallback(Seconds, 0))),
  snapshots: number,
  size: number,
  removed: number,
  /** The bytes in a restore's snapshot, included or not. */
  total: number,
  /** How many good snapshots there were before retention. */
  good: number,
  /** How many restored entries have another owner or mode. */
  differences: number,
  /** The snapshot before this backup, and the last one after which the volume was nearly empty. */
  last: v.optional(Size),
  fall: v.optional(Size),
});

const ErrorSchema = json(v.object({ message: text, error: v.optional(v.object({ message: text })), item: text }));
const LockSchema = json(v.object({ time: v.string(), hostname: v.string(), username: text, pid: v.number() }));

/** What restic.sh leaves as its termination message. */
export type Report = ReturnType<typeof parseReport>;
export type Snapshot = v.InferOutput<typeof Row>;
/** One PVC's snapshots, represented by the newest, without its host and configuration. */
export type Series = Snapshot;

/** Whether a line that begins with a snapshot's time has one. `last` and `fall` are empty if there is no snapshot. */
function isIntact([name = "", line = ""]: string[]): boolean {
  const isDated = ["row", "series", "writer"].includes(name) || (["last", "fall"].includes(name) && line !== "");
  return !isDated || v.is(timestamp, line.split(" ")[0]);
}

export function parseReport(message: string) {
  const written = message.split("\n").map((line) => /^(\w+)=(.*)$/s.exec(line)?.slice(1) ?? []);
  const lines = written.filter(isIntact);
  const all = (wanted: string) => lines.filter(([name]) => name === wanted).map(([, line = ""]) => line);
  const { good, lock, ...report } = v.parse(ReportSchema, Object.fromEntries(lines));
  const summary = v.parse(v.array(v.fallback(Summary, {})), all("json")).reduce((a, b) => ({ ...a, ...b }), {});
  const snapshots = summary.snapshots_count ?? (summary.total_size === undefined ? report.snapshots : 0);
  const holder = v.safeParse(LockSchema, lock);
  return {
    ...report,
    // Retention and restores must not go by a part of the snapshots, so a damaged report is not of a success.
    reason: report.reason === "Done" && lines.length < written.length ? undefined : report.reason,
    id: summary.id ?? report.id,
    snapshot: summary.snapshot_id ?? report.snapshot,
    files: summary.total_files_processed ?? report.files,
    bytes: summary.total_bytes_processed ?? report.bytes,
    seconds: summary.total_duration ?? report.seconds,
    size: summary.total_size ?? report.size,
    snapshots,
    removed: good === undefined || snapshots === undefined ? report.removed : Math.max(0, good - snapshots),
    lock: holder.success ? holder.output : undefined,
    errors: [...new Set(all("error").map(plain))],
    rows: v.parse(v.array(Row), all("row")),
    /** Oldest first. */
    series: v.parse(v.array(Row), all("series")),
    writers: v.parse(v.array(Writer), all("writer")),
    /** The first few restored entries whose owner or mode differs. */
    different: v.parse(v.array(Difference), all("difference")),
  };
}

/** restic writes some errors as JSON and others as text. */
function plain(line: string): string {
  const parsed = v.safeParse(ErrorSchema, line);
  if (!parsed.success) {
    return line.replace(/ returned error, retrying after \S+:/, ":").replace(/\p{Cc}(\[2K)?/gu, "").trim();
  }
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
      const errors = parseReport(use?.ending?.message ?? "").errors.join("; ");
      return [metadata.name, values.reduce((redacted, value) => redacted.replaceAll(value, "[redacted]"), errors)];
    }),
  );
}

export function resultOf(
  { snapshot, files, bytes, seconds }: Report,
): Pick<VolumeResult, "snapshot" | "files" | "bytes" | "duration"> {
  return { snapshot, files, bytes, duration: seconds === undefined ? undefined : formatDuration(seconds * 1000) };
}
