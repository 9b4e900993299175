import { formatDuration } from "../../api/duration.ts";
import { describe } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import type { History, HistoryEntry, Rollout } from "../../query/rotation_schema.ts";
import { type Paint, plain, type Style } from "./paint.ts";
import { renderItems } from "./trace.ts";

const STYLES: Record<HistoryEntry["outcome"], Style> = {
  Landed: "green",
  InProgress: "yellow",
  Stalled: "red",
  RolledBack: "red",
  Superseded: "dim",
};

const COLUMNS: [title: string, cell: (entry: HistoryEntry) => string | undefined][] = [
  ["#", ({ number }) => `${number}`],
  ["BEGAN", ({ began }) => began.replace(/\.\d+/, "")],
  ["MANAGER", ({ manager }) => manager],
  ["KEYS", ({ keys, moreKeys = 0 }) => keys && listSome([...keys, ...Array(moreKeys).fill("")], 3)],
  ["TOOK", ({ durationSeconds }) => formatDuration(durationSeconds * 1000)],
  ["OUTCOME", ({ outcome }) => outcome],
  ["AT FAULT", ({ workload }) => workload && describe(workload)],
  ["NOTE", (entry) => notesOf(entry).join("; ")],
];

function notesOf({ promotedBy, abortedBy, retriedBy, leftBehind }: HistoryEntry): string[] {
  const actions = Object.entries({ retried: retriedBy, promoted: promotedBy, aborted: abortedBy });
  return [
    ...actions.flatMap(([action, by]) => by ? `${action} by ${by}` : []),
    ...leftBehind ? [`${leftBehind} left behind`] : [],
  ];
}

function noneRecorded({ object }: Pick<History, "object">): string {
  return `No rotation of ${
    describe(object)
  } is recorded. A change is, once a consumer has opted in or copies are staged`;
}

export function renderHistory(history: History, paint: Paint): string[] {
  const { rotations } = history;
  if (rotations.length === 0) return [noneRecorded(history)];
  const columns = COLUMNS.map(([title, cell]) => {
    const cells = [title, ...rotations.map((entry) => plain(cell(entry) || "-"))];
    const width = Math.max(...cells.map(({ length }) => length));
    return cells.map((text, row) => {
      const outcome = title === "OUTCOME" && rotations[row - 1]?.outcome;
      return (outcome ? paint(STYLES[outcome], text) : text) + " ".repeat(width - text.length);
    });
  });
  return [history, ...rotations].map((_, row) => columns.map((cells) => cells[row]).join("  ").trimEnd());
}

export function renderRollout(rollout: Rollout, paint: Paint): string[] {
  const { object, rotation, staged, counts, outstanding, advisories } = rollout;
  const facts = rotation && [
    `began ${rotation.began}${rotation.manager ? ` by ${rotation.manager}` : ""}`,
    ...notesOf(rotation),
  ];
  const lastGood = staged?.lastGoodSince ? `the last good value dates from ${staged.lastGoodSince}` : "none is kept";
  return [
    rotation && facts
      ? `${describe(object)}, rotation ${rotation.number}  ${paint(STYLES[rotation.outcome], rotation.outcome)}  ` +
        paint("dim", plain(facts.join("; ")))
      : noneRecorded(rollout),
    ...staged ? [`Staged copies: ${staged.heldBack} held back; ${lastGood}`] : [],
    ...renderItems([...outstanding, ...advisories], paint),
    `${counts.Current} of ${counts.Current + outstanding.length} objects are current`,
  ];
}
