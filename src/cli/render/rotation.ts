import { formatDuration } from "../../api/duration.ts";
import { describe } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import { notesOf } from "../../query/labels.ts";
import { tallyOf } from "../../query/progress.ts";
import type { History, HistoryEntry, Rollout } from "../../query/rotation_schema.ts";
import { type Look, plain, type Style } from "./paint.ts";
import { type Column, renderTable } from "./table.ts";
import { renderItems } from "./trace.ts";

const STYLES: Record<HistoryEntry["outcome"], Style> = {
  Landed: "green",
  InProgress: "yellow",
  Stalled: "red",
  RolledBack: "red",
  Superseded: "dim",
};

const WIDE_COLUMNS: Column<HistoryEntry>[] = [
  ["CONSUMERS", ({ consumers }) => consumers && `${consumers.done}/${consumers.total}`],
  ["CAUSE", ({ cause }) => cause],
];

const columnsOf = ({ paint, wide }: Look): Column<HistoryEntry>[] => [
  ["#", ({ number }) => `${number}`],
  ["BEGAN", ({ began }) => began.replace(/\.\d+/, "")],
  ["MANAGER", ({ manager }) => manager],
  [
    "KEYS",
    ({ keys, moreKeys = 0 }) => keys && listSome([...keys, ...Array(moreKeys).fill("")], wide ? keys.length : 3),
  ],
  ["TOOK", ({ durationSeconds }) => formatDuration(durationSeconds * 1000)],
  ["OUTCOME", ({ outcome }) => outcome, (text, { outcome }) => paint(STYLES[outcome], text)],
  ["AT FAULT", ({ workload }) => workload && describe(workload)],
  ["NOTE", (entry) => notesOf(entry).join("; ")],
  ...wide ? WIDE_COLUMNS : [],
];

function noneRecorded({ object }: Pick<History, "object">): string {
  return `No rotation of ${
    describe(object)
  } is recorded. A change is, once a consumer has opted in or copies are staged`;
}

export function renderHistory(history: History, look: Look): string[] {
  return history.rotations.length === 0 ? [noneRecorded(history)] : renderTable(columnsOf(look), history.rotations);
}

export function renderRollout(rollout: Rollout, look: Look): string[] {
  const { paint } = look;
  const { object, rotation, staged, outstanding, advisories } = rollout;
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
    ...renderItems([...outstanding, ...advisories], look),
    tallyOf(rollout).replace(/^./, (first) => first.toUpperCase()),
  ];
}
