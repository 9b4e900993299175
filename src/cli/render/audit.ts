import { SECRET } from "../../api/kinds/core.ts";
import { describe, namespacedName, type Ref } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import type { AuditOptions } from "../../query/audit/audit.ts";
import { type Age, type Audit, COMPARISONS, type Finding, type FindingType } from "../../query/audit/schema.ts";
import { type Paint, plain, type Style } from "./paint.ts";
import { type Column, renderTable } from "./table.ts";
import { barOf } from "./trace.ts";

/** Without -o wide: the lines of a section, the names in a line, and the commands of a fix. */
const [MOST_LINES, MOST_NAMES, MOST_COMMANDS] = [5, 3, 6];
const REDRAW_EVERY = 200;

const SECTIONS: Record<FindingType, { title: string; style: Style; fix?: string }> = {
  "missing": { title: "References to what does not exist", style: "red" },
  "expiring": { title: "Certificates that expire", style: "red" },
  "stale": { title: "Pods that are older than a value: proven", style: "red" },
  "copied": { title: "Values copied by hand", style: "yellow", fix: "To have keywake keep them in step:" },
  "drifted": {
    title: "Copies that have drifted apart",
    style: "yellow",
    fix: "If that one is right, to have keywake overwrite the others:",
  },
  "possibly-stale": { title: "Pods that are older than a value: possibly", style: "yellow" },
  "not-restarted": { title: "Workloads that would not follow a change", style: "cyan" },
};

export function progressLine(show: (text: string) => void): AuditOptions["onProgress"] {
  return (step, steps, plural, count) => {
    if (count % REDRAW_EVERY === 0) show(`${barOf(step, steps)} Reading ${plural}${count > 0 ? `: ${count}` : ""}`);
  };
}

/** As kubectl's AGE, in one unit. */
function roughly(milliseconds: number): string {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [unit, size] = Object.entries({ d: 86_400, h: 3600, m: 60 }).find(([, size]) => seconds >= 2 * size) ??
    ["s", 1];
  return `${Math.floor(seconds / size)}${unit}`;
}

export function renderAudit(audit: Audit, paint: Paint, wide: boolean): string[] {
  return new Report(audit, paint, wide).lines();
}

const isOfSecret = ([first]: Finding[]) => Number(first?.objects[0]?.kind === SECRET.kind);
const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`;

class Report {
  /** Something was left out that -o wide would show. */
  #isCut = false;

  constructor(private readonly audit: Audit, private readonly paint: Paint, private readonly wide: boolean) {}

  lines(): string[] {
    const byType = Map.groupBy(this.audit.findings, ({ type }) => type);
    const sections = [...byType].map(([type, findings]) => this.#section(type, findings));
    const blocks = [...sections, this.#ages(), this.#notChecked(), this.#summary()].filter(({ length }) => length > 0);
    return blocks.flatMap((block, at) => at === 0 ? block : ["", ...block]);
  }

  #section(type: FindingType, findings: Finding[]): string[] {
    const { title, style } = SECTIONS[type];
    const isOfReader = type !== "expiring" && !COMPARISONS.includes(type);
    const groups = isOfReader && !this.wide
      ? [...Map.groupBy(findings, ({ message }) => message).values()]
        .sort((a, b) => isOfSecret(b) - isOfSecret(a) || b.length - a.length)
      : findings.map((finding) => [finding]);
    const lines = this.#some(
      groups,
      MOST_LINES,
      (group) => isOfReader ? this.#ofReaders(group) : group.flatMap((each) => this.#ofValue(each)),
    );
    const heading = `${this.paint(style, title)} ${this.paint("dim", `(${findings.length} ${type})`)}`;
    return [heading, ...lines.map((line) => `  ${line}`)];
  }

  /** Readers with the same fault, as in each tenant's namespace, make one line. */
  #ofReaders(group: Finding[]): string[] {
    const pods = group.flatMap(({ pods = [] }) => pods);
    const [first] = group;
    if (first === undefined) return [];
    const { type, objects, message, at, fix } = first;
    const details = [
      ...pods.length > 0 ? [this.wide ? pods.join(", ") : counted(pods.length, "pod")] : [],
      ...type === "not-restarted" && group.length === 1 ? [`for ${this.#names(objects)}`] : [],
      ...at && group.length === 1 ? [`written ${this.#ago(at)}`] : [],
    ];
    const subject = this.#names(group.flatMap(({ readers }) => readers));
    const line = plain(`${subject}: ${message}${details.length > 0 ? ` (${details.join("; ")})` : ""}`);
    this.#isCut ||= group.length > 1;
    return [
      line,
      ...(fix ?? []).map((command) => `  ${this.paint("dim", command + (group.length > 1 ? "  # …" : ""))}`),
    ];
  }

  #ofValue(finding: Finding): string[] {
    const { type, objects, keys = [], readers, message, at, fix } = finding;
    const shown = type === "drifted" ? objects.slice(1) : objects;
    const end = at ? ` (${keys.join(", ")}: ${this.#end(at)})` : "";
    const details = [
      ...readers.length > 0 ? [plain(`Held by ${this.#names(readers)}`)] : [],
      // Show all of a fix's commands or none, since running only some would leave the job half done.
      ...fix && this.#fits(fix.length, MOST_COMMANDS) ? [SECTIONS[type].fix ?? "", ...fix] : [],
    ];
    return [plain(`${this.#names(shown)}: ${message}${end}`), ...details.map((text) => `  ${this.paint("dim", text)}`)];
  }

  #ages(): string[] {
    const { ages } = this.audit;
    if (ages.length === 0) return [];
    const columns: Column<Age>[] = [
      ["SECRET", namespacedName],
      ["WRITTEN", ({ writtenAt }) => writtenAt ? this.#ago(writtenAt) : "unknown"],
      ["BY", ({ manager }) => manager],
      ["READERS", ({ readers }) => String(readers)],
    ];
    const shown = this.#fits(ages.length, MOST_LINES) ? ages : ages.slice(0, MOST_LINES);
    const rest = shown === ages ? [] : [`… and ${ages.length - shown.length} more`];
    const heading = `${this.paint("bold", "Secrets in use, the longest unchanged first")} ${
      this.paint("dim", `(${ages.length})`)
    }`;
    return [heading, ...[...renderTable(columns, shown), ...rest].map((line) => `  ${line}`)];
  }

  #notChecked(): string[] {
    const lines = this.#some(this.audit.notChecked, 4 * MOST_LINES, ({ message }) => [plain(message)]);
    if (this.audit.grant) {
      lines.push("An administrator can allow those lists:", this.paint("dim", plain(this.audit.grant)));
    }
    return lines.length === 0 ? [] : [this.paint("red", "Not checked"), ...lines.map((line) => `  ${line}`)];
  }

  #summary(): string[] {
    const { findings, notChecked, read, namespaces, checks, restarters } = this.audit;
    const objects = [counted(read.secrets ?? 0, "Secret"), counted(read.configmaps ?? 0, "ConfigMap")];
    const total = findings.length > 0 ? counted(findings.length, "finding") : "No findings";
    const where = namespaces ? ` in ${listSome(namespaces)}` : "";
    return [
      `${total} among ${objects.join(", ")} and ${counted(read.pods ?? 0, "pod")}${where}` +
      `${notChecked.length > 0 ? ", but not all was checked" : ""}.`,
      ...checks.includes("copied") ? [] : ["Copies are looked for only across namespaces, with -A."],
      ...restarters.length > 0 ? [`Running: ${listSome(restarters)}.`] : [],
      ...this.#isCut ? ["-o wide lists all that is left out here, with every command."] : [],
    ];
  }

  #fits(count: number, most: number): boolean {
    this.#isCut ||= !this.wide && count > most;
    return this.wide || count <= most;
  }

  #some<T>(items: T[], most: number, render: (item: T) => string[]): string[] {
    if (this.#fits(items.length, most)) return items.flatMap(render);
    return [...items.slice(0, most).flatMap(render), `… and ${items.length - most} more`];
  }

  /** The kind is named once, where all have the same. */
  #names(refs: Ref[]): string {
    const names = refs.map((ref, at) => ref.kind === refs[at - 1]?.kind ? namespacedName(ref) : describe(ref));
    return listSome(names, this.#fits(names.length, MOST_NAMES) ? Infinity : MOST_NAMES);
  }

  #ago(timestamp: string): string {
    return `${roughly(Date.parse(this.audit.at) - Date.parse(timestamp))} ago`;
  }

  #end(timestamp: string): string {
    const left = Date.parse(timestamp) - Date.parse(this.audit.at);
    return `${left > 0 ? `in ${roughly(left)}` : this.#ago(timestamp)}, on ${timestamp.slice(0, 10)}`;
  }
}
