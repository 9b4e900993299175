import { ATTACH_FIELDS, ATTACH_TO } from "../../api/annotations/pull_secret.ts";
import { readAnnotations } from "../../api/annotations/read.ts";
import type { ValidationIssue } from "../../api/issue.ts";
import type { NameFilter } from "../../api/names.ts";
import type { KubeObject, Metadata } from "../../api/object.ts";
import { describe, type Ref } from "../../api/ref.ts";
import type { Settings } from "../../api/settings.ts";
import { perObject } from "../../per_object.ts";
import { type Condition, noted } from "../../runtime/result.ts";
import { type Link, upstreamOf } from "../lineage.ts";
import { invalidNamespace, namespaceRefusal, pushDenial } from "../permission.ts";

/** What is to happen to the ServiceAccounts beside one Secret. `carrier` has the `attach-to` that counts. */
export type AttachPolicy =
  | { do: "attach"; accounts: NameFilter; carrier: Ref }
  /** In any doubt, entries are neither added nor removed. */
  | { do: "freeze"; refusal?: { condition: Condition; carrier: Ref } }
  | { do: "detach" };

const PULL_TYPES = ["kubernetes.io/dockerconfigjson", "kubernetes.io/dockercfg"];

export const readAttachment = perObject(({ metadata }: KubeObject) =>
  readAnnotations("Secret or ConfigMap", ATTACH_FIELDS, metadata.annotations)
);

export function hasAttachTo({ metadata }: KubeObject): boolean {
  return Object.keys(metadata.annotations).some((key) => key.toLowerCase() === ATTACH_TO);
}

export function isPullType(type: string | undefined): boolean {
  return PULL_TYPES.includes(type ?? "");
}

/** For an object that has `attach-to`. A ConfigMap has no `type`. */
export function typeIssues(type: string | undefined): ValidationIssue[] {
  if (isPullType(type)) return [];
  const subject = type === undefined ? "a ConfigMap" : "a Secret of another type";
  return [{
    level: "ignored",
    message: `${ATTACH_TO} has no effect on ${subject}; it needs the type ${PULL_TYPES[0]}`,
  }];
}

export function attachesTo(policy: AttachPolicy | undefined, account: string): boolean {
  return policy?.do === "attach" && policy.accounts.matches(account);
}

/** The names of the Secrets that ask for a ServiceAccount of this name, sorted. */
export function wantedBy(account: string, policies: ReadonlyMap<string, AttachPolicy>): string[] {
  return [...policies.keys()].filter((name) => attachesTo(policies.get(name), account)).sort();
}

/**
 * The policy for a Secret in `namespace`, given the chain from it up to its first source. The nearest `attach-to`
 * counts, so the owner of a copy can override the source's.
 */
export function attachPolicy(chain: readonly Link[], namespace: Metadata, settings: Settings): AttachPolicy {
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
    const [upstream, next] = [upstreamOf(object), chain[at + 1]?.object.metadata];
    // The source is gone, not watched, or a new object that may not have its annotations yet.
    broken ||= upstream !== undefined && (next === undefined || (upstream.uid ?? next.uid) !== next.uid);
  }
  return { do: broken ? "freeze" : "detach" };
}
