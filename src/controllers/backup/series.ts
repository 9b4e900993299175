// Which PVC wrote each of a volume's snapshots, and which of them retention may remove.
import * as v from "valibot";
import type { KubeObject } from "../../api/object.ts";
import { parseTime } from "../../api/resources/backup_fields.ts";
import type { VolumeResult } from "../../api/resources/backup_session.ts";
import { unquote } from "../../api/text.ts";
import { typed } from "../../api/values.ts";
import { LEAST_SHARE } from "../../model/backup/command.ts";
import {
  ACCEPT_ANNOTATION,
  ACCEPT_SHRINK_ANNOTATION,
  dumpIn,
  KEEP_EARLIER_ANNOTATION,
  named,
} from "../../model/backup/names.ts";
import type { Report, Series } from "../../model/backup/report.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import { type ObservedRepository } from "./observed.ts";

/** Another cluster is reported for this long after its last snapshot. */
export const WRITER_MEMORY = 35 * 24 * 3600_000;

const TimeSchema = typed(parseTime);

/**
 * The PVC, or the dump's configuration, whose UID the snapshots carry. The `accept-…` annotations go on this object.
 */
export function originOf({ pvcs, configurations }: ObservedRepository, claim: string): KubeObject | undefined {
  const dump = dumpIn(claim);
  return dump === undefined ? named(pvcs, claim) : named(configurations, dump);
}

export function annotateCommand({ namespace }: ObservedRepository, claim: string, ...annotations: string[]): string {
  const dump = dumpIn(claim);
  const object = dump === undefined ? `pvc ${claim}` : `backupconfiguration ${dump}`;
  return `kubectl -n ${namespace} annotate --overwrite ${object} ${annotations.join(" ")}`;
}

export function isAccepted({ metadata: { uid, annotations } }: KubeObject): boolean {
  return unquote(annotations[ACCEPT_ANNOTATION] ?? "").toLowerCase() === uid;
}

/** Whether the user has said that retention may remove what earlier claims of this name wrote, in any cluster. */
export function adoptsEarlier(origin: KubeObject): boolean {
  return isAccepted(origin) && !(KEEP_EARLIER_ANNOTATION in origin.metadata.annotations);
}

/** The annotations that let a PVC continue an earlier PVC's backups, without removing another cluster's snapshots. */
export function acceptanceOf({ metadata: { uid } }: KubeObject): Record<string, string> {
  return { [ACCEPT_ANNOTATION]: uid, [KEEP_EARLIER_ANNOTATION]: "true" };
}

export function acceptCommand(context: ObservedRepository, claim: string): string {
  const origin = originOf(context, claim);
  const annotations = Object.entries(origin ? acceptanceOf(origin) : {}).map((pair) => pair.join("="));
  return annotateCommand(context, claim, ...annotations);
}

export function foreignSnapshots(context: ObservedRepository, claim: string, report: Report): Condition {
  const id = report.series.at(-1)?.id ?? report.snapshot ?? "";
  const fix = dumpIn(claim)
    ? "configuration of this name; once the database holds its data, run"
    : "claim of this name; restore it with a RestoreSession, or accept the new contents with";
  const message = `Its latest snapshot, ${id.slice(0, 8)}, came from an earlier ${fix}: ${
    acceptCommand(context, claim)
  }`;
  return blocked("ForeignSnapshots", message);
}

export function shrinkAcceptedOn(origin: KubeObject | undefined): string | undefined {
  const parsed = v.safeParse(TimeSchema, origin?.metadata.annotations[ACCEPT_SHRINK_ANNOTATION]);
  return parsed.success ? parsed.output : undefined;
}

/** What a backup's report says about its volume's series. */
export function judgeSeries(
  report: Report,
  origin: KubeObject,
  repositoryUid: string,
): Pick<VolumeResult, "retains" | "earlierKept" | "otherWriterTime" | "shrunk"> {
  const { snapshot, files = 0, bytes = 0, last, fall } = report;
  const { uid, creationTimestamp } = origin.metadata;
  const others = report.series.filter(({ claimUid }) => claimUid !== undefined && claimUid !== uid);
  // A namespace has one PVC of a name. So an earlier PVC that this same Repository backed up must be gone.
  const isGone = (series: Series) => series.repositoryUid === repositoryUid;
  const overlaps = (series: Series) => !isGone(series) && Date.parse(series.time) > Date.parse(creationTimestamp);
  const earlier = others.filter((series) => !overlaps(series));
  const predecessors = earlier.filter((series) => adoptsEarlier(origin) || isGone(series));
  const before = last && files + bytes < (last.files + last.bytes) * LEAST_SHARE ? last : fall;
  return {
    // A Job that an earlier release started has compared no sizes, so no retention follows it.
    retains: snapshot && "last" in report ? [snapshot, ...predecessors.map(({ id }) => id)] : undefined,
    earlierKept: earlier.length > predecessors.length || undefined,
    otherWriterTime: others.findLast(overlaps)?.time,
    shrunk: before && { ...before, time: new Date(Date.parse(before.time) + 1).toISOString() },
  };
}

/** Why a volume's retention waits for the user, if it does. */
export function holdOn(context: ObservedRepository, { claim, shrunk, files, bytes }: VolumeResult): string | undefined {
  if (shrunk === undefined || (shrinkAcceptedOn(originOf(context, claim)) ?? "") >= shrunk.time) return undefined;
  return `${claim} had ${shrunk.files} file(s) of ${shrunk.bytes} bytes at ${shrunk.time}, and then next to nothing; ` +
    `now it has ${files} of ${bytes}. Restore from before that time if data was lost. Its retention waits until you ` +
    `run: ${annotateCommand(context, claim, `${ACCEPT_SHRINK_ANNOTATION}=${shrunk.time}`)}`;
}
