import { FROM_CERTIFICATE } from "../../api/annotations/certificate.ts";
import { PREFIX } from "../../api/annotations/field.ts";
import type { Settings } from "../../api/settings.ts";
import { listSome } from "../../api/text.ts";
import type { MirrorObject } from "../../model/mirror/policy.ts";
import { contentRefusal } from "../../model/mirror/sync.ts";
import { pushDenial } from "../../model/permission.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import { type Condition, noted, type ObjectCondition } from "../../runtime/result.ts";

/** The namespaces that a source lists by name and that can get no copy. */
export interface ListedNamespaces {
  unserved: string[];
  missing: string[];
}

/** The conditions of a source that pushes. Each is reported once, here, however many copies it concerns. */
export function sourceConditions(
  source: MirrorObject,
  content: Fingerprint | undefined,
  { unserved, missing }: ListedNamespaces,
  settings: Settings,
): ObjectCondition[] {
  const { ref } = source;
  const first = pushDenial(settings, ref.namespace) ??
    (content && (contentRefusal(source, content) ?? missingKeys(source, content)));
  const conditions = first ? [first] : [];
  if (unserved.length > 0) {
    const fix = "check --namespaces, --exclude-namespaces and its RBAC rules";
    conditions.push(noted("TargetOutOfScope", `keywake does not serve ${listSome(unserved)}; ${fix}`));
  }
  if (missing.length > 0) {
    const fix = missing.includes("all") ? 'for every namespace write "*"' : "check the spelling, or create it";
    const message = `${PREFIX}mirror-to names ${listSome(missing)}, but there is no such namespace; ${fix}`;
    conditions.push(noted("TargetMissing", message));
  }
  return conditions.map((condition) => ({ object: ref, ...condition, warn: ref }));
}

function missingKeys({ object, policy }: MirrorObject, { entries }: Fingerprint): Condition | undefined {
  // For a Certificate keywake lists all that cert-manager may write, and not every issuer gives a ca.crt.
  if (FROM_CERTIFICATE in object.metadata.annotations) return undefined;
  const missing = policy.copies.keys?.entries.filter((key) => /^[-\w.]+$/.test(key) && !entries.has(key)) ?? [];
  if (missing.length === 0) return undefined;
  return noted(
    "MissingKey",
    `${PREFIX}mirror-keys names ${listSome(missing)}, which the source does not have; check the spelling`,
  );
}
