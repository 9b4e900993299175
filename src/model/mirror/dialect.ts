import type { ValidationIssue } from "../../api/issue.ts";
import { isNamespaceName } from "../../api/names.ts";
import type { Metadata } from "../../api/object.ts";
import type { NamespacedName } from "../../api/ref.ts";

export type Dialect = "keywake" | "reflector" | "replicator" | "kubed";

export type NamespaceTest = (namespace: Metadata) => boolean;

/** A source's request for copies. */
export interface Push {
  dialect: Dialect;
  reaches: NamespaceTest;
  /** The annotation's entries as written, which tell a namespace that is named from one that a wildcard matches. */
  listed: readonly string[];
  /** The source's metadata that is copied without being asked for. */
  carries?: readonly ("labels" | "annotations")[];
}

/** What one dialect's annotations say about an object. */
export interface DialectPolicy {
  dialect: Dialect;
  push?: Push;
  /** The namespaces that may pull from the object. */
  grant?: NamespaceTest;
  /** Every namespace that `push` or `grant` could reach. `undefined` if a pattern or a selector leaves that open. */
  named(): readonly string[] | undefined;
  /** The source that the user wants the object synced from. */
  pull?: NamespacedName;
  /** The object is a copy that the other tool made, of that source or of one that it does not name. */
  copyOf?: NamespacedName | "unnamed";
  /** The most that `push` and `grant` take to match one namespace. */
  steps: number;
  /** A function, since it compiles the patterns. */
  issues(): ValidationIssue[];
}

/** The entries of a list, if each is a plain name. In every dialect such an entry matches only itself. */
export function onlyNames(entries: readonly string[] = []): readonly string[] | undefined {
  return entries.every(isNamespaceName) ? entries : undefined;
}
