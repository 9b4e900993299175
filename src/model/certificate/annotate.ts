import { FROM_CERTIFICATE, ISSUED_FIELDS } from "../../api/annotations/certificate.ts";
import { PREFIX } from "../../api/annotations/field.ts";
import { readAnnotations } from "../../api/annotations/read.ts";
import { formatDuration } from "../../api/duration.ts";
import { CERTIFICATE, type Certificate, CERTIFICATE_NAME } from "../../api/kinds/certificate.ts";
import { SECRET } from "../../api/kinds/core.ts";
import type { KubeObject, StringMap } from "../../api/object.ts";
import { describe, type Ref, refTo } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import { listSome } from "../../api/text.ts";
import { diff } from "../../kube/merge_patch.ts";
import {
  blocked,
  type Change,
  type Condition,
  CURRENT,
  type ObjectCondition,
  pending,
  type Result,
} from "../../runtime/result.ts";
import { isSharing, wishesOf } from "./desired.ts";

interface Observed {
  place: Ref;
  secret: KubeObject | undefined;
  /** The Certificates that name the Secret. */
  certificates: Certificate[];
  /** For how many milliseconds the Secret has been known to have lost its Certificate. */
  orphanedFor(): number;
}

export function recordOn({ metadata }: KubeObject): { name: string; annotations: string[] } | undefined {
  return readAnnotations("Secret or ConfigMap", ISSUED_FIELDS, metadata.annotations).values["from-certificate"];
}

/** Decides which annotations a Secret gets from its Certificate. */
export function decide(observed: Observed, { compat, deleteGrace }: Pick<Settings, "compat" | "deleteGrace">): Result {
  const { place, secret, certificates } = observed;
  const annotations = secret?.metadata.annotations ?? {};
  const issuer = certificates.find(({ metadata }) => metadata.name === annotations[CERTIFICATE_NAME]);
  const conditions = certificates.filter((each) => each !== issuer).map((each) =>
    notIssued(place, secret, each, compat)
  );
  const record = secret && recordOn(secret);
  // A record that cannot be read is reported as an invalid annotation by those who mirror the Secret.
  if (secret === undefined || (record === undefined && FROM_CERTIFICATE in annotations)) {
    return { changes: [], conditions };
  }
  const ours = record?.annotations ?? [];

  if (issuer === undefined) {
    if (record === undefined || annotations[`${PREFIX}on-delete`]?.trim().toLowerCase() === "keep") {
      return { changes: [], conditions };
    }
    const release = rewriting(secret, ours, lasting(annotations, ours), record.name);
    if (release === undefined) return { changes: [], conditions };
    const requeueAfter = deleteGrace - observed.orphanedFor();
    const gone = `Certificate ${record.name} no longer issues ${describe(place)}`;
    if (requeueAfter <= 0) return { changes: [release], conditions };
    const condition = pending(
      "CertificateDeleted",
      `${gone}; its annotations go unless it is back within ${formatDuration(deleteGrace)}`,
    );
    return { changes: [], conditions: [...conditions, { object: place, ...condition }], requeueAfter };
  }

  const source = refTo(CERTIFICATE.kind, issuer);
  const saying = (
    condition: Condition,
    warn?: Ref,
  ): ObjectCondition[] => [...conditions, { object: place, source, ...condition, warn }];
  const wishes = wishesOf(issuer, compat);
  if (wishes.unclear) return { changes: [], conditions: saying(CURRENT) };
  const theirs = Object.keys(wishes.annotations).filter((key) => key in annotations && !ours.includes(key));
  const clashes = theirs.filter((key) => annotations[key] !== wishes.annotations[key]);
  if (clashes.length > 0) {
    const message = `${describe(place)} has its own ${listSome(clashes)}, so it gets nothing from the Certificate; ` +
      "keep that in one place only";
    return { changes: [], conditions: saying(blocked("AnnotationClash", message), source) };
  }
  const wanted = Object.fromEntries(Object.entries(wishes.annotations).filter(([key]) => !theirs.includes(key)));
  const change = rewriting(secret, ours, wanted, issuer.metadata.name, issuer);
  const condition = change ? pending("Changing", `keywake is about to annotate ${describe(place)}`) : CURRENT;
  return { changes: change ? [change] : [], conditions: saying(condition) };
}

/** A Secret that shares by annotations of its own must not begin to share more keys because its Certificate went. */
function lasting(annotations: StringMap, ours: string[]): StringMap {
  const key = `${PREFIX}mirror-keys`;
  const keys = ours.includes(key) ? annotations[key] : undefined;
  const shares = Object.keys(annotations).some((each) => isSharing(each) && !ours.includes(each));
  return shares && keys !== undefined ? { [key]: keys } : {};
}

function notIssued(
  place: Ref,
  secret: KubeObject | undefined,
  certificate: Certificate,
  compat: Settings["compat"],
): ObjectCondition {
  const source = refTo(CERTIFICATE.kind, certificate);
  const wanted = Object.keys(wishesOf(certificate, compat).annotations).length > 0;
  const message = secret === undefined
    ? `cert-manager has not issued ${describe(place)} yet; see the Certificate's status`
    : `cert-manager has not marked ${describe(place)} as this Certificate's, so it gets none of its annotations`;
  const condition: ObjectCondition = {
    object: place,
    source,
    ...pending("NotIssued", message),
    disconnected: secret !== undefined,
  };
  return wanted ? condition : { ...condition, advisory: "unmanaged" };
}

/** The change from the annotations that keywake wrote to those wanted, if there is any. */
function rewriting(
  secret: KubeObject,
  ours: string[],
  wanted: StringMap,
  name: string,
  issuer?: Certificate,
): Change | undefined {
  const { metadata } = secret;
  const present = Object.entries(metadata.annotations).filter(([key]) =>
    ours.includes(key) || key === FROM_CERTIFICATE
  );
  const keys = Object.keys(wanted).sort();
  const record = keys.length === 0 ? undefined : JSON.stringify({ v: 1, name, annotations: keys });
  const annotations = diff(Object.fromEntries(present), { ...wanted, [FROM_CERTIFICATE]: record });
  if (Object.keys(annotations).length === 0) return undefined;
  const source = issuer && refTo(CERTIFICATE.kind, issuer);
  const releases = keys.length === 0 || issuer === undefined;
  return {
    action: releases ? "release" : "update",
    object: refTo(SECRET.kind, secret),
    source,
    detail: releases ? "removes the annotations that came from a Certificate" : `annotations from Certificate ${name}`,
    desiredHash: `${metadata.uid} ${issuer?.metadata.resourceVersion}`,
    writes: [{ verb: "patch", kind: SECRET, preconditions: metadata, patch: { metadata: { annotations } } }],
    warn: source,
  };
}
