import { describe, namespacedName } from "../../api/ref.ts";
import { fold, foldItems } from "../../query/fold.ts";
import type { Counts, Folded, Item, Progress, Trace, TraceNode } from "../../query/schema.ts";
import { type Paint, plain, STATE_STYLES } from "./paint.ts";

const BAR_WIDTH = 24;
const MEMBERS_SHOWN = 3;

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
  const detail = message === undefined || isHealthy ? "" : paint("dim", `  ${reason}: ${plain(message)}`);
  const label = advisory === "unmanaged" ? paint("cyan", "Left behind") : paint(STATE_STYLES[state], state);
  return `${subjectOf(node)}  ${label}${advisory === "unhealthy" ? " (unhealthy before)" : ""}${detail}`;
}

function branches({ dependents }: TraceNode, paint: Paint): string[] {
  return dependents.flatMap((node, index) => {
    const [twig, trunk] = index === dependents.length - 1 ? ["└─ ", "   "] : ["├─ ", "│  "];
    return [twig + line(node, paint), ...branches(node, paint).map((below) => trunk + below)];
  });
}

export function renderCounts(counts: Counts): string {
  return Object.entries(counts).map(([state, count]) => `${count} ${state}`).join(", ");
}

export function renderTrace({ sources, object, counts }: Trace, paint: Paint): string {
  const origin = sources.map((source) => `${paint("dim", "from")} ${line(source, paint)}`).reverse();
  const root = fold(object);
  return [...origin, line(root, paint), ...branches(root, paint), "", renderCounts(counts)].join("\n");
}

/** One line for each item, or for each group of like items. */
export function renderItems(items: Item[], paint: Paint): string[] {
  return foldItems(items).map((item) => line(item, paint));
}

export function renderBar({ counts, outstanding: [first] }: Progress): string {
  const total = counts.Current + counts.Pending + counts.Blocked;
  const bar = "█".repeat(Math.floor(BAR_WIDTH * counts.Current / total)).padEnd(BAR_WIDTH, "░");
  return `${bar} ${counts.Current}/${total}${first ? `  ${describe(first)}: ${first.reason}` : ""}`;
}
