import { MIRRORED_ANNOTATION } from "../api/annotations/mirror.ts";
import { ATTACH_FIELDS, ATTACH_TO } from "../api/annotations/pull_secret.ts";
import { readAnnotations } from "../api/annotations/read.ts";
import type { ValidationIssue } from "../api/issue.ts";
import { SECRET } from "../api/kinds/core.ts";
import type { NameFilter } from "../api/names.ts";
import type { KubeObject, Metadata } from "../api/object.ts";
import { describe, type Ref, refTo } from "../api/ref.ts";
import { perObject } from "../per_object.ts";
import { type Caches, perCaches } from "../runtime/reconciler.ts";
import { type Condition, noted } from "../runtime/result.ts";
import { isLost, lineageOf, upstreamOf } from "./lineage.ts";
import { invalidNamespace, namespaceRefusal, pushDenial } from "./permission.ts";

/** What is to happen to the ServiceAccounts beside one Secret. `carrier` has the `attach-to` that counts. */
export type AttachPolicy =
  | { do: "attach"; accounts: NameFilter; carrier: Ref }
  /** `freeze` neither adds nor removes entries. It applies whenever the wanted state is unknown. */
  | { do: "freeze"; refusal?: { condition: Condition; carrier: Ref } }
  | { do: "detach" };

const PULL_TYPES = ["kubernetes.io/dockerconfigjson", "kubernetes.io/dockercfg"];

export const readAttachment = perObject(({ metadata }: KubeObject) =>
  readAnnotations("Secret or ConfigMap", ATTACH_FIELDS, metadata.annotations)
);

export function hasAttachTo({ metadata }: KubeObject): boolean {
  return Object.keys(metadata.annotations).some((key) => key.toLowerCase() === ATTACH_TO);
}

/** Whether a Secret has `attach-to`, or could inherit it. */
export function mayAttach(secret: KubeObject): boolean {
  return MIRRORED_ANNOTATION in secret.metadata.annotations || hasAttachTo(secret);
}

/**
 * Indexes by namespace the Secrets that may attach. Call this only when needed: the index costs memory for every copy.
 */
export const attachableOf = perCaches(({ informers }) =>
  informers.of(SECRET).store.index((secret) => mayAttach(secret) ? [secret.metadata.namespace] : [])
);

/** Reports `attach-to` on an object that is no pull Secret. `type` is absent for a ConfigMap. */
export function typeIssues(type: string | undefined): ValidationIssue[] {
  if (PULL_TYPES.includes(type ?? "")) return [];
  const subject = type === undefined ? "a ConfigMap" : "a Secret of another type";
  const message = `${ATTACH_TO} has no effect on ${subject}; it needs the type ${PULL_TYPES[0]}`;
  return [{ level: "ignored", message }];
}

export function attachesTo(policy: AttachPolicy | undefined, account: string): boolean {
  return policy?.do === "attach" && policy.accounts.matches(account);
}

/** The names of the Secrets that ask for a ServiceAccount of this name, sorted. */
export function wantedBy(account: string, policies: ReadonlyMap<string, AttachPolicy>): string[] {
  return [...policies.keys()].filter((name) => attachesTo(policies.get(name), account)).sort();
}

/**
 * The policy for a Secret in `namespace`, from metadata alone; the Secret's type is not checked. The nearest
 * `attach-to` up the chain wins, so the owner of a copy can override the source's.
 */
export function declaredPolicy(caches: Caches, secret: Ref, namespace: Metadata): AttachPolicy {
  const { settings } = caches;
  const chain = lineageOf(caches).chain(secret);
  let refusal: Condition | undefined;
  let broken = false;
  for (const [at, { ref, object }] of chain.entries()) {
    // Changing a ServiceAccount is a write, so each source on the way needs the right to create a Secret there.
    if (ref.namespace !== namespace.name) {
      refusal ??= pushDenial(settings, ref.namespace) ?? invalidNamespace(namespace) ??
        namespaceRefusal(settings, namespace, ref.namespace, true);
    }
    const { values: { "attach-to": accounts }, problems } = readAttachment(object);
    if (problems.length > 0) return { do: "freeze" };
    if (accounts !== undefined) {
      if (refusal === undefined) return { do: "attach", accounts, carrier: ref };
      const message = `${ATTACH_TO} on ${describe(ref)} does not apply in ${namespace.name}: ${refusal.message}`;
      return { do: "freeze", refusal: { condition: noted("AttachNotAllowed", message), carrier: ref } };
    }
    const upstream = upstreamOf(object);
    broken ||= upstream !== undefined && isLost(upstream, chain[at + 1]?.object);
  }
  return { do: broken ? "freeze" : "detach" };
}

/** Like `declaredPolicy`, but detaches a Secret that is no pull Secret. */
export async function effectivePolicy(caches: Caches, secret: KubeObject, namespace: Metadata): Promise<AttachPolicy> {
  const policy = declaredPolicy(caches, refTo(SECRET.kind, secret), namespace);
  if (policy.do !== "attach") return policy;
  const { type = "" } = await caches.contents.fingerprint(SECRET, secret);
  return PULL_TYPES.includes(type) ? policy : { do: "detach" };
}

/** The policies in a namespace, by Secret name. A Secret that is not in the map is to be detached. */
export async function policiesIn(caches: Caches, namespace: Metadata): Promise<Map<string, AttachPolicy>> {
  const policies = new Map<string, AttachPolicy>();
  for (const secret of attachableOf(caches)(namespace.name)) {
    policies.set(secret.metadata.name, await effectivePolicy(caches, secret, namespace));
  }
  return policies;
}
