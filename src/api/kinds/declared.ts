// The kinds of workload that --workload-kinds declares.
import * as v from "valibot";
import { isLabelKey, isObjectName } from "../names.ts";
import { MetadataSchema } from "../object.ts";
import type { Settings } from "../settings.ts";
import { quote } from "../text.ts";
import { list, struct, text } from "./fields.ts";
import { PodTemplateSchema } from "./pod_template.ts";
import { type DeclaredKind, Generation, type Workload, WORKLOAD_KINDS } from "./workloads.ts";

export const MOST_DECLARED = 16;

const field = (what: string, isValid: (text: string) => boolean, transform = (text: string) => text) =>
  v.pipe(
    v.string(`write ${what}`),
    v.transform((text) => transform(text.trim())),
    v.check(isValid, ({ input }) => `${quote(input)} is not ${what}`),
  );
const lower = (text: string) => text.toLowerCase();

export const DECLARATION_FIELDS = {
  group: field(
    'the API group of a custom resource, such as "serving.knative.dev", without a version',
    (text) => isObjectName(text) && text.includes("."),
    lower,
  ),
  kind: field('a kind with its capitals, such as "Service"', (text) => /^[A-Z][A-Za-z0-9]{0,62}$/.test(text)),
  template: field(
    'the path of a pod template, such as "spec.template"',
    (text) => /^spec(\.[A-Za-z][-\w]*){1,8}$/.test(text),
    (text) => text.replace(/^\$?[./]/, "").replaceAll("/", "."),
  ),
  condition: field('the type of a condition, such as "Ready"', (text) => /^[\w./-]{1,316}$/.test(text)),
  podLabel: v.optional(field("the key of a label", isLabelKey)),
  plural: v.optional(field('a resource, such as "services"', (text) => /^[a-z][-a-z0-9]{0,62}$/.test(text), lower)),
};

export type Declaration = v.InferOutput<v.ObjectSchema<typeof DECLARATION_FIELDS, undefined>>;

const RawSchema = v.object({
  metadata: MetadataSchema,
  spec: v.nullish(v.looseObject({ replicas: v.fallback(v.optional(v.number()), undefined) }), {}),
  status: struct({
    observedGeneration: Generation,
    conditions: list(v.object({ type: text, status: text, reason: text, observedGeneration: Generation })),
  }),
});

const WithContainers = v.object({ spec: v.object({ containers: v.array(v.unknown()) }) });

function adapt(kind: DeclaredKind, raw: v.InferOutput<typeof RawSchema>): Workload {
  const { metadata, spec: { replicas }, status } = raw;
  const found = kind.path.reduce((part: unknown, key) => v.is(v.looseObject({}), part) ? part[key] : undefined, raw);
  const template = v.safeParse(PodTemplateSchema, found);
  const isTemplate = template.success && v.is(WithContainers, found);
  const condition = status.conditions.find(({ type }) => type.toLowerCase() === kind.condition.toLowerCase());
  const seen = condition?.observedGeneration || status.observedGeneration;
  const generation = metadata.generation ?? 0;
  const doubt = condition === undefined
    ? `It has no condition ${kind.condition}`
    : condition.status !== "True"
    ? `Its condition ${condition.type} is ${condition.status}${condition.reason && ` (${condition.reason})`}`
    : seen > 0 && seen < generation
    ? `Its condition ${condition.type} is from before its last change`
    : undefined;
  const desired = replicas ?? 1;
  return {
    metadata,
    malformed: isTemplate ? undefined : `${kind.path.join(".")}, which --workload-kinds calls its pod template,`,
    template: isTemplate ? template.output : v.parse(PodTemplateSchema, {}),
    paused: false,
    observedGeneration: seen || generation,
    pods: { desired, total: desired, updated: desired, available: doubt === undefined ? desired : 0 },
    pastDeadline: false,
    // A condition that names no generation may be about the template before, so only a pod can bear it out.
    declared: { kind, doubt, leastPods: replicas ?? (seen > 0 ? 0 : 1) },
  };
}

/** As Kubernetes guesses it. The chart does the same, for the RBAC rules. */
function pluralOf(kind: string): string {
  return `${kind.toLowerCase().replace(/s$/, "se").replace(/y$/, "ie")}s`;
}

export function declareKind({ group, kind, template, condition, podLabel, plural }: Declaration): DeclaredKind {
  const declared: DeclaredKind = {
    kind: `${kind}.${group}`,
    group,
    plural: plural ?? pluralOf(kind),
    namespaced: true,
    path: template.split("."),
    condition,
    podLabel,
    schema: v.pipe(RawSchema, v.transform((raw) => adapt(declared, raw))),
  };
  return declared;
}

export function workloadKindsOf(settings: Pick<Settings, "workloadKinds">) {
  return [...WORKLOAD_KINDS, ...settings.workloadKinds ?? []];
}
