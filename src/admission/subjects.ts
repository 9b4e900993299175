import type { Carrier } from "../api/annotations/read.ts";
import type { ValidationIssue } from "../api/issue.ts";
import { type Kind, transform } from "../api/kind.ts";
import { CERTIFICATE } from "../api/kinds/certificate.ts";
import { DATA_KINDS, NAMESPACE, SERVICE_ACCOUNT } from "../api/kinds/core.ts";
import { CRON_JOB, JOB } from "../api/kinds/jobs.ts";
import { WORKLOAD_KINDS } from "../api/kinds/workloads.ts";
import type { KubeObject } from "../api/object.ts";
import type { Settings } from "../api/settings.ts";
import { hasAttachTo, typeIssues } from "../model/attach/policy.ts";
import { desiredAnnotations } from "../model/certificate/desired.ts";
import { parsePolicy } from "../model/mirror/policy.ts";
import { readRules, type Templated } from "../model/workload/rules.ts";
import type { Submitted } from "./review.ts";

/** A kind that can carry `keywake.dev/` annotations. */
export interface Subject {
  kind: Kind;
  carrier: Carrier;
  /** The issues that the kind's controller reports, beyond the mistakes in single values. */
  issues(raw: Submitted, settings: Settings): ValidationIssue[];
}

function subjects<T extends KubeObject>(
  carrier: Carrier,
  kinds: readonly Kind<T>[],
  issues: (object: T, settings: Settings, kind: string, raw: Submitted) => ValidationIssue[] = () => [],
): Subject[] {
  return kinds.map((kind) => ({
    kind,
    carrier,
    issues: (raw, settings) => issues(transform(kind, raw), settings, kind.kind, raw),
  }));
}

/** Webhook configurations are not here, because the API server sends those to no webhook. */
export const SUBJECTS: readonly Subject[] = [
  ...subjects("Secret or ConfigMap", DATA_KINDS, (object, { compat }, _, { type }) => [
    ...parsePolicy(object.metadata, compat).issues(),
    ...hasAttachTo(object) ? typeIssues(typeof type === "string" ? type : undefined) : [],
  ]),
  ...subjects<Templated>(
    "workload",
    [...WORKLOAD_KINDS, CRON_JOB, JOB],
    (object, settings, kind) => readRules(kind, object, settings).issues,
  ),
  ...subjects("Certificate", [CERTIFICATE], (object, { compat }) => desiredAnnotations(object, compat).issues),
  ...subjects("Namespace", [NAMESPACE]),
  ...subjects("ServiceAccount", [SERVICE_ACCOUNT]),
];
