import { FROM_CERTIFICATE } from "../../api/annotations/certificate.ts";
import { formatDuration } from "../../api/duration.ts";
import { CERTIFICATE, type Certificate } from "../../api/kinds/certificate.ts";
import { SECRET } from "../../api/kinds/core.ts";
import type { KubeObject } from "../../api/object.ts";
import { describe, type Ref, refTo } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import { listSome } from "../../api/text.ts";
import { patchWrite } from "../../kube/api.ts";
import { desiredAnnotations, issuerOf, planAnnotations } from "../../model/certificate.ts";
import {
  blocked,
  type Change,
  CURRENT,
  issueConditions,
  type ObjectCondition,
  pending,
  type Result,
} from "../../runtime/result.ts";

interface ObservedSecret {
  ref: Ref;
  settings: Settings;
  secret: KubeObject | undefined;
  /** The Certificates that name the Secret. */
  certificates: Certificate[];
  /** The timer that runs while the Secret has lost its Certificate, and for how long it has run. */
  timer: string;
  orphanedFor: number;
}

export type Observed = ObservedSecret | { ref: Ref; settings: Settings; certificate: Certificate };

/** Decides which annotations a Secret gets from its Certificate, or reports the mistakes in a Certificate's own. */
export function decide(observed: Observed): Result {
  const { ref: object, settings: { compat, deleteGrace } } = observed;
  if ("certificate" in observed) {
    const { issues } = desiredAnnotations(observed.certificate, compat);
    return { changes: [], conditions: issueConditions(object, issues) };
  }
  const { secret, certificates } = observed;
  const issuer = issuerOf(secret, certificates);
  const conditions = certificates.filter((each) => each !== issuer).map((each) => notIssued(observed, each));
  const plan = secret && planAnnotations(secret, issuer, compat);
  // The mirror controller reports a record that cannot be read, as an invalid annotation.
  if (secret === undefined || plan === undefined) return { changes: [], conditions };

  const { recorded, clashes, mistake, patch } = plan;
  const source = issuer && refTo(CERTIFICATE.kind, issuer);
  if (clashes) {
    const message = `${describe(object)} has its own ${listSome(clashes)}, so it gets nothing from the Certificate; ` +
      "keep that in one place only";
    conditions.push({ object, source, ...blocked("AnnotationClash", message), warn: source });
  } else if (source && mistake !== undefined) {
    // The Certificate has the Warning. Without this, a wait on the Secret would succeed on its old annotations.
    const message = `${describe(source)} has an annotation that is not valid: ${mistake}`;
    conditions.push({ object, source, ...blocked("InvalidAnnotation", message) });
  } else if (source) {
    const condition = patch ? pending("Changing", `keywake is about to annotate ${describe(object)}`) : CURRENT;
    conditions.push({ object, source, ...condition });
  }
  if (patch === undefined) return { changes: [], conditions };

  const timers = source ? undefined : [observed.timer];
  const requeueAfter = deleteGrace - observed.orphanedFor;
  if (timers && requeueAfter > 0) {
    const message = `Certificate ${recorded} no longer issues ${describe(object)}; ` +
      `its annotations go unless it is back within ${formatDuration(deleteGrace)}`;
    conditions.push({ object, ...pending("CertificateDeleted", message) });
    return { changes: [], conditions, timers, requeueAfter };
  }
  const releases = source === undefined || patch[FROM_CERTIFICATE] === null;
  const change: Change = {
    action: releases ? "release" : "update",
    object,
    source,
    detail: releases
      ? "removes the annotations that came from a Certificate"
      : `annotations from Certificate ${source.name}`,
    desiredHash: `${secret.metadata.uid} ${issuer?.metadata.resourceVersion}`,
    writes: [patchWrite(SECRET, secret.metadata, { metadata: { annotations: patch } })],
    warn: source,
  };
  // Changing what keywake wrote earlier can delete copies, so that Certificate is read live first.
  const confirm = recorded === undefined ? [] : [{ kind: CERTIFICATE, object: { ...object, name: recorded } }];
  return { changes: [change], conditions, timers, confirm };
}

function notIssued({ ref: object, secret, settings }: ObservedSecret, certificate: Certificate): ObjectCondition {
  const wanted = Object.keys(desiredAnnotations(certificate, settings.compat).annotations).length > 0;
  const message = secret === undefined
    ? `cert-manager has not issued ${describe(object)} yet; see the Certificate's status`
    : `cert-manager has not marked ${describe(object)} as this Certificate's, so it gets none of its annotations`;
  return {
    object,
    source: refTo(CERTIFICATE.kind, certificate),
    ...pending("NotIssued", message),
    disconnected: secret !== undefined,
    advisory: wanted ? undefined : "unmanaged",
  };
}
