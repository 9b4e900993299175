import { describe, type Ref } from "../../api/ref.ts";
import type { ApplyPlan } from "../../query/plan/apply/plan.ts";
import type { Restart } from "../../query/plan/apply/restarts.ts";
import { type Look, plain } from "./paint.ts";
import { changeSections, countsOf, lines, noteSections, section } from "./plan.ts";

export function renderApplyPlan(plan: ApplyPlan, look: Look): string[] {
  const { paint, wide } = look;
  const { errors, unforeseen, leftBehind, anyway } = plan;
  // Restarts have a section of their own, and a record changes nothing that a pod reads.
  const changes = plan.changes.filter(({ action }) => action !== "restart" && action !== "record");
  const behind = lines(
    leftBehind,
    ({ source, message }) => `: ${source?.kind} ${source?.name} changes. ${message}`,
    wide,
  );
  const notes = plan.notes.map((note) => (
    { ...note, message: "line" in note ? `${note.message} (${positionOf(note)})` : note.message }
  ));
  return [
    ...changeSections(changes, look),
    ...restartSection(plan.restarts, look),
    ...section(paint, "Left behind", leftBehind.length, paint("yellow", "!"), behind),
    ...noteSections({ ...plan, notes }, look),
    ...section(paint, "Not foreseen", unforeseen.length, paint("yellow", "?"), unforeseen.map(issueText)),
    ...section(paint, "Errors", errors.length, paint("red", "✗"), errors.map(issueText)),
    ...anyway.length === 0
      ? []
      : [paint("dim", `Without these manifests: ${countsOf(anyway).join(", ")}; see keywake plan.`)],
    summaryOf(plan, countsOf(changes)),
  ];
}

function positionOf({ file, line }: Ref & { file?: unknown; line?: unknown }): string {
  return `${file}:${line}`;
}

/** Begins as a compiler's message does, which editors and CI systems turn into a link. */
function issueText(issue: ApplyPlan["unforeseen"][number]): string {
  return plain(`${issue.file ? `${positionOf(issue)}: ` : ""}${describe(issue)}: ${issue.message}`);
}

function restartSection(restarts: Restart[], { paint, wide }: Look): string[] {
  if (restarts.length === 0) return [];
  const textOf = ({ detail, waitsFor }: Restart) => `: ${detail}${waitsFor ? `. ${waitsFor}` : ""}`;
  const groups = [...Map.groupBy(restarts, headingOf)].flatMap(([heading, same]) => [
    `  ${plain(heading)}`,
    ...lines(same, textOf, wide).map((text) => `    ${paint("yellow", "↻")} ${text}`),
  ]);
  return [paint("bold", `Restart, in this order (${restarts.length})`), ...groups, ""];
}

function headingOf({ by, stage, slots = [], waitsFor }: Restart): string {
  if (by === "apply") return "By the apply itself, outside any stage";
  if (by === "external") return "Only reported, for something else to restart";
  if (stage === undefined) return waitsFor ? "Not at once" : "At once";
  const limits = slots.map(({ source, batch, soak }) => `${describe(source)}: ${batch} at a time, soak ${soak}`);
  return `Stage ${stage} (${limits.join("; ")})`;
}

function summaryOf({ verdict, restarts, unforeseen, changes }: ApplyPlan, counts: string[]): string {
  if (verdict === "Nothing") return "These manifests set off nothing: no copy would change, and nothing would restart.";
  if (verdict === "Invalid") return "These manifests have errors, so the plan is not complete. Nothing was written.";
  const records = changes.filter(({ action }) => action === "record").length;
  const all = [
    ...counts,
    ...restarts.length > 0 ? [`${new Set(restarts.map(describe)).size} to restart`] : [],
    ...unforeseen.length > 0 ? [`${unforeseen.length} not foreseen`] : [],
  ];
  const otherwise = records > 0 ? "keywake only updates its records" : "no change, but something would be left waiting";
  return `Plan: ${all.join(", ") || otherwise}. Nothing was written.`;
}
