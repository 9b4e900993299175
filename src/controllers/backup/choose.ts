// Which snapshot a RestoreSession restores.
import { type Found, LATEST, type RestoreSpec } from "../../api/resources/restore_session.ts";
import type { Work } from "../../model/backup/command.ts";
import { dumpName, hostOf } from "../../model/backup/names.ts";
import type { Report, Series, Snapshot } from "../../model/backup/report.ts";
import { blocked, type Condition } from "../../runtime/result.ts";

/** The PVC name or `dumpName` whose snapshots the session chooses from. */
export function sourceOf({ source, target }: RestoreSpec): string {
  return source?.dump ? dumpName(source.dump) : source?.name ?? target?.name ?? "";
}

export function findWork(spec: RestoreSpec, namespace: string, configuration?: string): Work & { task: "find" } {
  if (spec.snapshot !== LATEST) return { task: "find", id: spec.snapshot };
  const host = hostOf(spec.source?.namespace ?? namespace, sourceOf(spec));
  return { task: "find", host, before: spec.before, configuration };
}

const short = ({ id }: { id: string }) => id.slice(0, 8);
const NONE = blocked(
  "NoSnapshot",
  "No snapshot matches; check the Repository's location, and spec.source, snapshot and before",
);

/** Leaves out the size of a foreign snapshot, which may include folders that are not restored. */
function foundIn({ id, time, claimUid, bytes }: Snapshot, host: string): Found {
  return { snapshot: id, time, host, bytes: claimUid === undefined ? undefined : bytes };
}

/** `isOwn` says whether a series was written in this cluster. */
export function choose(
  spec: RestoreSpec,
  host: string | undefined,
  { rows, series, snapshots }: Report,
  isOwn: (series: Series) => boolean,
): Found | Condition {
  if (host === undefined) {
    const [row, another] = rows;
    if (another) {
      return blocked("AmbiguousSnapshot", "Several snapshots have IDs that start like this; give more digits");
    }
    if (!row?.partial) return row ? foundIn(row, row.host) : NONE;
    const message = `Snapshot ${
      short(row)
    } is from a backup that has not succeeded, and may lack files; choose another`;
    return blocked("PartialSnapshot", message);
  }
  const own = series.findLast(isOwn);
  // A drill tests this cluster's backups, even if another cluster has written a newer one.
  const newest = spec.scratch && own || series.at(-1);
  if (newest === undefined) return spec.allowNoSnapshot && snapshots === 0 ? {} : NONE;
  // If two PVCs of this name existed at once, the latest snapshot may be from a test restore in another cluster.
  const other = newest === own ? undefined : own ??
    series.findLast((each) =>
      each !== newest && Date.parse(each.time) > Date.parse(newest.claimCreated ?? newest.time)
    );
  if (other === undefined) return foundIn(newest, host);
  return blocked(
    "AmbiguousSnapshot",
    `Two claims have written snapshots of ${host}: ${short(other)} at ${other.time} is the latest of ` +
      `${own ? "this cluster's" : "one"}, and ${
        short(newest)
      } at ${newest.time} of the other; name one in spec.snapshot`,
  );
}
