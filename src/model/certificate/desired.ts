import { CERTIFICATE_FIELDS } from "../../api/annotations/certificate.ts";
import { PREFIX } from "../../api/annotations/field.ts";
import { readAnnotations } from "../../api/annotations/read.ts";
import { parseDotNetPatterns } from "../../api/dialects/dotnet_patterns.ts";
import { REFLECTOR, REPLICATOR } from "../../api/dialects/keys.ts";
import { attempt, invalid, type ValidationIssue } from "../../api/issue.ts";
import type { Certificate } from "../../api/kinds/certificate.ts";
import type { StringMap } from "../../api/object.ts";
import type { Settings } from "../../api/settings.ts";

const LEGACY_PREFIX = `${REFLECTOR}secret-`;
const LEGACY_KEYS = ["allowed", "allowed-namespaces", "auto-enabled", "auto-namespaces"].map((key) =>
  `reflection-${key}`
);
/** The annotations that let data leave the Secret. */
const SHARING = [
  `${PREFIX}mirror-to`,
  `${PREFIX}mirror-to-selector`,
  `${PREFIX}allow-pull`,
  `${REFLECTOR}reflection-allowed`,
  ...["replicate-to", "replicate-to-matching", "replication-allowed"].map((key) => REPLICATOR + key),
];

export function isSharing(key: string): boolean {
  return SHARING.includes(key.toLowerCase());
}

/** What a Certificate wants on its Secret. */
export interface DesiredAnnotations {
  annotations: StringMap;
  issues: ValidationIssue[];
  /** Something is not valid or is switched off, so what the Secret has now must stay. */
  unclear: boolean;
}

/** The keys that cert-manager writes for this Certificate. */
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
    if (!LEGACY_KEYS.includes(name)) issues.push({ level: "ignored", message: `${key} is not supported; remove it` });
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

  // cert-manager also marks a Secret that existed before, whose other keys are not the Certificate's to share.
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
