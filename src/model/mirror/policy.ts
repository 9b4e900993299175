import { PREFIX } from "../../api/annotations/field.ts";
import {
  MIRROR_FIELDS,
  MIRROR_LABEL,
  type Mirrored,
  MIRRORED_ANNOTATION,
  ROLE_FIELDS,
} from "../../api/annotations/mirror.ts";
import { type Annotated, type Carrier, readAnnotations } from "../../api/annotations/read.ts";
import { KUBED, REFLECTOR, REPLICATOR } from "../../api/dialects/keys.ts";
import { strayKeys } from "../../api/dialects/stray_keys.ts";
import { attempt, invalid, type ValidationIssue } from "../../api/issue.ts";
import { isAccessKind } from "../../api/kinds/access.ts";
import { SECRET, SERVICE_ACCOUNT } from "../../api/kinds/core.ts";
import { globSteps, keyGlobsProblem } from "../../api/match_steps.ts";
import { type NameFilter, parseNamespacedName, requireIncludes } from "../../api/names.ts";
import type { Metadata } from "../../api/object.ts";
import { type NamespacedName, namespacedName, type Ref } from "../../api/ref.ts";
import type { ForeignDialect, Settings } from "../../api/settings.ts";
import { perObject } from "../../per_object.ts";
import type { Link } from "../lineage.ts";
import { sourceDenial } from "../permission.ts";
import { type Dialect, type DialectPolicy, type NamespaceTest, onlyNames, type Push } from "./dialect.ts";
import { readKubed } from "./kubed.ts";
import { readReflector } from "./reflector.ts";
import { readReplicator } from "./replicator.ts";

/** What a source's copies look like. It is set by keywake's annotations, and holds in every dialect. */
export interface CopySpec {
  name?: string;
  keys?: NameFilter;
  labels?: NameFilter;
  annotations?: NameFilter;
  /** For a Role: the namespaces that may bind a copy to subjects of their own choice. */
  bindings?: NameFilter;
  onDelete: Mirrored["onDelete"];
}

/** All that an object's annotations say about mirroring, whatever their dialects. */
export interface Policy {
  pushes: Push[];
  grants: NamespaceTest[];
  /** Every namespace that a push or a grant could reach. `undefined` if a pattern or a selector leaves that open. */
  named(): readonly string[] | undefined;
  copies: CopySpec;
  /** The object is the user's own, and is synced from this source. */
  pull?: { source: NamespacedName; dialect: Dialect };
  /** The object is a copy, which keywake may change and delete. */
  origin?: { source: NamespacedName; dialect: string };
  /** The object is a copy that replicator pushed, which does not name its source. */
  unnamedCopy: boolean;
  record?: Mirrored;
  /** The most that its globs, patterns and selectors take to match one namespace. */
  steps: number;
  issues(): ValidationIssue[];
}

/** An object of a mirrored kind, with what its annotations say. */
export interface MirrorObject extends Link {
  policy: Policy;
}

export const NO_POLICY: Policy = {
  pushes: [],
  grants: [],
  named: () => [],
  copies: { onDelete: "delete" },
  unnamedCopy: false,
  steps: 0,
  issues: () => [],
};

const FOREIGN = [
  { dialect: "reflector", prefix: REFLECTOR, read: readReflector },
  { dialect: "replicator", prefix: REPLICATOR, read: readReplicator },
  { dialect: "kubed", prefix: KUBED, read: readKubed },
] as const;

const COSTLY_STEPS = 5000;

const FIELDS = { ...MIRROR_FIELDS, ...ROLE_FIELDS };

export function parsePolicy(metadata: Metadata, compat: ReadonlySet<ForeignDialect>, kind = SECRET.kind): Policy {
  const isAccess = isAccessKind({ kind });
  // Of the other tools, only replicator copies Roles, RoleBindings and ServiceAccounts.
  if (isAccess) compat = new Set(compat.has("replicator") ? ["replicator"] : []);
  const keys = Object.keys(metadata.annotations);
  const uses = (prefix: string) => keys.some((key) => key.toLowerCase().startsWith(prefix));
  const foreign = FOREIGN.filter(({ dialect, prefix }) => isInForce(dialect, compat) && uses(prefix));
  // On a Secret or ConfigMap the workload controller reports these, with Reloader's.
  const strays = isAccess ? strayKeys(metadata.annotations, "data", { compat }) : [];
  if (foreign.length + strays.length === 0 && !uses(PREFIX)) return NO_POLICY;

  const native = readAnnotations(isAccess ? kind as Carrier : "Secret or ConfigMap", FIELDS, metadata.annotations);
  const { values } = native;
  const dialects = [readNative(native), ...foreign.map(({ read }) => read(metadata))];
  const pulls = dialects.flatMap(({ pull, dialect }) => pull === undefined ? [] : [{ source: pull, dialect }]);
  const sources = [...new Set(pulls.map(({ source }) => namespacedName(source)))];
  const conflict = invalid(
    sources.length > 1 ? [`it pulls from both ${sources.join(" and ")}; keep one annotation`] : [],
  );
  const record = values.mirrored?.at === namespacedName(metadata) ? values.mirrored : undefined;
  // A clone of a copy has its original's record, yet is the user's own.
  const unrecorded = values.mirrored === undefined && pulls.length === 0;
  const pushes = dialects.flatMap(({ push }) => push ?? []);
  // The exclusions in `mirror-to` hold in every dialect. With no push to narrow, they are a mistake.
  const to = values["mirror-to"];
  const onlyExclusions: ValidationIssue[] = [];
  if (to && pushes.length === 0) attempt(onlyExclusions, "invalid", `${PREFIX}mirror-to`, () => requireIncludes(to));
  const slowGlobs = invalid((["labels", "annotations"] as const).flatMap((field) => {
    const filter = values[`mirror-${field}`];
    const problem = filter && keyGlobsProblem(filter.entries, Object.keys(metadata[field]));
    return problem ? [`${PREFIX}mirror-${field}: ${problem}`] : [];
  }));
  const steps = dialects.reduce((sum, each) => sum + each.steps, globSteps(values["allow-bindings"]?.entries));
  const once = (test: NamespaceTest) => isCostly({ steps }) ? perObject(test) : test;

  const grants = dialects.flatMap(({ grant }) => grant ? once(grant) : []);
  const issues =
    () => [...conflict, ...dialects.flatMap((each) => each.issues()), ...onlyExclusions, ...slowGlobs, ...strays];
  // Only a source's issues take long to find, by compiling its patterns. A copy need not keep its dialects.
  const isSettled = pushes.length + grants.length === 0 && issues().length === 0;

  return {
    pushes: isSettled ? NO_POLICY.pushes : pushes.map((push) => ({
      ...push,
      reaches: once((namespace) => !to?.excludes(namespace.name) && push.reaches(namespace)),
    })),
    grants: isSettled ? NO_POLICY.grants : grants,
    named: isSettled ? NO_POLICY.named : () => {
      const lists = dialects.map(({ named }) => named());
      return lists.every((list) => list !== undefined) ? lists.flat() : undefined;
    },
    copies: {
      name: values["mirror-as"],
      keys: values["mirror-keys"],
      labels: values["mirror-labels"],
      annotations: values["mirror-annotations"],
      bindings: values["allow-bindings"],
      onDelete: values["on-delete"] ?? "delete",
    },
    pull: pulls[0],
    origin: record?.role === "copy" && pulls.length === 0
      ? { source: parseNamespacedName(record.source), dialect: record.dialect }
      : foreignOrigin(unrecorded ? dialects : []),
    unnamedCopy: unrecorded && dialects.some(({ copyOf }) => copyOf === "unnamed"),
    record,
    steps,
    issues: isSettled ? NO_POLICY.issues : issues,
  };
}

function readNative({ values, problems }: Annotated<typeof MIRROR_FIELDS>): DialectPolicy {
  const { "mirror-to": to, "mirror-to-selector": selector, "allow-pull": allowed } = values;
  const issues = invalid(problems);
  const reaches: NamespaceTest = ({ name, labels }) => to?.matches(name) === true || selector?.(labels) === true;
  const includes = (entry: string) => !entry.startsWith("!");
  const pushes = selector !== undefined || to?.onlyExcludes === false;
  return {
    dialect: "keywake",
    push: pushes ? { dialect: "keywake", reaches, listed: to?.entries ?? [] } : undefined,
    grant: allowed && (({ name }) => allowed.matches(name)),
    named: () => selector ? undefined : onlyNames([...to?.entries ?? [], ...allowed?.entries ?? []].filter(includes)),
    pull: values["mirror-from"],
    steps: globSteps(to?.entries) + globSteps(allowed?.entries) + (selector?.steps ?? 0),
    issues: () => issues,
  };
}

function foreignOrigin(dialects: DialectPolicy[]): Policy["origin"] {
  for (const { copyOf, dialect } of dialects) if (typeof copyOf === "object") return { source: copyOf, dialect };
}

export function isInForce(dialect: string, compat: ReadonlySet<string>): boolean {
  // Reflector's old annotations on a Certificate work by becoming its current ones on the Secret.
  return dialect === "keywake" || compat.has(dialect) ||
    (dialect === "reflector" && compat.has("reflector-certificates"));
}

/** Whether matching all namespaces in one go would hold up other work. Such a policy remembers its answers. */
export function isCostly({ steps }: Pick<Policy, "steps">): boolean {
  return steps > COSTLY_STEPS;
}

export function hasIssue(policy: Policy, level: ValidationIssue["level"]): boolean {
  return policy.issues().some((issue) => issue.level === level);
}

export function canPush({ ref, policy }: MirrorObject, settings: Settings): boolean {
  return policy.pushes.length > 0 && !hasIssue(policy, "invalid") && !sourceDenial(settings, ref);
}

/** The source that the object pulls from, or is a copy of. */
export function declaredSource(object: MirrorObject | undefined): Ref | undefined {
  const source = (object?.policy.pull ?? object?.policy.origin)?.source;
  return object && source && { kind: object.ref.kind, namespace: source.namespace, name: source.name };
}

export function copyIn(namespace: string, { ref, policy }: MirrorObject): Ref {
  return { kind: ref.kind, namespace, name: policy.copies.name ?? ref.name };
}

/** Whether the object's annotations say that keywake or another tool has filled it. */
export function looksFilled({ policy, object: { metadata: { annotations } } }: MirrorObject): boolean {
  const marks = [`${REFLECTOR}reflected-version`, `${REPLICATOR}replicated-at`];
  return policy.record !== undefined || marks.some((key) => annotations[key]);
}

/** Kubernetes puts this account in every namespace, so a push merges into it, and keywake never deletes it. */
export function isDefaultAccount({ kind, name }: Ref): boolean {
  return kind === SERVICE_ACCOUNT.kind && name === "default";
}

/** Whether a copy has kept its label but lost its record. A clone of a copy has a record, so it does not count. */
export function lostRecord({ object: { metadata: { labels, annotations } } }: MirrorObject): boolean {
  return labels[MIRROR_LABEL] === "copy" && !(MIRRORED_ANNOTATION in annotations);
}
