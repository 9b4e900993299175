import type { Snapshots } from "../../query/snapshots_schema.ts";
import type { Look } from "./paint.ts";
import { renderTable } from "./table.ts";

type Snapshot = Snapshots["snapshots"][number];

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

function formatBytes(bytes: number): string {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(bytes || 1) / 10));
  return `${(bytes / 1024 ** power).toFixed(power && 1)} ${UNITS[power]}`;
}

export function renderSnapshots({ uid, snapshots, complete }: Snapshots, { paint, wide }: Look): string[] {
  const noteOn = ({ partial, claimUid, repositoryUid = uid }: Snapshot) => {
    if (partial) return "its backup has not succeeded";
    return !claimUid ? "not made by keywake" : repositoryUid === uid ? undefined : "by another Repository";
  };
  const table = renderTable<Snapshot>([
    ["ID", ({ id }) => wide ? id : id.slice(0, 8)],
    ["TIME", ({ time }) => time.replace(/\.\d+/, "")],
    ["SOURCE", ({ host }) => host],
    ["FILES", ({ files }) => files?.toString()],
    ["SIZE", ({ bytes }) => bytes === undefined ? undefined : formatBytes(bytes)],
    ["NOTE", noteOn, (text, { partial }) => partial ? paint("red", text) : text],
  ], snapshots);
  return [
    ...snapshots.length > 0 ? table : ["It holds no snapshot"],
    ...complete ? [] : [paint("red", 'There are more, which restic cannot load; "restic check" names them')],
  ];
}
