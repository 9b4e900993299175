import { UserError } from "../errors.ts";
import type { NamespacedName } from "./ref.ts";
import { quote, unquote } from "./text.ts";

export const MOST_LIST_ENTRIES = 10_000;
export const MOST_GLOBS = 200;
/** The longest label key, or `namespace/name`: 253 characters, a slash and 63 more. */
export const LONGEST_NAME = 317;

/** A list of names and globs, in which `!glob` excludes and always wins. */
export interface NameFilter {
  /** The entries, in normal form. */
  readonly entries: readonly string[];
  /** Whether every entry is an exclusion, so that nothing matches. */
  readonly onlyExcludes: boolean;
  matches(name: string): boolean;
  excludes(name: string): boolean;
  /** Whether the list has this name as a literal entry, and not only through a glob. */
  names(name: string): boolean;
}

export function isNamespaceName(text: string): boolean {
  return /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(text);
}

export function isObjectName(text: string): boolean {
  return text.length <= 253 && text.split(".").every((part) => /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(part));
}

/** A key of a Secret's or ConfigMap's data. */
export function isDataKey(text: string): boolean {
  return /^(?!\.$|\.\.)[-\w.]{1,253}$/.test(text);
}

export function isLabelValue(text: string): boolean {
  return /^([a-z0-9]([-\w.]{0,61}[a-z0-9])?)?$/i.test(text);
}

export function isLabelKey(text: string): boolean {
  const slash = text.indexOf("/");
  const name = text.slice(slash + 1);
  return name !== "" && isLabelValue(name) && (slash === -1 || isObjectName(text.slice(0, slash)));
}

/** Splits on commas, semicolons and any white space. A list written as in JSON or YAML works too. */
export function splitList(text: string): string[] {
  return unquote(text)
    .replace(/^\[(.*)\]$/s, "$1")
    .replace(/^[ \t]*-[ \t]+/gm, "")
    .replace(/![ \t]+/g, "!")
    .split(/[\s,;]+/)
    .map(unquote)
    .filter((entry) => entry !== "");
}

/** `*` is any run of characters and `?` any one. Unlike a RegExp, this cannot take exponential time. */
export function matchesGlob(glob: string, name: string): boolean {
  let [g, n, star, starAt] = [0, 0, -1, 0];
  while (n < name.length) {
    if (glob[g] === "*") [star, starAt] = [g++, n];
    else if (glob[g] === "?" || glob[g] === name[n]) [g, n] = [g + 1, n + 1];
    else if (star === -1) return false;
    else [g, n] = [star + 1, ++starAt];
  }
  while (glob[g] === "*") g++;
  return g === glob.length;
}

function isGlob(entry: string): boolean {
  return entry.includes("*") || entry.includes("?");
}

/** The entries that include, or those that exclude. Many lists are never asked, so their Set is made on first use. */
function sideOf(entries: readonly string[], excluding: boolean) {
  let made: { literals: Set<string>; globs: string[] } | undefined;
  const make = () => {
    const own = entries.filter((entry) => isExclusion(entry) === excluding).map((entry) =>
      excluding ? entry.slice(1) : entry
    );
    return { literals: new Set(own), globs: own.filter(isGlob) };
  };
  const names = (name: string) => (made ??= make()).literals.has(name);
  const matches = (name: string) => names(name) || (made ??= make()).globs.some((glob) => matchesGlob(glob, name));
  return { names, matches };
}

function isExclusion(entry: string): boolean {
  return entry.startsWith("!");
}

/** Builds a filter from entries. `check` sees each without its `!`, and throws if it could never match. */
export function filterOf(entries: readonly string[], check: (entry: string) => void): NameFilter {
  if (entries.length > MOST_LIST_ENTRIES || entries.filter(isGlob).length > MOST_GLOBS) {
    throw new UserError(`a list may hold ${MOST_LIST_ENTRIES} entries, of which ${MOST_GLOBS} globs; shorten it`);
  }
  const included = entries.filter((entry) => !isExclusion(entry));
  const excluded = entries.filter(isExclusion).map((entry) => entry.slice(1));
  for (const entry of [...included, ...excluded]) {
    if (entry.length > LONGEST_NAME) throw new UserError(`${quote(entry)} is longer than any name; shorten it`);
    check(entry);
  }
  const [includes, excludes] = [sideOf(entries, false), sideOf(entries, true).matches];
  return {
    entries,
    onlyExcludes: included.length === 0 && excluded.length > 0,
    matches: (name) => includes.matches(name) && !excludes(name),
    excludes,
    names: (name) => includes.names(name) && !excludes(name),
  };
}

function checkNamespaceEntry(entry: string): void {
  if (isGlob(entry) ? /^[-a-z0-9*?]+$/.test(entry) : isNamespaceName(entry)) return;
  const fix = 'use letters, digits, "-" and globs such as "team-*", not regular expressions';
  throw new UserError(`${quote(entry)} is neither a namespace name nor a glob; ${fix}`);
}

/** Like `parseNameFilter`, but exclusions may stand alone, for a list that narrows something else. */
export function parseNameEntries(text: string): NameFilter {
  return filterOf(splitList(text.toLowerCase()), checkNamespaceEntry);
}

/** Parses namespace names and globs. Namespaces are always lower case, so letter case is ignored. */
export function parseNameFilter(text: string): NameFilter {
  return requireIncludes(parseNameEntries(text));
}

/** Parses data, label or annotation keys and globs, which are case-sensitive. */
export function parseKeyFilter(text: string): NameFilter {
  return requireIncludes(filterOf(splitList(text), (entry) => {
    if (/^[-\w./*?]+$/.test(entry)) return;
    throw new UserError(`${quote(entry)} is neither a key nor a glob; list keys only, such as "ca.crt, app-*"`);
  }));
}

/** Parses the names and globs with which an object lets resources of this kind use it. */
export function parseConsent(text: string, kind: string): NameFilter {
  return requireIncludes(filterOf(splitList(text.toLowerCase()), (entry) => {
    if (/^[-a-z0-9.*?]+$/.test(entry)) return;
    throw new UserError(`${quote(entry)} is not the name of a ${kind}; name one in this namespace, such as "db"`);
  }));
}

export function requireIncludes(filter: NameFilter): NameFilter {
  if (!filter.onlyExcludes) return filter;
  throw new UserError(`a list of exclusions alone matches nothing; for all the others, put "*" in front`);
}

/** Parses `namespace/name`. */
export function parseNamespacedName(text: string): NamespacedName {
  const [namespace = "", name = "", ...extra] = text.toLowerCase().split("/").map((part) => part.trim());
  if (extra.length === 0 && isNamespaceName(namespace) && isObjectName(name)) return { namespace, name };
  throw new UserError(`${quote(text)} does not name an object; write namespace/name, such as "platform/db"`);
}
