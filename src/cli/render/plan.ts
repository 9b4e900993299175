import { describe, type Ref } from "../../api/ref.ts";
import { listSome, shellWord } from "../../api/text.ts";
import type { PlanNote } from "../../query/plan/notes.ts";
import type { Plan } from "../../query/plan/plan.ts";
import type { Change } from "../../runtime/result.ts";
import { type Look, type Paint, plain, STATE_STYLES, type Style } from "./paint.ts";

const ACTIONS: Record<Change["action"], [title: string, sign: string, style: Style]> = {
  create: ["Create", "+", "green"],
  adopt: ["Adopt", "=", "cyan"],
  update: ["Update", "~", "yellow"],
  replace: ["Replace", "±", "yellow"],
  release: ["Release", "-", "yellow"],
  delete: ["Delete", "-", "red"],
  restart: ["Restart", "↻", "yellow"],
  evict: ["Evict", "↻", "yellow"],
  record: ["Record", "·", "dim"],
};

/** The sections that notes go into, most urgent first. A note goes into the first that matches. */
const SECTIONS: [title: string, takes: (note: PlanNote) => boolean][] = [
  ["Needs a flag", ({ reason }) => reason === "FlagNeeded"],
  ["Invalid annotations", ({ reason }) => reason === "InvalidAnnotation"],
  ["Clashes", ({ reason }) => reason === "NameClash" || reason === "AnnotationClash"],
  ["Blocked", ({ state }) => state === "Blocked"],
  ["Pending", ({ state }) => state === "Pending"],
  ["Not shielded", ({ reason }) => reason === "ReadsSource" || reason === "SharesCopy"],
  ["Not supported", ({ reason = "" }) => UNSUPPORTED.includes(reason)],
  ["Behaves differently", ({ reason }) => reason === "BehavesDifferently"],
  ["Worth knowing", () => true],
];
const UNSUPPORTED = ["Unsupported", "IgnoredAnnotation", "JobNotRestarted", "CronJobNotTriggered"];

const SMALLEST_FOLD = 4;

/** Objects that differ in their namespace alone share a line. */
export function lines<T extends Ref>(items: T[], textOf: (item: T) => string, wide = false): string[] {
  return [...Map.groupBy(items, (item) => `${item.kind} ${item.name} ${textOf(item)}`).values()].flatMap((same) => {
    const [first] = same;
    if (first === undefined || wide || same.length < SMALLEST_FOLD) {
      return same.map((item) => describe(item) + textOf(item));
    }
    return `${first.kind} ${first.name} in ${listSome(same.map(({ namespace }) => namespace))}${textOf(first)}`;
  }).map(plain);
}

/** The text after a note's object, which names neither the object nor its source twice. */
function noteText({ message = "", source, ...object }: PlanNote): string {
  const from = source === undefined || message.includes(describe(source)) ? "" : ` (source: ${describe(source)})`;
  const subject = describe(object);
  return (message.startsWith(`${subject} `) ? message.slice(subject.length) : `: ${message}`) + from;
}

/** Quoted for a shell, since a flag can hold text from the cluster. */
function asArgument(flag: string): string {
  return `  ${plain(shellWord(flag))}`;
}

export function section(paint: Paint, title: string, count: number, sign: string, body: string[]): string[] {
  return count === 0 ? [] : [paint("bold", `${title} (${count})`), ...body.map((text) => `  ${sign} ${text}`), ""];
}

/** `2 to create`, and so on. */
export function countsOf(changes: Plan["changes"]): string[] {
  const byAction = Map.groupBy(changes, ({ action }): string => action);
  return Object.keys(ACTIONS).filter((action) => byAction.has(action))
    .map((action) => `${byAction.get(action)?.length} to ${action}`);
}

export function renderPlan(plan: Plan, look: Look): string {
  const counts = countsOf(plan.changes);
  const idle = plan.flags.length === 0 ? "Nothing to do." : "Nothing to do without those flags.";
  const summary = counts.length === 0 ? idle : `Plan: ${counts.join(", ")}. Nothing was written.`;
  return [...changeSections(plan.changes, look), ...noteSections(plan, look), summary].join("\n");
}

export function changeSections(changes: Plan["changes"], { paint, wide }: Look): string[] {
  return Object.entries(ACTIONS).flatMap(([action, [title, sign, style]]) => {
    const made = changes.filter((change) => change.action === action);
    return section(paint, title, made.length, paint(style, sign), lines(made, ({ detail }) => `: ${detail}`, wide));
  });
}

export function noteSections({ notes, flags }: Plan, { paint, wide }: Look): string[] {
  const byTitle = Map.groupBy(notes, (note) => SECTIONS.find(([, takes]) => takes(note))?.[0]);
  return [
    ...SECTIONS.flatMap(([title]) => {
      const same = byTitle.get(title) ?? [];
      const sign = paint(STATE_STYLES[same[0]?.state === "Blocked" ? "Blocked" : "Pending"], "!");
      return section(paint, title, same.length, sign, lines(same, noteText, wide));
    }),
    ...flags.length === 0 ? [] : [paint("bold", "Flags that this cluster needs"), ...flags.map(asArgument), ""],
  ];
}
