import { FROM_CERTIFICATE, ISSUED_FIELDS } from "../../api/annotations/certificate.ts";
import { PREFIX } from "../../api/annotations/field.ts";
import { readAnnotations } from "../../api/annotations/read.ts";
import { type Certificate, CERTIFICATE_NAME } from "../../api/kinds/certificate.ts";
import type { KubeObject, StringMap } from "../../api/object.ts";
import type { Settings } from "../../api/settings.ts";
import type { Json } from "../../kube/api.ts";
import { diff } from "../../kube/merge_patch.ts";
import { desiredAnnotations, isSharing } from "./desired.ts";

export interface AnnotationPlan {
  /** The Certificate that keywake last annotated the Secret for. */
  recorded?: string;
  /** The Secret's own annotations that differ from its Certificate's. With any, it gets nothing. */
  clashes?: string[];
  /** A merge patch of the annotations, if any must change. */
  patch?: Json;
}

/** The Certificate that cert-manager issued the Secret for. */
export function issuerOf(secret: KubeObject | undefined, certificates: Certificate[]): Certificate | undefined {
  return certificates.find(({ metadata }) => metadata.name === secret?.metadata.annotations[CERTIFICATE_NAME]);
}

/** Compares a Secret's annotations with its Certificate's. It is `undefined` if keywake's record cannot be read. */
export function planAnnotations(
  { metadata: { annotations } }: KubeObject,
  issuer: Certificate | undefined,
  compat: Settings["compat"],
): AnnotationPlan | undefined {
  const record = readAnnotations("Secret or ConfigMap", ISSUED_FIELDS, annotations).values["from-certificate"];
  if (record === undefined && FROM_CERTIFICATE in annotations) return undefined;
  const ours = record?.annotations ?? [];
  const writing = (wanted: StringMap, name: string): AnnotationPlan => {
    const written = Object.entries(annotations).filter(([key]) => ours.includes(key) || key === FROM_CERTIFICATE);
    const keys = Object.keys(wanted).sort();
    const newRecord = keys.length === 0 ? undefined : JSON.stringify({ v: 1, name, annotations: keys });
    const patch = diff(Object.fromEntries(written), { ...wanted, [FROM_CERTIFICATE]: newRecord });
    return { recorded: record?.name, patch: Object.keys(patch).length > 0 ? patch : undefined };
  };
  if (issuer === undefined) {
    const keeps = annotations[`${PREFIX}on-delete`]?.trim().toLowerCase() === "keep";
    return record === undefined || keeps ? {} : writing(outlasting(annotations, ours), record.name);
  }
  const { annotations: desired, unclear } = desiredAnnotations(issuer, compat);
  if (unclear) return {};
  const theirs = Object.keys(desired).filter((key) => key in annotations && !ours.includes(key));
  const clashes = theirs.filter((key) => annotations[key] !== desired[key]);
  if (clashes.length > 0) return { clashes };
  return writing(
    Object.fromEntries(Object.entries(desired).filter(([key]) => !theirs.includes(key))),
    issuer.metadata.name,
  );
}

/** Whether the certificate controller is about to change the Secret's annotations, with no delete grace to wait for. */
export function willAnnotate(secret: KubeObject, certificates: Certificate[], settings: Settings): boolean {
  const issuer = issuerOf(secret, certificates);
  if (issuer === undefined && settings.deleteGrace > 0) return false;
  return planAnnotations(secret, issuer, settings.compat)?.patch !== undefined;
}

/** A Secret that shares by annotations of its own must not begin to share more keys because its Certificate went. */
function outlasting(annotations: StringMap, ours: string[]): StringMap {
  const key = `${PREFIX}mirror-keys`;
  const keys = ours.includes(key) ? annotations[key] : undefined;
  const shares = Object.keys(annotations).some((each) => isSharing(each) && !ours.includes(each));
  return shares && keys !== undefined ? { [key]: keys } : {};
}
