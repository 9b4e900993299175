// Writes docs/annotations.md from the descriptions that stand beside the annotations' declarations.
import { BACKUP_DOCS } from "../../src/api/annotations/backup.ts";
import { CA_BUNDLE_DOCS } from "../../src/api/annotations/ca_bundle.ts";
import { CERTIFICATE_DOCS } from "../../src/api/annotations/certificate.ts";
import type { KeyDoc, SettingDoc, TopicDocs } from "../../src/api/annotations/docs.ts";
import { type Fields, isStored, PREFIX } from "../../src/api/annotations/field.ts";
import { LEASE_DOCS } from "../../src/api/annotations/lease.ts";
import { MIRROR_DOCS } from "../../src/api/annotations/mirror.ts";
import { NOTIFICATION_DOCS } from "../../src/api/annotations/notification.ts";
import { PULL_SECRET_DOCS } from "../../src/api/annotations/pull_secret.ts";
import { CARRIERS } from "../../src/api/annotations/read.ts";
import { RESTART_DOCS } from "../../src/api/annotations/restart.ts";
import { ROTATING_DOCS } from "../../src/api/annotations/rotating.ts";
import { ROTATION_DOCS } from "../../src/api/annotations/rotation.ts";
import { STAGING_DOCS } from "../../src/api/annotations/staging.ts";
import { TEMPLATE_DOCS } from "../../src/api/annotations/template.ts";
import { TOPIC_DOCS } from "../../src/api/annotations/topic.ts";
import * as foreign from "../../src/api/dialects/docs.ts";
import * as keys from "../../src/api/dialects/keys.ts";
import { RELOADER_KEYS, type Renaming } from "../../src/api/dialects/reloader_options.ts";
import { wordsOf } from "../../src/api/values.ts";
import { UserError } from "../../src/errors.ts";

/** The page's sections for the annotations that users set, in order. */
const SECTIONS: Record<string, TopicDocs[]> = {
  "Mirroring": [MIRROR_DOCS, CERTIFICATE_DOCS, TEMPLATE_DOCS],
  "Restarts and stages": [RESTART_DOCS, STAGING_DOCS, ROTATION_DOCS, NOTIFICATION_DOCS],
  "Generated passwords": [ROTATING_DOCS],
  "Pull Secrets, webhooks and bucket topics": [PULL_SECRET_DOCS, CA_BUNDLE_DOCS, TOPIC_DOCS],
  "Backups": [BACKUP_DOCS],
};
const TOPICS = [...Object.values(SECTIONS).flat(), LEASE_DOCS];

const INTRODUCTION = `<!-- Written by scripts/generate from src/api/annotations and src/api/dialects; do not edit. -->

# Annotations and labels

This page lists every key that keywake reads or writes: [the annotations that you set](#annotations-that-you-set),
[those that keywake writes](#annotations-that-keywake-writes), [labels](#labels), [finalizers](#finalizers) and
[other tools' annotations](#other-tools-annotations).

## Annotations that you set

- A **list** has entries separated by commas, spaces or new lines. \`*\` and \`?\` are wildcards. An entry that starts
  with \`!\` excludes, wherever it stands: \`team-*, !team-sandbox\`.
- A **duration** is written as in kubectl: \`90s\`, \`1h30m\`.
- A **workload** is a Deployment, StatefulSet, DaemonSet, CronJob, Argo Rollout, DeploymentConfig or
  [declared kind](workload-kinds.md). Annotate its own metadata, not its pod template.
- Roles, RoleBindings and ServiceAccounts are mirrored only [on request](rbac-copies.md).

A value that does not parse, or an unknown \`keywake.dev/\` key, gets a Warning Event with the fix. Until you correct it,
keywake leaves that object's copies and restarts as they are: a misspelt \`mirror-keys\` must not share every key.`;

const code = (text: string) => `\`${text}\``;

function table(header: string[], rows: string[][]): string {
  return [header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

function kindsOf(name: string, { on }: KeyDoc): string {
  const carriers = Object.entries(CARRIERS).filter(([, fields]) => name in fields).map(([carrier]) => carrier);
  if (on === undefined && carriers.length === 0) {
    throw new UserError(
      `${PREFIX}${name} is described but not in CARRIERS; add it there, or give its description "on"`,
    );
  }
  return on ?? carriers.join(", ").replace(" or ", ", ").replace(/^./, (first) => first.toUpperCase());
}

function settingItem([name, doc]: [string, SettingDoc]): string {
  return `- [**${code(PREFIX + name)}**](${doc.guide}): ${doc.meaning}\n` +
    `  - On: ${kindsOf(name, doc)}.\n  - Value: ${doc.value}. Default: ${doc.default}.`;
}

function keyRow([name, doc]: [string, KeyDoc], ...more: string[]): string[] {
  return [`[${code(PREFIX + name)}](${doc.guide})`, kindsOf(name, doc), ...more, doc.meaning];
}

/** Fails unless each declared annotation is described, on the side of its writer and with all of its choices. */
function requireDescriptions(): void {
  for (const [name, schema] of Object.values(CARRIERS).flatMap((fields: Fields) => Object.entries(fields))) {
    const group = isStored(schema) ? "records" : "settings";
    if (!TOPICS.some((topic) => topic[group]?.[name])) {
      throw new UserError(`${PREFIX}${name} has no description; add one to "${group}" beside its declaration`);
    }
    const value = TOPICS.map(({ settings }) => settings?.[name]?.value).join("");
    const missing = wordsOf(schema)?.choices.find((choice) => !value.includes(code(choice)));
    if (missing) throw new UserError(`the description of ${PREFIX}${name} lacks the value "${missing}"; add it`);
  }
}

function foreignTable(docs: Record<string, foreign.ForeignKeyDoc>, declared: readonly string[] = []): string {
  const missing = declared.find((name) => !(name in docs));
  if (missing) throw new UserError(`"${missing}" has no description; add one to src/api/dialects/docs.ts`);
  const rows = Object.entries(docs).map((
    [key, { on, value = "Set by the tool", meaning }],
  ) => [code(key), on, value, meaning]);
  return table(["Key", "On", "Value", "Meaning"], rows);
}

function foreignSections(): string[] {
  const reloader = Object.fromEntries([
    ...Object.entries(foreign.RELOADER_DOCS).map(([flag, doc]) => [RELOADER_KEYS[flag as Renaming], doc]),
    ...Object.entries(foreign.RELOADER_FIXED_DOCS).map(([name, doc]) => [keys.RELOADER + name, doc]),
  ]);
  return [
    "## Other tools' annotations",
    "A tool's keys count while `--compat` names it. The default is `reflector,replicator,reloader`. Patterns are " +
    "regular expressions, separated by commas, and a selector is a label selector for namespaces. A key that is " +
    "absent is off, unless its row says otherwise.",
    "### Reflector",
    `The prefix is ${code(keys.REFLECTOR)}. [Mirroring](mirroring.md#reflectors-annotations) has the details.`,
    foreignTable(foreign.REFLECTOR_DOCS, keys.REFLECTOR_NAMES),
    "[These older keys](certificates.md#reflectors-old-keys) count only with `reflector-certificates` in `--compat`:",
    foreignTable(foreign.REFLECTOR_CERTIFICATE_DOCS),
    "### replicator",
    `The prefix is ${code(keys.REPLICATOR)}. [Mirroring](mirroring.md#replicators-annotations) has the details.`,
    foreignTable(foreign.REPLICATOR_DOCS, keys.REPLICATOR_NAMES),
    "### kubed",
    `The prefix is ${code(keys.KUBED)}. [Mirroring](mirroring.md#kubeds-annotation) has the details.`,
    foreignTable(foreign.KUBED_DOCS, keys.KUBED_NAMES),
    "### Reloader",
    "[Restarts](restarts.md#reloaders-annotations) has the details, and [Reloader's flags](reloader.md) rename the keys.",
    foreignTable(reloader),
  ];
}

/** The page as `deno fmt` would leave it. */
async function formatted(markdown: string): Promise<string> {
  const args = ["fmt", "--ext=md", "-"];
  const child = new Deno.Command(Deno.execPath(), { args, stdin: "piped", stdout: "piped" }).spawn();
  const [{ success, stdout }] = await Promise.all([child.output(), new Blob([markdown]).stream().pipeTo(child.stdin)]);
  if (!success) throw new Error("deno fmt failed on docs/annotations.md");
  return new TextDecoder().decode(stdout);
}

export function annotationsPage(): Promise<string> {
  requireDescriptions();
  const labels = TOPICS.flatMap(({ labels = {} }) => Object.entries(labels));
  const sections = [
    INTRODUCTION,
    ...Object.entries(SECTIONS).flatMap(([title, topics]) => [
      `### ${title}`,
      topics.flatMap(({ settings = {} }) => Object.entries(settings)).map(settingItem).join("\n"),
    ]),
    "## Annotations that keywake writes",
    "Do not edit these, and keep them out of Git. None holds a Secret's value.",
    table(
      ["Key", "On", "Meaning"],
      TOPICS.flatMap(({ records = {} }) => Object.entries(records)).map((entry) => keyRow(entry)),
    ),
    "## Labels",
    table(
      ["Key", "On", "Set by", "Value", "Meaning"],
      labels.map((entry) => keyRow(entry, entry[1].setBy, entry[1].value)),
    ),
    "## Finalizers",
    table(
      ["Key", "On", "Before the resource goes, keywake"],
      TOPICS.flatMap(({ finalizers = {} }) => Object.entries(finalizers)).map((entry) => keyRow(entry)),
    ),
    ...foreignSections(),
  ];
  return formatted(sections.join("\n\n") + "\n");
}
