// Who keeps a Secret or ConfigMap up to date, as far as the object itself tells.
import { REGISTRY_ANNOTATION } from "../../api/annotations/pull_secret.ts";
import { ROTATED } from "../../api/annotations/rotating.ts";
import { TEMPLATED } from "../../api/annotations/template.ts";
import { CERTIFICATE_NAME } from "../../api/kinds/certificate.ts";
import { RESERVED_TYPES } from "../../api/resources/target.ts";
import { idOf } from "../../model/workload/consumer.ts";
import { lostRecord, type Policy } from "../../model/mirror/policy.ts";
import { isReserved } from "../../model/reserved.ts";
import type { Content } from "./content.ts";
import { EVERYWHERE } from "./uses.ts";

/** The labels and annotations of controllers that fill an object, and need not own it. */
const MARKS = [
  CERTIFICATE_NAME,
  TEMPLATED,
  ROTATED,
  REGISTRY_ANNOTATION,
  "reconcile.external-secrets.io/data-hash",
  "reconcile.external-secrets.io/managed",
  "secrets-store.csi.k8s.io/managed",
  "generate.kyverno.io/policy-name",
  "hnc.x-k8s.io/inherited-from",
  "istio.io/config",
];

/** OpenShift makes a pull Secret with one of these for each ServiceAccount. */
const ACCOUNT_MARKS = [
  "kubernetes.io/service-account.name",
  "openshift.io/internal-registry-auth-token.service-account",
];

/**
 * - `mirror`: keywake, Reflector, replicator or kubed fills it from another object.
 * - `controller`: some other controller fills it.
 * - `clone`: it has a controller's marks but kubectl alone wrote it, as after `kubectl get -o yaml | kubectl apply`.
 */
export type Keeper = "mirror" | "controller" | "clone" | "nobody";

export function keeperOf(content: Content, policy: Policy): Keeper {
  const { labels, annotations, ownerReferences } = content.object.metadata;
  if (policy.origin || policy.pull || policy.unnamedCopy || lostRecord({ ...content, policy })) return "mirror";
  if (ownerReferences?.length) return "controller";
  if (!MARKS.some((mark) => mark in labels || mark in annotations)) return "nobody";
  return isByKubectl(content) ? "clone" : "controller";
}

function isByKubectl({ writes }: Content): boolean {
  return writes.length > 0 && writes.every(({ manager }) => manager.startsWith("kubectl"));
}

export function isIssued(content: Content): boolean {
  return CERTIFICATE_NAME in content.object.metadata.annotations && !isByKubectl(content);
}

/** Whether it is the bookkeeping of Kubernetes, Helm or keywake, which nobody copied and nobody renews. */
export function isBookkeeping({ ref, object, type = "" }: Content): boolean {
  return RESERVED_TYPES.test(type) || EVERYWHERE.includes(idOf(ref)) || isReserved(object) ||
    ACCOUNT_MARKS.some((mark) => mark in object.metadata.annotations);
}
