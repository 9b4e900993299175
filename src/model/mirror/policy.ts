import { PREFIX } from "../../api/annotations/field.ts";
import { MIRROR_FIELDS, type Mirrored } from "../../api/annotations/mirror.ts";
import { type Annotated, readAnnotations } from "../../api/annotations/read.ts";
import { REFLECTOR, REPLICATOR } from "../../api/dialects/keys.ts";
import { attempt, invalid, type ValidationIssue } from "../../api/issue.ts";
import { type NameFilter, parseNamespacedName, requireIncludes } from "../../api/names.ts";
import type { Metadata } from "../../api/object.ts";
import { type NamespacedName, namespacedName } from "../../api/ref.ts";
import type { ForeignDialect } from "../../api/settings.ts";
import type { Dialect, NamespaceTest, Push, Reading } from "./dialect.ts";
import { readReflector } from "./reflector.ts";
import { readReplicator } from "./replicator.ts";

/** What a source's copies look like. It is set by keywake's annotations, and holds in every dialect. */
export interface Shape {
  name?: string;
  keys?: NameFilter;
  labels?: NameFilter;
  annotations?: NameFilter;
  onDelete: Mirrored["onDelete"];
}

/** All that an object's annotations say about mirroring, whatever their dialects. */
export interface Policy {
  pushes: Push[];
  grants: NamespaceTest[];
  shape: Shape;
  /** It is the user's own object, to be filled from there. */
  pull?: { source: NamespacedName; dialect: Dialect };
  /** It is a copy, which keywake may change and delete. */
  origin?: { source: NamespacedName; dialect: string };
  /** It is a copy that replicator pushed, which does not name its source. */
  unnamedCopy: boolean;
  record?: Mirrored;
  issues(): ValidationIssue[];
}

export const NO_POLICY: Policy = {
  pushes: [],
  grants: [],
  shape: { onDelete: "delete" },
  unnamedCopy: false,
  issues: () => [],
};

const FOREIGN = [
  { dialect: "reflector", prefix: REFLECTOR, read: readReflector },
  { dialect: "replicator", prefix: REPLICATOR, read: readReplicator },
] as const;

export function parsePolicy(metadata: Metadata, compat: ReadonlySet<ForeignDialect>): Policy {
  const keys = Object.keys(metadata.annotations);
  const speaks = (prefix: string) => keys.some((key) => key.toLowerCase().startsWith(prefix));
  const foreign = FOREIGN.filter(({ dialect, prefix }) => isInForce(dialect, compat) && speaks(prefix));
  if (foreign.length === 0 && !speaks(PREFIX)) return NO_POLICY;

  const native = readAnnotations("Secret or ConfigMap", MIRROR_FIELDS, metadata.annotations);
  const { values } = native;
  const readings = [readNative(native), ...foreign.map(({ read }) => read(metadata))];
  const pulls = readings.flatMap(({ pull, dialect }) => pull === undefined ? [] : [{ source: pull, dialect }]);
  const sources = [...new Set(pulls.map(({ source }) => namespacedName(source)))];
  const conflict: ValidationIssue[] = sources.length < 2
    ? []
    : [{ level: "invalid", message: `it pulls from both ${sources.join(" and ")}; keep one annotation` }];
  const record = values.mirrored?.at === namespacedName(metadata) ? values.mirrored : undefined;
  // A clone of a copy has its original's marks, yet is the user's own.
  const unmarked = values.mirrored === undefined && pulls.length === 0;
  const excluded = values["mirror-to"];

  return {
    pushes: readings.flatMap(({ push }) => push ?? []).map((push) => ({
      ...push,
      reaches: (namespace) => !excluded?.excludes(namespace.name) && push.reaches(namespace),
    })),
    grants: readings.flatMap(({ grant }) => grant ?? []),
    shape: {
      name: values["mirror-as"],
      keys: values["mirror-keys"],
      labels: values["mirror-labels"],
      annotations: values["mirror-annotations"],
      onDelete: values["on-delete"] ?? "delete",
    },
    pull: pulls[0],
    origin: record?.role === "copy" && pulls.length === 0
      ? { source: parseNamespacedName(record.source), dialect: record.dialect }
      : foreignOrigin(unmarked ? readings : []),
    unnamedCopy: unmarked && readings.some(({ copyOf }) => copyOf === "unnamed"),
    record,
    issues:
      () => [...conflict, ...readings.flatMap((reading) => reading.issues()), ...exclusionsAlone(readings, excluded)],
  };
}

function readNative({ values, problems }: Annotated<typeof MIRROR_FIELDS>): Reading {
  const { "mirror-to": to, "mirror-to-selector": selector, "allow-pull": allowed } = values;
  const issues = invalid(problems);
  const reaches: NamespaceTest = ({ name, labels }) => to?.matches(name) === true || selector?.(labels) === true;
  const pushes = selector !== undefined || to?.onlyExcludes === false;
  return {
    dialect: "keywake",
    push: pushes ? { dialect: "keywake", reaches, listed: to?.entries ?? [] } : undefined,
    grant: allowed && (({ name }) => allowed.matches(name)),
    pull: values["mirror-from"],
    issues: () => issues,
  };
}

function foreignOrigin(readings: Reading[]): Policy["origin"] {
  for (const { copyOf, dialect } of readings) if (typeof copyOf === "object") return { source: copyOf, dialect };
}

function exclusionsAlone(readings: Reading[], to: NameFilter | undefined): ValidationIssue[] {
  const issues: ValidationIssue[] = [];
  if (to && !readings.some(({ push }) => push)) {
    attempt(issues, "invalid", `${PREFIX}mirror-to`, () => requireIncludes(to));
  }
  return issues;
}

export function isInForce(dialect: string, compat: ReadonlySet<string>): boolean {
  // The old keys on a Certificate work by becoming Reflector's present ones on its Secret.
  return dialect === "keywake" || compat.has(dialect) ||
    (dialect === "reflector" && compat.has("reflector-certificates"));
}

export function hasIssue(policy: Policy, level: ValidationIssue["level"]): boolean {
  return policy.issues().some((issue) => issue.level === level);
}
