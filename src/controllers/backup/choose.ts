// Which snapshot a RestoreSession restores.
import { type Found, LATEST, type RestoreSpec } from "../../api/resources/restore_session.ts";
import type { Work } from "../../model/backup/command.ts";
import { dumpName, hostOf } from "../../model/backup/names.ts";
import type { Report, Series, Snapshot } from "../../model/backup/report.ts";
import { blocked, type Condition } from "../../runtime/result.ts";

/** The claim, or the `dumpName`, whose snapshots it chooses from. */
export function sourceOf({ source, target }: RestoreSpec): string {
  return source?.dump ? dumpName(source.dump) : source?.name ?? target?.name ?? "";
}

export function findWork(spec: RestoreSpec, namespace: string): Work & { task: "find" } {
  if (spec.snapshot !== LATEST) return { task: "find", id: spec.snapshot };
  return { task: "find", host: hostOf(spec.source?.namespace ?? namespace, sourceOf(spec)), before: spec.before };
}

const short = ({ id }: { id: string }) => id.slice(0, 8);
const NONE = blocked(
  "NoSnapshot",
  "No snapshot matches; check the Repository's location, and spec.source, snapshot and before",
);

/** The size of a snapshot that keywake did not make may be of more folders than are restored. */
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
  // A drill is to prove this cluster's backups, whatever another has written since.
  const newest = spec.scratch && own || series.at(-1);
  if (newest === undefined) return spec.allowNoSnapshot && snapshots === 0 ? {} : NONE;
  // Where two claims have existed at once, the latest may be the data of a drill in another cluster.
  const rival = newest === own ? undefined : own ??
    series.findLast((each) =>
      each !== newest && Date.parse(each.time) > Date.parse(newest.claimCreated ?? newest.time)
    );
  if (rival === undefined) return foundIn(newest, host);
  return blocked(
    "AmbiguousSnapshot",
    `Two claims have written snapshots of ${host}: ${short(rival)} at ${rival.time} is the latest of ` +
      `${own ? "this cluster's" : "one"}, and ${
        short(newest)
      } at ${newest.time} of the other; name one in spec.snapshot`,
  );
}
