import { FROM_CERTIFICATE } from "../../api/annotations/certificate.ts";
import { PREFIX } from "../../api/annotations/field.ts";
import { invalid } from "../../api/issue.ts";
import { NAMESPACE } from "../../api/kinds/core.ts";
import { isNamespaceName } from "../../api/names.ts";
import type { Metadata } from "../../api/object.ts";
import type { Ref } from "../../api/ref.ts";
import { listSome } from "../../api/text.ts";
import type { Fingerprint } from "../../runtime/cache/fingerprint.ts";
import { type Condition, issueConditions, noted, type ObjectCondition } from "../../runtime/result.ts";
import { pushDenial, readNamespace } from "../../model/permission.ts";
import { contentProblem } from "../../model/mirror/sync.ts";
import type { Known, World } from "../../model/mirror/view.ts";

/** What there is to say about an object's own annotations. `content` is given if it pushes. */
export function ownFindings(world: World, known: Known, content: Fingerprint | undefined): ObjectCondition[] {
  const { ref, policy } = known;
  const conditions = issueConditions(ref, policy.issues());
  if (policy.pushes.length === 0) return conditions;
  const condition = pushDenial(world, known) ??
    (content && (contentProblem(known, content) ?? missingKeys(known, content)));
  for (const each of [condition, unservedTargets(world, known), missingTargets(world, known)]) {
    if (each) conditions.push({ object: ref, ...each, warn: ref });
  }
  return conditions;
}

function missingKeys({ object, policy: { shape: { keys } } }: Known, { entries }: Fingerprint): Condition | undefined {
  // For a Certificate keywake lists what cert-manager may write, and not every issuer gives a ca.crt.
  if (FROM_CERTIFICATE in object.metadata.annotations) return undefined;
  const missing = keys?.entries.filter((key) => /^[-\w.]+$/.test(key) && !entries.has(key)) ?? [];
  if (missing.length === 0) return undefined;
  return noted(
    "MissingKey",
    `${PREFIX}mirror-keys names ${listSome(missing)}, which the source does not have; check the spelling`,
  );
}

function unservedTargets(world: World, { ref, policy }: Known): Condition | undefined {
  const unserved = policy.pushes.flatMap(({ listed }) => listed)
    .filter((namespace) => isNamespaceName(namespace) && !world.inScope({ ...ref, namespace }));
  if (unserved.length === 0) return undefined;
  return noted(
    "TargetOutOfScope",
    `keywake does not serve ${listSome(unserved)}; check --namespaces, --exclude-namespaces and its RBAC rules`,
  );
}

/** The namespaces that `mirror-to` spells out and that are not known to exist. */
export function unknownTargets(world: World, { ref, policy }: Known): string[] {
  return policy.pushes.filter(({ dialect }) => dialect === "keywake").flatMap(({ listed }) => listed)
    .filter(isNamespaceName)
    .filter((namespace) => [ref.kind, NAMESPACE.kind].every((kind) => world.inScope({ ...ref, kind, namespace })))
    .filter((namespace) => world.namespace(namespace) === undefined);
}

function missingTargets(world: World, known: Known): Condition | undefined {
  const missing = unknownTargets(world, known);
  if (missing.length === 0) return undefined;
  const fix = missing.includes("all") ? 'for every namespace write "*"' : "check the spelling, or create it";
  return noted(
    "TargetMissing",
    `${PREFIX}mirror-to names ${listSome(missing)}, but there is no such namespace; ${fix}`,
  );
}

export function namespaceFindings(ref: Ref, namespace: Metadata): ObjectCondition[] {
  return issueConditions(ref, invalid(readNamespace(namespace).problems));
}
