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

/** The labels and annotations of controllers that write an object's data without setting an ownerReference. */
const CONTROLLER_KEYS = [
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
const ACCOUNT_ANNOTATIONS = [
  "kubernetes.io/service-account.name",
  "openshift.io/internal-registry-auth-token.service-account",
];

/**
 * `mirror`: keywake, Reflector, replicator or kubed syncs the object. `controller`: another controller writes it.
 * `clone`: it has a controller's metadata but only kubectl wrote it, as after `kubectl get -o yaml | kubectl apply`.
 */
export type Keeper = "mirror" | "controller" | "clone" | "nobody";

export function keeperOf(content: Content, policy: Policy): Keeper {
  const { labels, annotations, ownerReferences } = content.object.metadata;
  if (policy.origin || policy.pull || policy.unnamedCopy || lostRecord({ ...content, policy })) return "mirror";
  if (ownerReferences?.length) return "controller";
  if (!CONTROLLER_KEYS.some((key) => key in labels || key in annotations)) return "nobody";
  return isByKubectl(content) ? "clone" : "controller";
}

function isByKubectl({ writes }: Content): boolean {
  return writes.length > 0 && writes.every(({ manager }) => manager.startsWith("kubectl"));
}

export function isIssued(content: Content): boolean {
  return CERTIFICATE_NAME in content.object.metadata.annotations && !isByKubectl(content);
}

/** Whether the object is internal to Kubernetes, Helm or keywake. Such objects are not audited for copies or expiry. */
export function isBookkeeping({ ref, object, type = "" }: Content): boolean {
  return RESERVED_TYPES.test(type) || EVERYWHERE.includes(idOf(ref)) || isReserved(object) ||
    ACCOUNT_ANNOTATIONS.some((key) => key in object.metadata.annotations);
}
