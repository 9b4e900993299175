import { describe, namespacedName } from "../../api/ref.ts";
import { fold, foldItems } from "../../query/fold.ts";
import { ADVISORY_LABELS } from "../../query/labels.ts";
import type { Folded, Progress, Status, Trace, TraceNode } from "../../query/schema.ts";
import type { UnprovenPod } from "../../runtime/result.ts";
import { type Look, type Paint, plain, STATE_STYLES } from "./paint.ts";

const BAR_WIDTH = 24;
const MEMBERS_SHOWN = 3;
const POD_LABELS = { OtherValue: "On another value", Unproven: "Unproven" };

function subjectOf(item: Folded): string {
  const { kind, name, count, members = [] } = item;
  if (count === undefined) return describe(item);
  const some = members.slice(0, MEMBERS_SHOWN).map((member) =>
    name === "*" ? namespacedName(member) : member.namespace
  );
  const more = count > some.length ? ", …" : "";
  return `${count} × ${kind}${name === "*" ? ":" : ` ${name} in`} ${some.join(", ")}${more}`;
}

function line(node: Folded, paint: Paint): string {
  const { state, reason, message, advisory } = node;
  const isHealthy = state === "Current" && reason === "Healthy";
  const aside = advisory && ADVISORY_LABELS[advisory];
  const cause = reason === aside ? "" : `${reason}: `;
  const detail = message === undefined || isHealthy ? "" : paint("dim", `  ${cause}${plain(message)}`);
  const label = aside ? paint("cyan", aside) : paint(STATE_STYLES[state], state);
  return `${subjectOf(node)}  ${label}${advisory === "unhealthy" ? " (unhealthy before)" : ""}${detail}`;
}

function podLine({ name, reason, terminating, since }: UnprovenPod, paint: Paint): string {
  return `Pod ${name}  ${paint("yellow", POD_LABELS[reason])} since ${since}${terminating ? " (terminating)" : ""}`;
}

function branches({ exposure, pods = [], dependents }: TraceNode, paint: Paint): string[] {
  const blocks = [
    ...exposure ? [[`${paint("yellow", "Not shielded")}  ${paint("dim", plain(exposure.message))}`]] : [],
    ...pods.map((pod) => [podLine(pod, paint)]),
    ...dependents.map((node) => [line(node, paint), ...branches(node, paint)]),
  ];
  return blocks.flatMap((lines, index) => {
    const [twig, trunk] = index === blocks.length - 1 ? ["└─ ", "   "] : ["├─ ", "│  "];
    return lines.map((text, at) => (at === 0 ? twig : trunk) + text);
  });
}

/** The counts, and how old they are if they are not fresh. */
function footer({ counts, namespace, stale }: Omit<Status, "items">, paint: Paint): string[] {
  const tally = Object.entries(counts).map(([state, count]) => `${count} ${state}`).join(", ") +
    (namespace ? ` in ${namespace}` : "");
  return stale ? [`${tally}, as of ${stale.since}`, paint("red", `Out of date: ${plain(stale.message)}`)] : [tally];
}

export function renderTrace(trace: Trace, { paint, wide }: Look): string {
  const origin = trace.sources.map((source) => `${paint("dim", "from")} ${line(source, paint)}`).reverse();
  const root = wide ? trace.object : fold(trace.object);
  return [...origin, line(root, paint), ...branches(root, paint), "", ...footer(trace, paint)].join("\n");
}

export function renderStatus(status: Status, look: Look): string {
  return [...renderItems([...status.items, ...status.unproven ?? []], look), ...footer(status, look.paint)].join("\n");
}

/** One line for each item, or for each group of like items. */
export function renderItems(items: Status["items"], { paint, wide }: Look): string[] {
  if (!wide) return foldItems(items).map((item) => line(item, paint));
  return items.map((item) => line(item, paint) + (item.source ? `  (from ${describe(item.source)})` : ""));
}

export function barOf(done: number, total: number): string {
  return "█".repeat(Math.floor(BAR_WIDTH * done / total)).padEnd(BAR_WIDTH, "░");
}

export function renderBar({ counts, outstanding: [first] }: Progress): string {
  const total = counts.Current + counts.Pending + counts.Blocked;
  const bar = barOf(counts.Current, total);
  return `${bar} ${counts.Current}/${total}${first ? `  ${describe(first)}: ${first.reason}` : ""}`;
}
