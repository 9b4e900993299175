import { MIRRORED_ANNOTATION } from "../../api/annotations/mirror.ts";
import { SECRET } from "../../api/kinds/core.ts";
import type { KubeObject, Metadata } from "../../api/object.ts";
import { type Ref, refTo } from "../../api/ref.ts";
import { type Caches, perCaches } from "../../runtime/reconciler.ts";
import { lineageOf } from "../lineage.ts";
import { type AttachPolicy, attachPolicy, hasAttachTo, isPullType } from "./policy.ts";

/** Whether a Secret has `attach-to`, or could inherit it. */
export function mayAttach(secret: KubeObject): boolean {
  return MIRRORED_ANNOTATION in secret.metadata.annotations || hasAttachTo(secret);
}

/** The Secrets that may attach, by namespace. Ask only when needed: the index costs memory for every copy. */
export const attachableOf = perCaches(({ informers }) =>
  informers.of(SECRET).store.index((secret) => mayAttach(secret) ? [secret.metadata.namespace] : [])
);

/** The policy by metadata alone, so the Secret may yet turn out to be no pull Secret. */
export function declaredPolicy(caches: Caches, secret: Ref, namespace: Metadata): AttachPolicy {
  return attachPolicy(lineageOf(caches).chain(secret), namespace, caches.settings);
}

/** The policy for a Secret if it, or a copy of it, is in `namespace`. */
export async function effectivePolicy(caches: Caches, secret: KubeObject, namespace: Metadata): Promise<AttachPolicy> {
  const policy = declaredPolicy(caches, refTo(SECRET.kind, secret), namespace);
  if (policy.do !== "attach") return policy;
  return isPullType((await caches.contents.fingerprint(SECRET, secret)).type) ? policy : { do: "detach" };
}

/** By the name of the Secret. One that is not in the map is to be detached. */
export async function policiesIn(caches: Caches, namespace: Metadata): Promise<Map<string, AttachPolicy>> {
  const policies = new Map<string, AttachPolicy>();
  for (const secret of attachableOf(caches)(namespace.name)) {
    policies.set(secret.metadata.name, await effectivePolicy(caches, secret, namespace));
  }
  return policies;
}
