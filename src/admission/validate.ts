import { PREFIX } from "../api/annotations/field.ts";
import { type Carrier, checkAnnotations } from "../api/annotations/read.ts";
import { strayKeys } from "../api/dialects/stray_keys.ts";
import { invalid, isWarning, type ValidationIssue } from "../api/issue.ts";
import { type Kind, transform } from "../api/kind.ts";
import { ACCESS_KINDS } from "../api/kinds/access.ts";
import { CERTIFICATE } from "../api/kinds/certificate.ts";
import { DATA_KINDS, NAMESPACE } from "../api/kinds/core.ts";
import { CRON_JOB, JOB } from "../api/kinds/jobs.ts";
import { WORKLOAD_KINDS } from "../api/kinds/workloads.ts";
import { CRDS } from "../api/resources/all.ts";
import { BUCKET_TOPIC } from "../api/resources/bucket_topic.ts";
import { ROTATING_SECRET } from "../api/resources/rotating_secret.ts";
import { serves, type Settings } from "../api/settings.ts";
import { hasAttachTo, typeIssues } from "../model/attach.ts";
import { desiredAnnotations } from "../model/certificate.ts";
import { parsePolicy } from "../model/mirror/policy.ts";
import { readStaging } from "../model/workload/rollout_policy.ts";
import { readRules, type Templated } from "../model/workload/rules.ts";
import type { AdmissionRequest, AdmissionResult, Submitted } from "./review.ts";

/** A kind that can carry `keywake.dev/` annotations. */
interface Subject {
  kind: Kind;
  carrier: Carrier;
  /** The issues that the kind's controller reports, beyond the mistakes in single values. */
  issues?(raw: Submitted, settings: Settings): ValidationIssue[];
}

/** Webhook configurations are not here, because the API server sends those to no webhook. */
export const SUBJECTS: readonly Subject[] = [
  ...DATA_KINDS.map((kind): Subject => ({
    kind,
    carrier: "Secret or ConfigMap",
    issues(raw, settings) {
      const object = transform(kind, raw);
      const type = typeof raw.type === "string" ? raw.type : undefined;
      return [
        ...parsePolicy(object.metadata, settings.compat).issues(),
        ...strayKeys(object.metadata.annotations, "data", settings),
        ...invalid(readStaging(object).problems),
        ...hasAttachTo(object) ? typeIssues(type) : [],
      ];
    },
  })),
  ...[...WORKLOAD_KINDS, CRON_JOB, JOB].map((kind: Kind<Templated>): Subject => ({
    kind,
    carrier: "workload",
    issues: (raw, settings) => readRules(kind.kind, transform(kind, raw), settings).issues,
  })),
  {
    kind: CERTIFICATE,
    carrier: "Certificate",
    issues: (raw, { compat }) => desiredAnnotations(transform(CERTIFICATE, raw), compat).issues,
  },
  { kind: ROTATING_SECRET, carrier: "RotatingSecret" },
  { kind: BUCKET_TOPIC, carrier: "BucketTopic" },
  { kind: NAMESPACE, carrier: "Namespace" },
  ...ACCESS_KINDS.map((kind): Subject => ({
    kind,
    carrier: kind.kind as Carrier,
    issues(raw, { compat, mirrorKinds }) {
      const { metadata } = transform(kind, raw);
      if (mirrorKinds?.includes(kind.plural)) return parsePolicy(metadata, compat, kind.kind).issues();
      // replicator may still be running for this kind, so only keywake's own annotations count.
      const { pushes, grants, pull } = parsePolicy(metadata, new Set(), kind.kind);
      const message = `Its mirroring annotations have no effect; add ${kind.plural} to keywake's --mirror-kinds`;
      return pull || pushes.length + grants.length > 0 ? [{ level: "ignored", message }] : [];
    },
  })),
];

/**
 * Refuses the mistakes that the controllers would report, with the same messages. Only new mistakes are refused, so
 * that an object which already has one can still be edited, and its finalizers removed.
 */
export function validate(request: AdmissionRequest, settings: Settings): AdmissionResult {
  const { object, oldObject } = request;
  const namespace = request.kind.kind === NAMESPACE.kind ? object?.metadata.name ?? "" : request.namespace;
  if (!object || (namespace !== "" && !serves(settings, namespace))) return {};
  const { mistakes, warnings } = check(request, object, settings);
  if (mistakes.length === 0) return { warnings };
  // Only warn about an object that a controller creates. Nobody would see the refusal of a CronJob's Job.
  const inherited = object.metadata.ownerReferences?.some(({ controller }) => controller) ? mistakes : [];
  const known = oldObject ? check(request, oldObject, settings).mistakes : inherited;
  return {
    refusal: mistakes.filter((each) => !known.includes(each)).join(". ") || undefined,
    warnings: [...mistakes.filter((each) => known.includes(each)), ...warnings],
  };
}

function check(request: AdmissionRequest, object: Submitted, settings: Settings) {
  const isRequested = ({ group, kind }: Kind) => group === request.kind.group && kind === request.kind.kind;
  const resource = CRDS.find(isRequested);
  const ofSpec = [resource && transform(resource, object).problem || []].flat();
  const subject = SUBJECTS.find(({ kind }) => isRequested(kind));
  if (subject === undefined) return { mistakes: ofSpec, warnings: [] };

  const { annotations } = transform(subject.kind, object).metadata;
  const { malformed, unknown } = checkAnnotations(subject.carrier, annotations);
  const issues = subject.issues?.(object, settings).filter(isWarning) ?? [];
  // An unknown key may be a newer keywake's, and other tools' annotations are not keywake's to refuse.
  const refused = issues.filter(({ level, message }) =>
    level === "invalid" && message.toLowerCase().startsWith(PREFIX) && !unknown.includes(message)
  );
  const mistakes = new Set([...ofSpec, ...malformed, ...refused.map(({ message }) => message)]);
  const warnings = new Set([...unknown, ...issues.map(({ message }) => message)]);
  return { mistakes: [...mistakes], warnings: [...warnings].filter((each) => !mistakes.has(each)) };
}
