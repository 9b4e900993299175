import { CERTIFICATE_FIELDS, FROM_CERTIFICATE, ISSUED_FIELDS } from "../api/annotations/certificate.ts";
import { PREFIX } from "../api/annotations/field.ts";
import { readAnnotations } from "../api/annotations/read.ts";
import { parseDotNetPatterns } from "../api/dialects/dotnet_patterns.ts";
import { REFLECTOR, REPLICATOR } from "../api/dialects/keys.ts";
import { attempt, invalid, type ValidationIssue } from "../api/issue.ts";
import { CERTIFICATE, type Certificate, CERTIFICATE_NAME } from "../api/kinds/certificate.ts";
import { SECRET } from "../api/kinds/core.ts";
import type { KubeObject, StringMap } from "../api/object.ts";
import { type NamespacedName, namespacedName, type Ref } from "../api/ref.ts";
import type { Settings } from "../api/settings.ts";
import type { Json } from "../kube/api.ts";
import { diff } from "../kube/merge_patch.ts";
import { perCaches } from "../runtime/reconciler.ts";

const LEGACY_PREFIX = `${REFLECTOR}secret-`;
const LEGACY_KEYS = /^reflection-(allowed|allowed-namespaces|auto-enabled|auto-namespaces)$/;
/** The annotations that let data leave the Secret. */
const SHARING = [
  `${PREFIX}mirror-to`,
  `${PREFIX}mirror-to-selector`,
  `${PREFIX}allow-pull`,
  `${REFLECTOR}reflection-allowed`,
  ...["replicate-to", "replicate-to-matching", "replication-allowed"].map((key) => REPLICATOR + key),
];

const isSharing = (key: string) => SHARING.includes(key.toLowerCase());

export function secretOf({ metadata, spec }: Certificate): Ref {
  return { kind: SECRET.kind, namespace: metadata.namespace, name: spec.secretName };
}

/** cert-manager's Certificates, by the Secret that each names. */
export const certificatesOf = perCaches(({ informers }) => {
  const informer = informers.of(CERTIFICATE);
  const bySecret = informer.store.index((certificate) => [namespacedName(secretOf(certificate))]);
  return {
    informer,
    naming: (secret: NamespacedName) => bySecret(namespacedName(secret)),
    /** Whether Certificates are served, but cannot be listed. */
    isFailing: (namespace: string) =>
      informer.watchers.some(({ source, status }) =>
        (source.namespace ?? namespace) === namespace && status === "failing"
      ),
  };
});

/** What a Certificate wants on its Secret. */
interface DesiredAnnotations {
  annotations: StringMap;
  issues: ValidationIssue[];
  /** An annotation is invalid or its dialect is off, so the Secret's present annotations must stay. */
  unclear: boolean;
}

/** The data keys that cert-manager writes for this Certificate. */
function issuedKeys({ spec: { keystores, additionalOutputFormats } }: Certificate): string[] {
  const formats = additionalOutputFormats.map(({ type }) => type);
  return [
    ...["tls.crt", "tls.key", "ca.crt"],
    ...keystores.jks.create ? ["keystore.jks", "truststore.jks"] : [],
    ...keystores.pkcs12.create ? ["keystore.p12", "truststore.p12"] : [],
    ...formats.includes("CombinedPEM") ? ["tls-combined.pem"] : [],
    ...formats.includes("DER") ? ["key.der"] : [],
  ];
}

export function desiredAnnotations(certificate: Certificate, compat: Settings["compat"]): DesiredAnnotations {
  const given = certificate.metadata.annotations;
  const { values, problems } = readAnnotations("Certificate", CERTIFICATE_FIELDS, given);
  const issues = invalid(problems);
  const annotations: Record<string, string> = {};
  let switchedOff = false;
  for (const [key, text] of Object.entries(given)) {
    if (key.toLowerCase().startsWith(PREFIX)) annotations[key.toLowerCase()] = text;
    if (!key.startsWith(LEGACY_PREFIX)) {
      if (!key.startsWith(REFLECTOR) && !key.startsWith(REPLICATOR)) continue;
      const message = `${key} has no effect on a Certificate; move it under spec.secretTemplate.annotations`;
      issues.push({ level: "ignored", message });
      continue;
    }
    const name = key.slice(LEGACY_PREFIX.length);
    if (!LEGACY_KEYS.test(name)) issues.push({ level: "ignored", message: `${key} is not supported; remove it` });
    else if (!compat.has("reflector-certificates")) switchedOff = true;
    else {
      annotations[REFLECTOR + name] = text;
      if (name.endsWith("-namespaces")) attempt(issues, "invalid", key, () => parseDotNetPatterns(text));
    }
  }
  if (switchedOff) {
    const message = `${LEGACY_PREFIX}reflection-* is ignored, since a leftover would share a private key; ` +
      `write ${PREFIX}mirror-to instead, or add reflector-certificates to keywake's --compat`;
    issues.push({ level: "ignored", message });
  }

  // Share only the keys that cert-manager writes. It may have taken over an existing Secret that has others.
  const keys = issuedKeys(certificate).filter((key) => values["mirror-keys"]?.matches(key) ?? true);
  if (keys.length === 0) {
    issues.push(...invalid([`${PREFIX}mirror-keys matches no key that cert-manager writes; correct it`]));
  }
  if (values["mirror-keys"] || Object.keys(annotations).some(isSharing)) {
    annotations[`${PREFIX}mirror-keys`] = keys.join(", ");
  }
  const unclear = issues.some(({ level }) => level === "invalid") ||
    (switchedOff && Object.keys(annotations).length === 0);
  return { annotations, issues, unclear };
}

interface AnnotationPlan {
  /** The Certificate that keywake last annotated the Secret for. */
  recorded?: string;
  /** The Secret's own annotations that conflict with the Certificate's. If there are any, nothing is written. */
  clashes?: string[];
  /** The first mistake in the Certificate's annotations. If there is one, nothing is written. */
  mistake?: string;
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
  const { annotations: desired, issues, unclear } = desiredAnnotations(issuer, compat);
  if (unclear) return { mistake: issues.find(({ level }) => level === "invalid")?.message };
  const theirs = Object.keys(desired).filter((key) => key in annotations && !ours.includes(key));
  const clashes = theirs.filter((key) => annotations[key] !== desired[key]);
  if (clashes.length > 0) return { clashes };
  const wanted = Object.entries(desired).filter(([key]) => !theirs.includes(key));
  return writing(Object.fromEntries(wanted), issuer.metadata.name);
}

/** Whether the certificate controller is about to change the Secret's annotations, with no delete grace to wait for. */
export function willAnnotate(secret: KubeObject, certificates: Certificate[], settings: Settings): boolean {
  const issuer = issuerOf(secret, certificates);
  if (issuer === undefined && settings.deleteGrace > 0) return false;
  return planAnnotations(secret, issuer, settings.compat)?.patch !== undefined;
}

/**
 * The annotations to keep after the Certificate is deleted. `mirror-keys` stays if the Secret is still shared by its
 * own annotations, so that it does not start to share more keys.
 */
function outlasting(annotations: StringMap, ours: string[]): StringMap {
  const key = `${PREFIX}mirror-keys`;
  const keys = ours.includes(key) ? annotations[key] : undefined;
  const shares = Object.keys(annotations).some((each) => isSharing(each) && !ours.includes(each));
  return shares && keys !== undefined ? { [key]: keys } : {};
}
