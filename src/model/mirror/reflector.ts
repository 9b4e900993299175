import { type DotNetPatterns, parseDotNetPatterns } from "../../api/dialects/dotnet_patterns.ts";
import { REFLECTOR, REFLECTOR_NAMES } from "../../api/dialects/keys.ts";
import { hasBareAlternation, trimmed } from "../../api/dialects/patterns.ts";
import { parseReflectorSelector } from "../../api/dialects/selectors.ts";
import { unknownKeys } from "../../api/dialects/unknown_keys.ts";
import { attempt, type ValidationIssue } from "../../api/issue.ts";
import { parseNamespacedName } from "../../api/names.ts";
import type { Metadata } from "../../api/object.ts";
import { quote } from "../../api/text.ts";
import { type DialectPolicy, type NamespaceTest, onlyNames } from "./dialect.ts";

export function readReflector({ name, annotations }: Metadata): DialectPolicy {
  const issues: ValidationIssue[] = [];
  const lists = new Map<string, DotNetPatterns>();
  let all: ValidationIssue[] | undefined;
  const policy: DialectPolicy = {
    dialect: "reflector",
    steps: 0,
    named: () => [],
    issues: () => all ??= [...issues, ...listIssues(lists)],
  };
  const text = (key: string) => trimmed(annotations[REFLECTOR + key] ?? "");
  const parsed = <T>(key: string, parse: (value: string) => T) =>
    text(key) === "" ? undefined : attempt(issues, "invalid", REFLECTOR + key, () => parse(text(key)));

  const flag = (key: string): boolean => {
    const value = text(key).toLowerCase();
    if (!["", "true", "false"].includes(value)) {
      const message = `${REFLECTOR}${key}: ${quote(text(key))} counts as false; write "true" or "false"`;
      issues.push({ level: "doubtful", message });
    }
    return value === "true";
  };

  /** A namespace passes if it matches the list or the selector. With neither given, every namespace passes. */
  const pair = (key: string): NamespaceTest => {
    const patterns = parsed(key, parseDotNetPatterns);
    const selector = parsed(`${key}-selector`, parseReflectorSelector);
    policy.steps += (patterns?.steps ?? 0) + (selector?.steps ?? 0);
    if (patterns !== undefined) lists.set(key, patterns);
    if (patterns?.entries.length === 0) {
      issues.push({ level: "ignored", message: `${REFLECTOR}${key}: commas alone match no namespace; list some` });
    }
    for (const detail of patterns?.mistakes ?? []) {
      issues.push({ level: "doubtful", message: `${REFLECTOR}${key}: ${detail}` });
    }
    if (text(key) === "" && text(`${key}-selector`) === "") return () => true;
    return (namespace) => patterns?.matches(namespace.name) === true || selector?.(namespace.labels) === true;
  };

  const source = parsed("reflects", parseNamespacedName);
  const madeByReflector = /^true$|\//i.test(text("auto-reflects")) && source?.name === name;
  if (madeByReflector) policy.copyOf = source;
  else policy.pull = source;

  const [allowed, auto] = [flag("reflection-allowed"), flag("reflection-auto-enabled")];
  if (allowed) {
    const grant = policy.grant = pair("reflection-allowed-namespaces");
    // A push reaches only namespaces that may pull too.
    const list = text("reflection-allowed-namespaces-selector") === "" && lists.get("reflection-allowed-namespaces");
    policy.named = () => list ? onlyNames(list.entries) : undefined;
    if (auto && source === undefined) {
      const wanted = pair("reflection-auto-namespaces");
      const listed = (lists.get("reflection-auto-namespaces") ?? lists.get("reflection-allowed-namespaces"))?.entries;
      policy.push = { dialect: "reflector", reaches: (each) => grant(each) && wanted(each), listed: listed ?? [] };
    }
  }

  issues.push(...unknownKeys(annotations, REFLECTOR, REFLECTOR_NAMES));
  return policy;
}

function listIssues(lists: Map<string, DotNetPatterns>): ValidationIssue[] {
  return [...lists].flatMap(([key, { problem, entries }]): ValidationIssue[] => {
    if (problem !== undefined) return [{ level: "invalid", message: `${REFLECTOR}${key}: ${problem}` }];
    return entries.filter(hasShadowedBranch).map((entry) => ({
      level: "different",
      message: `${REFLECTOR}${key}: every branch of ${quote(entry)} now matches; Reflector stopped at the first`,
    }));
  });
}

/** Reflector took the first branch that matched a prefix, so `dev|dev-2` never matched `dev-2`. */
function hasShadowedBranch(pattern: string): boolean {
  const branches = hasBareAlternation(pattern) ? pattern.split("|") : [];
  return branches.some((branch, index) => branches.slice(index + 1).some((later) => later.startsWith(branch)));
}
