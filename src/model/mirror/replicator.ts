import { type GoPatterns, isGoTrue, parseGoPatterns } from "../../api/dialects/go_patterns.ts";
import { REPLICATOR, REPLICATOR_NAMES } from "../../api/dialects/keys.ts";
import { parseGoSelector } from "../../api/dialects/selectors.ts";
import { unknownKeys } from "../../api/dialects/unknown_keys.ts";
import { attempt, type ValidationIssue } from "../../api/issue.ts";
import { parseNamespacedName } from "../../api/names.ts";
import type { Metadata } from "../../api/object.ts";
import { namespacedName } from "../../api/ref.ts";
import { quote } from "../../api/text.ts";
import { type DialectPolicy, onlyNames } from "./dialect.ts";

export function readReplicator({ annotations }: Metadata): DialectPolicy {
  const issues = unknownKeys(annotations, REPLICATOR, REPLICATOR_NAMES);
  const lists = new Map<string, GoPatterns>();
  let all: ValidationIssue[] | undefined;
  const policy: DialectPolicy = {
    dialect: "replicator",
    steps: 0,
    named: () =>
      text("replicate-to-matching") === undefined
        ? onlyNames([...lists.values()].flatMap(({ entries }) => entries))
        : undefined,
    issues: () => all ??= [...listIssues(lists), ...issues],
  };
  const text = (key: string) => annotations[REPLICATOR + key];
  const issue = (level: ValidationIssue["level"], key: string, detail: string) =>
    issues.push({ level, message: `${REPLICATOR}${key}: ${detail}` });
  const parsed = <T>(level: ValidationIssue["level"], key: string, parse: (value: string) => T) => {
    const value = text(key);
    return value === undefined ? undefined : attempt(issues, level, REPLICATOR + key, () => parse(value));
  };
  const patterns = (key: string) => {
    const list = parsed("invalid", key, parseGoPatterns);
    if (list) lists.set(key, list);
    policy.steps += list?.steps ?? 0;
    return list;
  };

  const permission = text("replication-allowed") ?? "";
  if (isGoTrue(permission.trim())) {
    const allowed = patterns("replication-allowed-namespaces");
    policy.grant = ({ name }) => allowed?.matches(name) === true;
    if (!isGoTrue(permission)) issue("different", "replication-allowed", `${quote(permission)} now counts as true`);
  } else if (!/^(|0|f|false)$/i.test(permission.trim())) {
    issue("ignored", "replication-allowed", `${quote(permission)} counts as false; write "true" or "false"`);
  }

  const from = text("replicate-from") ?? "";
  const pushKey = ["replicate-to", "replicate-to-matching"].find((key) => text(key) !== undefined);
  if (from.trim() !== "") {
    policy.pull = parsed("invalid", "replicate-from", parseNamespacedName);
    if (policy.pull && namespacedName(policy.pull) !== from) {
      issue("different", "replicate-from", `${quote(from)} now finds ${namespacedName(policy.pull)}`);
    }
    if (pushKey) issue("ignored", pushKey, "an object with replicate-from does not push; remove one of the two");
  } else if (pushKey) {
    const list = patterns("replicate-to");
    const selector = parsed("doubtful", "replicate-to-matching", parseGoSelector);
    policy.steps += selector?.steps ?? 0;
    const strip = text("strip-labels")?.trim().toLowerCase();
    policy.push = {
      dialect: "replicator",
      reaches: ({ name, labels }) => list?.matches(name) === true || selector?.(labels) === true,
      listed: list?.entries ?? [],
      carries: strip === undefined || strip === "false" ? ["labels"] : [],
    };
    if (strip === "false") {
      issue("different", "strip-labels", `"false" now keeps the labels; write "true" to strip them`);
    }
    if (text("keep-owner-references") === "true") {
      const why = "the garbage collector deletes a copy whose owner is in another namespace";
      issue(
        "ignored",
        "keep-owner-references",
        `owner references are never copied, since ${why}; remove the annotation`,
      );
    }
  } else if (text("replicated-from-version") !== undefined) policy.copyOf = "unnamed";
  return policy;
}

function listIssues(lists: Map<string, GoPatterns>): ValidationIssue[] {
  return [...lists].flatMap(([key, { mistakes, differences }]) => [
    ...mistakes.map((detail) => ({ level: "doubtful" as const, message: `${REPLICATOR}${key}: ${detail}` })),
    ...differences.map((detail) => ({ level: "different" as const, message: `${REPLICATOR}${key}: ${detail}` })),
  ]);
}

/** The keys that replicator wrote, on an object that may hold others. */
export function replicatedKeys({ annotations }: Metadata): string[] | undefined {
  return annotations[`${REPLICATOR}replicated-keys`]?.split(",").filter((key) => key !== "");
}
